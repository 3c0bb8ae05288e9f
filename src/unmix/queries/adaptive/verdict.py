"""When to stop, and what to tell the user."""

from collections.abc import Iterator

import numpy as np

from unmix.numerics.arrays import Bools
from unmix.queries.adaptive.belief import MOST_WILD, Belief
from unmix.queries.adaptive.marginals import lasting_error
from unmix.queries.adaptive.obstacles import Obstacle, is_early
from unmix.queries.adaptive.strays import replies_to_learn
from unmix.queries.strategy import Settings

DEFAULT_GOAL = 0.05  # of the longest vector
_CLEAR_STRAYS = 3  # more than chance would give
_RAREST = 0.025  # the share of a vector that is worth waiting for
_SEARCH_WAIT, _LONGEST_WAIT = 300, 2_000  # replies, with no sign of a further vector and with one


def may_stop(belief: Belief, settings: Settings) -> bool:
    """Whether a run with a goal has met it, or never can. A budget alone is there to be spent."""
    has_goal = settings.tol is not None or settings.budget is None
    if not has_goal or not belief.is_confirmed:
        return False
    if belief.error_bound > _goal(belief, settings):
        return _is_at_its_limit(belief, settings)
    if settings.n_components and not belief.has_twins and belief.wild_share <= MOST_WILD:
        return not suspects_a_vector(belief, settings)
    return not _may_lack_a_vector(belief, settings)


def suspects_a_vector(belief: Belief, settings: Settings) -> bool:
    """Whether the strays could be a further vector's, and are too few yet to say."""
    strays = belief.strays
    fewest = _CLEAR_STRAYS if settings.n_components else 1
    is_open = fewest <= strays.number < replies_to_learn(belief.coef)
    is_open &= strays.undetected_share > _RAREST
    return is_open and strays.are_plausible and belief.n_replies < _LONGEST_WAIT


def judge(
    belief: Belief, settings: Settings, cap: int, obstacle: Obstacle | None
) -> tuple[str, float, tuple[str, ...]]:
    """Return the status, the error bound and the notes."""
    if obstacle:
        return obstacle.status, np.inf, (obstacle.advice,)
    bound, goal = belief.error_bound, _goal(belief, settings)
    notes = (*_readings(belief, settings), *_remarks(belief, settings))
    is_sharp = belief.doubt < 0.5
    if is_sharp and (belief.wild_share > MOST_WILD or _twin_is_suspect(belief)):
        is_complete = settings.n_components and belief.is_confirmed and not belief.has_twins
        return "unexplained-replies", bound if is_complete else np.inf, notes
    if _is_at_its_limit(belief, settings):
        advice = "The response's curve cannot be known well enough for that goal."
        return "nonlinear-replies", bound, (f"{advice} Narrow the queries' range.", *notes)

    if not belief.is_confirmed and (is_sharp or belief.are_rare.any()):
        bound = np.inf
        gap = "The replies do not yet rule out a chance fit to these queries."
    elif (
        is_sharp
        and not settings.n_components
        and _has_strays(belief)
        and suspects_a_vector(belief, settings)
    ):
        bound = np.inf
        gap = "Some replies may be a further vector's, but they are too few to learn it from."
    elif bound > goal:
        named = "tol" if settings.tol else f"{DEFAULT_GOAL:.0%} of the longest vector"
        gap = f"The error bound, {bound:.3g}, is above {named} ({goal:.3g})."
    elif (suspects_a_vector if settings.n_components else _may_lack_a_vector)(belief, settings):
        gap = "The replies are too few to rule out a further vector."
    else:
        return "converged", bound, notes

    if belief.n_replies >= (settings.budget or np.inf):
        return "budget-spent", bound, (f"{gap} A larger budget would help.", *notes)
    if belief.n_replies >= cap:
        remedy = "" if settings.budget else " State a budget to go further."
        return "cap-reached", bound, (f"{gap} The cap is {cap:,} replies.{remedy}", *notes)
    return "unfinished", bound, (gap, *notes)


def _may_lack_a_vector(belief: Belief, settings: Settings) -> bool:
    """A vector needs time to answer, and then to be told from wild replies or from a near one."""
    may_be_near = belief.n_replies < _LONGEST_WAIT and any(_are_too_noisy(belief, settings))
    may_be_rare = belief.n_replies < _SEARCH_WAIT and belief.strays.undetected_share > _RAREST
    is_unheard = is_early(belief, settings.queries) or (may_be_rare and not settings.n_components)
    return is_unheard or may_be_near or suspects_a_vector(belief, settings)


def _is_at_its_limit(belief: Belief, settings: Settings) -> bool:
    """Whether the bound is near a floor that the response's curve sets, above the goal."""
    floor = 2 * lasting_error(belief.response, belief.misfit)
    goal = belief.doubt * _goal(belief, settings) / (belief.error_bound or 1.0)
    is_ripe = not is_early(belief, settings.queries)
    return is_ripe and goal < min(floor, belief.doubt) and belief.doubt < 1.5 * floor


def _are_too_noisy(belief: Belief, settings: Settings) -> Bools:
    """Mark the vectors whose replies vary by clearly more than a stated sigma, and rounding."""
    stated = np.inf if settings.sigma is None or belief.response.is_limited else settings.sigma
    return belief.noise > 1.4 * (max(stated, 1e-6 * float(np.abs(belief.coef).max())) or np.inf)


def _goal(belief: Belief, settings: Settings) -> float:
    """Return the error bound to reach. By default it is judged in the units of the space."""
    default = DEFAULT_GOAL * belief.longest * belief.error_bound / (belief.bound or 1.0)
    return settings.tol or default


def _readings(belief: Belief, settings: Settings) -> Iterator[str]:
    """Say how the replies were read, if not as plain numbers."""
    response = belief.response
    if response.is_directional:
        yield (
            "The replies take two values, which give each vector's direction but not its length. "
            "The vectors have length 1, and the error bound is about the angle, in radians."
        )
    elif response.step:
        caps = " and ".join(
            f"{cap:g}" for cap in (response.floor, response.ceiling) if np.isfinite(cap)
        )
        yield f"The replies were read as ratings in steps of {response.step:g}, capped at {caps}."
    elif response.is_limited:
        sides = {"below": response.floor, "above": response.ceiling}
        ends = [
            f"{side} {cap:.3g}"
            for side, cap in sides.items()
            if abs(cap - belief.baselines[0]) < 20 * belief.longest
        ]
        shape = "level off" if response.curve else "are capped"
        where = f" {' and '.join(ends)}" if ends else ""
        yield f"The replies {shape}{where}. The vectors give the slopes in the linear range."


def _twin_is_suspect(belief: Belief) -> bool:
    """The replies that fit no vector may be those of the one that the twin stands in for."""
    return belief.has_twins and _has_strays(belief)


def _has_strays(belief: Belief) -> bool:
    return max(belief.n_wild, belief.strays.number) > max(2.5, 0.01 * belief.n_replies)


def _remarks(belief: Belief, settings: Settings) -> Iterator[str]:
    """Say where the replies are at odds with the settings, or with the plain model."""
    if belief.doubt >= 0.5:
        return  # too little is known to contradict anything
    if _has_strays(belief):
        share = max(belief.wild_share, belief.strays.number / belief.n_replies)
        yield (
            f"About {share:.0%} of the replies fit no vector and were ignored. They "
            "are wild, or come from a further vector."
        )
    if not settings.n_components:
        share = belief.strays.undetected_share
        yield (
            f"A further vector is ruled out only if it would give over {share:.1%} of the replies."
            if share < 0.5
            else "A further vector cannot be ruled out: few of its replies would stand out."
        )
    if belief.has_twins:
        yield "The replies do not tell two of the vectors apart: they are equal, or nearly so."
        if len(belief.coef) > 2:
            yield "Which vector is given twice is a guess, from the shares of the replies."
    nonzeros = np.count_nonzero(belief.coef, axis=1).max()
    if settings.sparsity and nonzeros > settings.sparsity:
        yield f"A vector has {nonzeros} clear nonzeros, more than was stated. All are kept."
    if _are_too_noisy(belief, settings).all():
        yield (
            f"The replies vary by about {belief.sigma:.3g}, more than the stated sigma. "
            "The error bound takes that for noise, though further vectors could cause it too."
        )
