"""Well-separated components, by finding the dense spots of a low-dimensional shadow.

Dasgupta (1999) casts the shadow at random. Vempala and Wang (2004) cast it on the leading principal
components, which keeps the whole gap between the means and sheds only noise.
"""

import numpy as np

from unmix.errors import InputError
from unmix.mixtures.mixture import Mixture
from unmix.moments.estimate import BOUNDARY, POOR_FIT, Estimate
from unmix.moments.rows import drawn_rows, mean_and_covariance
from unmix.numerics.arrays import Floats, Ints

FORMS = ("spectral", "random")

_ROWS_TO_SEARCH = 1_200
_SMALLEST_SHARES = (1 / 4, 1 / 16, 1 / 64)  # of an equal cluster's rows, as neighbourhoods
_LEAST_GAP = 2.2  # over the sum of two sds: at less, over 1% of rows are on the wrong side


def cluster(
    points: Floats, weights: Floats | None, k: int, rng: np.random.Generator, form: str = "spectral"
) -> Estimate:
    """Assign each row to its nearest centre; return each cluster's share, mean and covariance."""
    rows = drawn_rows(points, weights, max(_ROWS_TO_SEARCH, 40 * k), rng)
    origin, units = rows.mean(axis=0), _local_scales(rows, k)
    # Once there are clusters, their own spread is a better unit, and the search is run again.
    for _ in range(2):
        scaled = (rows - origin) / units
        centres = _centres(scaled, _shadow(scaled, k, form, rng), k)
        spreads = (scaled - centres[_nearest(scaled, centres)]).std(axis=0)
        spreads = np.maximum(spreads, 1e-6)
        centres, units = centres / spreads, units * spreads
    labels = _nearest((points - origin) / units, centres)
    return _describe(points, np.ones(len(points)) if weights is None else weights, labels, k, units)


def _local_scales(rows: Floats, k: int) -> Floats:
    """Return a unit for each column that measures its clusters' width, not the gaps between them.

    Dividing by the sd would shrink the very columns that separate the clusters.
    """
    ordered, window = np.sort(rows, axis=0), max(len(rows) // (2 * k), 1)
    widths = (ordered[window:] - ordered[:-window]).min(axis=0)
    sds = rows.std(axis=0)
    return np.where(widths > 0, widths, np.where(sds > 0, sds / k, 1.0))


def _shadow(rows: Floats, k: int, form: str, rng: np.random.Generator) -> Floats:
    d = rows.shape[1]
    if form == "spectral":
        return rows @ np.linalg.eigh(rows.T @ rows)[1][:, -max(k - 1, 1) :]
    size = min(d, int(20 + 15 * np.log(k)))
    return rows @ np.linalg.qr(rng.normal(size=(d, size)))[0]


def _centres(rows: Floats, shadow: Floats, k: int) -> Floats:
    """Return the tightest clusters' means, trying smaller neighbourhoods for rarer clusters."""
    from scipy.spatial.distance import cdist

    distances = cdist(shadow, shadow, "sqeuclidean")
    sizes = sorted({max(int(share * len(rows) / k), 2) for share in _SMALLEST_SHARES})
    ordered, options = np.sort(distances, axis=1), []
    for size in sizes:
        peaks = _peaks(distances, ordered[:, size - 1], k)
        centres = rows[np.argpartition(distances[peaks], size - 1, axis=1)[:, :size]].mean(axis=1)
        # The mean of a few neighbours is noisy in many dimensions; its cluster's mean is less so.
        for _ in range(2):
            members = _nearest(rows, centres) == np.arange(k)[:, None]
            filled = members.any(axis=1)
            centres[filled] = members[filled] @ rows / members[filled].sum(axis=1, keepdims=True)
        options.append(centres)
    return min(options, key=lambda centres: cdist(rows, centres, "sqeuclidean").min(axis=1).sum())


def _peaks(distances: Floats, radii: Floats, k: int) -> Ints:
    """Return the rows that are dense, and far from every denser row.

    The paper retires a fixed number of rows around each centre, which needs equal weights.
    """
    ranks = np.argsort(np.argsort(radii, kind="stable"))
    isolation = np.where(ranks[None, :] < ranks[:, None], distances, np.inf).min(axis=1)
    return np.argsort(-isolation / (radii + np.median(radii) + 1e-12), kind="stable")[:k]


def _nearest(rows: Floats, centres: Floats) -> Ints:
    return (np.square(centres).sum(axis=1) / 2 - rows @ centres.T).argmin(axis=1)


def _describe(points: Floats, counts: Floats, labels: Ints, k: int, units: Floats) -> Estimate:
    totals = np.bincount(labels, counts, minlength=k)
    if not totals.all():
        found = np.count_nonzero(totals)
        raise InputError(f"The rows fall into only {found} clusters, not {k}. Ask for fewer.")
    members = (np.flatnonzero(labels == j) for j in range(k))
    parts = [mean_and_covariance(points[rows], counts[rows]) for rows in members]
    means, covariances = (np.array(part) for part in zip(*parts, strict=True))
    scaled = covariances / np.outer(units, units)
    is_flat = np.linalg.eigvalsh(scaled)[:, 0] < 1e-9
    covariances[is_flat] += 1e-3 * np.diag(units**2)
    estimate = Estimate(Mixture(totals / totals.sum(), means, covariances).sorted())
    if (gap := _least_gap(means / units, scaled)) < _LEAST_GAP:
        note = (
            f"Two clusters are only {2 * gap:.2g} sds apart. Cutting between components that "
            "overlap makes them look narrower and further apart than they are."
        )
        estimate = estimate.doubting(POOR_FIT, note)
    if is_flat.any():
        note = "A cluster has too few distinct rows for a full covariance, so it was widened."
        estimate = estimate.doubting(BOUNDARY, note)
    return estimate


def _least_gap(means: Floats, covariances: Floats) -> float:
    """Return the least distance between two means, over the sum of their sds along that line."""
    gaps = means[None, :] - means[:, None]
    spreads = np.sqrt(np.abs((gaps @ covariances * gaps).sum(axis=2))) + 1e-150
    ratios = np.square(gaps).sum(axis=2) / (spreads + spreads.T)
    return float(ratios[np.triu_indices(len(means), 1)].min(initial=np.inf))
