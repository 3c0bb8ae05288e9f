"""What the optimiser and inference rely on, for every family, recording and mixing."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytest
from contract.cases import CASES, gated, over, planted, record, scipy_loglik
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from unmix.data.account import Account
from unmix.engine import optimiser
from unmix.engine.climb import climb
from unmix.engine.layout import LOGLIK
from unmix.engine.optimiser import ALWAYS, NEVER, Goal
from unmix.engine.problem import InMemory
from unmix.families.family import Request
from unmix.fitting.pipeline import fit_rows
from unmix.fitting.standard import Standard
from unmix.inference.coordinates import ModelCoordinates


def settings_of(case):
    """Yield each variant with every recording, and with every mixing and outlier rule."""
    for variant in case.variants:
        for recording in case.recordings:
            yield case, variant, recording, "keep"
        yield case, variant, "gated", "keep"
        for rule in case.outlier_rules:
            yield case, variant, "exact", rule
            yield case, variant, "gated", rule


every_model = pytest.mark.parametrize(
    "setting",
    [setting for case in CASES for setting in settings_of(case)],
    ids=lambda setting: "-".join([setting[0].name, *setting[1:]]),
)


class Start(NamedTuple):
    """Rows, and free coordinates about a theta that is some way from their maximum."""

    rows: Any
    standard: Standard
    source: InMemory
    coordinates: ModelCoordinates

    @property
    def trial(self):
        return self.coordinates.place(np.zeros(self.coordinates.size))

    def loglik(self, point):
        return self.source.summarise([self.coordinates.place(point)])[0][LOGLIK]


def fit(case, variant, rows):
    request = Request(case.family(variant), (2,), "keep")
    return fit_rows(Account(rows), request, np.random.default_rng(0))


@functools.cache
def start_for(case, variant, kind, rule):
    if kind == "gated":
        rows = gated(case)[1]
    else:
        data, options = record(case, planted(case), kind)
        rows = case.observe(data, **options)
    solution = fit(case, variant, rows)
    standard = Standard.of(rows, replace(solution.request, outliers=rule))
    model, covariates = standard.model(2, variant), standard.mixing.standardise(rows.covariates)

    def about(theta):
        own = standard.units.coordinates(model.components, model.unwrap(theta))
        return ModelCoordinates(model, theta, own, covariates, has_free_degrees=False)

    fitted = solution.model
    if case.has_open_shape:  # away from their limits
        moments = case.distribution.moments_of(fitted.parameters)
        fitted = replace(fitted, parameters=case.distribution.parameters_of(*moments))
    top = about(standard.to_theta(model, fitted))
    theta = top.place(np.random.default_rng(0).uniform(-0.4, 0.4, top.size))[1]
    return Start(rows, standard, InMemory([standard.pack(rows)]), about(theta))


def differences(function, size, step=1e-5):
    return np.array([function(own) - function(-own) for own in step * np.eye(size)]) / (2 * step)


@every_model
def test_chunks_add_up(setting):
    start = start_for(*setting)
    middle = len(start.rows) // 2
    spans = slice(1), slice(1, middle), slice(middle, None)
    chunks = InMemory([start.standard.pack(start.rows.take(span)) for span in spans])
    whole = start.source.summarise([start.trial])
    assert_allclose(chunks.summarise([start.trial]), whole, atol=1e-8)


@every_model
def test_no_step_descends(setting):
    start, traces = start_for(*setting), {NEVER: [], ALWAYS: []}
    for acceleration, trace in traces.items():
        climb(start.source, *start.trial, Goal(1e-7, 3, 300, acceleration), on_pass=trace.append)
        assert trace[-1] > trace[0] + 1
        assert np.diff(trace).min() > -1e-6  # the error of an interval's integral
    if not setting[0].has_open_shape:  # or each sign of the skew has a maximum
        assert traces[ALWAYS][-1] > traces[NEVER][-1] - 1e-3


@every_model
def test_the_gradient_for_intervals_matches_differences(setting):
    start = start_for(*setting)
    size, summary = start.coordinates.size, start.source.summarise([start.trial])[0]
    slope = start.coordinates.slope(np.zeros(size), summary, start.source)
    assert_allclose(slope, differences(start.loglik, size), rtol=1e-5, atol=1e-4)


@every_model
def test_the_optimisers_gradient_matches_differences(setting):
    start = start_for(*setting)
    (model, theta), size = start.trial, start.coordinates.size
    state = optimiser.new_state(model)
    climb(start.source, model, theta, Goal(0.0, 1, 1, ALWAYS), primed=state)
    gradient = state.vectors[optimiser._GRADIENT]
    tangents = differences(lambda point: start.coordinates.place(point)[1].ravel(), size)
    expected = differences(start.loglik, size)
    assert_allclose(tangents @ gradient, expected, rtol=1e-5, atol=1e-4)


@over(CASES)
def test_a_gate_is_fitted_with_any_family(case):
    table, rows = gated(case, 2000)
    solution = fit(case, case.variants[0], rows)
    slopes, intercepts = solution.model.mixing.gate.T
    log_weights = log_softmax(rows.covariates * slopes + intercepts, axis=1)
    assert solution.status == "converged"
    assert solution.loglik == pytest.approx(scipy_loglik(case, solution.model, table, log_weights))
    assert abs(slopes[1]) == pytest.approx(1.5, abs=0.25)
    assert_allclose(solution.model.weights, np.exp(log_weights).mean(axis=0), atol=1e-3)
