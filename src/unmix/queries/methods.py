"""The table of strategies."""

from collections.abc import Callable

from unmix.data.arguments import check_choice
from unmix.errors import InputError
from unmix.queries.adaptive.strategy import Adaptive
from unmix.queries.mazumdar_pal.noiseless import Noiseless
from unmix.queries.mazumdar_pal.noisy import Noisy
from unmix.queries.strategy import Settings, Strategy

METHODS: dict[str, Callable[[Settings], Strategy]] = {
    "adaptive": Adaptive,
    "mazumdar-pal": lambda settings: (Noisy if settings.sigma else Noiseless)(settings),
}
_PUBLISHED_ONLY = ("n_rows", "repeats", "failure_probability", "polish")


def start_strategy(settings: Settings) -> Strategy:
    """Return the strategy that the settings name, not yet told anything."""
    method = check_choice("method", settings.method, METHODS)
    for option in _PUBLISHED_ONLY:
        if getattr(settings, option) and method != "mazumdar-pal":
            raise InputError(f"{option} belongs to the method 'mazumdar-pal', not to {method!r}.")
    if method != "adaptive" and (settings.baseline or settings.response not in (None, "linear")):
        raise InputError(f"The method {method!r} needs linear replies, with no baseline.")
    return METHODS[method](settings)
