"""Latent classes: the best fit of real tables, speed, the count, calibration and scaling."""

import argparse
import importlib.util
import json
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import unmix
from benchmarks.harness import duration, print_section
from unmix.numerics.matching import match_rows

SEEDS, WITHIN = range(10), 0.1


def planted(
    n: int, n_items: int, n_levels: int, k: int, seed: int, concentration: float = 1.0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return answers from 1, and their probabilities (k, items, levels), drawn from a Dirichlet."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(n_levels, concentration), (k, n_items))
    classes = rng.choice(k, n, p=np.arange(2, k + 2) / np.arange(2, k + 2).sum())
    bounds = probabilities.cumsum(axis=2)[:, :, :-1]
    items = {
        f"q{a}": 1 + (rng.random((n, 1)) > bounds[classes, a]).sum(axis=1) for a in range(n_items)
    }
    return pd.DataFrame(items), probabilities


def cpu_timed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = function(*arguments, **keywords)
    return time.process_time() - start, result


def reference_rows(folder: Path) -> Iterator[list[str]]:
    for case in json.loads((folder / "reference.json").read_text()):
        if case["kind"] != "columns":
            continue
        frame = pd.read_csv(folder / case["file"])
        others = [*case.get("gate", []), *filter(None, [case.get("weights")])]
        data = frame[[*case.get("gaussian", []), *case["categorical"], *others]]
        options = {"gate": case.get("gate"), "sample_weight": case.get("weights")}
        options["covariance"] = "diag" if "gaussian" in case else None
        runs = [cpu_timed(unmix.fit, data, case["n_components"], rng=s, **options) for s in SEEDS]
        logliks = np.array([fit.loglik for _, fit in runs])
        yield [
            case["name"],
            f"{np.mean(logliks > case['best_loglik'] - WITHIN):.0%}",
            duration(np.median([seconds for seconds, _ in runs])),
            f"{logliks.max():.4f}",
            str(case.get("published", {}).get("loglik", "")),
        ]


def by_stepmix(frame: pd.DataFrame, k: int, seed: int) -> tuple[float, float]:
    from stepmix import StepMix

    model = StepMix(k, measurement="categorical", random_state=seed, verbose=0, progress_bar=0)
    codes = frame.to_numpy() - 1
    return cpu_timed(model.fit, codes)[0], model.score(codes) * len(codes)


def by_polca(frame: pd.DataFrame, k: int, seed: int) -> tuple[float, float]:
    import polars as pl
    import pypolca

    table = pl.DataFrame({name: frame[name].to_numpy() for name in frame})
    formula = f"cbind({', '.join(frame)}) ~ 1"
    seconds, fit = cpu_timed(pypolca.fit, formula, table, nclass=k, seed=seed + 1, calc_se=False)
    return seconds, fit.loglik


def speed_rows() -> Iterator[list[str]]:
    peers = {"StepMix": ("stepmix", by_stepmix), "polca": ("pypolca", by_polca)}
    for name, concentration in (("clear", 1.0), ("overlapping", 5.0)):
        frames = [planted(50_000, 20, 3, 4, seed, concentration)[0] for seed in range(3)]
        unmix.fit(frames[0], 4)
        ours = np.array(
            [(t, fit.loglik) for t, fit in (cpu_timed(unmix.fit, f, 4) for f in frames)]
        )
        for peer, (module, run) in peers.items():
            if importlib.util.find_spec(module):
                theirs = np.array([run(frame, 4, seed) for seed, frame in enumerate(frames)])
                times = [np.median(own[:, 0]) for own in (ours, theirs)]
                lead = (ours - theirs)[:, 1].min()
                yield [
                    name,
                    peer,
                    *map(duration, times),
                    f"{times[1] / times[0]:.1f}x",
                    f"{lead:z.3f}",
                ]


def count_rows(trials: int) -> Iterator[list[str]]:
    designs = [
        *((500, 10, 2, 2), (1000, 12, 2, 3), (1000, 10, 3, 4), (3000, 20, 5, 6)),
        *((100, 6, 2, 1), (500, 10, 4, 1), (3000, 25, 5, 1)),
    ]
    for design in designs:
        runs = [cpu_timed(unmix.fit, planted(*design, seed)[0]) for seed in range(trials)]
        right = np.mean([fit.n_components == design[-1] for _, fit in runs])
        yield [*map(str, design), f"{right:.0%}", duration(np.median([t for t, _ in runs]))]


def calibration_rows(trials: int) -> Iterator[list[str]]:
    for design in ((300, 8, 2, 2), (1000, 8, 3, 3)):
        covered, is_extreme, p_values, alarms = [], [], [], []
        for seed in range(trials):
            frame, truth = planted(*design, seed)
            fit = unmix.fit(frame, design[-1])
            table = fit.intervals().query("parameter != 'weight'")
            if len(table) == truth.size:  # or some level never occurred
                order = match_rows(table.estimate.to_numpy().reshape(truth.shape), truth)
                truth = truth[order].ravel()
                covered += [*((table.lower <= truth) & (truth <= table.upper))]
                is_extreme += [*(np.minimum(truth, 1 - truth) < 0.05)]
            pairs = fit.local_independence().dropna()
            p_values += [*pairs.p_value]
            alarms.append((pairs.adjusted_p_value < 0.05).any())
        shares = covered, np.compress(is_extreme, covered), np.less(p_values, 0.05), alarms
        yield [*map(str, design), *(f"{np.mean(own):.1%}" for own in shares)]


def scaling_rows() -> Iterator[list[str]]:
    for n, n_items in ((50_000, 20), (500_000, 20), (50_000, 200)):
        frame = planted(n, n_items, 3, 4, 0)[0]
        seconds = min(cpu_timed(unmix.fit, frame, 4)[0] for _ in range(2))
        tracemalloc.start()
        unmix.fit(frame, 4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"{n:,}", str(n_items), duration(seconds), f"{peak / 1e6:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds families/reference.json")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--only", nargs="*", default=(), help="words of the sections' titles")
    options = parser.parse_args()
    design, trials = ["rows", "items", "levels", "classes"], options.trials
    drawn = "Each class's probabilities are drawn uniformly, with weights as 2 : 3 : 4."
    sections = {
        "Latent classes of real tables": (
            f"Defaults, {len(SEEDS)} seeds, and uncorrelated measurements for the penguins. A run "
            f"counts if it ends within {WITHIN} of the best known. Times here "
            "and below are CPU times.",
            ["case", "runs", "time", "log-likelihood", "published"],
            reference_rows(options.data / "families"),
        ),
        "Speed of latent classes": (
            "50,000 rows, 20 items of 3 levels and 4 classes, with probabilities from a Dirichlet "
            "of 1 (clear) or 5 (overlapping). unmix's whole search from a data frame, against a "
            "peer's one default start: medians of 3 tables. polca needs Python 3.12.",
            ["classes", "peer", "unmix", "its time", "ratio", "least lead in log-likelihood"],
            speed_rows(),
        ),
        "The number of latent classes": (
            f"The count is open, with {trials} tables of each design. {drawn}",
            [*design, "right", "time"],
            count_rows(trials),
        ),
        "Calibration for latent classes": (
            f"{trials} such tables of each design. Coverage is that of the probabilities' 95% "
            "intervals. The rest is how often `local_independence` rejects at 5% under the model.",
            [*design, "coverage", "within 0.05 of 0 or 1", "pairs", "any pair, adjusted"],
            calibration_rows(trials),
        ),
        "Scaling of latent classes": (
            "4 clear classes and 3 levels. Memory is the peak beside the data frame.",
            ["rows", "items", "time", "memory"],
            scaling_rows(),
        ),
    }
    for title, section in sections.items():
        if not options.only or any(word in title for word in options.only):
            print_section(title, *section)


if __name__ == "__main__":
    main()
