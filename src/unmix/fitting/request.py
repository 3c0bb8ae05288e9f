"""The options that `fit` and `regress` read alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmix.distributions.parameters import as_floats
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

OUTLIER_RULES = ("aside", "keep", "background", "heavy")


def listed(init: Any) -> list[Any]:
    """One start, several or none."""
    return [] if init is None else list(init) if isinstance(init, list | tuple) else [init]


def holds_any(fixed: Any, keys: Sequence[str]) -> bool:
    if fixed is None:
        return False
    if not isinstance(fixed, Mapping) or not set(fixed) <= set(keys):
        raise InputError(f"fixed must be a dict whose keys are among {', '.join(keys)}.")
    return bool(fixed)


def held_count(counts: tuple[int, ...] | None) -> int:
    if counts is None or len(counts) > 1:
        raise InputError("fixed= needs one stated number of components.")
    return counts[0]


def held_entries(fixed: Mapping[str, Any], key: str, k: int, shape: tuple[int, ...]) -> Floats:
    """One entry a component, from a list with None for the free, a dict by number, or one value."""
    given, entries = fixed.get(key, {}), np.full((k, *shape), np.nan)
    if not isinstance(given, Mapping):
        given = [given] * k if np.isscalar(given) or given is None else list(given)
        if len(given) != k:
            raise InputError(f"fixed[{key!r}] needs {k} entries, with None for a free one.")
        given = dict(enumerate(given))
    for j, entry in given.items():
        values = as_floats(f"fixed[{key!r}]", entry)
        if j not in range(k) or values.shape not in ((), shape, shape[:1] * (values.size == 1)):
            raise InputError(f"fixed[{key!r}][{j!r}] is no entry of shape {shape} among {k}.")
        if np.isinf(values).any() or (key == "sds" and (values <= 0).any()):
            raise InputError(f"fixed[{key!r}][{j}] is {entry}, which is out of range.")
        entries[j] = values
    return entries


def check_held_weights(weights: Floats) -> None:
    total, all_held = np.nansum(weights), not np.isnan(weights).any()
    if (weights <= 0).any() or (abs(total - 1) > 1e-3 if all_held else total >= 1):
        raise InputError(
            "Fixed weights must be above zero, and sum to 1 if all are fixed or else to less."
        )
    if all_held:
        weights /= total
