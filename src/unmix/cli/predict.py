"""`unmix predict`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import unmix
from unmix.advice import quoted
from unmix.cli.console import say_notes, show_json
from unmix.cli.labels import (
    Added,
    bin_columns,
    extended,
    mixture_columns,
    regression_blocks,
    write_back,
)
from unmix.cli.options import Columns, Json, option
from unmix.cli.output import Target, check_targets
from unmix.cli.reading import Paths, Reading
from unmix.errors import InputError

if TYPE_CHECKING:
    from unmix.results.mixture import MixtureFit
    from unmix.tables.histogram import Histogram
    from unmix.tables.table import Table

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A fit that --save wrote.")]
Level = Annotated[float, option("--level", "P", "Of a regression's prediction intervals.")]


def predict(
    *,
    model: Model,
    files: Paths,
    columns: Columns = None,
    level: Level = 0.95,
    target: Target = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Write a table's rows back with a saved fit's groups, probabilities and predictions."""
    import pandas as pd

    from unmix.results.mixture import MixtureFit
    from unmix.results.regression import RegressionFit
    from unmix.tables.table import Table

    check_targets(tables=[target], inputs=[model, *files])
    fit = unmix.load(model)
    if not isinstance(fit, MixtureFit | RegressionFit):
        raise InputError(f"{model} holds a {type(fit).__name__}, not a fit that can predict.")
    if columns and isinstance(fit, RegressionFit):
        raise InputError(
            "-c is for a model from `unmix fit`. A regression finds its columns by name."
        )
    source = reading.open(files)
    head = source if isinstance(source, Table) else source.head
    say_notes(head.notes)
    blocks: Iterable[tuple[Table, Added]]
    if isinstance(fit, RegressionFit):
        blocks = regression_blocks(source, fit, level)
    elif fit.columns.levels or fit.gate_names:
        if columns:
            raise InputError("A fit with categories or a gate finds its columns by name, not -c.")
        blocks = extended(source, mixture_columns(fit))
    elif isinstance(source, Table) and not columns and (histogram := _histogram(fit, source)):
        blocks = extended(source, bin_columns(fit, histogram))
    else:
        blocks = extended(source, mixture_columns(fit, _columns(fit, head, columns or ())))
    if as_json:
        blocks = list(blocks)
        table = pd.concat(pd.DataFrame(added) for _, added in blocks)
        show_json({name: column.to_numpy() for name, column in table.items()})
    if target or not as_json:
        write_back(blocks, target)


def _histogram(fit: "MixtureFit", table: "Table") -> "Histogram | None":
    """The table's bins, unless it has the fit's own column of numbers."""
    from unmix.tables.histogram import Histogram

    column = table.match(fit.columns.labels[0])
    if fit.columns.count > 1 or (column and table.is_numeric(column)):
        return None
    histogram = Histogram.find(table, (), None)
    return (
        histogram if histogram and (not fit.columns.names or column in histogram.places) else None
    )


def _columns(fit: "MixtureFit", table: "Table", named: Sequence[str]) -> list[str]:
    """Find the fit's columns: as the user names them, by their own names, or else in order."""
    from unmix.tables.columns import choose_columns

    wanted = fit.columns.labels
    has_names = fit.columns.names and not all(
        name.removeprefix("column").isdigit() for name in wanted
    )
    if not named and (all(map(table.match, wanted)) or (has_names and table.has_header)):
        named = wanted
    columns, notes = choose_columns(table, named)
    say_notes(notes)
    if len(columns) not in (len(wanted), fit.columns.count):
        raise InputError(
            f"The fit takes {len(wanted)} column{'s' * (len(wanted) > 1)}, not {quoted(columns)}. "
            "Choose with -c, in the fit's order."
        )
    return columns
