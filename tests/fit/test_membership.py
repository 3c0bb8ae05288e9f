"""Covariates of the weights, and known labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import unmix

CENTRES = np.array([[0.0, 0.0], [5.0, 0.0], [0.0, 5.0]])
NAMES = np.array(["wren", "owl", "jay"], dtype=object)


def three_groups(n=300, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=n)
    return CENTRES[groups] + rng.normal(size=(n, 2)), groups


@pytest.fixture(scope="module")
def gated():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"age": rng.normal(50, 10, 800), "sex": rng.choice(["f", "m"], 800)})
    odds = 0.08 * (frame["age"] - 50) + 0.7 * (frame["sex"] == "m")
    frame["y"] = 4.0 * (rng.random(800) < special.expit(odds)) + rng.normal(size=800)
    return frame, unmix.fit(frame, 2, covariance="full", gate="~ age + sex")


def test_a_gate_reaches_the_maximum_with_its_standard_errors(gated):
    frame, fit = gated
    design = np.column_stack([np.ones(len(frame)), frame["age"], frame["sex"] == "m"])

    def loss(at):
        upper = special.expit(design @ at[:3])
        low, high = stats.norm.pdf(frame["y"].to_numpy(), at[3:5, None], np.exp(at[5:, None]))
        return -np.log((1 - upper) * low + upper * high).sum()

    best = optimize.minimize(loss, np.array([-4, 0.08, 0.7, 0, 4, 0, 0]))
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)
    assert fit.score_samples(frame).sum() == pytest.approx(fit.loglik)
    steps = np.diag([1e-3, 2e-5, *[1e-3] * 5])
    bends = [
        [loss(best.x + a + b) - loss(best.x + a - b) - loss(best.x - a + b) + loss(best.x - a - b)]
        for a in steps
        for b in steps
    ]
    information = np.reshape(bends, (7, 7)) / (4 * np.outer(steps.diagonal(), steps.diagonal()))
    errors = np.sqrt(np.linalg.inv(information).diagonal())[1:3]
    ratios = fit.odds_ratios()
    assert [*ratios["covariate"]] == ["age", "sex[T.m]"]
    assert np.log(ratios["odds_ratio"]).to_numpy() == pytest.approx(best.x[1:3], abs=1e-3)
    assert np.log(ratios["upper"]).to_numpy() == pytest.approx(best.x[1:3] + 1.96 * errors, 0.01)
    turned = fit.odds_ratios(reference=1)
    assert [*turned["component"]] == [0, 0]
    assert turned["lower"].to_numpy() == pytest.approx(1 / ratios["upper"].to_numpy(), 1e-3)


def test_a_gate_may_be_names_a_frame_or_an_array(gated):
    frame, fit = gated
    numbers = np.column_stack([frame["age"], frame["sex"] == "m"])
    for data, gate in [(frame, ["age", "sex"]), (frame, frame[["age", "sex"]]), (frame.y, numbers)]:
        assert unmix.fit(data, 2, covariance="full", gate=gate).loglik == pytest.approx(fit.loglik)


def test_a_row_without_a_covariate_is_set_aside(gated):
    frame = gated[0].copy()
    frame.loc[7, "age"] = np.nan
    fit = unmix.fit(frame, 2, covariance="full", gate=["age", "sex"])
    assert [*fit.set_aside] == [7]
    assert fit.predict(frame)[7] == -1
    with pytest.raises(unmix.InputError, match="depend on age"):
        fit.predict(frame["y"])


def test_with_every_label_known_the_fit_is_each_groups_own():
    x, groups = three_groups()
    fit = unmix.fit(x, covariance="full", labels=NAMES[groups])
    assert fit.labels == ("jay", "owl", "wren")
    expected = 0.0
    for j, group in enumerate([2, 1, 0]):
        own = x[groups == group]
        assert fit.means[j] == pytest.approx(own.mean(axis=0))
        normal = stats.multivariate_normal(own.mean(axis=0), np.cov(own.T, bias=True))
        expected += (normal.logpdf(own) + np.log(len(own) / len(x))).sum()
    assert fit.loglik == pytest.approx(expected)
    assert [*fit.predict(CENTRES)] == [*NAMES]


@pytest.mark.parametrize("seed", range(4))
def test_two_labels_a_group_name_them_and_a_further_group_is_found(seed):
    x, groups = three_groups(seed=seed)
    labels = np.full(len(x), None)
    for group in (0, 1):
        labels[np.flatnonzero(groups == group)[:2]] = NAMES[group]
    fit = unmix.fit(x, range(2, 5), covariance="full", labels=labels, rng=seed)
    assert [*fit.predict(CENTRES)] == ["wren", "owl", "new 1"]


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    "centres", [(0, 4), (0, 1.2, 6)], ids=["apart", "overlapping, and a third"]
)
def test_a_skewed_label_adds_no_further_group(d, centres, rng):
    groups = rng.integers(len(centres), size=450)
    x = np.exp(0.7 * rng.normal(np.take(centres, groups)[:, None], size=(450, d)))
    labels = np.where((groups < 2) & (rng.random(450) < 0.15), groups, np.nan)
    assert unmix.fit(x, range(2, 5), labels=labels).n_components == len(centres)


def test_a_small_far_label_is_a_group_and_a_far_row_of_another_is_an_outlier():
    x, groups = three_groups()
    x[:4], groups[:3] = [[60, 60], [80, 50], [50, 90], [-1e4, 0]], 3
    fit = unmix.fit(x, covariance="tied", labels=groups)
    assert [*fit.set_aside] == [3]
    assert fit.means[3] == pytest.approx(x[:3].mean(axis=0))


def test_a_label_may_have_several_components():
    x, groups = three_groups()
    fit = unmix.fit(x, {0: 1, 1: 2}, covariance="full", labels=np.minimum(groups, 1))
    assert fit.labels == (0, 1, 1)
    assert fit.means == pytest.approx(CENTRES[[0, 2, 1]], abs=0.4)
    assert [*fit.predict(CENTRES)] == [0, 1, 1]


def test_gates_and_labels_are_saved(gated, tmp_path):
    frame = gated[0].assign(kind=[None] * 790 + [*np.where(gated[0].y[790:] > 2, "b", "a")])
    fit = unmix.fit(frame, covariance="full", gate=["age", "sex"], labels="kind")
    fit.save(tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    assert loaded.summary() == fit.summary()
    assert [*loaded.predict(frame)] == [*fit.predict(frame)]
    assert np.mean(fit.predict(frame) == np.where(frame.y > 2, "b", "a")) > 0.97
    pd.testing.assert_frame_equal(loaded.odds_ratios(), fit.odds_ratios())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1]}, "labels has 2 rows, but data has 300"),
        ({"labels": [None] * 300}, "from 1 to"),
        ({"labels": np.arange(300) % 3, "n_components": 2}, "3 labels"),
        ({"n_components": {"a": 2}}, "dict only"),
        ({"gate": np.arange(300.0), "n_components": 2, "method": "em"}, "takes no method"),
        ({"gate": np.full(300, np.nan)}, "Every row lacks"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.fit(three_groups()[0], **options)
