"""The result of `unmix.recover`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from unmix.data.arguments import as_finite, check_choice, check_probability
from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.matching import match_rows
from unmix.queries.strategy import Estimate, Settings, name_features
from unmix.results.base import Result
from unmix.results.text import aligned, printable, with_notes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_VECTORS_SHOWN, _ENTRIES_SHOWN, _ALL_ENTRIES_SHOWN = 5, 12, 24
_BY_VECTOR = ("coef", "weights", "intercept", "intercept_se", "inclusion", "slab_mean", "slab_sd")
DOUBTFUL = 0.1  # the inclusion probability from which a zero is shown


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Result):
    """Sparse vectors recovered from queries, in order of falling weight.

    Attributes
    ----------
    coef : array of shape (n_components, n_features)
        Of length 1 if the replies are yes or no.
    intercept, intercept_se : arrays of shape (n_components,)
        Each vector's baseline, and its standard error. Both are zero if the replies show none.
    inclusion : array of shape (n_components, n_features)
        The probability that each coefficient is not zero.
    slab_mean, slab_sd : arrays of that shape, or None
        Each coefficient's posterior, given that it is not zero. The published method has none.
    weights : array of shape (n_components,)
        The share of the replies that each vector gives.
    sigma : float
        The standard deviation of the noise, as given or as estimated.
    snr : float
        The squared distance between the two nearest vectors, over the noise variance. For a
        single vector, its squared length stands in for the distance.
    n_queries : int
        The number of replies used.
    error_bound : float
        With 95% confidence, no vector's l2 error is larger.
    status : str
        "converged" if the goal was met, else the reason why not.
    response : str
        How the replies were read: "linear", "saturating", "rating" or "yes-no".
    undetected_share : float or None
        With 95% confidence, no further vector gives a larger share of the replies.
    feature_names : tuple of str or None
    method : str
    stages : dict
        The replies spent on each stage of the method.
    history_replies, history_bounds : arrays of one length
        The error bound as the replies came in.
    notes : tuple of str
    truth : array or None
        The hidden vectors, if the command line simulated them.
    """

    coef: Floats
    weights: Floats
    sigma: float
    snr: float
    n_queries: int
    error_bound: float
    status: str
    method: str
    stages: dict[str, int]
    history_replies: Ints
    history_bounds: Floats
    notes: tuple[str, ...] = ()
    truth: Floats | None = None
    intercept: Floats = None  # type: ignore[assignment]
    intercept_se: Floats = None  # type: ignore[assignment]
    inclusion: Floats = None  # type: ignore[assignment]
    slab_mean: Floats | None = None
    slab_sd: Floats | None = None
    response: str = "linear"
    undetected_share: float | None = None
    feature_names: tuple[str, ...] | None = None

    _kind = "recovery"
    derived = ("n_components", "error")

    def __post_init__(self) -> None:
        """Fill in what a method without a posterior leaves out."""
        zeros = np.zeros(len(self.coef))
        plain = {"intercept": zeros, "intercept_se": zeros, "inclusion": 1.0 * (self.coef != 0)}
        for name, value in plain.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    @classmethod
    def of(cls, estimate: Estimate, settings: Settings) -> "Recovery":
        """Put a strategy's estimate in order."""
        order = np.argsort(-estimate.weights, kind="stable")
        parts = vars(estimate)
        ordered = {name: parts[name][order] for name in _BY_VECTOR if parts[name] is not None}
        return cls(
            **parts | ordered,
            snr=_signal_to_noise(estimate.coef, estimate.sigma),
            n_queries=sum(estimate.stages.values()),
            method=settings.method,
            feature_names=settings.feature_names,
        )

    @property
    def n_components(self) -> int:
        return len(self.coef)

    @property
    def error(self) -> float | None:
        """The `distance` to the truth, where that is known."""
        return None if self.truth is None else self.distance(self.truth)

    @property
    def has_baseline(self) -> bool:
        return bool(self.intercept.any())

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names, or x0, x1 and so on."""
        return name_features(self.feature_names, self.coef.shape[1])

    @property
    def notable(self) -> Bools:
        """Which coefficients are not zero, or may well not be."""
        return self.inclusion > DOUBTFUL

    def limits(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the `intervals`, each in the shape of ``coef``."""
        tail = (1 - check_probability("level", level)) / 2
        if self.slab_mean is None or self.slab_sd is None or np.isinf(self.error_bound):
            return self.coef - self.error_bound, self.coef + self.error_bound
        lower = _lower_quantile(tail, self.inclusion, self.slab_mean, self.slab_sd)
        return lower, 0.0 - _lower_quantile(tail, self.inclusion, -self.slab_mean, self.slab_sd)

    def intervals(self, level: float = 0.95) -> "pd.DataFrame":
        """Return a credible interval for every coefficient, and for the baselines if there are any.

        Returns
        -------
        DataFrame
            With the columns component, parameter, estimate, se, lower, upper and inclusion. A
            coefficient that is almost surely zero has the interval from 0 to 0. If there is no
            posterior or no finite ``error_bound``, an interval is the estimate give or take that.
        """
        import pandas as pd

        lower, upper = self.limits(level)
        se = np.full(self.coef.shape, np.nan)
        if self.slab_mean is not None and self.slab_sd is not None:
            absent = np.maximum(1 - self.inclusion, 0)
            se = np.sqrt(self.inclusion * (self.slab_sd**2 + absent * self.slab_mean**2))
        columns = {"estimate": self.coef, "se": se, "lower": lower, "upper": upper}
        columns["inclusion"], names = self.inclusion, self.names
        if self.has_baseline:
            mean, sd = self.intercept, self.intercept_se
            margin = ndtri((1 + level) / 2) * sd if np.isfinite(self.error_bound) else np.inf
            first = mean, sd, mean - margin, mean + margin, np.ones(len(mean))
            for name, values in zip(columns, first, strict=True):
                columns[name] = np.column_stack([values, columns[name]])
            names = ("intercept", *names)
        return pd.DataFrame(
            {
                "component": np.repeat(np.arange(self.n_components), len(names)),
                "parameter": names * self.n_components,
                **{name: values.ravel() for name, values in columns.items()},
            }
        )

    def distance(self, truth: ArrayLike) -> float:
        """Return the largest l2 error, with the vectors paired as well as they can be.

        If the counts differ, each vector on either side is measured to its nearest on the other.
        After yes-or-no replies, the true vectors are scaled to length 1 as well.
        """
        true = self._comparable(truth)
        if len(true) == self.n_components:
            return float(
                np.linalg.norm(self.coef[match_rows(true, self.coef)] - true, axis=1).max()
            )
        apart = np.linalg.norm(self.coef[:, None] - true, axis=2)
        return float(max(apart.min(axis=0).max(), apart.min(axis=1).max()))

    def plot(
        self, kind: str = "vectors", *, ax: "Axes | None" = None, truth: ArrayLike | None = None
    ) -> "Axes":
        """Draw the "vectors", over the true ones if given, or the error "bound" against replies."""
        from unmix.plots.recovery import Vectors, plot_bound, plot_vectors

        if check_choice("kind", kind, ("vectors", "bound")) == "bound":
            return plot_bound(self.history_replies, self.history_bounds, ax)
        truth = self.truth if truth is None else truth
        lower, upper = self.limits()
        vectors = Vectors(
            self.names, self.weights, self.coef, lower, upper, self.inclusion, self.notable
        )
        return plot_vectors(vectors, ax, None if truth is None else self._comparable(truth))

    def summary(self) -> str:
        """Return the vectors' largest entries, what they cost, and how far to trust them."""
        vectors = "1 vector" if self.n_components == 1 else f"{self.n_components} vectors"
        lines = [
            f"{vectors} of {self.coef.shape[1]:,} features from {self.n_queries:,} replies "
            f"({self.method}): {self.status}",
            f"error bound {self.error_bound:.3g}, sigma {self.sigma:.3g}, "
            f"signal-to-noise ratio {self.snr:.4g}",
        ]
        if self.truth is not None:
            lines.append(f"true error {self.error:.3g}, against the simulated vectors")
        if len(self.stages) > 1:
            spent = (f"{stage} {count:,}" for stage, count in self.stages.items())
            lines.append(f"replies by stage: {', '.join(spent)}")
        limits, count = self.limits(), min(self.n_components, _VECTORS_SHOWN)
        most = min(_ENTRIES_SHOWN, _ALL_ENTRIES_SHOWN // count)
        for number in range(count):
            weight, vector = self.weights[number], self.coef[number]
            heading = f"vector {number}: weight {weight:.3f}, nonzeros {np.count_nonzero(vector):,}"
            if self.has_baseline:
                heading += f", baseline {self.intercept[number]:#.4g}"
            lines += ["", heading, *self._largest_entries(number, most, *limits)]
        if hidden := self.n_components - count:
            lines += ["", f"({hidden} more in `weights` and `coef`)"]
        return with_notes(lines, self.notes)

    def _largest_entries(self, k: int, most: int, lower: Floats, upper: Floats) -> list[str]:
        vector, names = self.coef[k], self.names
        ranked = np.lexsort((-self.inclusion[k], -np.abs(vector)))[: self.notable[k].sum()]
        shown, rest = np.sort(ranked[:most]), ranked[most:]
        rows = [["feature", "value", "95% interval", "inclusion"]]
        for j in shown:
            interval = f"{lower[k, j]:#.4g} to {upper[k, j]:#.4g}"
            chance = f"{self.inclusion[k, j]:.2f}"
            rows.append([printable(names[j]), f"{vector[j]:#.4g}", interval, chance])
        lines = [f"  {line}" for line in aligned(rows)] if len(shown) else []
        if len(rest):
            lines.append(f"  and {len(rest):,} more, of size at most {abs(vector[rest[0]]):.2g}")
        return lines

    def _comparable(self, truth: ArrayLike) -> Floats:
        true = np.atleast_2d(as_finite("truth", truth))
        if true.shape[1:] != self.coef.shape[1:]:
            raise InputError(f"truth must have {self.coef.shape[1]} columns, not {true.shape}.")
        if self.response == "yes-no":
            return true / np.maximum(np.linalg.norm(true, axis=1, keepdims=True), 1e-300)
        return true


def _signal_to_noise(coef: Floats, sigma: float) -> float:
    first, second = np.triu_indices(len(coef), 1)
    gaps = coef[first] - coef[second] if len(coef) > 1 else coef
    signal = float(np.linalg.norm(gaps, axis=1).min())
    if sigma == 0:
        return np.inf if signal else 0.0
    return (signal / sigma) * (signal / sigma)


def _lower_quantile(tail: float, inclusion: Floats, mean: Floats, sd: Floats) -> Floats:
    """Return a quantile of what is Gaussian with probability ``inclusion``, and otherwise zero."""
    chance = np.clip(inclusion, 1e-300, 1.0)
    is_negative = chance * ndtr(-mean / sd) >= tail
    shares = np.where(is_negative, tail, tail - (1 - chance)) / chance
    value = mean + sd * ndtri(np.clip(shares, 0.0, 1.0))
    return np.where(is_negative, value, np.maximum(value, 0.0))
