"""When to stop, and what to tell the user."""

from collections.abc import Iterator

import numpy as np

from unmix.numerics.arrays import Bools
from unmix.queries.adaptive.belief import MOST_WILD, Belief
from unmix.queries.strategy import Settings

DEFAULT_GOAL = 0.05  # of the longest vector
_SHORTEST_WAIT = 150  # replies, in which a vector of weight 0.05 is all but sure to answer
_STRAYS_TO_LEARN, _LONGEST_WAIT = 80, 2_000


def may_stop(belief: Belief, settings: Settings) -> bool:
    """Whether a run with a goal has met it. A budget alone is there to be spent."""
    has_goal = settings.tol is not None or settings.budget is None
    if not has_goal or belief.error_bound > _goal(belief, settings) or not belief.is_confirmed:
        return False
    is_complete = settings.n_components and not belief.has_twins and belief.wild_share <= MOST_WILD
    return bool(is_complete) or not _may_lack_a_vector(belief, settings)


def judge(
    belief: Belief, settings: Settings, cap: int, needs_another_vector: bool
) -> tuple[str, float, tuple[str, ...]]:
    """Return the status, the error bound and the notes."""
    if needs_another_vector and (belief.is_confirmed or not _is_early(belief, settings)):
        advice = "More vectors answer than were stated. Raise n_components, or set it to None."
        return "too-few-components", np.inf, (advice,)
    bound, goal, notes = belief.error_bound, _goal(belief, settings), (*_remarks(belief, settings),)
    is_sharp = belief.doubt < 0.5
    if is_sharp and (belief.wild_share > MOST_WILD or _twin_is_suspect(belief)):
        is_complete = settings.n_components and belief.is_confirmed and not belief.has_twins
        return "unexplained-replies", bound if is_complete else np.inf, notes

    if is_sharp and not belief.is_confirmed:
        bound = np.inf
        gap = f"The replies do not yet rule out a chance fit to {settings.queries} queries."
    elif bound > goal:
        named = "tol" if settings.tol else f"{DEFAULT_GOAL:.0%} of the longest vector"
        gap = f"The error bound, {bound:.3g}, is above {named} ({goal:.3g})."
    elif not settings.n_components and _may_lack_a_vector(belief, settings):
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
    has_signs = 0.9 < belief.n_wild < _STRAYS_TO_LEARN or _are_too_noisy(belief, settings).any()
    return _is_early(belief, settings) or bool(has_signs and belief.n_replies < _LONGEST_WAIT)


def _are_too_noisy(belief: Belief, settings: Settings) -> Bools:
    """Mark the vectors whose replies vary by clearly more than a stated sigma, and rounding."""
    stated = np.inf if settings.sigma is None else settings.sigma
    return belief.noise > 1.4 * (max(stated, 1e-6 * float(np.abs(belief.coef).max())) or np.inf)


def _is_early(belief: Belief, settings: Settings) -> bool:
    """Whether a rare vector may not have shown yet. Binary queries hide half of its replies."""
    return belief.n_replies < _SHORTEST_WAIT * (2 if settings.queries == "binary" else 1)


def _goal(belief: Belief, settings: Settings) -> float:
    return settings.tol or DEFAULT_GOAL * float(np.linalg.norm(belief.coef, axis=1).max())


def _twin_is_suspect(belief: Belief) -> bool:
    """The replies that fit no vector may be those of the one that the twin stands in for."""
    return belief.has_twins and _has_strays(belief)


def _has_strays(belief: Belief) -> bool:
    return belief.n_wild > max(2.5, 0.01 * belief.n_replies)


def _remarks(belief: Belief, settings: Settings) -> Iterator[str]:
    """Say where the replies are at odds with the settings, or with the plain model."""
    if belief.doubt >= 0.5:
        return  # too little is known to contradict anything
    if _has_strays(belief):
        yield (
            f"About {belief.wild_share:.0%} of the replies fit no vector and were ignored. They "
            "are wild, or come from a further vector."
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
