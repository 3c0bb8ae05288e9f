"""Start-up, and the public functions on shapes and layouts that no other benchmark uses."""

import functools
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

import unmix
import unmix.sklearn
from benchmarks.harness import duration, print_section, run_r, timed
from benchmarks.shapes import describe, draw
from unmix.report.page import write_report

Row = tuple[str, ...]
Job = Callable[[], Any]

PATIENCE = 0.4  # seconds: a call that takes longer is timed once
SEED = 31
PREDICTIONS = ("predict_proba", "score_samples", "sample")


class Case(NamedTuple):
    n_rows: int
    n_columns: int
    n_components: int
    remark: str = ""
    covariance: str = "full"
    layout: Callable[[np.ndarray], Any] = np.asarray
    apart: float = 1.0

    def __str__(self) -> str:
        return ", ".join(filter(None, [describe(*self[:3]), self.remark]))

    def draw(self) -> Any:
        return self.layout(draw(*self[:3], SEED, self.apart)[1])


CASES = [
    Case(50, 2, 2),
    Case(200, 1, 2, "well apart", apart=3),
    Case(5_000, 100, 3),
    Case(5_000, 100, 3, "tied", "tied"),
    Case(5_000, 100, 3, "diagonal", "diag"),
    Case(20_000, 3, 50, "well apart", apart=10),
    Case(20_000, 3, 50, "overlapping heavily"),
    Case(20_000, 12, 50),
    Case(100_000, 5, 4, "float32", layout=np.float32),
    Case(100_000, 6, 5, "column-major", layout=np.asfortranarray),
    Case(30_000, 4, 3, "data frame", layout=lambda x: pd.DataFrame(x).add_prefix("x")),
]
MCLUST_INTERVALS = """
suppressMessages(library(mclust))
system.time({{
  fit <- Mclust(x, {k}, if (ncol(x) > 1) "VVV" else "V", verbose = FALSE)
  summary(MclustBootstrap(fit, nboot = 400, verbose = FALSE), what = "ci")
}})[["elapsed"]]
"""
FLEXMIX = """
suppressMessages(library(flexmix))
set.seed(1)
rows <- data.frame(x, y = y[, 1])
each <- function(count, call) system.time(for (i in 1:count) call())[["elapsed"]] / count
fit <- flexmix(y ~ ., rows, k = 2)
list(
  fit = each(5, function() flexmix(y ~ ., rows, k = 2)),
  intervals = each(1, function() refit(fit)),
  predict = each(20, function() predict(fit, rows)),
  proba = each(20, function() posterior(fit, rows))
)
"""


def settled(job: Job) -> tuple[float, Any]:
    """Time a quick call several times, and a slow one once."""
    first = timed(job, 1)
    return first if first[0] > PATIENCE else timed(job, 5 if first[0] < PATIENCE / 10 else 2)


def start_up() -> Iterator[Row]:
    def python(*arguments: str, **variables: str) -> Job:
        command, environment = [sys.executable, *arguments], os.environ | variables
        return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)

    fit = "-m", "unmix", "fit", str(unmix.example_path("faithful"))
    unit, _ = timed(python("-c", "import numba, pandas"))
    yield "`import numba, pandas`", duration(unit), "1"
    with tempfile.TemporaryDirectory() as cache:
        for name, job, repeats in [
            ("`import unmix`", python("-c", "import unmix"), 3),
            ("`unmix --help`", python("-m", "unmix", "--help"), 3),
            ("`unmix fit`, first run", python(*fit, NUMBA_CACHE_DIR=cache), 1),
            ("`unmix fit`, later runs", python(*fit, NUMBA_CACHE_DIR=cache), 3),
        ]:
            seconds, _ = timed(job, repeats)
            yield name, duration(seconds), f"{seconds / unit:.2g}"


def beside(task: str, case: str, ours: Job, peer: Job, x: Any = None) -> Row:
    """Given the rows that both fitted, also say which fit is the likelier."""
    (own_time, own), (peer_time, other) = settled(ours), settled(peer)
    times = duration(own_time), duration(peer_time), f"{peer_time / own_time:.2f}x"
    return task, case, *times, "" if x is None else lead(own, other, x)


def lead(ours: Any, peer: GaussianMixture, x: Any) -> str:
    return f"{ours.score_samples(x).sum() - peer.score_samples(x).sum(dtype=float):+,.1f}"


def one_case(case: Case) -> Iterator[Row]:
    x, k, name = case.draw(), case.n_components, str(case)
    peer = GaussianMixture(k, covariance_type=case.covariance, random_state=0)
    ours = functools.partial(unmix.fit, x, k, covariance=case.covariance)
    fit, row = ours(), beside("`fit`", name, ours, lambda: peer.fit(x), x)
    yield row if fit.status == "converged" else (f"`fit`, with status `{fit.status}`", *row[1:])
    if float(row[4].rstrip("x")) < 2 and float(row[-1].replace(",", "")) > 0.1:
        thorough = clone(peer).set_params(
            tol=0.01 / case.n_rows, max_iter=500, n_init=10 if case.n_rows < 1000 else 1
        )
        yield beside("`fit`, against a peer that converges", name, ours, lambda: thorough.fit(x), x)
    for method in PREDICTIONS if case.covariance == "full" else ():
        argument = case.n_rows if method == "sample" else x
        jobs = (functools.partial(getattr(model, method), argument) for model in (fit, peer))
        yield beside(f"`{method}`", name, *jobs)


def with_a_peer() -> Iterator[Row]:
    for case in CASES:
        yield from one_case(case)

    x, kinds = draw(3_000, 3, 3, SEED)[1], ["full", "tied", "diag", "spherical"]

    def grid() -> GaussianMixture:
        models = (
            GaussianMixture(k, covariance_type=kind, random_state=0).fit(x)
            for k in range(1, 7)
            for kind in kinds
        )
        return min(models, key=lambda model: model.bic(x))

    chosen = functools.partial(unmix.fit, x, range(1, 7), covariance=kinds)
    yield beside("Selection among 24 models", "3,000 x 3", chosen, grid, x)
    pair = unmix.sklearn.GaussianMixture(3), GaussianMixture(3, random_state=0)
    for name, fitted in [("fit", x), ("predict_proba", None)]:
        ours, peer = (functools.partial(getattr(model, name), x) for model in pair)
        yield beside(f"Estimator's `{name}`", "3,000 x 3, 3", ours, peer, fitted)


def best_of_three(job: Job) -> float:
    job()
    # No result is kept, or the next call would be timed on memory never touched before.
    return min(timed(job, 1)[0] for _ in range(3))


def with_a_peer_in_r() -> Iterator[Row]:
    def row(task: str, case: str, job: Job, peer: str, seconds: float) -> Row:
        own = best_of_three(job)
        return task, case, duration(own), peer, duration(seconds), f"{seconds / own:.1f}x"

    for n, d, k in [(50, 1, 2), (3_000, 4, 3)]:
        x = draw(n, d, k, SEED)[1]
        yield row(
            "`fit` and `intervals`",
            describe(n, d, k),
            lambda x=x, k=k: unmix.fit(x, k, covariance="full").intervals(),
            "`Mclust` and `MclustBootstrap`",
            run_r(MCLUST_INTERVALS.format(k=k), x=x),
        )
    for n, p in [(50, 2), (5_000, 10), (5_000, 100)]:
        X, y = two_laws(n, p)
        fit, peers = unmix.regress(X, y, 2), run_r(FLEXMIX, x=X, y=y)
        for task, job, peer, key in [
            ("`regress`", functools.partial(unmix.regress, X, y, 2), "`flexmix`", "fit"),
            ("`intervals`", functools.partial(fit.intervals, rng=None), "`refit`", "intervals"),
            ("`predict`", functools.partial(fit.predict, X), "`predict`", "predict"),
            ("`predict_proba`", functools.partial(fit.predict_proba, X, y), "`posterior`", "proba"),
        ]:
            yield row(task, f"{describe(n, p, 2)} laws, data frame", job, peer, peers[key])


def two_laws(n: int, p: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(SEED)
    predictors = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    laws = 2 * rng.normal(size=(2, p))[rng.integers(2, size=n)]
    return predictors, (predictors * laws).sum(axis=1) + rng.normal(size=n)


def without_a_peer(folder: Path) -> Iterator[Row]:
    small, large = draw(100, 1, 2, SEED)[1], draw(30_000, 4, 3, SEED)[1]
    values, (X, y) = draw(1_000_000, 1, 2, SEED)[1], two_laws(5_000, 10)
    fit, laws = unmix.fit(large, 3), unmix.regress(X, y, 2)
    fit.save(folder / "fit.json")
    oracle = unmix.SimulatedOracle(np.eye(2, 300) * 3, 0.1)
    journals = (folder / f"{number}.jsonl" for number in range(100))

    def experiment() -> None:
        run = unmix.Experiment(next(journals), 300)
        for _ in range(5):
            batch = run.ask(20)
            run.tell(batch.ids, oracle(batch.queries))

    def plot() -> None:
        figure = fit.plot(columns=[0, 1]).figure
        figure.savefig(folder / "fit.png")
        pyplot.close(figure)

    def estimate(data: np.ndarray, k: int, method: str) -> tuple[str, str, Job]:
        job = functools.partial(unmix.fit, data, k, method=method)
        return f'`method="{method}"`', describe(*data.shape, k), job

    regressor = unmix.sklearn.MixtureRegressor(2)
    for task, case, job in [
        ("`intervals`", "30,000 x 4, 3", lambda: fit.intervals(rng=None)),
        ("`test_components`", "100 x 1", lambda: unmix.test_components(small)),
        ("`plot` of two columns, as PNG", "30,000 x 4, 3", plot),
        ("`write_report`", "30,000 x 4, 3", lambda: write_report(fit, folder / "fit.html")),
        ("`save`", "30,000 x 4, 3", lambda: fit.save(folder / "fit.json")),
        ("`load`", "30,000 x 4, 3", lambda: unmix.load(folder / "fit.json")),
        *(
            estimate(data, 2, method)
            for method in ("pearson", "moments", "tails", "clustering")
            for data in (small, values)
        ),
        *(estimate(large, 3, method) for method in ("projection", "clustering")),
        ("`predict_interval`", "5,000 x 10, 2 laws", lambda: laws.predict_interval(X)),
        ("`MixtureRegressor.fit`", "the same", lambda: regressor.fit(X, y)),
        ("`MixtureRegressor.predict`", "the same", lambda: regressor.predict(X)),
        ("Five rounds of `ask(20)` and `tell`", "300 features, 2", experiment),
    ]:
        yield task, case, duration(best_of_three(job))


def main() -> None:
    warnings.simplefilter("ignore")
    print_section(
        "Start-up",
        "Each line is a new process. The fit chooses a model for the 272 rows of `faithful`; its "
        "first run has an empty cache of compiled code.",
        ["Command", "Time", "Ratio to the first line"],
        start_up(),
    )
    for n, d in [(50, 2), (30_000, 4)]:  # compile
        x = draw(n, d, 2, 0)[1]
        unmix.fit(x, 2).predict_proba(x)
    print_section(
        "Other shapes and layouts",
        "Planted mixtures, given as rows x columns, components, with full covariances unless "
        "stated. Both keep their defaults, so scikit-learn makes one start and stops early, while "
        "unmix searches and converges. The lead is unmix's total log-likelihood less "
        "scikit-learn's. Where unmix leads but is not twice as fast, scikit-learn runs again "
        "until a step gains under 0.01 in total, for at most 500 steps, and from 10 starts if "
        "the rows are under 1,000.",
        ["Call", "Data", "unmix", "scikit-learn", "Speed-up", "Lead"],
        with_a_peer(),
    )
    print_section(
        "Calls with a peer in R",
        "mclust has intervals only by the bootstrap, of which it gets 400 replicates; unmix "
        "chooses its method. flexmix makes one start.",
        ["Call", "Data", "unmix", "Peer", "Peer's time", "Speed-up"],
        with_a_peer_in_r(),
    )
    with tempfile.TemporaryDirectory() as folder:
        print_section(
            "Other calls",
            "The best of three calls, after one that compiles.",
            ["Call", "Data", "Time"],
            without_a_peer(Path(folder)),
        )


if __name__ == "__main__":
    main()
