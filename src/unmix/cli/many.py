"""`unmix fit --by` and `--each-column`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import unmix
from unmix.cli.console import say, say_notes, say_written
from unmix.cli.findings import NEED_EVERY_ROW
from unmix.cli.labels import Added, mixture_groups, write_back
from unmix.cli.options import flag, in_use, option
from unmix.cli.output import Output
from unmix.cli.reading import Reading
from unmix.cli.search import Search
from unmix.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from unmix.results.many import ManyFits
    from unmix.tables.series import NamedSeries
    from unmix.tables.table import Table

_SHARED_OPTIONS = ("family", "trials", "covariance", "resolution", "truncated", "censored")
_FOR_ONE_FIT = (
    *("--method", "--variance", "--form", "--counts", "--total"),
    *("--window", "--errors", "--fixed", "--init", "--scheduler", "--intervals"),
    *("--quantiles", "--plot", "--report", "--gate", "--known", *NEED_EVERY_ROW),
)


@dataclass(frozen=True)
class Many:
    by: Annotated[
        list[str] | None, option("--by", "COLUMN", "Fit each group that this column names.")
    ] = None
    each_column: Annotated[bool, flag("--each-column", "Fit each column by itself.")] = False
    target: Annotated[
        Path | None, option("--output -o", "FILE.csv", "For the table of those many fits.")
    ] = None

    def __post_init__(self) -> None:
        if self.by and self.each_column:
            raise InputError("Give --by or --each-column, not both.")
        if self.target and not self.is_asked:
            raise InputError("--output is for --by and --each-column. See --save and --labels.")

    @property
    def is_asked(self) -> bool:
        return bool(self.by or self.each_column)

    def fit(
        self,
        paths: Sequence[Path],
        columns: Sequence[str],
        options: dict[str, Any],
        search: Search,
        output: Output,
        reading: Reading,
        labels: Path | None,
    ) -> None:
        from unmix.tables.series import series_by_group, series_of_columns
        from unmix.tables.write import write_table

        if stated := in_use(output.context, _FOR_ONE_FIT):
            raise InputError(f"{stated[0]} is for a single fit, not for --by or --each-column.")
        keywords = search.keywords() | {name: options[name] for name in _SHARED_OPTIONS}
        tables = reading.tables(paths)
        if self.by:
            series = series_by_group(tables, columns, search.weights, self.by)
        else:
            series = series_of_columns(tables, columns, search.weights)
        keywords["censored"] = series.censored(keywords["censored"])
        fits = search.run(unmix.fit_many, series.values, sample_weight=series.weights, **keywords)
        notes = (*tables[0].notes, *series.notes, *fits.notes)
        fits = replace(fits, column_names=series.column_names, notes=notes)

        if self.target or not output.as_json:
            write_table(_tidy(fits, series.keys), self.target)
            say_written(self.target)
        if output.as_json or self.target not in (None, Path("-")):
            output.deliver(fits)
        else:  # standard output holds the table, and the table holds each series' notes
            say_notes(fits.notes)
            say(fits.summary().partition("\n")[0])
            output.write_files(fits)
        if labels and fits.n_components.any():
            write_back(_labelled(fits, series, tables), labels)
        if not fits.n_components.any():
            raise InputError(f"No series could be fitted. The first: {fits[0].notes[0]}")


def _labelled(
    fits: "ManyFits", series: "NamedSeries", tables: Sequence["Table"]
) -> Iterator[tuple["Table", Added]]:
    """Each table with its rows' groups: in one column, or in one for each that was fitted."""
    import numpy as np

    from unmix.data.censoring import join_sides

    ends = np.cumsum([0, *(len(table.frame) for table in tables)])
    added: Added = {}
    for place, (name, values) in enumerate(series.values.items()):
        if isinstance(fit := fits[place], unmix.MixtureFit):
            points, sides = np.c_[values], series.sides[place]
            own = mixture_groups(fit, points if sides is None else join_sides(points[:, 0], sides))
            if series.rows is None:
                rows, own = np.arange(len(points)), {f"{name}_group": own["group"]}
            else:
                rows = series.rows[place]
            for key, column in own.items():
                blank = np.nan if column.dtype.kind == "f" else -1
                if key not in added:
                    added[key] = np.full(ends[-1], blank)
                added[key][rows] = column
    for table, start, stop in zip(tables, ends, ends[1:], strict=False):
        yield table, {key: column[start:stop] for key, column in added.items()}


def _tidy(fits: "ManyFits", keys: Sequence[str]) -> "pd.DataFrame":
    """The result's table, with each series under the names of the columns that chose it."""
    import pandas as pd

    from unmix.tables.table import column_names

    table = fits.to_frame()
    table = pd.concat([pd.DataFrame(table.pop("series").tolist()), table], axis=1)
    own = list(table.columns[len(keys) :])
    return table.set_axis([*column_names([*own, *keys])[len(own) :], *own], axis=1)
