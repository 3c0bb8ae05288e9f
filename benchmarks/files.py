"""Reading a large CSV file, beside pandas; and what the estimators add to the functions."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import unmix
from benchmarks.harness import duration, print_section, timed
from unmix.sklearn import GaussianMixture, MixtureRegressor
from unmix.tables.read import read_table

ROWS = 1_000_000


def reading(folder: str) -> Iterator[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 4)).round(6), columns=list("abcd"))
    files = {
        "One column": (numbers[["a"]], {}),
        "Four columns": (numbers, {}),
        "Four columns, an identifier and text": (
            numbers.assign(id=np.arange(ROWS), site=rng.choice(["Köln", "Lyon"], ROWS)),
            {},
        ),
        "Four columns, 5% of cells empty": (numbers.mask(rng.random((ROWS, 4)) < 0.05), {}),
        "Semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}),
    }
    path = Path(folder, "data.csv")
    for name, (frame, dialect) in files.items():
        frame.to_csv(path, index=False, **dialect)
        calls = partial(pd.read_csv, path, **dialect), partial(read_table, path)
        theirs, ours = np.min([[cpu_time(call) for call in calls] for _ in range(9)], axis=0)
        yield name, duration(theirs), duration(ours), f"{ours / theirs:.2f}x"


def cpu_time(call: Callable[[], object]) -> float:
    """The time of all threads together, which other work on the machine hardly changes."""
    start = time.process_time()
    call()
    return time.process_time() - start


def estimators() -> Iterator[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=ROWS)
    X = rng.normal(size=(ROWS, 4)) + 3 * groups[:, None]
    y = (X * rng.normal(size=(3, 4))[groups]).sum(axis=1) + rng.normal(size=ROWS)
    calls = {
        "GaussianMixture": (
            lambda: unmix.fit(X, 3, covariance="full"),
            lambda: GaussianMixture(3).fit(X),
        ),
        "MixtureRegressor": (lambda: unmix.regress(X, y, 3), lambda: MixtureRegressor(3).fit(X, y)),
    }
    for name, pair in calls.items():
        function, estimator = in_turn(*pair)
        added = f"{estimator / function - 1:+.1%}"
        yield name, duration(function), duration(estimator), added


def in_turn(*calls: Callable[[], object], rounds: int = 9) -> list[float]:
    """Each call's best time. They take turns, so that a busy moment falls on all alike."""
    return np.min([[timed(call, 1)[0] for call in calls] for _ in range(rounds)], axis=0).tolist()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_section(
            "Reading files",
            f"A CSV file of {ROWS:,} rows; CPU time, best of nine. pandas {pd.__version__} is told "
            "the separator and the decimal mark; unmix works them out.",
            ["File", "pandas.read_csv", "unmix", "Ratio"],
            reading(folder),
        )
    print_section(
        "The scikit-learn estimators",
        f"Three components in {ROWS:,} rows of four columns, best of nine.",
        ["Estimator", "The function", "The estimator", "Time added"],
        estimators(),
    )


if __name__ == "__main__":
    main()
