"""Name the regime of Hardt and Price (2015) that sets a mixture's appetite for data."""

from itertools import combinations

import numpy as np

from unmix.mixtures.mixture import Mixture

_SEPARATED = 2.0  # squared gap over overall variance, where two modes begin to show


def name_regime(mixture: Mixture) -> tuple[str, str]:
    """Return the regime of the hardest pair of components, and a sentence on what it costs.

    With s the pair's overall sd, gaps in mean and variance show at (gap / s)**2 and gap / s**2.
    Whichever is larger sets the rate, and the sample grows as its inverse sixth power.
    """
    if mixture.n_components == 1:
        return "single Gaussian", "With one component there is nothing to separate."
    pairs = {pair: _gaps(mixture, pair) for pair in combinations(range(mixture.n_components), 2)}
    (i, j), (in_means, in_variances) = min(pairs.items(), key=lambda item: max(item[1]))
    if round(in_means, 9) > _SEPARATED:
        return "separated", "Every pair of means is well apart, so the sample needed is modest."
    if in_means >= in_variances:
        return "overlapping means", (
            f"The means of components {i} and {j} are {np.sqrt(in_means):.2g} of their overall sd "
            "apart. The sample that resolves such a gap grows as (sd / gap)^12."
        )
    return "variances only", (
        f"Components {i} and {j} differ mainly in variance, by {in_variances:.2g} times their "
        "overall variance. The sample that resolves such a gap grows as (variance / gap)^6."
    )


def _gaps(mixture: Mixture, pair: tuple[int, int]) -> tuple[float, float]:
    """Return a pair's squared gap in mean and its gap in variance, each where it is widest."""
    means, covariances = mixture.means[list(pair)], mixture.covariances[list(pair)]
    # Equal weights, so that a rare component is judged by where it lies and not by its rarity.
    overall = Mixture([0.5, 0.5], means, covariances).covariance
    whitener = np.linalg.inv(np.linalg.cholesky(overall))
    in_means = np.square(whitener @ (means[0] - means[1])).sum()
    in_variances = np.linalg.norm(whitener @ (covariances[0] - covariances[1]) @ whitener.T, 2)
    return float(in_means), float(in_variances)
