"""The calls that `against_release` makes under each version. Only the public interface is used.

Each is prepared by a function that returns it, so that making its data is not timed. The data come
from NumPy alone, so both versions see the same.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import unmix
from benchmarks.shapes import SHAPES, describe, planted

Call = Callable[..., Any]
Calls = dict[str, Callable[[], Call]]

SMALL_SHAPES = [(300, 1, 2), (1_000, 2, 3), (2_000, 8, 4), (3_000, 32, 3)]
MOST_CELLS = 40_000  # a default fit of a larger table takes more than a few seconds


def reference_cases(folder: Path) -> dict[str, dict]:
    return {case["name"]: case for case in json.loads((folder / "reference.json").read_text())}


def on_case(folder: Path, case: dict, *arguments: Any, **gaussian_options: Any) -> Call:
    table = pd.read_csv(folder / case["file"])
    if case["kind"] == "regression":
        x, y = table[case["predictors"]], table[case["response"]]
        return partial(unmix.regress, x, y, *arguments)
    values = table[case["columns"]].to_numpy(float)
    data = unmix.Bins(*values.T) if case["kind"] == "binned" else values
    return partial(unmix.fit, data, *arguments, **gaussian_options)


def reference_calls(folder: Path, scratch: Path) -> Calls:
    return {
        name: partial(on_case, folder, case, case["n_components"], covariance="full")
        for name, case in reference_cases(folder).items()
    }


def default_calls(folder: Path, scratch: Path) -> Calls:
    """Each table of the reference cases, and any in `labelled`, with nothing else specified."""
    calls: Calls = {
        case["name"].rpartition("_k")[0]: partial(on_case, folder, case)
        for case in reference_cases(folder).values()
    }
    for path in sorted(folder.glob("labelled/*.csv")):
        table = pd.read_csv(path).drop(columns="label")
        if path.stem not in calls and table.size <= MOST_CELLS:
            calls[path.stem] = partial(partial, unmix.fit, table)
    return calls


def groups(n: int, d: int, k: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    truth, points = planted(d, k, rng), rng.normal(size=(n, d))
    labels = rng.choice(k, n, p=truth.weights)
    for j, root in enumerate(np.linalg.cholesky(truth.covariances)):
        points[labels == j] = truth.means[j] + points[labels == j] @ root.T
    return points


def laws(n: int, p: int, k: int, nonzeros: int | None = None) -> tuple[np.ndarray, ...]:
    """Predictors, responses, and one covariate that shifts the laws' shares."""
    rng = np.random.default_rng(1)
    x, z, coef = rng.normal(size=(n, p)), rng.normal(size=(n, 1)), rng.normal(size=(k, p))
    if nonzeros:
        coef = np.sign(coef) * rng.permuted(np.tile(np.arange(p) < nonzeros, (k, 1)), axis=1)
    labels = (z * np.linspace(-1, 1, k) + rng.gumbel(size=(n, k))).argmax(axis=1)
    return x, rng.normal((x * coef[labels]).sum(axis=1), 0.3), z


def fit(n: int, d: int, k: int) -> Call:
    return partial(unmix.fit, groups(n, d, k), k, covariance="full")


def select(n: int, d: int, k: int) -> Call:
    return partial(unmix.fit, groups(n, d, k))


def estimator(n: int, d: int, k: int) -> Call:
    from unmix.sklearn import GaussianMixture

    return partial(GaussianMixture(k, random_state=0).fit, groups(n, d, k))


def regress(n: int, p: int, k: int, gated: bool = False) -> Call:
    x, y, z = laws(n, p, k)
    return partial(unmix.regress, x, y, k, gate=z if gated else None)


def regress_sparse(n: int, p: int, k: int) -> Call:
    return partial(unmix.regress, *laws(n, p, k, nonzeros=5)[:2], k, sparse=True)


def fit_many(count: int, k: int | None) -> Call:
    return partial(unmix.fit_many, groups(200 * count, 1, 2).reshape(count, 200), k)


def fit_streamed(scratch: Path, n: int, d: int, k: int) -> Call:
    path = scratch / "rows.parquet"
    pd.DataFrame(groups(n, d, k)).add_prefix("x").to_parquet(path)
    return partial(unmix.fit, unmix.Files(path), k, covariance="full")


def predict(n: int, d: int, k: int) -> Call:
    points = groups(n, d, k)
    return partial(unmix.fit(points[:20_000], k, covariance="full").predict_proba, points)


def predict_laws(n: int, p: int, k: int) -> Call:
    x, y, _ = laws(n, p, k)
    return partial(unmix.regress(x[:5_000], y[:5_000], k).predict_proba, x, y)


def intervals(prepare: Callable[..., Call], method: str, *shape: int) -> Call:
    result = prepare(*shape)()
    # A fit remembers the intervals of a seed, but not those of a generator.
    return lambda: result.intervals(method=method, rng=np.random.default_rng(0))


def test_components(n: int, d: int) -> Call:
    return partial(unmix.test_components, groups(n, d, 2), n_replicates=199)


def timed_calls(folder: Path, scratch: Path) -> Calls:
    shaped = [
        *(("fit", fit, shape) for shape in SMALL_SHAPES + SHAPES),
        ("open selection", select, (1_000, 1, 3)),
        ("open selection", select, (1_000, 4, 3)),
        ("open selection", select, (100_000, 2, 4)),
        ("estimator", estimator, (1_000, 2, 3)),
        ("estimator", estimator, (100_000, 8, 5)),
        ("regress", regress, (300, 2, 2)),
        ("regress", regress, (50_000, 10, 3)),
        ("gated regress", partial(regress, gated=True), (10_000, 5, 3)),
        ("sparse regress", regress_sparse, (200, 1_000, 2)),
        ("streamed fit", partial(fit_streamed, scratch), (2_000_000, 2, 3)),
        ("predict_proba", predict, SHAPES[0]),
        ("predict_proba", predict, SHAPES[2]),
        ("predict_proba of laws", predict_laws, (500_000, 5, 3)),
        ("information intervals", partial(intervals, fit, "information"), (30_000, 4, 3)),
        ("bootstrap intervals", partial(intervals, fit, "bootstrap"), (1_000, 1, 2)),
        ("bootstrap intervals of laws", partial(intervals, regress, "bootstrap"), (300, 2, 2)),
    ]
    return {f"{job}: {describe(*shape)}": partial(call, *shape) for job, call, shape in shaped} | {
        "fit_many: 2,000 series of 200, 2": partial(fit_many, 2_000, 2),
        "fit_many: 300 series of 200, open": partial(fit_many, 300, None),
        "test_components: 300 x 1, 199 replicates": partial(test_components, 300, 1),
    }


SECTIONS = {"reference": reference_calls, "defaults": default_calls, "speed": timed_calls}
