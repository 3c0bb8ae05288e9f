"""One model for every kind of reply.

The *signal* is a vector's baseline, plus its product with the query, plus noise. The instrument
may bend it along a curve, round it to a step, and keep it between a floor and a ceiling. Read
backwards, a reply gives an interval that holds the signal, and the sampler needs nothing more. A
yes or no is a rating on a scale of two.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from unmix.numerics.arrays import Floats, Ints
from unmix.queries.adaptive.curve import Curve
from unmix.queries.strategy import Settings

_MOST_STEPS = 20  # finer rounding is only a little more noise
_LEAST_PILE = 3  # equal replies at an end of their range, which make it a cap
_PILE_RATIO = 5  # of the replies at a cap to all those beyond it
_OFF_SCALE = 0.03  # share of the replies that may lie beyond a cap
_ANSWER_CODES = {(0, 1), (-1, 1), (1, 2)}


@dataclass(frozen=True)
class Response:
    """How signals become replies."""

    has_baseline: bool = False
    curve: Curve | None = None
    step: float = 0.0
    floor: float = -np.inf  # a reply at or beyond either says only that the signal got so far
    ceiling: float = np.inf

    @property
    def name(self) -> str:
        if self.step:
            return "yes-no" if self.is_directional else "rating"
        return "saturating" if self.is_limited else "linear"

    @property
    def is_limited(self) -> bool:
        return bool(np.isfinite([self.floor, self.ceiling]).any())

    @property
    def is_directional(self) -> bool:
        """Whether the replies give only the side of a threshold, and so no vector's length."""
        return self.ceiling - self.floor < 1.5 * self.step

    @property
    def window(self) -> Floats:
        """The lowest and highest signals that are not cut off."""
        return self._straightened(np.array([self.floor, self.ceiling]) + self._half_step[::-1])

    def bounds(self, replies: Floats) -> Floats:
        """Return the interval that holds each reply's signal, in an array of shape (n, 2)."""
        kept = np.clip(replies, self.floor, self.ceiling)
        bounds = self._straightened(kept[:, None] + self._half_step)
        bounds[replies <= self.floor, 0], bounds[replies >= self.ceiling, 1] = -np.inf, np.inf
        return bounds

    def uncut(self, signals: Floats, noise: Floats, blur: Floats) -> Floats:
        """Return about what share of a plain reply's information is left after the caps.

        ``blur`` is the noise, together with any doubt of the signals.
        """
        low, high = self.window
        return ndtr((high + noise - signals) / blur) - ndtr((low - noise - signals) / blur)

    def bent(self, curve: Curve) -> "Response":
        """Return this response with a curve, whose flat ends count as caps."""
        low, high = curve.readable()
        floor, ceiling = max(self.floor, low), min(self.ceiling, high)
        return replace(self, curve=curve, floor=floor, ceiling=ceiling) if floor < ceiling else self

    @property
    def _half_step(self) -> Floats:
        return np.array([-0.5, 0.5]) * self.step

    def _straightened(self, replies: Floats) -> Floats:
        return self.curve.signals(replies) if self.curve else replies


def read_scale(replies: Floats, settings: Settings, fit_exactly: bool) -> Response:
    """Return the rounding and the caps that the values of the replies show.

    Replies without noise may take few values too. They are known by ``fit_exactly``.
    """
    values, counts = np.unique(replies, return_counts=True)
    stated = settings.response
    is_answer = tuple(values[:3]) in _ANSWER_CODES and settings.sigma != 0
    if len(values) == 1 or stated == "linear" or (fit_exactly and not stated and not is_answer):
        return Response()
    if stated == "yes-no" or len(values) == 2:
        return Response(step=values[-1] - values[0], floor=values[0], ceiling=values[-1])
    # Wild replies may lie beyond a cap, so it need not be the very last value.
    floor = _first_pile(values, counts, -np.inf)
    ceiling = _first_pile(values[::-1], counts[::-1], np.inf)
    if floor >= ceiling:  # nearly all the replies are one value, at one end of the rest
        floor, ceiling = values[0], values[-1]
    step = _step_of(values[(values >= floor) & (values <= ceiling)])
    if ceiling - floor < 1.5 * step:  # two common ratings, and others next to them
        near = values[(values > floor - 1.5 * step) & (values < ceiling + 1.5 * step)]
        floor, ceiling = near[0], near[-1]
    if stated == "rating":
        floor, ceiling = max(floor, values[0]), min(ceiling, values[-1])
        return Response(step=step or np.diff(values).min(), floor=floor, ceiling=ceiling)
    if step and not stated and np.isfinite([floor, ceiling]).any():
        return Response(step=step, floor=floor, ceiling=ceiling)
    # Replies without noise pile up at many values. A cap stands out from those.
    inner = counts[(values > floor) & (values < ceiling)]
    caps = values[counts >= _LEAST_PILE * inner.max(initial=1)]
    return Response(
        floor=floor if floor in caps else -np.inf, ceiling=ceiling if ceiling in caps else np.inf
    )


def _first_pile(values: Floats, counts: Ints, otherwise: float) -> float:
    """Return the value near the start of a sorted list at which the replies pile up, if any."""
    beyond = np.cumsum(counts) - counts
    # Where replies are rounded, the last of a tail repeat too.
    least = max(_LEAST_PILE, min(_OFF_SCALE * counts.sum(), _LEAST_PILE * np.median(counts)))
    is_pile = (counts >= np.maximum(least, _PILE_RATIO * beyond)) & (
        beyond <= _OFF_SCALE * counts.sum()
    )
    return float(values[np.flatnonzero(is_pile)[0]]) if is_pile.any() else otherwise


def _step_of(values: Floats) -> float:
    """Return the step of the coarse grid on which some sorted values lie, or 0 if there is none."""
    if len(values) < 2:
        return 0.0
    gaps = np.diff(values)
    steps = gaps / gaps.min()
    is_grid = steps.sum() <= _MOST_STEPS and np.allclose(steps, np.rint(steps), atol=0.01)
    return float(gaps.min()) if is_grid else 0.0
