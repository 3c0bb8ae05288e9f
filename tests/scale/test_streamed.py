"""A streamed fit is the fit that the same rows give in memory."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sorted_groups import assert_same_maximum, sorted_groups, sorted_laws

import unmix
from unmix.data.observations import Observations
from unmix.fitting.sampling import Reservoir, draw_keys

pytestmark = pytest.mark.usefixtures("small_blocks")
FULL = {"covariance": "full"}


def mapped(values, name="rows.npy"):
    np.save(name, np.asarray(values))
    return np.load(name, mmap_mode="r")


def written(frame, suffix, count=3):
    paths = [f"part{place}.{suffix}" for place in range(count)]
    for path, rows in zip(paths, np.array_split(np.arange(len(frame)), count), strict=True):
        if suffix == "parquet":
            frame.iloc[rows].to_parquet(path, row_group_size=7_000)
        else:
            frame.iloc[rows].to_csv(path, index=False)
    return paths


def assert_streams(values, *arguments, **options):
    streamed = unmix.fit(mapped(values), *arguments, **options)
    whole = unmix.fit(np.asarray(values), *arguments, **options)
    assert_same_maximum(streamed, whole)
    assert streamed.notes[:-1] == whole.notes
    return streamed


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
def test_files_sorted_by_group(rng, suffix):
    frame = sorted_groups(rng).round(4)
    written(frame.assign(id=np.arange(len(frame)), label="text"), suffix)
    fit = unmix.fit(f"part*.{suffix}", 3, **FULL)
    assert_same_maximum(fit, unmix.fit(frame, 3, **FULL))
    laws = map(multivariate_normal, fit.means, fit.covariances)
    densities = fit.weights @ [law.pdf(frame) for law in laws]
    assert fit.loglik == pytest.approx(np.log(densities).sum(), abs=1e-5)
    assert int(re.search(r"(\d+) passes", fit.notes[-1])[1]) <= 10
    np.testing.assert_array_equal(fit.predict(unmix.Files(f"part*.{suffix}")), fit.predict(frame))


def test_selection(rng):
    fit = assert_streams(sorted_groups(rng))
    assert fit.n_components == 3
    assert fit.selection.bic.min() == pytest.approx(fit.bic)


def test_a_rare_group_at_the_end_is_found(rng):
    values = sorted_groups(rng).to_numpy(copy=True)
    values[-12:] = [15, -9] + 0.5 * rng.normal(size=(12, 2))
    fit = assert_streams(values, 4, **FULL)
    assert fit.weights[-1] * len(values) == pytest.approx(12, abs=0.1)


def test_gaps_strays_and_idle_columns(rng):
    values = (
        sorted_groups(rng).assign(constant=1.0, total=lambda own: own.a + own.b).to_numpy(copy=True)
    )
    values[rng.choice(40_000, 200), :2] = 10 ** rng.uniform(2, 6, (200, 2))
    values[:, 3] = values[:, 0] + values[:, 1]
    values[40_000:41_000, [0, 3]] = values[[5, 59_000]] = np.nan
    assert len(assert_streams(values, 3, **FULL).set_aside) > 190


@pytest.mark.parametrize("kind", ["group", "limit", "rounding"])
def test_repeats_are_read_as_in_memory(rng, kind):
    values = rng.normal(np.repeat([0.0, 6.0], 30_000))
    if kind == "group":
        values[1000:5000] = -9.0
    values = {"limit": np.maximum(values, 0), "rounding": (values / 2).round()}.get(kind, values)
    streamed, whole = unmix.fit(mapped(values)), unmix.fit(values)
    assert whole.n_components == 2 + (kind == "group")
    assert_same_maximum(streamed, whole)


@pytest.mark.parametrize(
    "options",
    [{"censored": (None, 5)}, {"fixed": {"means": [0, None]}}, {"outliers": "background"}],
)
def test_options(rng, options):
    values = sorted_groups(rng).a.to_numpy(copy=True)
    values[::200] = rng.uniform(-8, 12, 300)
    assert_streams(values, 2, **FULL, **options)


@pytest.mark.parametrize("scale", [1.0, 1e-3])
def test_weights(rng, scale):
    frame = sorted_groups(rng)
    weights = scale * rng.integers(0, 5, len(frame)) * np.where(frame.b > 4, 3, 1)
    fit = assert_streams(frame, 3, sample_weight=weights, **FULL)
    paths = written(frame.assign(w=weights), "parquet")
    assert_same_maximum(unmix.fit(paths, 3, sample_weight="w", **FULL), fit)


def test_small_data_give_exactly_the_fit_in_memory():
    frame = pd.read_csv(unmix.example_path("faithful"))
    assert unmix.fit(written(frame, "csv")).mixture == unmix.fit(frame).mixture
    tone = pd.read_csv(unmix.example_path("tone"))
    fits = [unmix.regress("tuned ~ stretchratio", own, 2) for own in (written(tone, "csv"), tone)]
    np.testing.assert_array_equal(fits[0].coef, fits[1].coef)


def test_the_sample_serves_for_intervals_but_not_for_a_test(rng):
    frame = sorted_groups(rng)
    fit, whole = (unmix.fit(own, 3, **FULL) for own in (mapped(frame), frame))
    np.testing.assert_allclose(fit.intervals().se, whole.intervals().se, rtol=0.1)
    with pytest.raises(unmix.InputError, match="in memory"):
        unmix.test_components(fit, 3)


def test_threads_change_nothing(rng, monkeypatch):
    values, fits = mapped(sorted_groups(rng)), []
    for threads in "13":
        monkeypatch.setenv("UNMIX_NUM_THREADS", threads)
        fits.append(unmix.fit(values, 3, **FULL))
    assert fits[0].mixture == fits[1].mixture
    np.testing.assert_array_equal(
        fits[0].predict_proba(values), fits[0].predict_proba(values.copy())
    )


def test_progress_rises_and_can_interrupt(rng):
    calls = []

    def interrupt(done, total):
        calls.append(done / total)
        if len(calls) == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unmix.fit(mapped(sorted_groups(rng)), 3, progress=interrupt)
    assert calls == sorted(set(calls))


def test_empty_files_and_other_column_orders(rng):
    frame = sorted_groups(rng)
    paths = written(frame, "parquet")
    pd.read_parquet(paths[1])[["b", "a"]].to_csv("swapped.csv", index=False)
    frame[:0].to_parquet("empty.parquet")
    frame[:0].to_csv("header.csv", index=False)
    Path("nothing.csv").touch()
    paths = ["header.csv", "empty.parquet", paths[0], "nothing.csv", "swapped.csv", paths[2]]
    assert_same_maximum(unmix.fit(paths, 3, **FULL), unmix.fit(frame, 3, **FULL))


def spoil_line(text):
    def spoil(path):
        lines = path.read_text().splitlines()
        path.write_text("\n".join([*lines[:15_000], text, *lines[15_001:]]))

    return spoil


@pytest.mark.parametrize(
    ("suffix", "spoil", "message"),
    [
        ("csv", spoil_line("1.5,oops"), "part1.csv, row 15001, column 'b': 'oops'"),
        ("csv", spoil_line("1.5,inf"), "part1.csv, row 15001, column 'b'"),
        ("csv", spoil_line("1.5,2,3"), "part1.csv.*[Rr]ow 15001"),
        ("csv", lambda path: path.write_text("a,c\n1.5,2.5\n"), "part1.csv has no column 'b'"),
        ("csv", lambda path: path.write_text("Access denied"), "part1.csv has no column 'a'"),
        ("parquet", lambda path: path.write_bytes(b""), "part1.parquet: it is damaged"),
        ("csv", Path.unlink, "part1.csv: there is no such file"),
        ("csv.gz", lambda path: path.write_bytes(path.read_bytes()[:-900]), "read part1.csv.gz"),
        ("parquet", lambda path: path.write_bytes(path.read_bytes()[:-9]), "read part1.parquet"),
        ("parquet", pd.DataFrame({"a": [1.0]}).to_parquet, "part1.parquet has no column 'b'"),
        ("parquet", pd.DataFrame({"a": [1.0], "b": "x"}).to_parquet, "part1.parquet, row 1"),
    ],
)
def test_a_bad_file_is_named(rng, suffix, spoil, message):
    paths = written(sorted_groups(rng), suffix)
    spoil(Path(paths[1]))
    with pytest.raises(unmix.InputError, match=message):
        unmix.fit(paths, 3)


def test_a_bad_row_of_an_array_has_its_number_in_the_whole(rng):
    values = sorted_groups(rng).to_numpy(copy=True)
    with pytest.raises(unmix.InputError, match="row 43210 is -1"):
        unmix.fit(mapped(values), 3, sample_weight=np.where(np.arange(60_000) == 43_210, -1, 1))
    values[[51_234, 58_000], 1] = np.inf
    with pytest.raises(unmix.InputError, match="row 51234 of column 1 is infinite"):
        unmix.fit(mapped(values, "other.npy"), 3)


def test_line_breaks_in_cells_do_not_cut_rows(rng):
    frame = sorted_groups(rng, 20_000).round(3)
    frame.assign(remark='a "long"\nremark,\n1,2').to_csv(
        "rows.csv", index=False, sep=";", decimal=","
    )
    blocks = list(unmix.Files("rows.csv"))
    assert len(blocks) > 2
    np.testing.assert_array_equal(pd.concat(blocks), frame)


def test_regression_on_mapped_arrays(rng):
    frame = sorted_laws(rng)
    frame.loc[[7, 50_000], "y"], frame.loc[33_333, "x"] = [900.0, -4000.0], np.nan
    x, y = mapped(frame.x, "x.npy"), mapped(frame.y, "y.npy")
    fit = unmix.regress(x, y, 2)
    assert_same_maximum(fit, unmix.regress(frame.x, frame.y, 2))
    assert fit.set_aside.tolist() == [7, 33_333, 50_000]
    np.testing.assert_array_equal(fit.predict_labels(x, y), fit.predict_labels(frame.x, frame.y))


def test_a_law_is_less_sure_far_out_among_the_predictors(rng):
    x, noise = rng.normal(size=(2, 1000))
    fit = unmix.regress(x, 2 * x + noise, 1)
    rows = np.array([[0, 60], [5000, 10_060], [5000, 20_000]])
    labels = fit.predict_labels(rows[:, 0], rows[:, 1], flag_outliers=True)
    assert labels.tolist() == [-1, 0, -1]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_formula_meets_a_category_that_only_the_last_rows_have(rng, suffix):
    frame = sorted_laws(rng).round(5)
    paths = written(frame, suffix)
    fit, whole = (unmix.regress("y ~ x + site", own, 2, gate="~ x") for own in (paths, frame))
    assert_same_maximum(fit, whole)
    assert fit.feature_names == whole.feature_names
    np.testing.assert_allclose(fit.predict(unmix.Files(paths)), whole.predict(frame), atol=0.02)


def test_a_reservoir_stands_for_its_rows_whatever_their_weights(rng):
    weights, values = rng.pareto(1.5, 2000) + 0.1, np.arange(2000.0)[:, None]
    totals = []
    for seed in range(200):
        keys, strata = (
            draw_keys(np.random.default_rng(seed), 2000, weights),
            np.arange(2000) // 1990,
        )
        rows = Observations(values, weights).numbered()
        halves = [
            Reservoir.of(rows, own, keys[own], strata[own], 100)
            for own in np.split(np.arange(2000), [700])
        ]
        sample = halves[0].merge(halves[1]).sample()
        assert sample.numbers[-10:].tolist() == list(range(1990, 2000))
        totals.append(sample.weights @ sample.values[:, 0])
    assert np.mean(totals) == pytest.approx(weights @ values[:, 0], rel=0.02)


def test_files_check_their_options_as_the_commands_do():
    Path("rows.txt").write_text("a\tb\n1.5\tlost\n2.5\t3.5\n")
    (frame,) = unmix.Files("rows.txt", separator="tab", missing="lost")
    np.testing.assert_array_equal(frame, [[1.5, np.nan], [2.5, 3.5]])
    for options in ({"decimal": ";"}, {"header_row": -1}, {"encoding": "nope"}):
        with pytest.raises(unmix.InputError):
            unmix.Files("rows.txt", **options)
