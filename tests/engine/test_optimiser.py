"""The Gaussian's sums and climbs in several columns, for every structure and with gaps."""

import numpy as np
import pytest
from engine_input import gaussian_standard, theta_of
from gaussian_truth import joint_log_densities, loglik, planted, rows_of
from scipy.special import softmax

from unmix.data.observations import Observations
from unmix.engine.climb import climb
from unmix.engine.layout import COUNT, LOGLIK
from unmix.engine.optimiser import ALWAYS, NEVER, Goal
from unmix.engine.problem import InMemory, summarise_chunk
from unmix.families.gaussian.model import ALL


def observe(kind, d=3):
    truth = planted(d, 3, 0, apart=2.5)
    x = rows_of(truth, 700)
    if kind == "gaps":
        x[np.random.default_rng(1).random(x.shape) < [0, 0.2, 0.3]] = np.nan
    return truth, Observations(x)


def set_up(kind, code, outliers="aside", d=3):
    truth, data = observe(kind, d)
    standard = gaussian_standard(data, outliers)
    model = standard.model(3, code)
    theta = theta_of(standard, model, truth)
    theta[:, -1, -1] *= 0.9 if outliers == "background" else 1.0
    return data, standard, model, theta


def summary_of(chunk, model, theta):
    return summarise_chunk(chunk, [(model, theta)])[0]


CASES = [
    *(("points", code, "aside") for code in ALL),
    *((kind, "VVV", rule) for kind in ("points", "gaps") for rule in ("heavy", "background")),
    ("gaps", "VVV", "aside"),
    ("gaps", "VEI", "aside"),
]


@pytest.mark.parametrize("d", [1, 2, 3, 4, 7, 10])
def test_a_summary_has_the_obvious_sums(d):
    data, standard, model, theta = set_up("points", "VVV", d=d)
    summary, mixture = summary_of(standard.pack(data), model, theta), planted(d, 3, 0, 2.5)
    shares = softmax(joint_log_densities(mixture, data.values), axis=1)
    assert summary[LOGLIK] + standard.loglik_shift(data) == pytest.approx(
        loglik(mixture, data.values)
    )
    for j, sums in enumerate(summary[:-1]):
        centred = (data.values - mixture.means[j]) / data.scale.spread
        assert sums[COUNT] == pytest.approx(shares[:, j].sum())
        np.testing.assert_allclose(sums[-1, :d], shares[:, j] @ centred, atol=1e-9)
        scatter = np.tril(centred.T * shares[:, j] @ centred)
        np.testing.assert_allclose(sums[:d, :d], scatter, atol=1e-9)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("apart", [4.0, 7.0, 30.0])
def test_wide_sums_lose_nothing_by_passing_over_far_rows(apart, is_sorted):
    truth = planted(21, 5, 0, apart)
    x, labels = truth.sample(1500, rng=0, return_labels=True)
    data = Observations(x[np.argsort(labels)] if is_sorted else x)
    standard = gaussian_standard(data)
    model = standard.model(5, "VVV")
    summary = summary_of(standard.pack(data), model, theta_of(standard, model, truth))
    shares = softmax(joint_log_densities(truth, data.values), axis=1)
    for j, sums in enumerate(summary[:-1]):
        centred = (data.values - truth.means[j]) / data.scale.spread
        scatter = np.tril(centred.T * shares[:, j] @ centred)
        np.testing.assert_allclose(sums[:21, :21], scatter, atol=1e-7 * scatter.max())


@pytest.mark.parametrize("case", CASES)
def test_chunks_add_up_to_the_whole(case):
    data, standard, model, theta = set_up(*case)
    chunks = [
        standard.pack(data.take(part)) for part in (slice(1), slice(1, 300), slice(300, None))
    ]
    whole = summary_of(standard.pack(data), model, theta)
    np.testing.assert_allclose(InMemory(chunks).summarise([(model, theta)])[0], whole, atol=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_acceleration_never_descends_and_ends_as_high_as_em_in_fewer_passes(case):
    data, standard, model, theta = set_up(*case)
    source, traces = InMemory([standard.pack(data)]), {NEVER: [], ALWAYS: []}
    start = climb(source, model, theta, Goal(0.0, 1, 3, NEVER)).theta  # now within the structure
    for acceleration, trace in traces.items():
        climb(source, model, start, Goal(1e-6, 3, 5000, acceleration), on_pass=trace.append)
        assert np.diff(trace).min() > -1e-6
    assert traces[ALWAYS][-1] > traces[NEVER][-1] - 1e-3
    assert len(traces[ALWAYS]) < len(traces[NEVER])
