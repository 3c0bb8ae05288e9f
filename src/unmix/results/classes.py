"""The result of `unmix.fit` for a table whose columns have families of their own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unmix.data.columns import Columns
from unmix.errors import InputError
from unmix.families.independent.family import IndependentColumns
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.independent.schema import Schema
from unmix.results.mixture import MixtureFit
from unmix.results.text import printable, to_precision
from unmix.storage.plain import unsaved
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd

_SIGNIFICANCE = 0.05


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LatentClassFit(MixtureFit):
    """Latent classes of categories, counts and measurements.

    Within a class the columns are independent, but for the Gaussian and the lognormal ones, which
    have the structure `covariance`. Classes are in order of their first mean or, without numbers,
    largest first.

    Attributes
    ----------
    family : str or dict
        By column, if the columns differ.
    probabilities : dict of DataFrame
        For each categorical column, a row for each class and a column for each level.
    means, covariances : arrays of shapes (k, d) and (k, d, d)
        The classes' moments in the d columns `numeric_columns`.
    mixture : TableMixture
    """

    model: FittedIndependent = unsaved()

    derived = (*MixtureFit.derived, "numeric_columns")

    @property
    def probabilities(self) -> dict[str, "pd.DataFrame"]:
        return self.mixture.probabilities

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        return self._schema.take(self._schema.numeric).names

    @property
    def _schema(self) -> Schema:
        return self.model.schema

    def _own_doubts(self) -> list[str]:
        try:
            return [*filter(None, [describe_dependence(self.local_independence())])]
        except InputError:  # there are no rows to check, or no pairs
            return []

    def _title(self) -> str:
        k = self.n_components
        variant = f", covariance {self._structure}" if self._schema.gaussians else ""
        method = "" if self.method == "likelihood" else f", by the method {self.method!r}"
        return f"{k} latent class{'es' * (k > 1)}{self._log_scales}{variant}{method}"

    def _table(self) -> list[list[str]]:
        """Return classes across the page. Of two levels, only the second is shown."""
        rows, schema = self._leading_rows(), self._schema
        numeric, means, sds = schema.numeric, self.means, self.model.sds
        for a, column in enumerate(schema.columns):
            if column.levels:
                each = [*zip(column.levels, self.model.probabilities(a).T, strict=True)]
                for level, shares in each[1:] if len(each) == 2 else each:
                    rows.append(
                        [printable(f"{column.name}={level}"), *(f"{p:.3f}" for p in shares)]
                    )
                continue
            place = numeric.index(a)
            precision = self.model.finest_sd(place)
            for name, values in (("mean", means), ("sd", sds)):
                cells = [to_precision(value, precision) for value in values[:, place]]
                rows.append([printable(f"{name}[{column.name}]"), *cells])
        return rows + self._gate_rows()

    @classmethod
    def _read_family(cls, record: Record, columns: Columns) -> IndependentColumns:
        return IndependentColumns.of(columns, **record["family"]["options"])


def describe_dependence(pairs: "pd.DataFrame") -> str:
    """Return a sentence on the pairs that `local_independence` rejects, if there are any."""
    dependent = pairs[pairs["adjusted_p_value"] < _SIGNIFICANCE]
    if dependent.empty:
        return ""
    first, second = map(printable, dependent.iloc[0, :2])
    return (
        f"Columns remain dependent within the groups ({len(dependent):,} of {len(pairs):,} pairs), "
        f"most of all {first} and {second}, so some groups may stand only for that dependence."
    )
