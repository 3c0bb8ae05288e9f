"""The engine's view of Gaussian observations."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import glimpse
from unmix.engine.problem import Lead, Problem
from unmix.engine.race import Sample
from unmix.families.gaussian.density import Density
from unmix.families.gaussian.model import Gaussians
from unmix.fitting.gaussian.regrouping import regroup
from unmix.fitting.gaussian.standard import Standard
from unmix.fitting.problems import build_problem, in_chunks, sample_size, whole_sample
from unmix.numerics.arrays import Floats
from unmix.numerics.matching import match_rows

_GROUP_ABOVE = 3000  # rows of one column
_WORTH_THREADS = 5e5  # the cost of a pass, from which one climb is better shared among them
_RANKED_SHARE = 0.7
_LEAST_ROWS = 1000  # with fewer, rival maxima differ by a few rows, which only the race explores
_WORTH_REGROUPING = 1e4  # the cost of a pass, from which the race cannot try every move


def gaussian_problem(standard: Standard, k: int, code: str, rng: np.random.Generator) -> Problem:
    """Prepare to fit up to k components; `code` is the richest structure that will be tried."""
    return replace(_lay_out(standard, k, code, rng), scout=_scout)


def rough_density(
    standard: Standard, sample: Sample, model: Gaussians, rng: np.random.Generator
) -> Density | None:
    """A quick fit, which tells usual rows from unusual ones."""
    lead = regroup(sample, model, rng, later_rounds=0)
    return standard.to_density(model, lead.theta) if lead else None


def _rank(rough: Density, data: Observations) -> Floats:
    """Log-densities. Rows with many gaps are slow to score, and are taken to be usual."""
    if not data.has_gaps:
        return rough.log_density(data.points)
    gaps = np.isnan(data.points) @ np.ones(data.points.shape[1])
    is_ranked = gaps <= np.quantile(gaps[glimpse(len(gaps))], _RANKED_SHARE)
    log_densities = np.full(len(gaps), np.inf)
    log_densities[is_ranked] = rough.log_density(data.points[is_ranked])
    return log_densities


def _scout(sample: Sample, model: Gaussians, rng: np.random.Generator) -> Lead | None:
    n_rows = sample.weights.size
    is_dear = n_rows >= _LEAST_ROWS and model.pass_cost(n_rows) > _WORTH_REGROUPING
    if model.n_components == 1 or not is_dear:
        return None
    lead = regroup(sample, model._replace(fixed=model.fixed[:0]), rng)
    if lead is None or not len(model.fixed):
        return lead
    # Each group takes the place whose fixed values are most like its own.
    return Lead(lead.theta[match_rows(model.fixed, lead.theta)], is_clear=False)


def _lay_out(standard: Standard, k: int, code: str, rng: np.random.Generator) -> Problem:
    data = standard.observations
    n, d = data.points.shape
    pack = standard.pack_own

    def pilot(sample: Sample) -> Floats | None:
        rough = rough_density(standard, sample, standard.model(k, code), rng)
        return _rank(rough, data) if rough else None

    if data.bins is not None or (d == 1 and n <= _GROUP_ABOVE and data.recording.is_exact):
        return Problem(whole_sample(standard.pack(data)), None, n, data.total_weight)
    if d > 1:
        size = sample_size(k, 1 if code == "VVI" else d)
        problem = build_problem(pack, pilot, data.weights, (n, d), size, rng)
        if problem.whole is None and standard.model(k, code).pass_cost(n) > _WORTH_THREADS:
            return replace(problem, whole=in_chunks(pack, data.weights, n, d))
        return problem
    caps = np.array([cap for cap in data.recording.censored if math.isfinite(cap)])
    means, totals, is_lossless = data.ranked.fine_groups(caps)
    sample = whole_sample(standard.pack(Observations(means[:, None], totals, data.recording)))
    whole = None if is_lossless else in_chunks(pack, data.weights, n, d)
    return Problem(sample, whole, len(means) if is_lossless else n, data.total_weight)
