"""Model selection over mclust's 14 covariance structures, beside mclust."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.harness import data_folder, duration, print_section, run_r, timed
from unmix.families.gaussian.model import ALL

SETS = ["faithful", "galaxies", "acidity", "iris", "wine", "diabetes", "banknote", "thyroid"]
SEEDS = range(5)

MCLUST = """
suppressMessages(library(mclust))
if (ncol(x) == 1) x <- x[, 1]
repeats <- if (NROW(x) > 1000) 1 else 3
seconds <- min(replicate(repeats, system.time(fit <<- Mclust(x, verbose = FALSE))[["elapsed"]]))
list(seconds = seconds, bic = -fit$bic, choice = paste0(fit$modelName, ", ", fit$G))
"""

# Each structure's parameters after one M-step from the labels, and where mclust's EM takes them.
SAME_START = """
suppressMessages(library(mclust))
z <- unmap(labels[, 1])
sapply(mclust.options("emModelNames"), simplify = FALSE, function(name) {
  start <- mstep(data = x, modelName = name, z = z)$parameters
  end <- me(data = x, modelName = name, z = z, control = emControl(tol = 1e-10))
  list(weights = start$pro, means = t(start$mean), covariances = aperm(start$variance$sigma),
       loglik = end$loglik)
})
"""


def read(folder: Path, name: str) -> np.ndarray:
    table = pd.read_csv(folder / f"{name}.csv").drop(columns="cultivar", errors="ignore")
    return table.select_dtypes("number").to_numpy(float)


def compare_choice(folder: Path, name: str) -> list[str]:
    x = read(folder, name)
    unmix.fit(x, 2)
    runs = [timed(lambda seed=seed: unmix.fit(x, covariance="all", rng=seed), 1) for seed in SEEDS]
    seconds, peer = np.median([time for time, _ in runs]), run_r(MCLUST, x=x)
    worst = max((fit for _, fit in runs), key=lambda fit: fit.bic)
    return [
        f"{name} ({len(x):,})",
        f"{worst.covariance}, {worst.n_components}: {worst.bic:.2f}",
        f"{peer['choice']}: {peer['bic']:.2f}",
        duration(seconds),
        duration(peer["seconds"]),
        f"{peer['seconds'] / seconds:.1f}x",
    ]


def compare_structures(folder: Path, name: str, label: str) -> list[str]:
    x, labels = read(folder, name), pd.factorize(pd.read_csv(folder / f"{name}.csv")[label])[0]
    peers, leads = run_r(SAME_START, x=x, labels=labels), {}
    for code in ALL:
        loglik = peers[code].pop("loglik")
        fit = unmix.fit(x, labels.max() + 1, covariance=code, init=peers[code], method="em")
        leads[code] = fit.loglik - loglik
    agreeing = sum(abs(lead) < 0.01 for lead in leads.values())
    others = [f"{code} {lead:+.2f}" for code, lead in leads.items() if abs(lead) >= 0.01]
    return [name, f"{agreeing} of {len(ALL)}", ", ".join(others) or "none"]


def main() -> None:
    folder = data_folder()
    print_section(
        "Choosing the structure and the number of components",
        f"`covariance='all'` against `Mclust`. unmix's BIC is the worst of {len(SEEDS)} seeds and "
        "its time their median.",
        ["data (rows)", "unmix: BIC", "mclust: BIC", "unmix", "mclust", "speed"],
        (compare_choice(folder, name) for name in [*SETS, "gvhd_pos"]),
    )
    wine, cultivars = read(folder, "wine"), pd.read_csv(folder / "wine.csv")["cultivar"]
    rand = [adjusted_rand_score(cultivars, unmix.fit(wine, 3, rng=s).predict(wine)) for s in SEEDS]
    labelled = [("iris", "Species"), ("diabetes", "class"), ("wine", "cultivar")]
    print_section(
        "The 14 structures from the same start",
        "Textbook EM from the known classes, against mclust's at a tolerance of 1e-10. On wine, "
        f"`fit(X, 3)` matches the cultivars at an adjusted Rand index of {min(rand):.2f} or more "
        f"over {len(SEEDS)} seeds.",
        ["data", "log-likelihoods within 0.01", "unmix's lead in the others"],
        (compare_structures(folder, *pair) for pair in labelled),
    )


if __name__ == "__main__":
    main()
