"""The regression family's part in a streamed fit. A row holds predictors, response and gate."""

import functools
from dataclasses import dataclass

import numpy as np

from unmix.data.cases import Cases
from unmix.engine.lanes import run_lane
from unmix.families.protocol import Chunk
from unmix.families.regression.laws import Laws
from unmix.fitting.regression import screening
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.regression.solve import DEFAULT_MOST, PILOT, regression_problem
from unmix.fitting.regression.standard import Standard
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.draws import new_streams
from unmix.streaming.digest import LogDensity


def as_cases(values: Floats, weights: Floats | None, p: int) -> Cases:
    return Cases(values[:, :p], values[:, p], values[:, p + 1 :], weights)


def as_rows(cases: Cases) -> Floats:
    return np.column_stack([cases.x, cases.y, cases.z])


@dataclass(frozen=True)
class RegressionPacker:
    standard: Standard

    def pack(self, values: Floats, weights: Floats | None) -> Chunk:
        return self.standard.pack(as_cases(values, weights, self.standard.n_predictors))

    def totals(self, values: Floats, weights: Floats | None) -> Floats:
        return np.array(
            [self.standard.loglik_shift(len(values) if weights is None else weights.sum())]
        )


def rough_density(fair: Cases, request: LawRequest, rng: np.random.Generator) -> LogDensity:
    """Fit something quickly, to tell usual rows from unusual ones."""
    standard = Standard.of(fair, request)
    model = standard.model(max(request.counts or [DEFAULT_MOST]), request)._replace(bounded=True)
    sample = regression_problem(fair, standard, model, rng).sample
    found = run_lane(sample, model, [], PILOT, new_streams(rng, 1)[0]).pool.maxima()
    p = standard.n_predictors
    flat = Laws.plain(np.ones(1), np.zeros((1, p)), standard.centre[[p]], standard.spread[[p]])
    return functools.partial(
        _log_density, standard.to_laws(model, found[0].theta) if found else flat
    )


def are_far(laws: Laws, standard: Standard, total_weight: float, values: Floats) -> Bools:
    cases = as_cases(values, None, standard.n_predictors)
    return screening.are_far(laws, standard, total_weight, cases)


def _log_density(laws: Laws, values: Floats) -> Floats:
    """A row with a gap will be left out anyway, so is of no interest."""
    densities = laws.log_density(as_cases(values, None, laws.coef.shape[1]))
    return np.where(np.isnan(densities), np.inf, densities)
