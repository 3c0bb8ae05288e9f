"""A table's rows as the data frame that a fitted mixture's methods take."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from unmix.data.censoring import join_sides
from unmix.data.membership import are_numbers
from unmix.errors import InputError
from unmix.tables.censoring import read_censored
from unmix.tables.table import Table
from unmix.tables.variables import frame_for_variables

if TYPE_CHECKING:
    from unmix.results.mixture import MixtureFit


def frame_for_mixture(fit: "MixtureFit", table: Table, chosen: Sequence[str] = ()) -> pd.DataFrame:
    """Return the fit's columns, with its gate's and any errors, under the names that it knows.

    The columns `chosen`, in the fit's order, take the place of its measurements.
    """
    columns = fit.columns
    if not columns.names and (columns.levels or fit.gate_names):
        raise InputError("This fit's columns have no names. Fit it on a data frame.")
    if columns.levels:
        each = zip(columns.labels, columns.used_levels, strict=True)
        text = [name for name, levels in each if not are_numbers(levels)]
        frame = frame_for_variables(table, columns.labels, "", text)
    else:
        own = table.same_columns(chosen) if chosen else [*map(table.find, columns.labels)]
        values, sides = read_censored(table, own)
        # Any other number of columns goes unnamed, for the fit to refuse.
        names = {len(columns.used): columns.labels, columns.count: columns.names}.get(len(own))
        cells = values if sides is None else join_sides(values[:, 0], sides)
        frame = pd.DataFrame(cells, table.frame.index, columns.names and names, copy=False)
    if others := [name for name in columns_beside(fit, table) if name not in frame]:
        categories = getattr(fit.membership.gate, "label_columns", ())
        frame = frame.join(frame_for_variables(table, others, "", categories))
    return frame


def columns_beside(fit: "MixtureFit", table: Table) -> list[str]:
    """Return the gate's columns, and those of the table that hold errors or keep a relation."""
    names, errors = fit.columns.names, fit.columns.error_names or ()
    left_out = [names[own.column] for own in fit.columns.relations] if names else []
    numeric = [name for name in left_out if (own := table.match(name)) and table.is_numeric(own)]
    return [*fit.membership.gate_variables, *filter(table.match, errors), *numeric]
