"""Mixtures of regressions beside flexmix: the best fit on real data, and speed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import unmix
from benchmarks.harness import data_folder, duration, print_section, run_r, timed
from benchmarks.sparse_regression import simulate
from unmix.numerics.matching import match_rows
from unmix.queries.oracles import plant_vectors

SEEDS = 10
CLOSE = 0.1  # in log-likelihood
SPARSE_TRIALS = 3

# Each returns one entry for each seed. A start that fails, or drops a component, reaches nothing.
FLEXMIX = """
suppressMessages(library(flexmix))
lapply(seq_len({seeds}), function(seed) {{
  set.seed(seed)
  seconds <- system.time(fit <- try(flexmix(y ~ x, k = {k}), silent = TRUE))[["elapsed"]]
  complete <- !inherits(fit, "try-error") && fit@k == {k}
  list(seconds = seconds, loglik = if (complete) fit@logLik else -1e300)
}})
"""
# The adaptive lasso, the default here, needs more rows than predictors. The folds are fixed, so
# that EM can settle. A start that fails is replaced, and its time is not counted.
FLEXMIX_GLMNET = """
suppressMessages({library(flexmix); library(glmnet)})
for (seed in 1:5) {
  set.seed(seed)
  model <- FLXMRglmnet(adaptive = FALSE, foldid = sample(rep_len(1:10, nrow(x))))
  seconds <- system.time(fit <- try(
    flexmix(y ~ x, k = 2, model = model, control = list(iter.max = 20)), silent = TRUE
  ))[["elapsed"]]
  if (!inherits(fit, "try-error")) break
}
coef <- parameters(fit)[1 + seq_len(ncol(x)), , drop = FALSE]
list(seconds = seconds, coef = t(coef))
"""


def reference_row(folder: Path, case: dict) -> list:
    frame, k = pd.read_csv(folder / case["file"]), case["n_components"]
    x, y = frame[case["predictors"]], frame[case["response"]]
    runs = [timed(lambda s=seed: unmix.regress(x, y, k, rng=s), 1) for seed in range(SEEDS)]
    peers = run_r(FLEXMIX.format(seeds=SEEDS, k=k), x=x, y=y)
    bar = case["best_loglik"] - CLOSE
    return [
        case["name"],
        f"{case['best_loglik']:.2f}",
        f"{max(fit.loglik for _, fit in runs):.2f}",
        sum(fit.loglik >= bar for _, fit in runs),
        sum(run["loglik"] >= bar for run in peers),
        duration(np.median([seconds for seconds, _ in runs])),
        duration(np.median([run["seconds"] for run in peers])),
    ]


def large_row() -> list:
    rng = np.random.default_rng(1)
    x, coef = rng.normal(size=(50_000, 10)), rng.normal(size=(3, 10))
    y = rng.normal((x * coef[rng.choice(3, len(x), p=[0.5, 0.3, 0.2])]).sum(axis=1), 0.5)
    seconds, fit = timed(lambda: unmix.regress(x, y, 3))
    peers = run_r(FLEXMIX.format(seeds=3, k=3), x=x, y=y)
    peer = min(run["seconds"] for run in peers)
    lead = fit.loglik - max(run["loglik"] for run in peers)
    timing = duration(seconds), duration(peer), f"{peer / seconds:.1f}x"
    return ["50,000 x 10, 3 laws", *timing, f"log-likelihood {lead:+.3f} against flexmix's best"]


def sparse_row() -> list:
    times, exact = [], []
    for trial in range(SPARSE_TRIALS):
        rng = np.random.default_rng([5, trial])
        coef = plant_vectors(1_000, 2, 5, rng)
        x, y = simulate(rng, coef, 200, 0.3)
        seconds, fit = timed(lambda x=x, y=y: unmix.regress(x, y, 2, sparse=True), 2)
        peer = run_r(FLEXMIX_GLMNET, x=x, y=y)
        times.append([seconds, peer["seconds"]])
        exact.append([has_supports(found, coef) for found in (fit.coef, np.array(peer["coef"]))])
    (own, peer), (own_hits, peer_hits) = np.mean(times, axis=0), np.sum(exact, axis=0)
    quality = f"exact supports in {own_hits} of {SPARSE_TRIALS}, against {peer_hits}"
    timing = duration(own), duration(peer), f"{peer / own:.1f}x"
    return ["200 x 1,000, 2 laws of 5 nonzeros", *timing, quality]


def has_supports(found: np.ndarray, coef: np.ndarray) -> bool:
    is_complete = found.shape == coef.shape
    return is_complete and np.array_equal(found[match_rows(coef, found)] != 0, coef != 0)


def main() -> None:
    folder = data_folder()
    cases = json.loads((folder / "reference.json").read_text())
    rows = [reference_row(folder, case) for case in cases if case["kind"] == "regression"]
    own, peer = (sum(row[place] for row in rows) / (SEEDS * len(rows)) for place in (3, 4))
    print_section(
        "The best regression fit on real data",
        f"Runs out of {SEEDS}, at default settings, that end within {CLOSE} of the best known "
        "log-likelihood, and the median time of a run.",
        ["case", "best known", "unmix's best", "unmix", "flexmix", "unmix time", "flexmix time"],
        [*rows, ["all", "", "", f"{own:.0%}", f"{peer:.0%}", "", ""]],
    )
    print_section(
        "Speed of regression fits",
        "unmix's whole search against one start of flexmix: the fastest of three on the dense "
        "data, and on the sparse with glmnet's cross-validated lasso, stopped after at most 20 of "
        "its usual 200 EM steps.",
        ["rows x predictors", "unmix", "flexmix", "speed", "result"],
        [large_row(), sparse_row()],
    )


if __name__ == "__main__":
    main()
