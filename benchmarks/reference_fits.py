"""How often the default search finds the best known fit of hard real data."""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture

import unmix
from benchmarks.harness import data_folder, duration, print_section

SEEDS = range(10)
WITHIN = 0.1


def load(folder: Path, case: dict) -> tuple[np.ndarray | unmix.Bins, np.ndarray]:
    """The data for unmix, and for scikit-learn, which is given a histogram's midpoints."""
    values = pd.read_csv(folder / case["file"])[case["columns"]].to_numpy(float)
    if case["kind"] == "gaussian":
        return values, values
    bins = unmix.Bins(*values.T)
    return bins, np.repeat(bins.midpoints, bins.counts.astype(int))[:, None]


def peer_loglik(model: GaussianMixture, data: np.ndarray | unmix.Bins) -> float:
    if not isinstance(data, unmix.Bins):
        return model.score(data) * len(data)
    mixture = unmix.Mixture(model.weights_, model.means_, model.covariances_)
    shares = np.maximum(mixture.cdf(data.upper) - mixture.cdf(data.lower), 1e-300)
    return data.counts @ np.log(shares)


def measure(folder: Path, case: dict) -> np.ndarray:
    """For unmix and the peer: the runs that reach the best, and the seconds that they take."""
    (data, rows), k = load(folder, case), case["n_components"]
    unmix.fit(data, k, covariance="full")
    totals = np.zeros((2, 2))
    for seed in SEEDS:
        start = time.perf_counter()
        ours = unmix.fit(data, k, covariance="full", rng=seed)
        middle = time.perf_counter()
        theirs = GaussianMixture(k, n_init=10, random_state=seed).fit(rows)
        totals[:, 1] += middle - start, time.perf_counter() - middle
        totals[0, 0] += ours.loglik > case["best_loglik"] - WITHIN and not ours.set_aside.size
        totals[1, 0] += peer_loglik(theirs, data) > case["best_loglik"] - WITHIN
    return totals / len(SEEDS)


def cells(totals: np.ndarray) -> list[str]:
    return [text for share, seconds in totals for text in (f"{share:.0%}", duration(seconds))]


def main() -> None:
    folder = data_folder()
    cases = json.loads((folder / "reference.json").read_text())
    results = {
        case["name"]: measure(folder, case) for case in cases if case["kind"] != "regression"
    }
    overall = sum(results.values()) / [len(results), 1]
    print_section(
        "The best fit on real data",
        f"Full covariances and otherwise defaults, {len(SEEDS)} seeds. A run counts if its "
        f"log-likelihood is within {WITHIN} of the best known.",
        ["case", "unmix", "time", "scikit-learn, 10 starts", "time"],
        [["**all**", *cells(overall)], *([name, *cells(own)] for name, own in results.items())],
    )


if __name__ == "__main__":
    main()
