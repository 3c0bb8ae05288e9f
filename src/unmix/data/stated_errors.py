"""Read `errors=`: each value's own standard error."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.columns import Columns
from unmix.data.membership import names_columns
from unmix.data.points import as_points, check_finite, column_names
from unmix.errors import InputError, RowError
from unmix.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class StatedErrors:
    """Standard errors as the user gave them, before they are matched to rows and columns."""

    given: Floats  # (n, d), where either may be 1
    names: tuple[str, ...] | None  # of their columns, if they came from the data's own frame

    @classmethod
    def split_from(cls, data: Any, errors: Any) -> tuple[Any, Self]:
        """Return the data without any columns that `errors` names, and the errors."""
        if not names_columns(errors):
            return data, cls.of(errors)
        names = [errors] if isinstance(errors, str) else errors
        own = column_names(data) or ()
        if absent := [name for name in names if name not in own]:
            raise InputError(f"errors names {absent[0]!r}, which is not a column of the data.")
        values = data[[name for name in own if name not in names]]
        given = np.hstack([cls.of(data[name]).given for name in names])
        return values, cls(given, tuple(names))

    @classmethod
    def of(cls, errors: Any) -> Self:
        points = as_points([errors] if np.isscalar(errors) else errors, "errors")
        check_finite(points, "errors")
        if (is_negative := points.values < 0).any():
            row, column = np.argwhere(is_negative)[0]
            value = points.values[row, column]
            raise RowError("In errors, ", int(row), f" is {value:g}, but none can be negative.")
        return cls(points.values, None)

    def beside(self, values: Floats, columns: Columns, n_rows: int, rows: Ints | None) -> Floats:
        """Return the errors of `values`: the used columns of these `rows` of the user's data.

        A missing value's is infinite.
        """
        given, widths = self.given, (1, len(columns.used), columns.count)
        if given.shape[1] == 1 and len(given) != n_rows and len(given) in widths:
            given = given.T
        if len(given) not in (1, n_rows) or given.shape[1] not in widths:
            raise InputError(
                f"errors has {len(self.given):,} rows of {self.given.shape[1]}, but the values "
                f"have {n_rows:,} rows of {columns.count}. Give one standard error for each "
                "value, each row or each column."
            )
        given = given[:, columns.used] if given.shape[1] == columns.count else given
        given = given if rows is None or len(given) == 1 else given[rows]
        errors = np.where(np.isnan(values), np.inf, given)
        if (is_lacking := np.isnan(errors).any(axis=1)).any():
            row = int(is_lacking.argmax() if rows is None else rows[is_lacking.argmax()])
            raise RowError(
                "In errors, ", row, " is missing. Give that value an error, or 0 if it is exact."
            )
        return errors

    def attach(self, account: Account, columns: Columns) -> tuple[Account, Columns]:
        """Return the account with an error beside each value, and the columns with their names."""
        rows = account.data
        if not rows.is_exact:
            raise InputError(
                f"{spell(errors=...)} does not combine with bins, {spell(resolution=...)}, "
                f"{spell(censored=...)} or {spell(truncated=...)}."
            )
        errors = self.beside(rows.values, columns, account.n_given, rows.numbers)
        names = self.names
        if names and len(names) == columns.count:
            names = tuple(names[column] for column in columns.used)
        account = replace(account, data=replace(rows, errors=errors))
        return account, replace(columns, error_names=names)


def errors_of_new_rows(x: Any, errors: Any, values: Floats, columns: Columns) -> Floats | None:
    """Return the errors that are given, or else those in x under the names that the fit's had."""
    if errors is None and set(columns.error_names or [None]) <= set(column_names(x) or ()):
        errors = columns.error_names
    if errors is None:
        return None
    return StatedErrors.split_from(x, errors)[1].beside(values, columns, len(values), None)
