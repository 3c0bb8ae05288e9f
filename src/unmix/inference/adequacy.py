"""Whether a model describes its data: each column's distribution against the one it predicts."""

import math

import numpy as np

from unmix.data.observations import Observations
from unmix.data.subjects import by_row, visit_counts
from unmix.families.fitted import FittedModel
from unmix.numerics.arrays import Floats

_ROWS_SEEN, _SIMULATED_ROWS, _MOST_CELLS = 20_000, 50_000, 2_000_000
_HARMLESS_GAP = 0.02  # however many rows show it


def find_misfit(model: FittedModel, data: Observations) -> tuple[float, float]:
    """Return the widest gap between a column's cumulative shares and the model's.

    The second number is the most that chance and a harmless error could explain. The model's
    shares come from rows simulated like the data's, with their predictors, errors and limits.
    """
    rng, size = np.random.default_rng(0), min(_SIMULATED_ROWS, _MOST_CELLS // data.n_columns)
    shares = data.frequencies / data.total_weight
    known = min(shares @ ~np.isnan(data.values)) * data.total_weight
    size = max(size // int(visit_counts(data).mean()), 1)
    like = data.take(rng.choice(len(data), size, p=shares))
    simulated = model.simulate(size, like, rng, data.recording.truncated)
    data, like = by_row(data), by_row(like)
    shares = data.frequencies / data.total_weight
    simulated = np.where(np.isnan(like.values), np.nan, simulated)
    if data.bounds is not None:
        ends = np.append(data.bounds[:, 1], data.bounds[0, 0])
        gaps = [_widest_gap(data.y, shares, simulated[:, 0], ends[np.isfinite(ends)])]
    else:
        seen = data.values
        if not data.is_exact:
            seen, simulated = (
                np.clip(own[:, 0], *rows.censoring)[:, None]
                for own, rows in ((seen, data), (simulated, like))
            )
        gaps = [
            _widest_gap(own, shares, drawn, _between_values(own))
            for own, drawn in zip(seen.T, simulated.T, strict=True)
        ]
    # Kolmogorov's bound at 5% over all the columns, which fitted parameters make generous.
    chance = math.sqrt(0.5 * math.log(40 * len(gaps)) * (1 / known + 1 / size))
    return max(gaps), max(chance, _HARMLESS_GAP)


def _between_values(values: Floats) -> Floats:
    """Return places to compare at, which rounding and repeated values cannot mislead."""
    distinct = np.unique(values[~np.isnan(values)])
    middles = (distinct[1:] + distinct[:-1]) / 2
    return middles[:: 1 + len(middles) // _ROWS_SEEN]


def _widest_gap(values: Floats, weights: Floats, simulated: Floats, places: Floats) -> float:
    def shares_below(own: Floats, weights: Floats | None) -> Floats:
        cells = np.where(np.isnan(own), len(places) + 1, places.searchsorted(own))
        totals = np.cumsum(np.bincount(cells, weights, len(places) + 2)[:-1])
        return totals / max(totals[-1], 1e-300)

    places = np.sort(places)
    return float(np.abs(shares_below(values, weights) - shares_below(simulated, None)).max())
