"""Regressions with other responses and with subjects: the best fit, speed and scale."""

import json
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import unmix
from benchmarks.harness import data_folder, duration, print_section, run_r

SEEDS = 10
CLOSE = 0.1  # in log-likelihood

FLEXMIX = """
suppressMessages(library(flexmix))
rows <- data.frame(y = y[, 1], id = id[, 1])
rows$x <- x
lapply(1:3, function(seed) {{
  set.seed(seed)
  seconds <- system.time(
    fit <- flexmix({formula}, rows, k = 3, model = FLXMRglm(family = "{family}"))
  )[["user.self"]]
  list(seconds = seconds, loglik = fit@logLik)
}})
"""


def cpu_timed(function, repeats: int = 3):
    """Return the shortest CPU time of several calls, on all threads, and the last result."""
    times = []
    for _ in range(repeats):
        start, result = time.process_time(), function()
        times.append(time.process_time() - start)
    return min(times), result


def reference_row(folder: Path, case: dict) -> list:
    def terms(key: str) -> str | None:
        return f"~ {' + '.join(case[key])}" if key in case else None

    formula = f"{case['response']} {terms('varying') or '~ 1'}"
    formula += f" | {case['group']}" if "group" in case else ""
    options = {key: terms(key) for key in ("shared", "random", "gate")} | {
        "family": case["family"].split()[0],
        "trials": case.get("trials"),
        "sample_weight": case.get("weights"),
        "noise": "shared" if case["kind"] == "lmm" else "separate",
    }
    frame, k = pd.read_csv(folder / case["file"]), case["n_components"]
    runs = [
        cpu_timed(lambda s=seed: unmix.regress(formula, frame, k, rng=s, **options), 1)
        for seed in range(SEEDS)
    ]
    peer = case["peers"][0]
    return [
        case["name"],
        f"{case['best_loglik']:.2f}",
        sum(fit.loglik >= case["best_loglik"] - CLOSE for _, fit in runs),
        duration(np.median([seconds for seconds, _ in runs])),
        f"{peer['peer']}, {peer['share_within_0_1']:.0%}",
    ]


def speed_row(name: str, x, y, subjects, family: str) -> list:
    seconds, fit = cpu_timed(lambda: unmix.regress(x, y, 3, family=family, subjects=subjects))
    formula = "y ~ x" if subjects is None else "y ~ x | id"
    owners = np.arange(len(y)) if subjects is None else subjects
    peers = run_r(FLEXMIX.format(formula=formula, family=family), x=x, y=y, id=owners)
    peer = np.median([run["seconds"] for run in peers])
    lead = fit.loglik - max(run["loglik"] for run in peers)
    return [name, duration(seconds), duration(peer), f"{peer / seconds:.0f}x", f"{lead:+.2f}"]


def counts_row() -> list:
    rng = np.random.default_rng(1)
    x, coef = rng.normal(size=(50_000, 5)), rng.normal(0, 0.3, (3, 5))
    laws = rng.choice(3, len(x), p=[0.5, 0.3, 0.2])
    y = rng.poisson(np.exp(np.array([0.5, 1.5, 2.5])[laws] + (x * coef[laws]).sum(axis=1)))
    return speed_row("Poisson, 50,000 x 5", x, y, None, "poisson")


def trajectories(n_subjects: int, visits: int, k: int, effect_sds: tuple[float, float]):
    """Return time and its square, the response and the subjects, from k quadratic laws."""
    rng = np.random.default_rng(2)
    subjects = np.repeat(np.arange(n_subjects), visits)
    t = np.tile(np.arange(visits), n_subjects) + rng.uniform(-0.3, 0.3, len(subjects))
    coef = np.array([[10, 0, 0], [8, 1, -0.05], [12, -0.2, -0.1], [6, -0.5, 0.2]])
    own = coef[rng.choice(k, n_subjects)]
    own[:, :2] += rng.normal(size=(n_subjects, 2)) * effect_sds
    design = np.column_stack([np.ones(len(t)), t, t * t])
    return design[:, 1:], rng.normal((design * own[subjects]).sum(axis=1), 1.5), subjects


def growth_row(n_subjects: int) -> list:
    x, y, subjects = trajectories(n_subjects, 6, 4, (1.0, 0.2))

    def fit():
        return unmix.regress(x, y, 4, subjects=subjects, random=[0])

    seconds, found = cpu_timed(fit, 2)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{n_subjects:,}", duration(seconds), f"{peak / 1e6:,.0f} MB", found.status]


def main() -> None:
    folder = data_folder() / "families"
    cases = json.loads((folder / "reference.json").read_text())
    print_section(
        "The best fit of counts and of subjects on real data",
        f"Runs out of {SEEDS} that end within {CLOSE} of the best known log-likelihood, and the "
        "median CPU time of a run. The peer's share is that of its default "
        "runs, as recorded with the case.",
        ["case", "best known", "unmix", "time", "peer"],
        [reference_row(folder, case) for case in cases if case["kind"] in ("glm", "lmm")],
    )
    subjects = trajectories(5000, 8, 3, (0.0, 0.0))
    print_section(
        "Speed with counts and with subjects",
        "CPU time for three laws: unmix's whole search, against the median of three single starts "
        "of flexmix. The last column is unmix's lead over flexmix's best.",
        ["problem", "unmix", "flexmix", "ratio", "log-likelihood"],
        [counts_row(), speed_row("5,000 subjects x 8 visits, quadratic", *subjects, "gaussian")],
    )
    print_section(
        "A large growth mixture",
        "Four quadratic laws with a random intercept and slope, and 6 visits a subject. Memory is "
        "the peak that the fit allocates, beside its input.",
        ["subjects", "CPU time", "memory", "status"],
        [growth_row(35_000), growth_row(350_000)],
    )


if __name__ == "__main__":
    main()
