"""Read `fixed=` and `init=`, which every family takes in the same forms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.arguments import as_floats
from unmix.errors import InputError
from unmix.families.fitted import FittedModel
from unmix.numerics.arrays import Floats


def listed(init: Any) -> list[Any]:
    """Return one start, several or none as a list."""
    if init is None:
        return []
    return list(init) if isinstance(init, list | tuple) else [init]


def check_start_counts(starts: Sequence[FittedModel], counts: Sequence[int] | None) -> None:
    for start in starts:
        if counts and start.n_components not in counts:
            raise InputError(f"init has {start.n_components} components, which was not asked for.")


def read_fixed(
    fixed: Any, counts: Sequence[int] | None, shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Floats]:
    """Return an array for the weights and each name in `shapes`, with NaN where it is free.

    `shapes` are those of one component's entry. If nothing is fixed, nothing is returned.
    """
    shapes = {"weights": (), **shapes}
    if fixed is not None and not (isinstance(fixed, Mapping) and set(fixed) <= set(shapes)):
        raise InputError(f"fixed must be a dict whose keys are among {', '.join(shapes)}.")
    if not fixed:
        return {}
    if counts is None or len(counts) > 1:
        raise InputError(f"{spell(fixed=...)} needs one stated number of components.")
    arrays = {key: _entries(fixed, key, counts[0], shape) for key, shape in shapes.items()}
    _check_weights(arrays["weights"])
    return arrays


def _entries(fixed: Mapping[str, Any], key: str, k: int, shape: tuple[int, ...]) -> Floats:
    """Return k entries, from a list with None for the free, a dict by number, or one value."""
    given, entries = fixed.get(key, {}), np.full((k, *shape), np.nan)
    if not isinstance(given, Mapping):
        given = [given] * k if np.isscalar(given) or given is None else list(given)
        if len(given) != k:
            raise InputError(f"fixed[{key!r}] needs {k} entries, with None for a free one.")
        given = dict(enumerate(given))
    for j, entry in given.items():
        values = as_floats(f"fixed[{key!r}]", entry)
        is_single = values.size == 1 and values.shape in ((), shape[:1])
        if j not in range(k) or not (is_single or values.shape == shape):
            raise InputError(f"fixed[{key!r}][{j!r}] is no entry of shape {shape} among {k}.")
        if np.isinf(values).any() or (key == "sds" and (values <= 0).any()):
            raise InputError(f"fixed[{key!r}][{j}] is {entry}, which is out of range.")
        entries[j] = values
    return entries


def _check_weights(weights: Floats) -> None:
    total, all_fixed = np.nansum(weights), not np.isnan(weights).any()
    if (weights <= 0).any() or (abs(total - 1) > 1e-3 if all_fixed else total >= 1):
        raise InputError(
            "Fixed weights must be above zero, and sum to 1 if all are fixed or else to less."
        )
    if all_fixed:
        weights /= total
