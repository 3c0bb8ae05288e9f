"""A Gaussian mixture with known parameters."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.advice import spell
from unmix.data.arguments import as_finite, check_count, check_rng
from unmix.errors import InputError
from unmix.limits import MAX_MOMENT_ORDER, MAX_SAMPLE_VALUES
from unmix.mixtures.conditioning import condition, find_columns, read_given, updated_weights
from unmix.mixtures.density import Density
from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.mixtures.parameters import (
    check_covariances,
    check_means,
    check_points,
    check_shares,
    check_weights,
)
from unmix.mixtures.sampling import draw
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.numerics.quantiles import mixture_quantiles


@dataclass(frozen=True, init=False, eq=False)
class Mixture:
    """A weighted sum of k Gaussians in d dimensions.

    Parameters
    ----------
    weights : array-like of shape (k,)
        Shares that sum to 1.
    means : array-like of shape (k, d), or (k,) in one dimension
    covariances : array-like of shape (k, d, d), or (k,) in one dimension
        In one dimension these are variances, not standard deviations.

    Notes
    -----
    The attributes are read-only copies, always of the full shapes and in the order given.
    """

    weights: Floats
    means: Floats
    covariances: Floats

    names = None  # of the columns, where the mixture is that of a fit to a data frame

    def __init__(self, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> None:
        weights = check_weights(weights)
        means = check_means(means, len(weights))
        self._hold(weights, means, *check_covariances(covariances, *means.shape))

    def _hold(self, weights: Floats, means: Floats, covariances: Floats, factors: Floats) -> None:
        for array in (weights, means, covariances, factors):
            array.flags.writeable = False
        self._factors: Floats
        vars(self).update(weights=weights, means=means, covariances=covariances, _factors=factors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mixture) and all(
            np.array_equal(getattr(self, each.name), getattr(other, each.name))
            for each in fields(self)
        )

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @property
    def n_features(self) -> int:
        return self.means.shape[1]

    @property
    def sds(self) -> Floats:
        """Each component's standard deviation in each column, of shape (k, d)."""
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

    @property
    def mean(self) -> Floats:
        """The mean of the whole mixture, of shape (d,)."""
        return self.weights @ self.means

    @property
    def covariance(self) -> Floats:
        """The covariance of the whole mixture, of shape (d, d)."""
        offsets = self.means - self.mean
        return np.tensordot(self.weights, self.covariances, 1) + offsets.T * self.weights @ offsets

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log density at points of shape (..., d); in one dimension, at any array."""
        points, shape = check_points(x, self.n_features)
        values = self._density.log_density(points)
        if points.size and np.isnan(points.min()):
            values[np.isnan(points).any(axis=1)] = np.nan
        return values.reshape(shape)[()]

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density at points of shape (..., d); in one dimension, at any array."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the share of a one-dimensional mixture that lies below each value."""
        from scipy.special import ndtr

        weights, means, variances = self.univariate("cdf")
        points, shape = check_points(x, 1)
        shares = ndtr((points - means) / np.sqrt(variances)) @ weights
        return np.minimum(shares, 1.0).reshape(shape)[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the quantiles of a one-dimensional mixture: the inverse of `cdf`."""
        weights, means, variances = self.univariate("ppf")
        shares = check_shares(q)
        quantiles = mixture_quantiles(shares.ravel(), weights, means, np.sqrt(variances))
        return quantiles.reshape(shares.shape)[()]

    def sample(self, n_samples: int = 1, rng: Seed = None, *, return_labels: bool = False) -> Any:
        """Draw independent points.

        Parameters
        ----------
        n_samples : int
        rng : int, Generator or None
            Without it, every call gives fresh points. The same seed gives the same points.
        return_labels : bool
            Also return the component that each point came from.

        Returns
        -------
        points : ndarray of shape (n_samples, d), or (n_samples,) in one dimension
        labels : ndarray of shape (n_samples,), if asked for
        """
        most = MAX_SAMPLE_VALUES // self.n_features
        n_samples = check_count("n_samples", n_samples, least=0, most=most)
        labels = np.empty(n_samples, dtype=np.int64) if return_labels else None
        points = draw(self.weights, self.means, self._factors, n_samples, check_rng(rng), labels)
        points = points[:, 0] if self.n_features == 1 else points
        return (points, labels) if return_labels else points

    def moments(self, order: int, *, central: bool = False) -> Floats:
        """Return the moments M1, ..., M_order, about zero or else about the mean.

        The shape is (order,) in one dimension, as `from_moments` takes them, and otherwise
        (order, d): the moments of each column.
        """
        order = check_count("order", order, most=MAX_MOMENT_ORDER)
        means = self.means - self.mean if central else self.means
        variances = self.covariances.diagonal(axis1=1, axis2=2)
        moments = self.weights @ gaussian_moments(means, variances, order)[1:]
        return moments[:, 0] if self.n_features == 1 else moments

    def convolve(self, variance: ArrayLike) -> "Mixture":
        """Add independent Gaussian noise, which runs the heat equation for time variance / 2.

        ``variance`` is a number, one number a column, or a (d, d) matrix. A negative one takes
        noise away, as long as every component keeps some.
        """
        added, d = as_finite("variance", variance), self.n_features
        if added.shape not in ((1,), (d,), (d, d)):
            raise InputError(f"variance must be a number or of shape {(d,)} or {(d, d)}.")
        added = added if added.ndim == 2 else added * np.eye(d)
        try:
            return Mixture(self.weights, self.means, self.covariances + added).named(self.names)
        except InputError as error:
            raise InputError(f"With that variance added, {error}") from None

    def marginal(self, columns: ArrayLike) -> "Mixture":
        """Return the mixture of one column, or of several, given by name or by number from 0."""
        wanted = np.atleast_1d(columns)
        if wanted.dtype.kind == "U":
            wanted = np.array(find_columns(wanted.tolist(), self.names, self.n_features))
        try:
            kept = np.arange(self.n_features)[wanted]
        except IndexError:
            last = self.n_features - 1
            raise InputError(f"columns must be numbers 0 to {last}, not {columns!r}.") from None
        if len(set(kept)) < len(kept):
            raise InputError(f"columns names a column twice: {columns!r}.")
        marginal = Mixture(self.weights, self.means[:, kept], self.covariances[:, kept][:, :, kept])
        return marginal.named(self.names and [self.names[column] for column in kept])

    def given(self, values: Any) -> "Mixture":
        """Return the mixture of the other columns, for a point that is known to have these values.

        `values` is a dict by the columns' names or numbers, or one point with NaN where unknown.
        """
        given = read_given(values, self.names, self.n_features)
        known, seen = self.marginal([*given]), as_finite("values", [*given.values()])
        logs = [known._density.alone(j).log_density(seen[None])[0] for j in range(len(known.means))]
        weights = updated_weights(self.weights, np.array(logs))
        rest = Mixture(weights, *condition(self.means, self.covariances, [*given], seen))
        return rest.named(self.names and [n for a, n in enumerate(self.names) if a not in given])

    def named(self, names: Sequence[str] | None) -> "Mixture":
        """Return the mixture with names for its columns, which `marginal` and `given` then take."""
        if names is not None and len(names) != self.n_features:
            raise InputError(f"There are {len(names)} names for {self.n_features} columns.")
        named = copy.copy(self)
        vars(named)["names"] = names and tuple(names)
        return named

    def rescale(self, scale: ArrayLike, shift: ArrayLike = 0.0) -> "Mixture":
        """Return the mixture of ``scale * x + shift``; each is a number, or one a column."""
        scales = np.broadcast_to(as_finite("scale", scale), self.n_features)
        means = self.means * scales + as_finite("shift", shift)
        covariances = self.covariances * np.outer(scales, scales)
        return Mixture(self.weights, means, covariances).named(self.names)

    def order(self) -> Ints:
        """Return the documented order: by first mean, then later means, then first variance."""
        return np.lexsort([self.covariances[:, 0, 0], *self.means.T[::-1]])

    def sorted(self) -> "Mixture":
        """Return the mixture with its components in the documented order."""
        order = self.order()
        if (order[1:] > order[:-1]).all():
            return self
        ordered = object.__new__(Mixture)  # checking many wide covariances again would be slow
        parts = self.weights, self.means, self.covariances, self._factors
        ordered._hold(*(part[order] for part in parts))
        return ordered.named(self.names)

    def univariate(self, purpose: str = "This") -> tuple[Floats, Floats, Floats]:
        """Return flat weights, means and variances, for a purpose that needs one dimension."""
        if self.n_features != 1:
            raise InputError(
                f"{purpose} needs a one-dimensional mixture, but this one has {self.n_features} "
                "columns. Choose one with .marginal(column)."
            )
        return self.weights, self.means[:, 0], self.covariances[:, 0, 0]

    @cached_property
    def _density(self) -> Density:
        return Density(self.weights, self.means, self.covariances)


def as_mixture(name: str, value: Any) -> Mixture:
    """Return a mixture, or the one that a fit holds."""
    mixture = getattr(value, "mixture", value)
    if not isinstance(mixture, Mixture):
        remedy = f" Fit it with {spell(family='gaussian')}." * (mixture is not value)
        raise InputError(
            f"{name} must be a Mixture or a Gaussian fit, not {type(value).__name__}.{remedy}"
        )
    return mixture
