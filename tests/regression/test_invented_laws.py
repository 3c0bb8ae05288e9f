"""No law is reported that a better single law, a limit or a heap would explain."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose
from scipy import stats

import unmix

N = 400


def frame_of(respond, seed=0, n=N):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(0, 4, n), "e": rng.normal(size=n)})
    frame = frame.assign(g=rng.integers(2, size=n), z=rng.random(n) < 0.4, id=np.arange(n) // 5)
    return frame.assign(y=respond(frame, rng))


@pytest.mark.parametrize(
    ("formula", "respond", "advice"),
    [
        ("y ~ x", lambda d, rng: 1 + d.x + (0.3 + 0.5 * d.x) * d.e, "changes with x"),
        ("y ~ x", lambda d, rng: d.x + np.exp(d.e / 2), "family='skew"),
        ("y ~ x", lambda d, rng: d.x + rng.standard_t(3, N), "family='t'"),
        ("y ~ x", lambda d, rng: d.x + rng.uniform(-1, 1, N), "family='flat-topped'"),
        ("y ~ x", lambda d, rng: rng.poisson(np.exp(0.4 * d.x - 0.5)), "family='poisson'"),
        ("y ~ x", lambda d, rng: 1 + d.x + 0.3 * d.x**2 + d.e / 2, "I(x**2)"),
        ("y ~ x + g", lambda d, rng: d.x * (1 + d.g) + d.e / 2, "x:g"),
        ("y ~ x | id", lambda d, rng: d.x + d.e + rng.normal(size=N)[d.id], "random='~ 1'"),
    ],
    ids=["uneven", "skewed", "heavy", "uniform", "counts", "curve", "interaction", "levels"],
)
def test_one_law_stays_one_and_the_note_names_its_fault(formula, respond, advice):
    for seed in range(3):
        fit = unmix.regress(formula, frame := frame_of(respond, seed))
        assert (fit.n_components, fit.family) == (1, "gaussian")
        assert advice in " ".join(fit.notes)
    assert_allclose(fit.loglik, unmix.regress(formula, frame, 1).loglik)
    assert fit.selection.sort_values("bic").n_components.iloc[0] == 1


@pytest.mark.parametrize(
    "respond",
    [
        lambda d, rng: d.x + 3.5 * d.z + d.e,
        lambda d, rng: d.x * (1 + d.z) + 0.7 * d.e,
        lambda d, rng: 0.5 * d.x**2 + 4 * d.z + d.e / 2,
    ],
    ids=["parallel", "fan", "curved"],
)
def test_two_laws_are_still_two(respond):
    assert [unmix.regress("y ~ x", frame_of(respond, s)).n_components for s in range(3)] == [2] * 3


@pytest.mark.parametrize(
    ("respond", "count"),
    [
        (lambda d, rng: d.x + np.exp(d.e), 1),
        (lambda d, rng: d.x + rng.triangular(0, 0, 3, len(d)), 1),
        (lambda d, rng: np.where(d.z, 2 * d.x, 8 - 2 * d.x) + rng.laplace(0, 0.6, len(d)), 2),
        (lambda d, rng: d.x + 2.2 * d.z + d.e, 2),
    ],
    ids=["lognormal", "triangular", "two with Laplace noise", "two that make one peak"],
)
def test_many_rows_add_no_law_for_noise_that_no_family_quite_fits(respond, count):
    assert unmix.regress("y ~ x", frame_of(respond, n=5000), range(1, 5)).n_components == count


def test_a_rival_that_cannot_be_fitted_only_loses(monkeypatch):
    def fail(*_):
        raise unmix.InputError("No start led to a finite likelihood.")

    monkeypatch.setattr("unmix.fitting.laws.rivals.search", fail)
    frame = frame_of(lambda d, rng: d.x + 6 * d.z + d.e)
    assert unmix.regress("y ~ x", frame).n_components == 2


def test_laws_that_fan_out_are_not_taken_for_uneven_noise():
    frames = [frame_of(lambda d, rng: d.x * (1 + d.z) + 1.4 * d.e, seed) for seed in range(12)]
    assert sum(unmix.regress("y ~ x", frame).n_components == 2 for frame in frames) >= 9


def test_close_parallel_laws_do_not_lose_for_slopes_that_they_share():
    frames = [frame_of(lambda d, rng: d.x + 2.6 * (d.id % 4 == 0) + d.e, s, 700) for s in range(5)]
    assert [unmix.regress("y ~ x", frame).n_components for frame in frames] == [2] * 5


def test_naming_the_family_leaves_the_count_to_bic():
    frame = frame_of(lambda d, rng: d.x + np.exp(d.e / 2))
    assert unmix.regress("y ~ x", frame, family="gaussian").n_components > 1


def test_a_mild_curve_in_many_rows_is_no_further_law(tmp_path, monkeypatch):
    frame = frame_of(lambda d, rng: d.x + 0.25 * d.x**2 + d.e / 2, n=15_000)
    assert unmix.regress("y ~ x", frame).n_components == 1
    monkeypatch.setattr("unmix.streaming.sample._MOST_ROWS", 3000)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    streamed = unmix.regress("y ~ x", tmp_path / "rows.csv")
    assert (streamed.n_components, streamed.data_is_sample) == (1, True)
    assert "a curve in x" in " ".join(streamed.notes)


def test_sparse_laws_must_beat_a_better_one_too():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 40))
    fit = unmix.regress(x, 2 * x[:, 3] - x[:, 7] + np.exp(rng.normal(size=300)), sparse=True)
    assert fit.n_components == 1
    assert "skewed" in " ".join(fit.notes)


@pytest.mark.parametrize("shared", [None, "~ 0"])
@pytest.mark.parametrize("shares", [(0.5, 0.5, 0.5, 0.5), (0.3, 0.7, 0.35, 0.6)])
def test_laws_do_not_swap_within_a_level(shared, shares):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, site = rng.normal(size=600), rng.integers(4, size=600)
        y = rng.normal(x + 6 * (rng.random(600) < np.take(shares, site)))
        fit = unmix.regress("y ~ x + C(site)", {"y": y, "x": x, "site": site}, 2, shared=shared)
        assert np.abs(fit.coef[:, 1:]).max() < 0.7
        assert len(fit.shared_names) == (0 if shared else 3)


def test_a_level_that_moves_only_one_law_is_not_shared():
    frame = frame_of(lambda d, rng: d.x + d.z * (6 + 2 * d.g) + d.e)
    fit = unmix.regress("y ~ x + C(g)", frame, 2)
    assert not fit.shared_names
    assert_allclose(fit.coef[:, 1], [0, 2], atol=0.5)


def test_a_round_figure_is_a_heap_and_no_law(tmp_path):
    frame = frame_of(
        lambda d, rng: np.where(rng.random(800) < 0.08, 15, 10 + 2 * (d.x + d.e)), n=800
    )
    unmix.regress("y ~ x", frame).save(tmp_path / "fit.json")
    fit, is_heaped = unmix.load(tmp_path / "fit.json"), frame.y == 15
    rest = frame[~is_heaped]
    residuals = rest.y - np.polyval(np.polyfit(rest.x, rest.y, 1), rest.x)
    which = stats.bernoulli.logpmf(is_heaped, is_heaped.mean()).sum()
    assert (fit.n_components, fit.n_samples, fit.set_aside.size) == (1, 800, 0)
    assert fit.heaps == {15: pytest.approx(is_heaped.mean())}
    assert_allclose(
        fit.loglik, which + stats.norm.logpdf(residuals, 0, residuals.std(ddof=0)).sum()
    )
    assert_allclose(fit.score_samples(frame).sum(), fit.loglik)
    assert_allclose(fit.predict(frame).mean(), frame.y.mean(), atol=0.05)
    assert ((fit.predict_labels(frame) == -1) == is_heaped).all()
    drawn = fit.sample(frame.loc[[0] * 40_000], rng=0)
    assert_allclose(
        fit.predict_interval(frame[:1], 0.8)[0], np.quantile(drawn, [0.1, 0.9]), atol=0.1
    )


def test_a_streamed_heap_is_counted_on_all_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("unmix.streaming.sample._MOST_ROWS", 2000)
    frame = frame_of(lambda d, rng: np.where(d.id % 10, d.x + d.e, 2.0), n=9000)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    streamed = unmix.regress("y ~ x", tmp_path / "rows.csv", 1)
    assert streamed.heaps == {2: pytest.approx(0.1)}
    assert_allclose(streamed.bic, unmix.regress("y ~ x", frame, 1).bic, atol=0.01)


def test_a_pile_up_at_an_end_is_a_limit_or_a_heap_by_the_data():
    floored = unmix.regress("y ~ x", frame_of(lambda d, rng: np.maximum(d.x + d.e, 1.0)))
    assert (floored.n_components, floored.recording.censored[0], floored.heaps) == (1, 1, {})
    assert_allclose([floored.coef[0, 0], floored.sigma[0]], 1, atol=0.12)
    zeroed = unmix.regress("y ~ x", frame_of(lambda d, rng: (6 + d.x + d.e) * ~d.z))
    assert (zeroed.n_components, list(zeroed.heaps)) == (1, [0])


def test_the_command_takes_cells_below_a_limit(tmp_path):
    frame = frame_of(lambda d, rng: np.exp(2 + d.x / 2 + d.e / 2).round(3))
    limits = np.where(frame.g, 16.0, 10.0)
    cells = frame.y.astype(str).mask(frame.y < limits, [f"<{own:g}" for own in limits])
    frame.assign(y=cells).to_csv(tmp_path / "rows.csv", index=False)
    labels = tmp_path / "labels.csv"
    found = run("regress", tmp_path / "rows.csv", "log(y) ~ x", "--labels", labels, "--json").json
    expected = unmix.regress("log(y) ~ x", frame, 1, censored=(np.log(limits), None))
    assert_allclose(found["loglik"], expected.loglik)
    assert (pd.read_csv(labels).group == 0).all()
