"""Fits on a real cluster of worker processes."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command_line import run
from sorted_groups import assert_same_maximum, sorted_groups, sorted_laws

import unmix

pytestmark = pytest.mark.usefixtures("small_blocks")
FULL = {"covariance": "full"}


def test_array_sorted_by_group_with_an_empty_partition(client, rng):
    values = sorted_groups(rng).to_numpy(copy=True)
    values[44_444] = 1e7
    array = da.from_array(values, ((20_000, 0, 35_000, 5_000), 1))
    weights = rng.integers(1, 4, len(values))
    fit = unmix.fit(array, 3, sample_weight=weights, **FULL)
    assert_same_maximum(fit, unmix.fit(values, 3, sample_weight=weights, **FULL))
    labels = fit.predict(array)
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels.compute(), fit.predict(values))


def test_frames_and_formulas(client, rng):
    frame = sorted_laws(rng).assign(w=np.repeat([1, 2], [12_000, 48_000]))
    parts = dd.from_pandas(frame, npartitions=5)
    parts, frame = parts[parts.w > 1], frame[12_000:]  # which empties a partition
    fit = unmix.regress("y ~ x + C(site)", parts, 2, sample_weight="w")
    assert_same_maximum(fit, unmix.regress("y ~ x + C(site)", frame, 2, sample_weight="w"))
    np.testing.assert_allclose(fit.predict_proba(parts).compute(), fit.predict_proba(frame))
    plain = unmix.regress(parts[["x"]], parts.y, 2)
    assert_same_maximum(plain, unmix.regress(frame[["x"]], frame.y, 2))
    assert plain.feature_names == ("x",)


def test_faults_on_workers_reach_the_caller(client, rng):
    frame = sorted_groups(rng)
    frame.loc[51_234, "b"] = np.inf
    with pytest.raises(unmix.InputError, match="row 51234 of column 'b' is infinite"):
        unmix.fit(dd.from_pandas(frame, npartitions=7), 3)
    parts = map(dask.delayed, [frame[:100], frame[100:200].rename(columns={"b": "c"})])
    with pytest.raises(unmix.InputError, match="row 100 has no column 'b'"):
        unmix.fit(dd.from_delayed(list(parts), frame[:0], verify_meta=False), 3)


def test_many_fits_map_over_partitions(client, rng):
    series = rng.normal(size=(30, 100)) + 6 * (rng.random((30, 100)) < 0.5)
    series[17] = 1.0
    with pytest.warns(unmix.FitWarning):
        tables = [
            unmix.fit_many(own, 2).to_frame()
            for own in (series, da.from_array(series, ((10, 0, 20), 50)))
        ]
    pd.testing.assert_frame_equal(*tables)


def test_command_line_on_a_scheduler(cluster, rng):
    frame = sorted_groups(rng)
    frame.to_parquet("rows.parquet", row_group_size=10_000)
    before = cluster.scheduler.n_tasks
    printed = run(
        "fit", "rows.parquet", "-k", 3, "--scheduler", cluster.scheduler_address, "--json"
    )
    assert printed.json["loglik"] == pytest.approx(unmix.fit(frame, 3).loglik, abs=0.01)
    assert cluster.scheduler.n_tasks > before


def test_a_worker_killed_in_the_middle_changes_nothing(client, rng, tmp_path):
    values = sorted_groups(rng).to_numpy()
    calls, marker = tmp_path / "calls", tmp_path / "killed"

    def die_once(block):
        with calls.open("a") as file:
            file.write(".")
        if calls.stat().st_size > 20 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    array = da.from_array(values, (10_000, 2))
    fit = unmix.fit(array.map_blocks(die_once, meta=values[:0]), 3, **FULL)
    assert marker.exists()
    assert fit.mixture == unmix.fit(array, 3, **FULL).mixture


def test_counts_and_subjects(client, rng, monkeypatch):
    monkeypatch.setattr("unmix.streaming.sample._MOST_ROWS", 2000)
    x, subjects = rng.uniform(0, 2, 10_000), rng.integers(1000, size=10_000)
    y = rng.poisson(np.exp(x + 2 * (subjects < 300)))
    frame = pd.DataFrame({"x": x, "y": y, "id": subjects})
    for formula in ("y ~ x", "y ~ x | id"):
        fits = (
            unmix.regress(formula, rows, 2, family="poisson")
            for rows in (dd.from_pandas(frame, npartitions=3), frame)
        )
        np.testing.assert_allclose(*(fit.loglik for fit in fits), atol=0.01)
