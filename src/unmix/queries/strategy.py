"""What a way of choosing queries is given, what it must do, and what it hands back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Protocol

from unmix import limits
from unmix.data.arguments import (
    check_choice,
    check_count,
    check_positive,
    check_probability,
    check_rng,
)
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.queries.limits import Limit, check_limit

RESPONSES = ("linear", "saturating", "rating", "yes-no")


@dataclass(frozen=True)
class Settings:
    """The options of `unmix.recover`, checked, as plain values that a journal can hold."""

    n_features: int
    n_components: int | None = 2
    sparsity: int | None = None
    sigma: float | None = None
    budget: int | None = None
    tol: float | None = None
    queries: Limit = "norm"
    method: str = "adaptive"
    seed: int = 0
    baseline: bool | None = None
    response: str | None = None
    feature_names: tuple[str, ...] | None = None
    # The rest belong to the method "mazumdar-pal".
    n_rows: int | None = None
    repeats: int | None = None
    failure_probability: float | None = None
    polish: bool = False

    def __post_init__(self) -> None:
        n_features = check_count("n_features", self.n_features, most=limits.MAX_FEATURES)
        object.__setattr__(self, "n_features", n_features)
        optional: dict[str, Callable[[str, Any], Any]] = {
            "n_components": partial(check_count, most=limits.MAX_HIDDEN_VECTORS),
            "sparsity": partial(check_count, most=n_features),
            "sigma": partial(check_positive, or_zero=True),
            "budget": check_count,
            "tol": check_positive,
            "response": partial(check_choice, choices=RESPONSES),
            "n_rows": check_count,
            "repeats": partial(check_count, least=2),
            "failure_probability": check_probability,
        }
        for name, check in optional.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(name, value))
        if self.feature_names is not None:
            object.__setattr__(self, "feature_names", _check_names(self.feature_names, n_features))
        object.__setattr__(self, "queries", check_limit(self.queries, n_features))
        if self.baseline not in (True, False, None) or isinstance(self.baseline, float):
            raise InputError(
                f"baseline must be True, False or None, not {self.baseline!r}. Its size is learnt."
            )
        if self.baseline is not None:
            object.__setattr__(self, "baseline", bool(self.baseline))
        check_count("seed", self.seed, least=0)
        if self.polish not in (True, False):
            raise InputError(f"polish must be True or False, not {self.polish!r}.")
        object.__setattr__(self, "polish", bool(self.polish))


def name_features(names: tuple[str, ...] | None, n_features: int) -> tuple[str, ...]:
    """Return the names that were given, or else x0, x1 and so on."""
    return names or tuple(f"x{feature}" for feature in range(n_features))


def _check_names(given: Any, n_features: int) -> tuple[str, ...]:
    """Return names that can head the columns of a sheet."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given)) if is_list else ()
    if len(names) != n_features:
        raise InputError(f"feature_names must be a list of {n_features:,} names, one a feature.")
    taken = {"", "id", "reply", "intercept"}
    for name in names:
        if (key := " ".join(name.casefold().split())) in taken:
            raise InputError(
                f"feature_names cannot hold {name!r}: each must differ from the others, and from "
                "'id', 'reply' and 'intercept'."
            )
        taken.add(key)
    return names


def recordable_seed(rng: Seed) -> int:
    """Return a seed that can be written down: the one given, or one drawn from the generator."""
    generator = check_rng(rng)
    return int(rng) if isinstance(rng, Integral) else int(generator.integers(2**53))


@dataclass(frozen=True)
class Estimate:
    """What the replies so far say of k vectors of n features, in any order of components."""

    coef: Floats  # (k, n)
    weights: Floats  # (k,)
    sigma: float
    error_bound: float  # with 95% confidence no vector's l2 error is larger; inf if unknown
    status: str  # "converged" if the goal is met; else why not, such as "budget-spent"
    stages: dict[str, int]  # the replies spent on each stage; they add up to all that were told
    history_replies: Ints  # (h,) counts of replies at which the bound was computed
    history_bounds: Floats  # (h,) the bound at each
    notes: tuple[str, ...] = ()
    # The rest are described in `unmix.Recovery`. A method without a posterior leaves them out.
    intercept: Floats | None = None  # (k,)
    intercept_se: Floats | None = None  # (k,)
    inclusion: Floats | None = None  # (k, n)
    slab_mean: Floats | None = None  # (k, n)
    slab_sd: Floats | None = None  # (k, n)
    response: str = "linear"
    undetected_share: float | None = None


class Strategy(Protocol):
    """A way of choosing queries. It is built from `Settings`, and only asks and is told.

    Replies may come late, partly or out of order. All that a strategy does must follow from its
    settings and the sequence of replies: not from how `tell` was batched, nor from earlier calls
    to the other methods. A fresh strategy that is told a journal's replies at once then goes on
    exactly where the old one stopped.
    """

    def ask(self, count: int | None, outstanding: Floats) -> Floats:
        """Return ``count`` queries as rows; for None, as many (one or more) as suits the method.

        ``outstanding`` holds the queries that were issued and have no reply yet. Asking goes on
        after `finished`, if the caller wishes. The caller keeps to the budget, by dropping the
        last rows if it must.
        """

    def tell(self, queries: Floats, replies: Floats) -> None:
        """Take finite replies, to queries that another version of the strategy may have chosen."""

    @property
    def finished(self) -> bool:
        """Whether the goal is met, or the method's own cap on replies is reached."""

    def estimate(self) -> Estimate:
        """Return the best estimate from the replies so far, of which there is at least one."""
