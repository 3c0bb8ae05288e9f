"""The columns that `--labels` and `unmix predict` add to a table's rows."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from unmix.cli.console import say_notes, say_written, working
from unmix.cli.options import option
from unmix.errors import InputError, naming_rows

if TYPE_CHECKING:
    import pandas as pd

    from unmix.numerics.arrays import Floats, Ints
    from unmix.results.mixture import MixtureFit
    from unmix.results.regression import RegressionFit
    from unmix.streaming.files import Files
    from unmix.tables.histogram import Histogram
    from unmix.tables.table import Table

Labels = Annotated[
    Path | None, option("--labels", "FILE.csv", "Write the rows with group and probabilities.")
]
Added = dict[str, Any]  # new columns, by name
Add = Callable[["Table"], Added]

_DECIMALS = 8  # of a probability


def write_back(blocks: Iterable[tuple["Table", Added]], target: Path | None) -> None:
    from unmix.tables.write import write_rows_back

    write_rows_back(iter(blocks), target)
    say_written(target)


def extended(source: "Table | Files", add: Add) -> Iterator[tuple["Table", Added]]:
    """Each block of rows with its new columns, made when it is needed."""
    from unmix.tables.table import Table

    ungrouped = 0

    def extend(table: Table) -> tuple[Table, Added]:
        nonlocal ungrouped
        with naming_rows(table.name_row):
            added = add(table)
        ungrouped += (added["group"] < 0).sum() if "group" in added else 0
        return table, added

    if isinstance(source, Table):
        with working("Predicting"):  # the bar must be gone before the rows are printed
            whole = extend(source)
        yield whole
    else:
        with working("Predicting") as progress:
            yield from map(extend, source.tables(progress=progress))
    if ungrouped:
        say_notes([f"Rows in group -1, as they lack values or fit no group: {ungrouped:,}."])


def mixture_columns(fit: "MixtureFit", chosen: Sequence[str] = ()) -> Add:
    """Return what adds a mixture's groups, reading its own columns unless others are `chosen`."""
    from unmix.tables.new_rows import frame_for_mixture

    return lambda table: mixture_groups(fit, frame_for_mixture(fit, table, chosen))


def bin_columns(fit: "MixtureFit", histogram: "Histogram") -> Add:
    return lambda _: mixture_groups(fit, histogram.centres())


def mixture_groups(fit: "MixtureFit", rows: Any) -> Added:
    """Return each row's group and probabilities, and its label if the groups have any."""
    from unmix.data.membership import name_groups

    groups = fit._components(rows, None, None, flag_outliers=fit.outliers != "keep")
    added = _groups(groups, fit.predict_proba(rows))
    return added | {"label": name_groups(groups, fit.labels)} if fit.labels else added


def regression_blocks(
    source: "Table | Files", fit: "RegressionFit", level: float | None = None
) -> Iterator[tuple["Table", Added]]:
    """As `extended`, with a regression's groups; and with a level, its predictions too."""
    import pandas as pd

    from unmix.tables.censoring import CensoredResponse
    from unmix.tables.table import Table

    def add(table: Table) -> Added:
        response = CensoredResponse.of(table, fit.design.formula or "")
        if not (response and fit._family.is_censored):
            return _regression_columns(fit, _variables(fit, table), level)
        frame, stated = _variables(fit, table, response.column), fit.recording.censored
        return _regression_columns(fit, frame, level, response.argument(stated))

    if isinstance(source, Table) or not fit.has_subjects:
        return extended(source, add)
    frames = [_variables(fit, table) for table in source.tables()]  # a subject may be in several
    whole = pd.DataFrame(_regression_columns(fit, pd.concat(frames), level))
    stops = itertools.accumulate(map(len, frames))

    def next_part(table: Table) -> Added:
        own = whole[: next(stops)].tail(len(table.frame))
        return {name: column.to_numpy() for name, column in own.items()}

    return extended(source, next_part)


def _regression_columns(
    fit: "RegressionFit", frame: "pd.DataFrame", level: float | None, censored: Any = None
) -> Added:
    added = {}
    if fit.design.has_response(frame):  # a row's law can be told only from its response
        labels = fit.predict_labels(frame, flag_outliers=fit.outliers != "keep", censored=censored)
        added = _groups(labels, fit.predict_proba(frame, censored=censored))
    return added if level is None else added | _predictions(fit, frame, level)


def _groups(labels: "Ints", probabilities: "Floats") -> Added:
    probabilities = probabilities.round(_DECIMALS)
    probabilities[labels < 0] = math.nan
    return {"group": labels} | {f"probability_{j}": p for j, p in enumerate(probabilities.T)}


def _predictions(fit: "RegressionFit", frame: "pd.DataFrame", level: float) -> Added:
    lower, upper = fit.predict_interval(frame, level).T
    by_law = {f"prediction_{j}": own for j, own in enumerate(fit.predict_components(frame).T)}
    return {"prediction": fit.predict(frame), "lower": lower, "upper": upper, **by_law}


def _variables(fit: "RegressionFit", table: "Table", censored: str | None = None) -> "pd.DataFrame":
    """The columns that the fit reads, with its response if the table has that too."""
    from unmix.data.design import variables
    from unmix.tables.variables import frame_for_variables

    design = fit.design
    needed = [part for name, part in design.parts.items() if name != "response"]
    if any(part.names is None for part in needed):
        raise InputError("This fit's columns have no names. Fit it on a data frame.")
    names = [name for part in needed for name in variables(part)]
    names += filter(table.match, filter(None, [design.subjects, *variables(design.response)]))
    return frame_for_variables(table, names, design.formula or "", design.label_columns, censored)
