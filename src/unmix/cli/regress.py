"""`unmix regress`."""

from typing import Annotated

import typer

import unmix
from unmix.cli.findings import Findings, with_table_notes
from unmix.cli.labels import Labels, extended, regression_columns, write_back
from unmix.cli.options import flag, in_use, option
from unmix.cli.output import Output
from unmix.cli.reading import Paths, Reading
from unmix.cli.search import Search
from unmix.errors import naming_rows

Formula = Annotated[
    str,
    typer.Argument(
        metavar="FORMULA", help='Such as "y ~ x + C(site)", or "y ~ ." for every other column.'
    ),
]
Sparse = Annotated[bool, flag("--sparse", "Let each law choose a few predictors.")]
Intercept = Annotated[bool, flag("--intercept/--no-intercept", "Whether the laws have one.")]
Noise = Annotated[str, option("--noise", "KIND", "separate for each law, or shared.")]
Gate = Annotated[str | None, option("--gate", "FORMULA", 'What the weights depend on: "~ age".')]


def regress(
    *,
    files: Paths,
    formula: Formula,
    search: Search,
    sparse: Sparse = False,
    intercept: Intercept = True,
    noise: Noise = "separate",
    gate: Gate = None,
    findings: Findings,
    output: Output,
    labels: Labels = None,
    reading: Reading,
) -> None:
    """Find the linear laws that different rows follow."""
    from unmix.tables.table import Table
    from unmix.tables.variables import frame_for_formulas

    output.check(inputs=[*files, *(search.init or ())], tables=[labels])
    keywords = search.keywords()
    keywords |= {"sparse": sparse, "intercept": intercept, "noise": noise, "gate": gate}
    whole_for = in_use(output.context, ("--sparse", "--test", "--relate"))
    source = reading.open(files, on_cluster=bool(search.scheduler), whole_for=whole_for)
    if isinstance(source, Table):
        weights = source.find_optional(search.weights)
        taken = [weights, *findings.outcomes(source)]
        frame, notes = frame_for_formulas(source, f"{formula} {gate or ''}", taken)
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
        write_back(extended(source, regression_columns(result)), labels)
