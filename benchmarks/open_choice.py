"""Does an open choice find the best of its own candidates, as naming each one would?"""

import argparse
import itertools
import warnings
from collections.abc import Iterator

import numpy as np

import unmix
from benchmarks.harness import print_section

Problem = tuple[str, np.ndarray]


def skewed(rng: np.random.Generator) -> np.ndarray:
    k, d = rng.integers(1, 4), rng.choice([1, 1, 2])
    labels = rng.integers(k, size=rng.integers(150, 600))
    logs = rng.normal(rng.uniform(0, 5, (k, d))[labels], rng.uniform(0.2, 0.8, (k, d))[labels])
    return np.exp(logs).round(2)


def narrow_beside_wide(rng: np.random.Generator) -> np.ndarray:
    k, d = rng.integers(2, 5), rng.choice([1, 1, 3])
    labels = rng.choice(k, rng.integers(150, 800), p=rng.dirichlet(np.full(k, 3)))
    return rng.normal(
        rng.normal(0, 3, (k, d))[labels], (10 ** rng.uniform(-2, 0.5, (k, 1)))[labels]
    )


def rounded(rng: np.random.Generator) -> np.ndarray:
    k, d = rng.integers(1, 5), rng.choice([1, 1, 4])
    labels = rng.integers(k, size=rng.integers(100, 800))
    return rng.normal(rng.normal(0, 5, (k, d))[labels], rng.uniform(0.3, 2, (k, d))[labels]).round()


def correlated(rng: np.random.Generator) -> np.ndarray:
    k, d, n = rng.integers(2, 6), rng.integers(2, 7), rng.integers(200, 600)
    labels, roots = rng.integers(k, size=n), rng.normal(0, d**-0.5, (k, d, d)) + 0.5 * np.eye(d)
    return rng.normal(0, 2, (k, d))[labels] + (roots[labels] @ rng.normal(size=(n, d, 1)))[..., 0]


def wide(rng: np.random.Generator) -> np.ndarray:
    k, d, n = rng.integers(3, 9), rng.integers(100, 129), rng.integers(1200, 2001)
    factors = rng.normal(size=(n, 10)) @ rng.normal(0, 0.35, (10, d))
    return rng.normal(0, 0.6, (k, d))[rng.integers(k, size=n)] + factors + rng.normal(size=(n, d))


KINDS = [skewed, narrow_beside_wide, rounded, correlated]


def problems(count: int, n_wide: int, seed: int) -> Iterator[Problem]:
    draws = [*itertools.islice(itertools.cycle(KINDS), count), *[wide] * n_wide]
    for number, draw in enumerate(draws):
        yield draw.__name__.replace("_", " "), draw(np.random.default_rng([seed, number]))


def best_named(x: np.ndarray, chosen: unmix.GaussianFit, rivals: int) -> float:
    """The lowest BIC from naming candidates, on the rows that the open choice kept."""
    kept = np.delete(x, chosen.set_aside, axis=0)
    scores = sorted(chosen.scores, key=lambda score: np.nan_to_num(score.bic, nan=np.inf))
    if x.shape[1] >= 100:  # where a covariance of its own costs a component 5,000 parameters
        scores = [score for score in scores if score.model == "tied"][:3]
    fits = (
        unmix.fit(kept, score.n_components, covariance=score.model, outliers="keep", rng=1)
        for score in scores[:rivals]
    )
    return min(fit.bic for fit in fits if fit.status != "boundary")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--wide", type=int, default=0, help="more, of 100 to 128 columns")
    parser.add_argument("--rivals", type=int, default=12, help="the candidates named, best first")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", unmix.FitWarning)
    losses: dict[str, list[float]] = {}
    for kind, x in problems(arguments.problems, arguments.wide, arguments.seed):
        chosen = unmix.fit(x, family="gaussian", rng=0)
        losses.setdefault(kind, []).append(chosen.bic - best_named(x, chosen, arguments.rivals))
    losses["**all**"] = [*itertools.chain(*losses.values())]
    print_section(
        "An open choice against its candidates",
        f"How far the open choice's BIC lies above the best of its {arguments.rivals} leading "
        "candidates, each named in a call of its own with another seed.",
        ["data", "problems", "within 1", "over 20", "worst"],
        [
            [
                kind,
                str(len(own)),
                f"{np.mean(np.less(own, 1)):.1%}",
                str(sum(np.greater(own, 20))),
                f"{max(own):.1f}",
            ]
            for kind, own in losses.items()
        ],
    )


if __name__ == "__main__":
    main()
