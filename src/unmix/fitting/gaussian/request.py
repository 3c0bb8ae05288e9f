"""What the user asked to have fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.distributions.mixture import Mixture
from unmix.errors import InputError
from unmix.fitting.request import check_held_weights, held_count, held_entries, holds_any, listed
from unmix.numerics.arrays import Floats

UNIT_FREE = ("EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV")
ALL = ("EII", "VII", *UNIT_FREE[:6], "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}

_UNIVARIATE = {"E": "tied", "V": "full"}


@dataclass(frozen=True)
class Held:
    """Parameters that are not estimated. NaN marks the free ones."""

    weights: Floats
    means: Floats
    covariances: Floats


@dataclass(frozen=True)
class Request:
    counts: tuple[int, ...] | None  # None: up to a default, and further if the last is the best
    structures: tuple[tuple[str, str], ...]  # the name to show, and mclust's code
    held: Held | None = None
    starts: tuple[Mixture, ...] = ()
    outliers: str = "aside"


def check_structures(covariance: Any, n_columns: int) -> tuple[tuple[str, str], ...]:
    """Return each distinct structure's name and code. A name that the user gave is kept."""
    if covariance is None or (isinstance(covariance, str) and covariance.lower() == "all"):
        codes = UNIT_FREE if covariance is None else ALL
        friendly = {code: name for name, code in ALIASES.items()}
        covariance = [friendly.get(code, code) for code in codes]
        covariance = ["tied", "full"] if n_columns == 1 else covariance
    names = list(covariance) if isinstance(covariance, list | tuple) else [covariance]
    if not names:
        raise InputError("covariance is an empty list. Name a structure, or leave it out.")
    by_code: dict[str, str] = {}
    for name in names:
        by_code.setdefault(_code(name, n_columns), name)
    return tuple((name, code) for code, name in by_code.items())


def _code(name: Any, n_columns: int) -> str:
    code = ALIASES.get(name.lower(), name.upper()) if isinstance(name, str) else ""
    if code in (*_UNIVARIATE, "CV") and n_columns > 1:
        raise InputError(f"covariance={name!r} is for one column, but there are {n_columns}.")
    if code not in (*ALL, *_UNIVARIATE, "CV"):
        raise InputError(
            f"covariance must be {', '.join(map(repr, ALIASES))}, 'all', 'CV' or one of mclust's "
            f"codes ({', '.join(ALL)}), not {name!r}."
        )
    return code[0] + "II" if n_columns == 1 and code != "CV" else code


def check_held(fixed: Any, counts: tuple[int, ...] | None, d: int) -> Held | None:
    """Read ``{"weights": ..., "means": ..., "sds" or "variances" or "covariances": ...}``."""
    keys = ("weights", "means", "sds", "variances", "covariances")
    if not holds_any(fixed, keys):
        return None
    k = held_count(counts)
    if len(set(fixed) & set(keys[2:])) > 1:
        raise InputError("In fixed, give only one of sds, variances and covariances.")
    weights, means = held_entries(fixed, "weights", k, ()), held_entries(fixed, "means", k, (d,))
    covariances = held_entries(fixed, "covariances", k, (d, d))
    for key, power in (("sds", 2), ("variances", 1)):
        if key in fixed:
            covariances = held_entries(fixed, key, k, (d,))[:, :, None] ** power * np.eye(d)
    check_held_weights(weights)
    for j, covariance in enumerate(covariances):
        if not np.isnan(covariance).all():
            try:
                Mixture([1.0], np.zeros((1, d)), covariance[None])
            except InputError:
                raise InputError(
                    f"The fixed spread of component {j} must be complete and positive."
                ) from None
    return Held(weights, means, covariances)


def check_starts(init: Any, d: int) -> tuple[Mixture, ...]:
    """Accept a Mixture, a fit, a dict of Mixture's arguments, or a list of those."""
    starts = []
    for start in listed(init):
        if isinstance(start, Mapping) and set(start) == {"weights", "means", "covariances"}:
            start = Mixture(**start)
        start = getattr(start, "mixture", start)
        if not isinstance(start, Mixture):
            raise InputError("init must be a Mixture, a Gaussian fit, or a list of them.")
        if start.n_features != d:
            raise InputError(f"init has {start.n_features} columns, but the fit has {d}.")
        starts.append(start)
    return tuple(starts)
