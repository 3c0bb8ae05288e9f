"""Streamed fits: memory, passes, growth with the rows, threads, and Dask's workers."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import unmix
from benchmarks.harness import duration, print_section, timed

SHARES = np.array([0.4, 0.3, 0.2, 0.1])
MEANS = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 5.0], [4.5, 4.0]])
SHEARS = np.array([0.0, 0.5, -0.5, 0.2])
FILES = 20

# A process of its own, so that its peak memory is the fit's. The first fit loads the kernels.
ALONE = """
import json, pathlib, re, sys, time, unmix
unmix.fit(sys.argv[2], 4, covariance="full")
start = time.perf_counter()
fit = unmix.fit(sys.argv[1], 4, covariance="full")
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(json.dumps(dict(seconds=seconds, mb=peak / 1000, note=fit.notes[-1], loglik=fit.loglik)))
"""


def write_rows(folder: Path, n_rows: int, n_files: int = FILES) -> Path:
    """Four groups, each after the one before, so that no file is like the whole."""
    folder.mkdir()
    rng, size = np.random.default_rng(0), n_rows // n_files
    for place in range(n_files):
        groups = np.cumsum(SHARES).searchsorted((place * size + np.arange(size)) / n_rows, "right")
        x, y = rng.normal(size=(2, size))
        rows = {"x": MEANS[groups, 0] + x, "y": MEANS[groups, 1] + y + SHEARS[groups] * x}
        pd.DataFrame(rows).to_parquet(folder / f"{place:03}.parquet", use_dictionary=False)
    return folder


def fit_alone(folder: Path, warm_up: Path, threads: int) -> dict:
    environment = os.environ | {"UNMIX_NUM_THREADS": str(threads)}
    command = [sys.executable, "-c", ALONE, folder, warm_up]
    measured = json.loads(subprocess.check_output(command, env=environment))
    return measured | {"passes": int(re.search(r"(\d+) passes", measured["note"])[1])}


def fit_on_workers(folder: Path, warm_up: Path, workers: int) -> tuple[float, float]:
    silent = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            dashboard_address=None,
            host="127.0.0.1",
            scheduler_kwargs=silent,
        ) as cluster,
        Client(cluster),
    ):
        unmix.fit(warm_up, 4, covariance="full")
        seconds, fit = timed(lambda: unmix.fit(folder, 4, covariance="full"), repeats=1)
    return seconds, fit.loglik


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=20_000_000, help="100000000 takes 1.6 GB of disk"
    )
    n = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as temporary:
        warm_up = write_rows(Path(temporary, "warm"), 500_000, 4)
        small, large = (write_rows(Path(temporary, str(rows)), rows) for rows in (n // 10, n))
        tenth, whole, single = (
            fit_alone(own, warm_up, threads)
            for own, threads in ((small, 2), (large, 2), (large, 1))
        )
        (one_worker, _), (two_workers, loglik) = (fit_on_workers(large, warm_up, w) for w in (1, 2))
        in_memory = unmix.fit(pd.read_parquet(small), 4, covariance="full")

    def ratio(slow: float, fast: float) -> str:
        return f"{slow / fast:.2f}x ({duration(slow)} and {duration(fast)})"

    per_row = single["seconds"] / single["passes"] / n
    print_section(
        "Data beyond memory",
        f"{n:,} rows of 2 columns in {FILES} Parquet files, sorted by group; four components with "
        "full covariances, on two threads unless stated. The files are in the page cache.",
        ["What", "Measured"],
        [
            ["Peak memory", f"{whole['mb']:.0f} MB"],
            ["Passes over the files", whole["passes"]],
            [
                "Time, against a tenth of the rows",
                ratio(whole["seconds"], tenth["seconds"]),
            ],
            ["Peak memory on a tenth of the rows", f"{tenth['mb']:.0f} MB"],
            ["One thread against two", ratio(single["seconds"], whole["seconds"])],
            ["One Dask worker against two", ratio(one_worker, two_workers)],
            [
                "Log-likelihood, Dask against one machine",
                f"{abs(loglik - whole['loglik']):.1g}",
            ],
            [
                "Log-likelihood, streamed against in memory, on a tenth",
                f"{abs(tenth['loglik'] - in_memory.loglik):.1g}",
            ],
            ["One thread's time for each row of a pass", f"{per_row * 1e9:.0f} ns"],
        ],
    )


if __name__ == "__main__":
    main()
