"""One EM pass on one core, beside each peer that is installed."""

import os
import warnings
from importlib.util import find_spec

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import unmix
from benchmarks.harness import duration, print_section, run_r, timed
from benchmarks.shapes import SHAPES, describe, draw
from unmix.data.observations import Observations
from unmix.engine.climb import climb
from unmix.engine.optimiser import NEVER, Goal
from unmix.engine.problem import InMemory
from unmix.families.family import Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.fitting.standard import Standard

FEW, MANY = 1, 6  # passes; the difference in time leaves out what each tool does only once

MCLUST = f"""
suppressMessages(library(mclust))
name <- if (ncol(x) == 1) "V" else "VVV"
if (ncol(x) == 1) x <- x[, 1]
seconds <- function(passes) min(replicate(2, system.time(suppressWarnings(
  me(data = x, modelName = name, z = z, control = emControl(tol = 0, itmax = passes))
))[["elapsed"]]))
(seconds({MANY}) - seconds({FEW})) / {MANY - FEW}
"""


def per_pass(run) -> float:
    run(FEW)
    return (timed(lambda: run(MANY))[0] - timed(lambda: run(FEW))[0]) / (MANY - FEW)


def time_unmix(x: np.ndarray, start: unmix.Mixture) -> float:
    standard = Standard.of(data := Observations(x), Request(Gaussian(variants=("full",)), None))
    model = standard.model(start.n_components, "VVV")
    source, theta = (
        InMemory([standard.pack(data)]),
        standard.to_theta(model, FittedGaussians.of(start)),
    )
    return per_pass(lambda passes: climb(source, model, theta, Goal(0.0, 1, passes, NEVER)))


def time_sklearn(x: np.ndarray, start: unmix.Mixture) -> float:
    given = {
        "weights_init": start.weights,
        "means_init": start.means,
        "precisions_init": np.linalg.inv(start.covariances),
    }
    k = start.n_components
    return per_pass(lambda passes: GaussianMixture(k, tol=0, max_iter=passes, **given).fit(x))


def time_mclust(x: np.ndarray, start: unmix.Mixture) -> float:
    z = np.random.default_rng(0).dirichlet(np.ones(start.n_components), len(x))
    return run_r(MCLUST, x=x, z=z)


def time_mlpack(x: np.ndarray, start: unmix.Mixture) -> float:
    """mlpack's is Armadillo's linear algebra under its own EM loop."""
    import mlpack

    options = {"gaussians": start.n_components, "tolerance": 0.0, "kmeans_max_iterations": 1}
    return per_pass(
        lambda passes: mlpack.gmm_train(
            input_=x.copy(), max_iterations=passes + 1, seed=1, **options
        )
    )


def time_gmmx(x: np.ndarray, start: unmix.Mixture) -> float:
    """In its own default precision, float32."""
    import jax
    from gmmx import EMFitter, GaussianMixtureModelJax

    rows = jax.numpy.asarray(x)
    model = GaussianMixtureModelJax.from_squeezed(start.means, start.covariances, start.weights)
    return per_pass(
        lambda passes: jax.block_until_ready(EMFitter(max_iter=passes, tol=0.0).fit(rows, model))
    )


def main() -> None:
    warnings.simplefilter("ignore")  # the peers warn that they were stopped early
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    peers = {"scikit-learn": time_sklearn, "mclust": time_mclust}
    optional = {"mlpack": time_mlpack, "gmmx": time_gmmx}
    peers |= {name: timer for name, timer in optional.items() if find_spec(name)}
    rows = []
    with threadpool_limits(1):
        for shape in SHAPES:
            truth, x = draw(*shape, 0)
            start = truth.convolve(1.0)
            ours, theirs = time_unmix(x, start), [timer(x, start) for timer in peers.values()]
            speed = f"{min(theirs) / ours:.1f}x"
            rows.append([describe(*shape), *map(duration, [ours, *theirs]), speed])
    print_section(
        "One EM pass",
        f"Full covariances on one core: the time of {MANY} passes less that of {FEW}, per pass.",
        ["rows x columns, components", "unmix", *peers, "against the fastest"],
        rows,
    )


if __name__ == "__main__":
    main()
