"""Starts for any family of one column, from the groups that another family found."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.families.distributions.family import DistributionFamily
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.measured import MeasuredFamily
from unmix.fitting.shapes.cells import Cells
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats


class Moments(NamedTuple):
    """Of some groups, from which any family can start."""

    weights: Floats
    means: Floats
    variances: Floats
    skews: Floats  # only their signs matter

    @classmethod
    def of(cls, model: Any, cells: Cells) -> Self:
        """Return those of the components, with the skew of the rows that each holds."""
        own = [cells.of_components([j])[:2] for j in range(model.n_components)]
        skews = np.array([_cell_moments(*each)[3] for each in own])
        return cls(model.weights, model.means[:, 0], model.sds[:, 0] ** 2, skews)

    @classmethod
    def between(cls, cells: Cells, borders: Floats) -> Self:
        """Return those of the rows between borders."""
        ends = [0, *cells.edges.searchsorted(borders), len(cells.counts)]
        own = [_cell_moments(cells.edges[a : b + 1], cells.counts[a:b]) for a, b in pairwise(ends)]
        counts, *moments = np.transpose(own)
        return cls(counts / counts.sum(), *moments)

    def model(self, family: MeasuredFamily) -> Any:
        if isinstance(family, DistributionFamily):
            own = family.distribution
            arrays = own.by_name(own.parameters_of(self.means, self.variances, self.skews))
            return family.fitted(Mixing(self.weights), arrays)
        return FittedGaussians(
            mixing=Mixing(self.weights),
            means=self.means[:, None],
            covariances=self.variances[:, None, None],
        )


def _cell_moments(edges: Floats, counts: Floats) -> tuple[float, ...]:
    """Return the count, mean, variance and third moment of rows spread over the closed cells."""
    is_closed = np.isfinite(widths := np.diff(edges))
    middles, counts = (edges[1:] + edges[:-1])[is_closed] / 2, counts[is_closed] + 1e-9
    mean = np.average(middles, weights=counts) if counts.size else 0.0
    shares, gaps = counts / counts.sum(), middles - mean
    return (
        counts.sum() + 1e-9,
        mean,
        shares @ (gaps**2 + widths[is_closed] ** 2 / 12),
        shares @ gaps**3,
    )
