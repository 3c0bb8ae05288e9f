"""`unmix experiment plan|new|ask|tell|add|cancel|revise|status`."""

import os
import reprlib
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import unmix
from unmix.cli.console import say, say_notes, say_written, show, show_json, working
from unmix.cli.options import Json, flag, option, with_option_groups
from unmix.cli.output import Output, Target, check_targets
from unmix.cli.plan import plan
from unmix.cli.reading import File, Reading
from unmix.cli.recovery_options import (
    COMPONENTS,
    Baseline,
    Budget,
    QueryOptions,
    RecoveryOptions,
    Tolerance,
    count_of,
)
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.numerics.arrays import Floats
    from unmix.tables.queries import ReplySheet
    from unmix.verbs.experiment import Experiment

app = typer.Typer(
    help="Recover sparse vectors from replies that take days, exchanged as CSV.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

JournalFile = Annotated[
    Path, typer.Argument(metavar="JOURNAL", help="The file that holds the experiment.")
]
Count = Annotated[int | None, option("--count -n", "N", "How many; by default the method chooses.")]
Outstanding = Annotated[
    bool, flag("--outstanding", "Write the unanswered queries again; ask nothing new.")
]
NewBudget = Annotated[int | None, option("--budget", "N", "Change the budget first.")]
IdColumn = Annotated[str | None, option("--id-column", "COLUMN", "If it is not called id.")]
ReplyColumn = Annotated[str | None, option("--reply-column", "COLUMN", "If not called reply.")]
Export = Annotated[
    Path | None, option("--export", "FILE.csv", "Write every answered query with its reply.")
]
AsRun = Annotated[bool, flag("--as-run", "Record the sheet's queries, however they differ.")]
AsAsked = Annotated[bool, flag("--as-asked", "Ignore the sheet's queries: all were run as asked.")]
Ids = Annotated[list[int] | None, typer.Argument(metavar="[ID]...", help="The queries' ids.")]
Coefficients = Annotated[
    Path | None, option("--coefficients", "FILE.csv", "Write every coefficient with its interval.")
]

app.command()(with_option_groups(plan))


@app.command()
@with_option_groups
def new(
    journal: JournalFile,
    bench: QueryOptions,
    options: RecoveryOptions,
    as_json: Json = False,
) -> None:
    """Start an experiment in a new journal."""
    run = unmix.Experiment(journal, **bench.keywords(), **options.keywords())
    if as_json:
        show_json(_counts(run))
    else:
        first_step = f"unmix experiment ask {shlex.quote(str(journal))} -n 20 -o queries.csv"
        show(f"Created {journal}. Next: {first_step}")


@app.command()
def ask(
    journal: JournalFile,
    count: Count = None,
    target: Target = None,
    outstanding: Outstanding = False,
    budget: NewBudget = None,
    as_json: Json = False,
) -> None:
    """Write new queries as CSV, with an empty column for their replies."""
    from unmix.tables.queries import write_queries

    check_targets(tables=[target], inputs=[journal])
    _refuse_existing(target)
    run = unmix.Experiment.open(journal)
    if budget is not None:
        run.revise(budget=budget)
    with working("Choosing queries"):
        batch = run.outstanding if outstanding else run.ask(count)
        is_finished = run.finished
    if as_json:
        show_json({"ids": batch.ids, "queries": batch.queries})
    if target or not as_json:
        try:
            write_queries(batch.ids, batch.queries, run.names, target)
        except InputError as error:
            raise InputError(f"{error} To write these queries again, use --outstanding.") from error
    say(f"Wrote {len(batch):,} to {target or 'standard output'}. {_progress(run)}")
    if run.n_asked - run.n_cancelled == run.settings.budget and not outstanding:
        say("The whole budget is now asked. To go on, raise it with --budget.")
    elif is_finished:
        say("The method has no use for more replies; see unmix experiment status.")


@app.command()
@with_option_groups
def tell(
    *,
    journal: JournalFile,
    file: File,
    id_column: IdColumn = None,
    reply_column: ReplyColumn = None,
    as_run: AsRun = False,
    as_asked: AsAsked = False,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Record replies from a table with the columns id and reply. Empty replies can come later."""
    from unmix.tables.queries import ReplySheet

    if as_run and as_asked:
        raise InputError("Give either --as-run or --as-asked, not both.")
    run = unmix.Experiment.open(journal)
    table = reading.table(file)
    say_notes(table.notes)
    filled = ReplySheet.of(table, run.names, id_column, reply_column, run.n_asked + run.n_added)
    asked = run.lookup(filled.ids).queries
    missing = [] if as_asked else filled.missing_features()
    queries = asked if as_asked else _queries_as_run(run, filled, asked, as_run)
    recorded = run.tell(filled.ids, filled.replies, queries)
    changed = filled.ids[(queries != asked).any(axis=1)].tolist()
    if missing:
        say(
            f"Warning: {table.name} does not show {len(missing):,} of the {len(run.names):,} "
            "features, so its queries could not be checked. They were taken to be run as asked."
        )
    if changed:
        say_notes(
            [f"The sheet changes the queries {reprlib.repr(changed)}. They were recorded as run."]
        )
    tally = {
        "recorded": recorded,
        "repeated": len(filled.ids) - recorded,
        "empty": len(table.frame) - len(filled.ids),
        "changed": len(changed),
    }
    if as_json:
        show_json(tally | _counts(run))
    else:
        text = "Recorded {recorded:,} new, {repeated:,} already known, {empty:,} left empty."
        show(f"{text.format(**tally)} {_progress(run)}")


@app.command()
@with_option_groups
def add(
    *,
    journal: JournalFile,
    file: File,
    reply_column: ReplyColumn = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Take in earlier data: a table with the column reply and one for each feature."""
    from unmix.tables.queries import read_earlier

    run = unmix.Experiment.open(journal)
    table = reading.table(file)
    say_notes(table.notes)
    added = run.add(*read_earlier(table, run.names, reply_column))
    _report(run, as_json, f"Added {len(added):,}.")


@app.command()
def cancel(
    journal: JournalFile,
    ids: Ids = None,
    outstanding: Annotated[bool, flag("--outstanding", "Every unanswered query.")] = False,
    as_json: Json = False,
) -> None:
    """Give up on replies that will never come, and free their budget."""
    if outstanding == bool(ids):
        raise InputError("Give either the ids to cancel, or --outstanding.")
    run = unmix.Experiment.open(journal)
    _report(run, as_json, f"Cancelled {run.cancel(ids or run.outstanding.ids):,}.")


@app.command()
def revise(
    journal: JournalFile,
    n_components: Annotated[str | None, COMPONENTS] = None,
    baseline: Baseline = None,
    response: Annotated[
        str | None, option("--response", "KIND", "linear, saturating, rating, yes-no or auto.")
    ] = None,
    budget: Budget = None,
    tol: Tolerance = None,
    as_json: Json = False,
) -> None:
    """Change the goal, or what was stated of the vectors and replies. Every reply is kept."""
    options: dict[str, Any] = {"baseline": baseline, "budget": budget, "tol": tol}
    changes = {name: value for name, value in options.items() if value is not None}
    if n_components:
        changes["n_components"] = count_of(n_components)
    if response:
        changes["response"] = None if response == "auto" else response
    if not changes:
        raise InputError("Give an option to revise: see unmix experiment revise --help.")
    run = unmix.Experiment.open(journal)
    run.revise(**changes)
    _report(run, as_json, "Revised.")


@app.command()
@with_option_groups
def status(
    *,
    journal: JournalFile,
    export: Export = None,
    coefficients: Coefficients = None,
    output: Output,
) -> None:
    """Show how far the experiment has come, and the estimate so far."""
    output.check(inputs=[journal], tables=[export, coefficients])
    _refuse_existing(export)
    run = unmix.Experiment.open(journal)
    if not (run.n_replies or output.files or export or coefficients):
        if output.as_json:
            show_json(_counts(run) | {"finished": False})
        else:
            show(_progress(run))
        return
    with working("Estimating"):
        found, extras = run.result(), _counts(run) | {"finished": run.finished}
    output.deliver(found, extras=extras, sections=[_progress(run)])
    if export:
        from unmix.tables.queries import write_queries

        batch, replies = run.answered()
        write_queries(batch.ids, batch.queries, run.names, export, replies)
        say_written(export)
    if coefficients:
        from unmix.tables.write import write_table

        write_table(found.intervals(), coefficients)
        say_written(coefficients)


def _queries_as_run(
    run: "Experiment", sheet: "ReplySheet", asked: "Floats", trusted: bool
) -> "Floats":
    import numpy as np

    from unmix.queries.spaces import space_of

    settings = run.settings
    # The published method knows its queries by their digits, so a rounded one stands as asked.
    settled = ~np.isin(sheet.ids, run.outstanding.ids) | (settings.method != "adaptive")
    units = space_of(settings.queries, settings.n_features).reach
    return sheet.queries_as_run(asked, units, settled, trusted)


def _report(run: "Experiment", as_json: bool, done: str) -> None:
    if as_json:
        show_json(_counts(run))
    else:
        show(f"{done} {_progress(run)}")


def _refuse_existing(path: Path | None) -> None:
    if path and os.path.isfile(path):
        raise InputError(f"{path} already exists, and may hold replies. Choose another name.")


def _counts(run: "Experiment") -> dict[str, Any]:
    n_replies, n_asked = run.n_replies, run.n_asked
    return {
        "n_asked": n_asked,
        "n_replies": n_replies,
        "n_outstanding": n_asked + run.n_added - n_replies - run.n_cancelled,
        "n_cancelled": run.n_cancelled,
        "n_added": run.n_added,
        "budget": run.settings.budget,
    }


def _progress(run: "Experiment") -> str:
    counts = _counts(run)
    text = "In all: {n_asked:,} asked, {answered:,} answered, {n_outstanding:,} outstanding"
    text += ", {n_cancelled:,} cancelled" if counts["n_cancelled"] else ""
    text += ", of a budget of {budget:,}" if counts["budget"] else ""
    text += "; and {n_added:,} earlier replies." if counts["n_added"] else "."
    return text.format(**counts, answered=counts["n_replies"] - counts["n_added"])
