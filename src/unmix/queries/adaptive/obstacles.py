"""What stands between the replies and the vectors, and would not yield to more replies."""

from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.adaptive.belief import Belief
from unmix.queries.adaptive.residuals import MISFIT_LEVEL
from unmix.queries.adaptive.tracker import Tracker
from unmix.queries.strategy import name_features

SHORTEST_WAIT = 150  # replies, in which a vector of weight 0.05 is all but sure to answer
_MOST_MISFIT = 0.015  # of the signal; less only widens the bound
_LIKELY = 0.2  # inclusion probability of a feature that matters


class Obstacle(NamedTuple):
    """A status, and the note that explains it."""

    status: str
    advice: str


def is_early(belief: Belief, queries: object) -> bool:
    """Whether a rare vector may not have shown yet. Binary queries hide half of its replies."""
    return belief.n_replies < SHORTEST_WAIT * (2 if queries == "binary" else 1)


def find_obstacle(tracker: Tracker, belief: Belief, replies: Floats) -> Obstacle | None:
    """Return the first obstacle that the replies show. The tracker's chain may be changed."""
    settings = tracker.settings
    if len(replies) > 1 and not np.ptp(replies):
        return Obstacle(
            "constant-replies",
            f"Every reply is {replies[0]:g}. Either no feature acts, or the instrument is at the "
            "end of its range.",
        )
    if settings.baseline is False and tracker.findings.baseline_p < MISFIT_LEVEL:
        return Obstacle(
            "unfitted-baseline",
            "The replies have a baseline, though none was stated. Go on with a baseline allowed.",
        )
    if belief.response.is_directional and not settings.n_components:
        return Obstacle(
            "unknown-count",
            "Replies of yes or no cannot tell a further vector from noise. Go on with "
            "n_components (-k) stated. The vectors shown are directions, and their count a guess.",
        )
    if belief.misfit > _MOST_MISFIT:
        stated = "Leave response unstated" if settings.response == "linear" else None
        return Obstacle(
            "nonlinear-replies",
            "The replies bend with the signal in a way that the fit does not follow. "
            f"{stated or 'Transform them, as by a logarithm'}, or narrow the queries' range.",
        )
    is_ripe = not is_early(belief, settings.queries)
    if is_ripe and (pair := _confounded(tracker, belief)):
        first, second = (
            name_features(settings.feature_names, settings.n_features)[j] for j in pair
        )
        return Obstacle(
            "confounded-features",
            f"The features {first!r} and {second!r} move together in every query, and one of them "
            "acts. Allow queries that part them, or merge them into one.",
        )
    if (
        settings.n_components
        and (is_ripe or belief.is_confirmed)
        and tracker.needs_another_vector()
    ):
        return Obstacle(
            "too-few-components",
            "More vectors answer than were stated. Go on with a larger n_components (-k), or with "
            "None (auto). The replies so far keep their use.",
        )
    return None


def _confounded(tracker: Tracker, belief: Belief) -> tuple[int, int] | None:
    """Return a feature that may act, and another that the queries do not tell from it."""
    if not isinstance(tracker.settings.queries, tuple):  # only a list can tie two features
        return None
    x = tracker.posterior.rows.x[:, 1:]
    x = x - x.mean(axis=0) * tracker.response.has_baseline
    x /= np.linalg.norm(x, axis=0) + 1e-300
    for feature in np.flatnonzero(belief.marginals.inclusion.max(axis=0) > _LIKELY).tolist():
        likeness = np.abs(x[:, feature] @ x)
        likeness[feature] = 0.0
        if likeness.max() > 1 - 1e-9:
            return feature, int(likeness.argmax())
    return None
