"""Adaptive recovery: accuracy, robustness, the error bound's coverage, and error against replies.

The default is a quick look. With ``--trials 40`` it takes minutes, and also draws the figure.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import unmix
from benchmarks.harness import duration, print_section
from unmix.numerics.threads import map_in_threads
from unmix.queries.oracles import plant_vectors

FIGURE = Path("docs/figures/error-against-replies.png")
FULL_TRIALS = 40
LIMITS = {"norm": "tab:blue", "box": "tab:green", "binary": "tab:purple"}
BUDGETS = [160, 224, 448, 900, 1_800, 3_600]
REPEATS = [10, 30, 100, 300]
UNSTATED = {"sparsity": None, "sigma": None}


def standard(rng):
    return plant_vectors(100, 2, 5, rng)


def planted(*shape):
    return lambda rng: plant_vectors(*shape, rng)


def opposite(rng):
    return plant_vectors(100, 1, 5, rng) * [[1], [-1]]


def apart(gap, inside=True):
    """Two vectors that differ in one coordinate, inside or outside their common support."""

    def plant(rng):
        coef = plant_vectors(100, 1, 5, rng)[[0, 0]]
        coef[1, rng.choice(np.flatnonzero((coef[0] != 0) == inside))] += gap
        return coef

    return plant


def decaying(rng):
    sizes = np.tile(2 / np.arange(1, 101) ** 1.5, (2, 1))
    return rng.permuted(sizes, axis=1) * rng.choice([-1, 1], sizes.shape)


def laplace(rng, means):
    return means + rng.laplace(scale=0.5**0.5, size=len(means))


def student(rng, means):
    return means + rng.standard_t(3, len(means))


def wild(rng, means):
    normal, absurd = rng.normal(means), rng.normal(0, 50, len(means))
    return np.where(rng.random(len(means)) < 0.05, absurd, normal)


@dataclass
class Case:
    """The standard setting, but for what is stated."""

    name: str
    budget: int | None
    sigma: float = 1.0
    plant: Callable = standard
    weights: list[float] | None = None
    noise: Callable | None = None
    options: dict[str, Any] = field(default_factory=dict)
    repeats: int = 1  # times the usual number of trials

    def trial(self, seed: int) -> tuple[float, float, float, float]:
        """Return the error, its bound, the replies used and the CPU time."""
        rng = np.random.default_rng([4, seed])
        truth = self.plant(rng)
        source = unmix.SimulatedOracle(truth, 0 if self.noise else self.sigma, self.weights, rng)
        oracle = (lambda queries: self.noise(rng, source(queries))) if self.noise else source
        options = {"n_components": len(truth), "sparsity": 5, "sigma": self.sigma} | self.options
        start = time.thread_time()
        found = unmix.recover(oracle, truth.shape[1], budget=self.budget, rng=rng, **options)
        seconds = time.thread_time() - start
        return found.distance(truth), found.error_bound, found.n_queries, seconds

    def run(self, trials: int) -> np.ndarray:
        return np.array(map_in_threads(self.trial, range(trials * self.repeats))).T


TEN = {"sparsity": 10}
CASES = [
    Case("standard", 448, repeats=5),
    Case("standard", 224, repeats=5),
    Case("sparsity and sigma not given", 448, options=UNSTATED, repeats=5),
    Case('`"box"`', 1_500, options={"queries": "box"}, repeats=5),
    Case("sigma 0.1", 448, sigma=0.1),
    Case("no noise", 100, sigma=0.0),
    Case("opposite vectors", 450, plant=opposite),
    Case("equal vectors", 450, plant=apart(0.0)),
    Case("one nonzero 0.3 apart", 450, plant=apart(0.3)),
    Case("sigma 4", 2_700, sigma=4.0),
    Case("weights 0.85 and 0.15, sigma 0.5", 1_500, sigma=0.5, weights=[0.85, 0.15]),
    Case("five vectors, sigma 0.1", 1_000, sigma=0.1, plant=planted(100, 5, 5)),
    Case("magnitudes 2/j^1.5, sigma 0.5", 900, sigma=0.5, plant=decaying),
    Case("1,000 features, 2 x 10", 600, plant=planted(1_000, 2, 10), options=TEN),
    Case("10,000 features, 2 x 10", 1_500, plant=planted(10_000, 2, 10), options=TEN),
]
OTHERS = [
    Case("Laplace noise of variance 1", 448, noise=laplace),
    Case("Student t noise, 3 degrees of freedom (variance 3)", 448, noise=student),
    Case("5% of replies wild (sd 50)", 448, noise=wild),
    Case('`"binary"`', 1_800, options={"queries": "binary"}),
    Case("0.3 apart where one vector is zero", 450, plant=apart(0.3, inside=False)),
    Case("`n_components=None` too", 448, options=UNSTATED | {"n_components": None}),
    Case("`tol=0.1`", None, options={"tol": 0.1}),
    Case("nothing stated", None, options=UNSTATED),
]


def table(cases: list[Case], trials: int) -> tuple[list[list[str]], np.ndarray]:
    """Return a row for each case, and every trial's ratio of bound to error."""
    rows, ratios = [], []
    for case in cases:
        errors, bounds, replies, seconds = case.run(trials)
        ratios.append(bounds / errors)
        rows.append(
            [
                case.name,
                f"{np.median(replies):,.0f}",
                *(f"{error:#.2g}" for error in np.quantile(errors, [0.5, 0.9, 0.99])),
                f"{np.mean(errors <= bounds):.0%}",
                f"{np.median(ratios[-1]):.1f}" if case.sigma else "rounding",
                duration(np.median(seconds)),
            ]
        )
    return rows, np.concatenate(ratios)


def floor(limit: str, budget: int, rng: np.random.Generator) -> float:
    """The median error of least squares that is told the supports and each reply's vector."""
    errors = []
    for _ in range(200):
        signs = rng.choice([-1.0, 1.0], (budget, 5))
        x = {"norm": signs * 10**0.5, "box": signs, "binary": (signs + 1) / 2}[limit]
        parts = np.split(x, [rng.binomial(budget, 0.5)])
        fits = [np.linalg.lstsq(part, rng.normal(size=len(part)))[0] for part in parts]
        errors.append(np.linalg.norm(fits, axis=1).max())
    return float(np.median(errors))


def published(repeats: int, polish: bool) -> Case:
    options = {"method": "mazumdar-pal", "n_rows": 150, "repeats": repeats, "polish": polish}
    return Case("", None, options=options)


def curve(cases: list[Case], trials: int) -> np.ndarray:
    """Median replies and median errors."""
    return np.array([np.median(case.run(trials)[[2, 0]], axis=1) for case in cases]).T


def replies_for(error: float, points: np.ndarray) -> float:
    """Read a curve backwards; past its ends, error falls as the root of the replies."""
    replies, errors = np.log(points[:, np.argsort(points[1])])
    nearest = np.clip(np.log(error), errors[0], errors[-1])
    return float(np.exp(np.interp(nearest, errors, replies) + 2 * (nearest - np.log(error))))


def compare(trials: int) -> None:
    """Draw error against replies, and print what each method spends to reach the same error."""
    figure = Figure(figsize=(7.5, 5.2), layout="constrained")
    ax, curves = figure.subplots(), {}
    for name, polish, colour in [("published", False, "black"), ("polished", True, "tab:gray")]:
        curves[name] = curve([published(repeats, polish) for repeats in REPEATS], trials)
        ax.loglog(*curves[name], "s-", color=colour, label=f"Mazumdar and Pal, {name}")
    for limit, colour in LIMITS.items():
        cases = [Case("", budget, options={"queries": limit}) for budget in BUDGETS]
        curves[limit] = curve(cases, trials)
        floors = [floor(limit, budget, np.random.default_rng(0)) for budget in BUDGETS]
        ax.loglog(*curves[limit], "o-", color=colour, label=f'adaptive, "{limit}"')
        ax.loglog(BUDGETS, floors, ":", color=colour)
    ax.plot([], [], ":", color="black", label="floors: told the supports and labels")
    ax.set(xlabel="replies", ylabel=f"median l2 error of the worse vector, {trials} trials")
    ax.set_title("100 features, two vectors of 5 nonzeros, sigma 1", fontsize="medium")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.grid(which="both", alpha=0.2)
    ax.legend(loc="upper right")
    figure.savefig(FIGURE, dpi=110)

    rows = []
    for name in ("published", "polished"):
        replies, error = curves[name][:, REPEATS.index(100)]
        needs = [replies_for(error, curves[limit]) for limit in LIMITS]
        savings = [f"{need:,.0f} (ratio {replies / need:.1f})" for need in needs]
        rows.append([name, f"{replies:,.0f}", f"{error:#.2g}", *savings])
    print_section(
        "Replies for the same error",
        "The replies with which the adaptive method matches that of Mazumdar and Pal (150 rows x "
        "100 repeats), read from the figure, or past its last point by the square-root law. Much "
        'of the saving under `"norm"` comes from putting a query\'s energy on few features.',
        ["Mazumdar and Pal", "replies", "error", *(f'`"{limit}"`' for limit in LIMITS)],
        rows,
    )
    print(f"![Error against replies](figures/{FIGURE.name})\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", unmix.FitWarning)
    CASES[0].trial(0)  # compiles

    header = ["case", "replies", "median error", "90%", "99%"]
    header += ["within the bound", "bound / error", "CPU time"]
    rows, ratios = table(CASES, trials)
    print_section(
        "Adaptive recovery",
        "Unless stated: 100 features, two vectors with 5 nonzeros of size 0.5 to 2, sigma 1, and "
        f"sparsity and sigma given. The error is the largest l2 error, over {trials} trials, "
        f"or {5 * trials} in the first four rows. Over all "
        f"these cases the bound held in {np.mean(ratios >= 1):.1%} of trials, and "
        f"its median was {np.median(ratios):.1f} times the error.",
        header,
        rows,
    )
    print_section(
        "Adaptive recovery with other noise and options",
        "As above. Compare with the first row there for the cost of each departure.",
        header,
        table(OTHERS, trials)[0],
    )
    if trials >= FULL_TRIALS:
        compare(trials)


if __name__ == "__main__":
    main()
