"""The results of `unmix.fit`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.advice import quoted
from unmix.data.arguments import check_choice, check_count, check_probability, check_rng
from unmix.data.bins import Bins
from unmix.data.columns import Columns
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.family import Family
from unmix.families.gaussian.deconvolved import Deconvolved
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.model import ALIASES
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.quantities import Quantities
from unmix.families.registry import family_named
from unmix.inference.estimator import quantities_of
from unmix.inference.independence import tabulate_dependence
from unmix.inference.one_column import (
    count_peaks,
    cutoffs_of,
    is_amount,
    tabulate_cutoffs,
    tabulate_quantiles,
)
from unmix.inference.uncertainty import AUTO, REPLICATES
from unmix.limits import MAX_SAMPLE_VALUES
from unmix.mixtures.conditioning import find_columns
from unmix.moments.estimate import ESTIMATED
from unmix.numerics.arrays import Floats, Seed
from unmix.progress import Progress
from unmix.results import records
from unmix.results.fit import Fit
from unmix.results.goodness_of_fit import GoodnessOfFit
from unmix.results.grouping import Grouping
from unmix.results.readings import describe_shape, describe_structure
from unmix.results.text import printable, to_precision
from unmix.storage.plain import unsaved
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

REFERENCE_INTERVAL = (0.025, 0.975)

_COLUMNS_SHOWN = 12
_DERIVED = (
    *(*Fit.derived, "means", "covariances", "covariance"),
    *("labels", "gate_coef", "gate_intercept", "gate_names"),
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MixtureFit(Grouping):
    """A fitted mixture of any family, with its components in order of their first mean.

    It has the attributes of every `Fit`, and these.

    Attributes
    ----------
    means, covariances : arrays of shapes (k, d) and (k, d, d)
        The components' moments.
    mixture
        The fitted distribution, with `pdf`, `cdf`, `ppf` and `sample`.
    covariance : str
        The covariance structure: in one column, whether the spread is "tied" or "full".
    pile_ups : tuple of float
        In a fit that 0.1.0 saved, the values that it set aside for being held too often.
    gate_coef, gate_intercept, gate_names
        The log-odds of each component against the first; `gate_coef` has shape (k, g). With a gate,
        `weights` are averages over the rows, and methods read its covariates from x or `gate`.
    labels : tuple
        With known labels, each component's: they come first, in order. Otherwise it is empty.
    """

    derived = (*_DERIVED, "parameters")

    @classmethod
    def of(cls, **fields: Any) -> "MixtureFit":
        """Return the fit with these fields, of the class that suits its model."""
        kind = GaussianFit if isinstance(fields["model"], FittedGaussians) else cls
        return kind(**fields)

    @property
    def family(self) -> Any:
        """The family's name or, if the columns differ, a dict of one for each."""
        names = self.request.family.names_by_column(len(self.columns.used))  # type: ignore[attr-defined]
        keys = self.columns.labels if self.columns.names else self.columns.used
        return names[0] if len(set(names)) == 1 else dict(zip(keys, names, strict=True))

    @cached_property
    def mixture(self) -> Any:
        mixture = self.model.mixture
        if self.columns.names and hasattr(mixture, "named"):
            return mixture.named(self.columns.labels)
        return mixture

    @property
    def means(self) -> Floats:
        return self.mixture.means

    @property
    def covariances(self) -> Floats:
        return self.mixture.covariances

    @property
    def covariance(self) -> str:
        return self.request.family.variants[0]

    @property
    def gate_names(self) -> tuple[str, ...]:
        return self.membership.gate_names

    def sample(self, n_samples: int = 1, rng: Seed = None, *, return_labels: bool = False) -> Any:
        """Return independent draws from the components, as `Mixture.sample` does."""
        d = len(self.columns.used)
        n_samples = check_count("n_samples", n_samples, least=0, most=MAX_SAMPLE_VALUES // d)
        if self.degrees_of_freedom == math.inf:
            return self.mixture.sample(n_samples, rng, return_labels=return_labels)
        values, labels = self.model.draw(n_samples, None, check_rng(rng))
        values = values[:, 0] if d == 1 else values
        return (values, labels) if return_labels else values

    def plot(
        self,
        kind: str = "fit",
        *,
        ax: "Axes | None" = None,
        columns: Any = None,
        data: Any = None,
        log: bool | None = None,
        intervals: "pd.DataFrame | None" = None,
    ) -> Any:
        """Draw the "fit" over its data, the groups' "profile", or the "selection". Return the axes.

        One column is drawn over a histogram, two with ellipses that hold 95% of each component,
        and more as an array of axes, one for each pair. `columns` chooses them by name or number;
        `data` gives rows to draw, which a loaded fit lacks. An axis is logarithmic where a plain
        one would squeeze a component, unless `log` says otherwise. A profile has each group's means
        and probabilities with `intervals`, by default at 95%. It is the "fit" of latent classes.
        """
        from unmix.plots.mixture import Scene, plot_mixture

        if check_choice("kind", kind, ("fit", "profile", "selection")) == "selection":
            return self._plot_selection(ax)
        if kind == "profile" or isinstance(self.model, FittedIndependent):
            return self._plot_profile(ax, columns, intervals)
        rows = self.data if data is None else Observations(self.columns.select(data))
        is_cut = self.model.is_one_column and self.n_components > 1
        cutoffs = cutoffs_of(self.model, self._quantities).places if is_cut else np.empty(0)
        rows = rows if data is None or rows is None else self._as_recorded(rows)
        scene = Scene(self.model, self.columns, self.recording, rows, cutoffs, log)
        return plot_mixture(scene, ax, columns)

    def _plot_profile(self, ax: "Axes | None", columns: Any, intervals: Any) -> Any:
        from unmix.plots.canvas import literal
        from unmix.plots.profile import plot_profile

        names, shown = self.columns.labels, None
        if columns is not None:
            shown = find_columns([columns] if np.isscalar(columns) else columns, names, len(names))
        if intervals is None:
            with suppress(InputError):  # a fit that has none is still worth drawing
                intervals = self.intervals()
        groups = [*map(literal, self.labels)] or [f"group {j}" for j in range(self.n_components)]
        return plot_profile(self.model, names, shown, intervals, groups, ax)

    def local_independence(self, *, rng: Seed = 0) -> "pd.DataFrame":
        """Return a test of each pair of columns that the model takes to be independent in a group.

        The columns are first, second, statistic (chi-squared), degrees_of_freedom, p_value and
        adjusted_p_value (Holm's). The most dependent pair comes first. One that hardly varies
        within the groups has no degrees of freedom, and no p-value.
        """
        import pandas as pd

        data, names = self._whole_data(), self.columns.labels
        return pd.DataFrame(tabulate_dependence(self.model, data, names, check_rng(rng)))

    def cutoffs(
        self,
        level: float = 0.95,
        *,
        method: str = AUTO,
        n_replicates: int = REPLICATES,
        rng: Seed = 0,
        progress: bool | Progress | None = None,
    ) -> "pd.DataFrame":
        """Return the value that best divides each two neighbouring components of one column.

        The arguments are those of `intervals`. The columns are below and above (the components),
        cutoff, se, lower, upper, and misclassification: the expected share of all values that
        belong to one of the two but lie on the other's side.
        """
        import pandas as pd

        self._check_one_column("Cut-offs")
        level = check_probability("level", level)
        uncertainty = self._uncertainty(method, n_replicates, rng, progress)
        columns, notes = tabulate_cutoffs(self.model, self._quantities, uncertainty, level)
        table = pd.DataFrame(columns)
        table.attrs.update(level=level, method=uncertainty.method, notes=uncertainty.notes + notes)
        return table

    def quantiles(
        self,
        shares: Any = REFERENCE_INTERVAL,
        level: float = 0.95,
        *,
        method: str = AUTO,
        n_replicates: int = REPLICATES,
        rng: Seed = 0,
        progress: bool | Progress | None = None,
    ) -> "pd.DataFrame":
        """Return the values of one column below which these shares of each component lie.

        By default they are the ends of its 95% reference interval. The other arguments are those
        of `intervals`. The columns are component, quantile, estimate, se, lower and upper.
        """
        import pandas as pd

        self._check_one_column("Quantiles")
        shares = np.array(
            [check_probability("Each share", own) for own in np.ravel(shares).tolist()]
        )
        level = check_probability("level", level)
        found = self._uncertainty(method, n_replicates, rng, progress)
        table = pd.DataFrame(tabulate_quantiles(self.model, self._quantities, found, shares, level))
        table.attrs.update(level=level, method=found.method, notes=found.notes)
        return table

    def goodness_of_fit(self, bins: Bins | None = None) -> GoodnessOfFit:
        """Return the test of a fit to bins against their counts. A loaded fit needs them again."""
        bins = self.data.bins if bins is None and self.data is not None else bins
        return GoodnessOfFit.of(self, bins, self.recording.truncated)

    def modes(self) -> Floats:
        """Return the density's peaks in order, of shape (m,) for one column and else (m, d).

        In one column these are all its peaks; in more, those that lie uphill of a mean.
        """
        modes = self.model.modes()
        return modes[:, 0] if modes.shape[1] == 1 else modes

    @cached_property
    def n_peaks(self) -> int | None:  # type: ignore[override]
        if not self.model.is_one_column:
            return None
        return int(count_peaks(self.model, self.model.in_column(), self.weights))

    @property
    def _shape(self) -> str:
        is_logged = self.model.is_one_column and is_amount(self.model)
        return describe_shape(self.separation, self.n_components, self.n_peaks, is_logged)

    def _check_one_column(self, subject: str) -> None:
        if not self.model.is_one_column:
            raise InputError(
                f"{subject} are for one column of numbers, but this fit has "
                f"{len(self.columns.used)}. Use predict() to group rows, or fit the column alone."
            )

    @cached_property
    def _quantities(self) -> Quantities:  # type: ignore[override]
        return quantities_of(
            self.request, self.model, self.n_samples, self.columns.labels, self.gate_names
        )

    @property
    def _caveats(self) -> tuple[str, ...]:
        doubt = (
            f"The estimate's status is {self.status!r}, so the intervals show how the method "
            "varies, and may miss the truth. The default method's allow for that."
        )
        return () if self.estimator is None or self.status == ESTIMATED else (doubt,)

    @property
    def _needs_joint_uncertainty(self) -> bool:
        return len(self.columns.used) == 1

    def _title(self) -> str:
        family: Any = self.request.family
        k, is_heavy = self.n_components, self.outliers == "heavy" and not family.has_t_tails
        kind = "Student t" if is_heavy else family.title
        variant = f", covariance {self._structure}" if family.has_variants else ""
        method = "" if self.method == "likelihood" else f", by the method {self.method!r}"
        return f"{k} {kind} component{'s' * (k > 1)}{self._log_scales}{variant}{method}"

    @property
    def _log_scales(self) -> str:
        """A remark that names the columns on a log scale, if only some are."""
        labels, logs = self.columns.labels, getattr(self.model, "logs", ())
        names = quoted((labels[a] for a in logs), most=4)
        return f" (on a log scale only in {names})" if 0 < len(logs) < len(labels) else ""

    @property
    def _structure(self) -> str:
        """The covariance structure's name, with its meaning if it is one of mclust's codes."""
        meaning = describe_structure(self.covariance, self.means.shape[1])
        is_code = meaning and self.covariance.lower() not in ALIASES
        return f"{self.covariance} ({meaning})" if is_code else self.covariance

    def _leading_rows(self) -> list[list[str]]:
        numbers, weights = super()._leading_rows()
        labels = ["label", *(printable(str(label)) for label in self.labels)]
        return [numbers, labels, weights] if self.labels else [numbers, weights]

    def _table(self) -> list[list[str]]:
        """Return components down the page for a few columns; else across it."""
        labels, rows = self.columns.labels[:_COLUMNS_SHOWN], self._leading_rows()
        for column, label in enumerate(labels):
            suffix = f"[{printable(label)}]" if len(labels) > 1 or self.columns.names else ""
            precision = self.model.finest_sd(column)
            for name, values in (("mean", self.means), ("sd", self.model.sds)):
                cells = [to_precision(value, precision) for value in values[:, column]]
                rows.append([name + suffix, *cells])
        for name, values in self.model.other_arrays().items():
            rows.append([printable(name), *(f"{value:.5g}" for value in values)])
        if hidden := len(self.columns.used) - len(labels):
            rows.append([f"({hidden} more columns)", *[""] * self.n_components])
        rows += self._gate_rows()
        return [list(row) for row in zip(*rows, strict=True)] if len(labels) <= 2 else rows

    def _to_record(self) -> Record:
        inputs: Record = {"values": records.write_input(self.columns)}
        inputs |= records.write_membership(self.membership, self.request.unused_covariates)
        if isinstance(family := self.request.family, Deconvolved):
            inputs["typical_errors"] = family.typical_errors
        return records.write_fit(self, self.request.family.options, inputs)  # type: ignore[attr-defined]

    @classmethod
    def _read_family(cls, record: Record, columns: Columns) -> Family:
        saved = record["family"]
        family = family_named(saved["name"], n_columns=len(columns.used), **saved["options"])
        if typical := record["inputs"].get("typical_errors"):
            return Deconvolved(variants=family.variants, typical_errors=typical)
        return family

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        columns = records.read_input(record["inputs"]["values"])
        fields = records.read_fit(record, cls._read_family(record, columns))
        membership = records.read_membership(record["inputs"], fields["model"].mixing)
        fit: Any = cls.of(**fields, columns=columns, membership=membership)
        records.check_sizes(fit, (len(columns.used), fit.model.n_columns))
        return fit


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GaussianFit(MixtureFit):
    """A fitted Gaussian mixture. Its `mixture` is a `Mixture`."""

    model: FittedGaussians = unsaved()

    derived = (*_DERIVED, "mixture")
