"""`unmix experiment new|ask|tell|status`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import unmix
from unmix.cli.console import say, say_notes, say_written, show, show_json, working
from unmix.cli.options import Json, flag, option, with_option_groups
from unmix.cli.output import Output, Target, check_targets
from unmix.cli.reading import File, Reading
from unmix.cli.recovery_options import FEATURES, RecoveryOptions
from unmix.errors import InputError

if TYPE_CHECKING:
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


@app.command()
@with_option_groups
def new(
    journal: JournalFile,
    n_features: Annotated[int, FEATURES],
    options: RecoveryOptions,
    as_json: Json = False,
) -> None:
    """Start an experiment in a new journal."""
    run = unmix.Experiment(journal, n_features, **options.keywords())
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
        run.set_goal(budget=budget, tol=run.settings.tol)
    with working("Choosing queries"):
        batch = run.outstanding if outstanding else run.ask(count)
        is_finished = run.finished
    if as_json:
        show_json({"ids": batch.ids, "queries": batch.queries})
    if target or not as_json:
        try:
            write_queries(batch.ids, batch.queries, target)
        except InputError as error:
            raise InputError(f"{error} To write these queries again, use --outstanding.") from error
    say(f"Wrote {len(batch):,} to {target or 'standard output'}. {_progress(run)}")
    if run.n_asked == run.settings.budget and not outstanding:
        say("The whole budget is now asked. To go on, raise it with --budget.")
    elif is_finished:
        say("The method needs no more replies; see unmix experiment status.")


@app.command()
@with_option_groups
def tell(
    *,
    journal: JournalFile,
    file: File,
    id_column: IdColumn = None,
    reply_column: ReplyColumn = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Record replies from a table with the columns id and reply. Empty replies can come later."""
    from unmix.tables.queries import ReplySheet

    run = unmix.Experiment.open(journal)
    table = reading.table(file)
    say_notes(table.notes)
    filled = ReplySheet.of(table, id_column, reply_column, run.n_asked)
    filled.check_queries(run.lookup(filled.ids).queries)
    recorded = run.tell(filled.ids, filled.replies)
    tally = {
        "recorded": recorded,
        "repeated": len(filled.ids) - recorded,
        "empty": len(table.frame) - len(filled.ids),
    }
    if as_json:
        show_json(tally | _counts(run))
    else:
        text = "Recorded {recorded:,} new, {repeated:,} already known, {empty:,} left empty."
        show(f"{text.format(**tally)} {_progress(run)}")


@app.command()
@with_option_groups
def status(*, journal: JournalFile, export: Export = None, output: Output) -> None:
    """Show how far the experiment has come, and the estimate so far."""
    output.check(inputs=[journal], tables=[export])
    _refuse_existing(export)
    run = unmix.Experiment.open(journal)
    if not (run.n_replies or output.files or export):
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
        write_queries(batch.ids, batch.queries, export, replies)
        say_written(export)


def _refuse_existing(path: Path | None) -> None:
    if path and os.path.isfile(path):
        raise InputError(f"{path} already exists, and may hold replies. Choose another name.")


def _counts(run: "Experiment") -> dict[str, Any]:
    n_replies, n_asked = run.n_replies, run.n_asked
    return {
        "n_asked": n_asked,
        "n_replies": n_replies,
        "n_outstanding": n_asked - n_replies,
        "budget": run.settings.budget,
    }


def _progress(run: "Experiment") -> str:
    counts = _counts(run)
    text = "In all: {n_asked:,} asked, {n_replies:,} answered, {n_outstanding:,} outstanding"
    return (text + (", of a budget of {budget:,}." if counts["budget"] else ".")).format(**counts)
