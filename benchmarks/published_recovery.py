"""The method of Mazumdar and Pal in the standard setting, with a picture of what it recovers."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import unmix
from benchmarks.harness import duration, print_section
from unmix.queries.oracles import plant_vectors

TRIALS = 40
FIGURE = Path("docs/figures/published-recovery.png")
# The name of each case, its sigma, and further options.
CASES = [
    ("150 rows x 100 repeats", 1.0, {"n_rows": 150, "repeats": 100}),
    ("150 rows x 600 repeats", 1.0, {"n_rows": 150, "repeats": 600}),
    ("150 rows x 100 repeats", 0.1, {"n_rows": 150, "repeats": 100}),
    ("150 x 100, `polish=True`", 1.0, {"n_rows": 150, "repeats": 100, "polish": True}),
    ("150 x 600, `polish=True`", 1.0, {"n_rows": 150, "repeats": 600, "polish": True}),
    ("`tol=0.3`", 1.0, {"tol": 0.3}),
    ("defaults", 0.0, {}),
]


def trial(seed: int, sigma: float, **options: object) -> tuple[unmix.Recovery, np.ndarray]:
    rng = np.random.default_rng([2020, seed])
    truth = plant_vectors(100, 2, 5, rng)
    oracle = unmix.SimulatedOracle(truth, sigma, rng=rng)
    options |= {"sparsity": 5, "sigma": sigma, "method": "mazumdar-pal", "rng": rng}
    return unmix.recover(oracle, 100, **options), truth


def measure(name: str, sigma: float, options: dict[str, object]) -> list[str]:
    start = time.process_time()
    runs = [trial(seed, sigma, **options) for seed in range(TRIALS)]
    seconds = (time.process_time() - start) / TRIALS
    errors = np.array([found.distance(truth) for found, truth in runs])
    bounds = np.array([found.error_bound for found, _ in runs])
    return [
        name,
        f"{sigma:g}",
        f"{np.median([found.n_queries for found, _ in runs]):,.0f}",
        f"{np.median(errors):.2g}",
        f"{errors.max():.2g}",
        f"{np.median(bounds):.2g}",
        f"{np.sum(errors <= bounds)} of {TRIALS}",
        duration(seconds),
    ]


def draw() -> None:
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    for ax, repeats in zip(figure.subplots(2, sharey=True), (100, 600), strict=True):
        found, truth = trial(0, 1.0, n_rows=150, repeats=repeats)
        found.plot(ax=ax, truth=truth)
        title = f"{repeats} repeats: {found.n_queries:,} replies, error {found.distance(truth):.3f}"
        ax.set_title(title, fontsize="medium", pad=24)
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURE, dpi=110)


def main() -> None:
    draw()
    print_section(
        "Recovery by the published method",
        "100 features; two vectors with 5 nonzeros of size 0.5 to 2. The error is the larger of "
        f"the two l2 errors, over {TRIALS} trials. The time is CPU time, simulation included.",
        [
            *["settings", "sigma", "replies", "median error", "worst"],
            *["median bound", "within the bound", "time a run"],
        ],
        (measure(*case) for case in CASES),
    )
    print(f"![Recovered vectors over the true ones](figures/{FIGURE.name})\n")


if __name__ == "__main__":
    main()
