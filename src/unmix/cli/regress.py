"""`unmix regress`."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

import unmix
from unmix.cli.findings import NEED_EVERY_ROW, Findings, with_table_notes
from unmix.cli.labels import Labels, regression_blocks, write_back
from unmix.cli.options import flag, in_use, option, two_limits
from unmix.cli.output import Output
from unmix.cli.reading import Paths, Reading
from unmix.cli.search import Search
from unmix.errors import naming_rows

Formula = Annotated[
    str,
    typer.Argument(
        metavar="FORMULA",
        help='Such as "y ~ x + C(site)", "y ~ ." for every other column, or "y ~ x | id" if all '
        "the rows of a subject follow one law.",
    ),
]


@dataclass(frozen=True)
class Laws:
    """The options that say what the laws are."""

    family: Annotated[
        str | None,
        option(
            "--family",
            "NAME",
            "gaussian, t, skew-normal, skew-t, flat-topped, poisson, negative-binomial, gamma or "
            "binomial.",
        ),
    ] = None
    sparse: Annotated[bool, flag("--sparse", "Let each law choose a few predictors.")] = False
    intercept: Annotated[bool, flag("--intercept/--no-intercept", "Whether the laws have one.")] = (
        True
    )
    noise: Annotated[str, option("--noise", "KIND", "separate for each law, or shared.")] = (
        "separate"
    )
    shared: Annotated[
        str | None, option("--shared", "FORMULA", 'Terms that are the same in all laws: "~ z".')
    ] = None
    random: Annotated[
        str | None, option("--random", "FORMULA", 'Terms that vary by subject: "~ time".')
    ] = None
    offset: Annotated[
        str | None, option("--offset", "COLUMN", 'Added to each law; or code: "log(days)".')
    ] = None
    trials: Annotated[
        str | None, option("--trials", "COLUMN", "Of a binomial response; or one number.")
    ] = None
    censored: Annotated[
        str | None, option("--censored", "LOW,HIGH", "A response at a limit may lie beyond it.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        trials = int(self.trials) if self.trials and self.trials.isdecimal() else self.trials
        return vars(self) | {"trials": trials, "censored": two_limits("--censored", self.censored)}


def regress(
    *,
    files: Paths,
    formula: Formula,
    search: Search,
    laws: Laws,
    findings: Findings,
    output: Output,
    labels: Labels = None,
    reading: Reading,
) -> None:
    """Find the laws that different rows or subjects follow."""
    from unmix.data.censoring import censoring_note
    from unmix.data.membership import gate_formula
    from unmix.data.specification import Specification
    from unmix.tables.censoring import CensoredResponse
    from unmix.tables.table import Table
    from unmix.tables.variables import frame_for_formulas

    output.check(inputs=[*files, *(search.init or ())], tables=[labels])
    keywords = search.keywords() | laws.keywords()
    keywords["gate"] = search.gate and gate_formula(keywords["gate"], ())
    whole_for = in_use(output.context, ("--sparse", *NEED_EVERY_ROW))
    source = reading.open(files, on_cluster=bool(search.scheduler), whole_for=whole_for)
    if isinstance(source, Table):
        weights = source.find_optional(search.weights)
        taken = [weights, *findings.outcomes(source)]
        parts = {name: keywords[name] for name in ("gate", "offset", "trials", "shared")}
        response = CensoredResponse.of(source, formula)
        text = Specification(formula, {}, **parts).text
        frame, notes = frame_for_formulas(source, text, taken, response and response.column)
        if response:
            keywords["censored"] = response.argument(keywords["censored"])
            notes.append(censoring_note(f"column {response.column!r}", response.sides))
        keywords["sample_weight"] = source.frequencies(weights) if weights else None
        with naming_rows(source.name_row):
            result = search.run(unmix.regress, formula, frame, **keywords)
        result = with_table_notes(result, source, notes)
    else:
        result = search.run(
            unmix.regress, formula, source, sample_weight=search.weights, **keywords
        )
    findings.deliver(result, source, output, search.rng)
    if labels:
        write_back(regression_blocks(source, result), labels)
