"""Recovery from replies as instruments give them, and from queries that a bench can run."""

import argparse
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import unmix
from benchmarks.harness import duration, print_section
from unmix.numerics.matching import match_rows
from unmix.queries.oracles import plant_vectors

FEATURES, SPARSITY, SIGMA = 40, 4, 0.5
ROUNDS = 1, 4, 15
POOLS = unmix.QueryLimits(0, 1, levels=2, max_active=5)


def plain(signal, noise, rng):
    return signal + noise


def shifted(baseline):
    return lambda signal, noise, rng: baseline + signal + noise


def saturating(signal, noise, rng):
    return 10 * np.tanh(signal / 10) + noise


def saturating_noise_too(signal, noise, rng):
    return 10 * np.tanh((signal + noise) / 10)


def arctangent(signal, noise, rng):
    return 20 + 5 * np.arctan(signal / 5) + noise


def clipped(signal, noise, rng):
    return np.clip(2 + signal + noise, 0, 8)


def rating(signal, noise, rng):
    return np.clip(np.rint(3 + signal + noise), 1, 5)


def yes_no(signal, noise, rng):
    return 1.0 * (signal + noise > 0)


def wild(signal, noise, rng):
    return np.where(rng.random(len(signal)) < 0.05, rng.normal(0, 10, len(signal)), signal + noise)


class Trial(NamedTuple):
    error: float
    bound: float
    covered: float  # of the true nonzeros, by their intervals
    count: int
    status: str
    seconds: float


@dataclass
class Case:
    name: str
    reply: Callable = plain
    budget: int | None = 600
    weights: tuple[float, ...] = (1, 1)
    options: dict[str, Any] = field(default_factory=dict)

    def trial(self, seed: int) -> Trial:
        rng = np.random.default_rng(seed)
        truth = plant_vectors(FEATURES, len(self.weights), SPARSITY, rng)
        source = unmix.SimulatedOracle(truth, 0, self.weights, rng)

        def oracle(queries):
            return self.reply(source(queries), rng.normal(0, SIGMA, len(queries)), rng)

        start = time.thread_time()
        found = unmix.recover(oracle, FEATURES, budget=self.budget, rng=rng, **self.options)
        seconds = time.thread_time() - start
        error, covered = found.distance(truth), np.nan
        if found.response == "yes-no":
            truth /= np.linalg.norm(truth, axis=1, keepdims=True)
        if found.n_components == len(truth):
            lower, upper = (end[match_rows(truth, found.coef)] for end in found.limits())
            covered = np.mean(((lower <= truth) & (truth <= upper))[truth != 0])
        return Trial(error, found.error_bound, covered, found.n_components, found.status, seconds)

    def row(self, seeds: range) -> list[str]:
        errors, bounds, covered, counts, statuses, seconds = zip(
            *map(self.trial, seeds), strict=True
        )
        errors, bounds = np.array(errors), np.array(bounds)
        return [
            self.name,
            f"{self.budget:,}" if self.budget else "as needed",
            *(f"{error:#.2g}" for error in np.quantile(errors, [0.5, 0.9])),
            f"{np.median(bounds):#.2g}",
            f"{np.mean(errors <= bounds):.0%}",
            f"{np.nanmean(covered):.0%}" if np.isfinite(covered).any() else "",
            f"{counts.count(len(self.weights))}",
            ", ".join(f"{status} {count}" for status, count in Counter(statuses).most_common()),
            duration(np.median(seconds)),
        ]


OPEN = {"n_components": None}
CASES = [
    *(
        Case(f'`"{limit}"`, baseline {baseline}', shifted(baseline), options={"queries": limit})
        for limit in ("norm", "box", "binary")
        for baseline in (0, 3, 10)
    ),
    Case("10 tanh(signal / 10), then noise", saturating),
    Case("noise, then 10 tanh(signal / 10)", saturating_noise_too),
    Case('the first, `"box"`', saturating, options={"queries": "box"}),
    Case("20 + 5 arctan(signal / 5)", arctangent),
    Case("2 + signal, kept within 0 to 8", clipped),
    Case("ratings of 1 to 5", rating, 1_500),
    *(Case("yes or no", yes_no, budget) for budget in (300, 600, 1_500)),
    Case("a third vector of 3%, count open", weights=(48.5, 48.5, 3), options=OPEN),
    Case("the same", budget=None, weights=(48.5, 48.5, 3), options=OPEN),
    Case("5% of replies wild (sd 10), count open", wild, options=OPEN),
    Case("a third vector of 5%, count left at 2", weights=(47.5, 47.5, 5)),
    Case("pools of at most 5", budget=1_200, options={"queries": POOLS}),
    Case("amounts that add up to 5", options={"queries": unmix.QueryLimits(0, 5, total=5)}),
]


def error_in_rounds(queries: Any, rounds: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    truth = plant_vectors(FEATURES, 2, SPARSITY, rng)
    oracle = unmix.SimulatedOracle(truth, SIGMA, rng=rng)
    with tempfile.TemporaryDirectory() as folder:
        run = unmix.Experiment(f"{folder}/run", FEATURES, budget=600, queries=queries, rng=rng)
        while batch := run.ask(600 // rounds):
            run.tell(batch.ids, oracle(batch.queries))
        return run.result().distance(truth)


def rounds_row(name: str, queries: Any, seeds: range) -> list[str]:
    errors = [[error_in_rounds(queries, rounds, seed) for seed in seeds] for rounds in ROUNDS]
    return [name, *(f"{error:#.2g}" for error in np.median(errors, axis=1))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--seed", type=int, default=10_000, help="of the first trial")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore", unmix.FitWarning)
    seeds = range(options.seed, options.seed + options.trials)
    header = ["case", "replies", "median error", "90%", "median bound"]
    header += ["within the bound", "intervals hold", "count right", "status", "CPU time"]
    print_section(
        "Recovery in a laboratory",
        f"{FEATURES} features, two vectors with {SPARSITY} nonzeros of size 0.5 to 2, sigma "
        f'{SIGMA} and `"norm"` queries, unless stated. Only the count is given. The error is the '
        f"largest l2 error, over {options.trials} trials; for yes or no it is between vectors of "
        "length 1, and so about their angle in radians. The 95% intervals are those of the true "
        "nonzeros.",
        header,
        (case.row(seeds) for case in CASES if options.only in case.name),
    )
    if not options.only:
        half = seeds[: (len(seeds) + 1) // 2]
        limits = {'`"norm"`': "norm", '`"box"`': "box", "pools of at most 5": POOLS}
        print_section(
            "Rounds",
            "As above, with plain replies and half the trials: the median error after 600 replies, "
            "asked in equal rounds.",
            ["queries", *(f"in {rounds}" for rounds in ROUNDS)],
            (rounds_row(name, queries, half) for name, queries in limits.items()),
        )


if __name__ == "__main__":
    main()
