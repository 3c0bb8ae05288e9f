"""The Gaussian family's part in a streamed fit."""

import functools
from dataclasses import dataclass

import numpy as np

from unmix.data.observations import Observations, Recording
from unmix.data.scale import Scale
from unmix.families.gaussian.density import Density
from unmix.families.protocol import Chunk
from unmix.fitting.gaussian import problem as problems
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.solve import DEFAULT_MOST
from unmix.fitting.gaussian.standard import Standard
from unmix.numerics.arrays import Floats
from unmix.streaming.digest import LogDensity
from unmix.streaming.sieve import Sieve


@dataclass(frozen=True)
class GaussianPacker:
    scale: Scale
    recording: Recording

    def pack(self, values: Floats, weights: Floats | None) -> Chunk:
        rows = Observations(values, weights, self.recording)
        return Standard(rows, self.scale).pack(rows)

    def totals(self, values: Floats, weights: Floats | None) -> Floats:
        """The shift, and the number of rows with a gap."""
        rows = Observations(values, weights, self.recording)
        partial = np.isnan(values).any(axis=1).sum() if rows.has_gaps else 0
        return np.array([Standard(rows, self.scale).loglik_shift, partial])


def rough_density(
    fair: Observations, request: Request, sieve: Sieve, rng: np.random.Generator
) -> LogDensity:
    """Fit something quickly, to tell usual rows from unusual ones."""
    k = max(request.counts or [DEFAULT_MOST])
    code = "VVI" if all(code[-1] == "I" for _, code in request.structures) else "VVV"
    standard = Standard.of(fair)
    model = standard.model(k, code)
    sample = problems.gaussian_problem(standard, k, code, rng).sample
    single = Density(
        np.ones(1), standard.scale.centre[None], np.diag(standard.scale.spread**2)[None]
    )
    density = problems.rough_density(standard, sample, model, rng) or single
    return functools.partial(_log_density, density, sieve)


def _log_density(density: Density, sieve: Sieve, values: Floats) -> Floats:
    """Rows that will be left out anyway are of no interest."""
    values = sieve.columns(values)
    densities = density.log_density(values)
    densities[sieve.reasons(values, None) > 0] = np.inf
    return densities
