"""The models of a selection in words, and the rivals that come close to the one chosen."""

import math
from collections.abc import Sequence

from unmix.engine.criteria import CLEAR_LEAD
from unmix.families.gaussian.model import ALL
from unmix.fitting.scores import Score
from unmix.inference.separation import FARTHEST_SEEN

# In sds. A cut between two groups then misplaces a tenth of each, and a fortieth.
APART, _WELL_APART = 2.5, 4.0

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_ASPECTS = ("size", "shape", "orientation")
_NAMED_STRUCTURES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}
_ONE_COLUMN = {
    "tied": "one spread for all",
    "full": "each with its own spread",
    "cv": "spreads in proportion to the means",
}
_TITLES = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "weibull": "Weibull",
    "t": "Student t",
    "independent": "",
    "log-independent": "lognormal",
}


def describe_structure(name: str, n_columns: int) -> str:
    """Return what a covariance structure means, or nothing for any other name."""
    if n_columns == 1:
        return _ONE_COLUMN.get({"E": "tied", "V": "full"}.get(name[0].upper(), name.lower()), "")
    if (code := _NAMED_STRUCTURES.get(name.lower(), name.upper())) not in ALL:
        return ""
    parts = ["round"] if code[1] == "I" else ["uncorrelated"] if code[2] == "I" else []
    for letter, lead in (("E", "the same"), ("V", "each its own")):
        if aspects := [aspect for aspect, own in zip(_ASPECTS, code, strict=True) if own == letter]:
            parts.append(f"{lead} {listed(aspects)}")
    return "; ".join(parts)


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def describe_reading(score: Score) -> str:
    """Return a model's count and family, such as "one lognormal group"."""
    count, family = score.n_components, score.family
    number = _NUMBERS[count] if count < len(_NUMBERS) else str(count)
    words = number, _TITLES.get(family, family), "group" + "s" * (count > 1)
    return " ".join(filter(None, words))


def describe_shape(
    separation: float, n_components: int, n_peaks: int | None = None, is_logged: bool = False
) -> str:
    """Return a sentence on how far the groups stand apart, and how many peaks they make."""
    if math.isnan(separation):
        return ""
    who = "The closest groups" if n_components > 2 else "The groups"
    if separation >= FARTHEST_SEEN:
        apart = f"stand well apart ({FARTHEST_SEEN:g} sds or more)"
    else:
        manner = "stand well apart" if separation >= _WELL_APART else "overlap in part"
        manner = manner if separation >= APART else "overlap heavily"
        apart = f"{manner} ({separation:.1f} sds)"
    peaks = "" if n_peaks is None else f", and the density has {n_peaks} peak{'s' * (n_peaks != 1)}"
    return f"{who} {apart}{peaks}{' on a log scale' * is_logged}."


def runner_up(scores: Sequence[Score], n_components: int) -> Score | None:
    """Return the best model with another number of components."""
    others = [own for own in scores if own.n_components != n_components and math.isfinite(own.bic)]
    return min(others, key=lambda own: own.bic, default=None)


def rival_reading(
    scores: Sequence[Score], n_components: int, bic: float, *, only_close: bool = False
) -> str:
    """Return a sentence on another number of groups that BIC does not rule out, fewer if any are.

    With `only_close`, one that BIC much prefers is left to the note of the rule that refused it.
    """
    fewer = [own for own in scores if own.n_components < n_components]
    for rival in (runner_up(fewer, n_components), runner_up(scores, n_components)):
        if rival is None or (lead := rival.bic - bic) >= CLEAR_LEAD:
            continue
        if only_close and lead <= -CLEAR_LEAD:
            continue
        manner = "nearly as well" if lead >= 0 else "as well" if lead > -CLEAR_LEAD else "better"
        return (
            f"Another reading fits {manner}: {describe_reading(rival)}, with a BIC that is "
            f"{abs(lead):,.1f} {'higher' if lead >= 0 else 'lower'}."
        )
    return ""
