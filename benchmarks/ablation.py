"""What each special case of the search and the outlier rule is worth, on varied problems.

Each is switched off in turn. One that changes nothing for the worse does not earn its place.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np

import unmix
from benchmarks import open_choice
from benchmarks.harness import print_section

Call = Callable[[], unmix.GaussianFit | unmix.RegressionFit]
Trial = tuple[Call, list[int]]  # and the rows that are planted outliers


def mixed(rng: np.random.Generator) -> Trial:
    x = rng.choice(open_choice.KINDS)(rng)
    return partial(unmix.fit, x, rng.choice([None, 2, 3])), []


def few_rows_for_their_columns(rng: np.random.Generator) -> Trial:
    k, d = rng.integers(2, 5), rng.integers(6, 25)
    sizes = (d * 10 ** rng.uniform(0.3, 1.8, k)).astype(int)
    x = np.vstack([rng.normal(rng.normal(0, 1.2, d), rng.uniform(0.5, 1.5), (n, d)) for n in sizes])
    return partial(unmix.fit, x, k, covariance="full"), []


def many_groups(rng: np.random.Generator) -> Trial:
    k = rng.integers(8, 36)
    places = np.cumsum(rng.uniform(5, 9, k))
    return partial(unmix.fit, rng.normal(rng.choice(places, 40 * k))), []


def spoiled(rng: np.random.Generator) -> Trial:
    d, n = rng.choice([1, 3]), rng.integers(300, 1500)
    x = rng.normal(5 * rng.integers(2, size=(n, 1)), size=(n, d))
    rows = rng.choice(n, rng.integers(1, n // 60), replace=False)
    wild = rng.choice([-1, 1], len(rows)) * 10 ** rng.uniform(2, 5, len(rows))
    x[rows, 0] = -999 if rng.random() < 0.4 else wild / rng.choice([1, 3])
    return partial(unmix.fit, x, rng.choice([None, 2])), sorted(rows)


def nearer_outliers(rng: np.random.Generator) -> Trial:
    d, n = rng.choice([1, 2, 4]), rng.integers(60, 900)
    x = rng.normal(5 * rng.integers(2, size=(n, 1)), size=(n, d))
    count = rng.integers(1, max(2, n // 55))
    rows = rng.choice(n, count, replace=False)
    if rng.random() < 0.6:
        x[rows, 0] = rng.choice([-1, 1], count) * rng.uniform(35, 150, count)
    else:
        x[rows, 0] = rng.choice([-99, 99])
    return partial(unmix.fit, x, rng.choice([None, 2, 3])), sorted(rows)


def laws(rng: np.random.Generator) -> Trial:
    k, p, n = rng.integers(2, 6), rng.integers(1, 8), rng.integers(200, 1000)
    x, labels = rng.normal(size=(n, p)), rng.choice(k, n, p=rng.dirichlet(np.full(k, 3)))
    y = rng.normal((x * rng.normal(size=(k, p))[labels]).sum(axis=1), rng.uniform(0.05, 0.5))
    return partial(unmix.regress, x, y), []


def wide(rng: np.random.Generator) -> Trial:
    return partial(unmix.fit, open_choice.wide(rng), covariance=["tied", "diag"]), []


# Of the number of problems, by their cost.
MULTIPLES = {wide: 0.05, spoiled: 5, nearer_outliers: 5, laws: 15}


class Case(NamedTuple):
    function: str
    stand_in: Callable
    generators: tuple[Callable[[np.random.Generator], Trial], ...]


def nothing(*_: object) -> None:
    pass


CASES = {
    "A ladder of narrow groups": Case(
        "families.gaussian.corrections.find_ladder", nothing, (many_groups, mixed)
    ),
    "Releasing foreign rows": Case(
        "families.gaussian.corrections.release_foreign_rows",
        nothing,
        (few_rows_for_their_columns, mixed),
    ),
    "Screening from the most components down": Case("engine.selection.descend", nothing, (wide,)),
    "Starting a leader's neighbours": Case(
        "engine.selection.start_neighbours", nothing, (many_groups, mixed, laws)
    ),
    "A longer first look at laws": Case(
        "families.regression.informed_starts.keep_best_of_short_search", nothing, (laws,)
    ),
    "Codes such as -999": Case(
        "fitting.outliers._are_codes", lambda clumps, *_: clumps < 0, (spoiled,)
    ),
    "Components that outliers prop up": Case(
        "fitting.outliers._without_propped", lambda model, *_: model, (spoiled, nearer_outliers)
    ),
}


class Outcome(NamedTuple):
    rows_wrong: int
    bic: float
    seconds: float

    def is_worse_than(self, other: "Outcome") -> bool:
        if self.rows_wrong != other.rows_wrong:
            return self.rows_wrong > other.rows_wrong
        return self.bic > other.bic + 1


def run(call: Call, outliers: list[int]) -> Outcome:
    start = time.process_time()
    fit = call()
    return Outcome(len(np.setxor1d(fit.set_aside, outliers)), fit.bic, time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=20, help="from each generator")
    count = parser.parse_args().problems
    warnings.simplefilter("ignore", unmix.FitWarning)
    rows, known = [], {}
    for name, (function, stand_in, generators) in CASES.items():
        pairs = []
        for generate in generators:
            for seed in range(int(count * MULTIPLES.get(generate, 1))):
                trial = generate(np.random.default_rng(seed))
                if (generate, seed) not in known:
                    if not seed:
                        run(*trial)  # to compile
                    known[generate, seed] = run(*trial)
                with mock.patch(f"unmix.{function}", stand_in):
                    pairs.append((known[generate, seed], run(*trial)))
        worse = sum(without.is_worse_than(usual) for usual, without in pairs)
        better = sum(usual.is_worse_than(without) for usual, without in pairs)
        usual_time, time_without = (
            sum(own.seconds for own in side) for side in zip(*pairs, strict=True)
        )
        rows.append(
            [name, *map(str, (len(pairs), worse, better)), f"{time_without / usual_time:.2f}"]
        )
    print_section(
        "Special cases",
        "Without each: the problems that end worse or better, by the rows set aside or by more "
        "than 1 in BIC, and the CPU time as a share of the usual.",
        ["special case", "problems", "worse", "better", "time"],
        rows,
    )


if __name__ == "__main__":
    main()
