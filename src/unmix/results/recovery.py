"""The result of `unmix.recover`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import check_choice
from unmix.errors import InputError
from unmix.mixtures.parameters import as_finite
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.matching import match_rows
from unmix.queries.strategy import Estimate
from unmix.results.base import Result
from unmix.results.text import with_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENTRIES_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(Result):
    """Sparse vectors recovered from queries, in order of falling weight.

    Attributes
    ----------
    coef : array of shape (n_components, n_features)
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

    _kind = "recovery"
    derived = ("n_components", "error")

    @classmethod
    def of(cls, estimate: Estimate, method: str) -> "Recovery":
        """Put a strategy's estimate in order."""
        order = np.argsort(-estimate.weights, kind="stable")
        ordered = replace(estimate, coef=estimate.coef[order], weights=estimate.weights[order])
        return cls(
            **vars(ordered),
            snr=_signal_to_noise(estimate.coef, estimate.sigma),
            n_queries=sum(estimate.stages.values()),
            method=method,
        )

    @property
    def n_components(self) -> int:
        return len(self.coef)

    @property
    def error(self) -> float | None:
        """The `distance` to the truth, where that is known."""
        return None if self.truth is None else self.distance(self.truth)

    def distance(self, truth: ArrayLike) -> float:
        """Return the largest l2 error, with the vectors paired as well as they can be.

        If the counts differ, each vector on either side is measured to its nearest on the other.
        """
        true = np.atleast_2d(as_finite("truth", truth))
        if true.shape[1:] != self.coef.shape[1:]:
            raise InputError(f"truth must have {self.coef.shape[1]} columns, not {true.shape}.")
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
        from unmix.plots.recovery import plot_bound, plot_vectors

        if check_choice("kind", kind, ("vectors", "bound")) == "bound":
            return plot_bound(self, ax)
        return plot_vectors(self, ax, self.truth if truth is None else truth)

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
        for number, (weight, vector) in enumerate(zip(self.weights, self.coef, strict=True)):
            heading = f"vector {number}: weight {weight:.3f}, nonzeros {np.count_nonzero(vector):,}"
            lines += ["", heading, *_largest_entries(vector)]
        return with_notes(lines, self.notes)


def _signal_to_noise(coef: Floats, sigma: float) -> float:
    first, second = np.triu_indices(len(coef), 1)
    gaps = coef[first] - coef[second] if len(coef) > 1 else coef
    signal = float(np.linalg.norm(gaps, axis=1).min())
    if sigma == 0:
        return np.inf if signal else 0.0
    return (signal / sigma) * (signal / sigma)


def _largest_entries(vector: Floats) -> list[str]:
    ranked = np.argsort(-np.abs(vector), kind="stable")[: np.count_nonzero(vector)]
    shown, rest = np.sort(ranked[:_ENTRIES_SHOWN]), ranked[_ENTRIES_SHOWN:]
    lines = [f"  {'feature':>7}  {'value':>10}"] if len(shown) else []
    lines += [f"  {feature:>7}  {vector[feature]:>#10.4g}" for feature in shown]
    if len(rest):
        lines.append(f"  and {len(rest):,} more, of size at most {abs(vector[rest[0]]):.2g}")
    return lines
