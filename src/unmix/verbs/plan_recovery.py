"""`unmix.plan_recovery`: simulate a study before paying for it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, check_choice, check_count, check_positive
from unmix.errors import InputError
from unmix.limits import MAX_BATCH_ENTRIES, MAX_STUDIES
from unmix.numerics.arrays import Floats, Seed
from unmix.numerics.threads import stream_in_threads
from unmix.progress import Progress, reporting
from unmix.queries.limits import QueryLimits
from unmix.queries.methods import start_strategy
from unmix.queries.oracles import SimulatedOracle, as_replies, plant_vectors
from unmix.queries.spaces import space_of
from unmix.queries.strategy import RESPONSES, Settings, recordable_seed
from unmix.results.recovery import Recovery
from unmix.results.recovery_plan import RecoveryPlan

_ROUNDS = 8, 3  # that the default batch sizes aim at


class _Study(NamedTuple):
    replies: int
    rounds: int
    error: float
    status: str


def plan_recovery(
    n_features: int,
    n_components: int = 2,
    *,
    sparsity: int,
    sigma: float,
    tol: float | None = None,
    effects: tuple[float, float] = (0.5, 2.0),
    weights: ArrayLike | None = None,
    queries: str | QueryLimits | ArrayLike = "norm",
    baseline: float = 0.0,
    response: str = "linear",
    reply_range: tuple[float, float] | None = None,
    batch_size: int | Sequence[int] | None = None,
    budget: int = 10_000,
    n_studies: int = 10,
    rng: Seed = 0,
    progress: bool | Progress | None = None,
) -> RecoveryPlan:
    """Forecast the replies and rounds that `unmix.recover` needs, by running it on random vectors.

    The simulated runs are told the number of vectors, and nothing else of the truth.

    Parameters
    ----------
    n_features, n_components, tol, queries
        As for `unmix.recover`.
    sparsity : int
        The nonzeros in each vector.
    sigma : float
        The standard deviation of the noise.
    effects : (float, float)
        The least and the most by which a feature that acts moves the signal, as it goes from rest
        to its farthest setting. Under a named limit, these are the sizes of the nonzeros.
    weights : array of shape (n_components,), optional
        How often each vector answers. Equal by default.
    baseline : float
        The signal when every feature is at rest. A yes is a signal above zero.
    response : {"linear", "saturating", "rating", "yes-no"}
    reply_range : (float, float)
        The plateaus of a saturating response, or the ends of a scale of whole ratings.
    batch_size : int or list of int, optional
        The queries in a round. By default, the method's own batches and two larger sizes.
    budget : int
        The replies after which a study gives up.
    n_studies : int
        The studies simulated for each batch size.
    rng : int, Generator or None
    progress : bool, callable or None
        As in `fit`.

    Returns
    -------
    RecoveryPlan
    """
    n_components = check_count("n_components", n_components)
    settings = Settings(n_features, n_components, tol=tol, queries=queries)  # type: ignore[arg-type]
    budget = check_count("budget", budget)
    n_studies = check_count("n_studies", n_studies, most=MAX_STUDIES)
    instrument, seed = _instrument(response, reply_range), recordable_seed(rng)
    sizes = _pair("effects", effects)
    check_positive("the least of effects", sizes[0])
    space, at_rest = space_of(settings.queries, n_features), as_finite("baseline", baseline)

    def study(size: int, number: int) -> _Study:
        generator = np.random.default_rng([seed, number])
        truth = plant_vectors(n_features, n_components, sparsity, generator, sizes) / space.reach
        source = SimulatedOracle(truth, sigma, weights, generator)
        own = dataclasses.replace(settings, seed=recordable_seed(generator))
        return _run(
            own, lambda x: instrument(at_rest + source(x - space.rest)), truth, size, budget
        )

    plans: dict[int, list[_Study]] = {}
    given = () if batch_size is None else np.ravel(batch_size)
    batch_sizes = [check_count("batch_size", size) for size in given]
    if min(max(batch_sizes, default=0), budget) * n_features > MAX_BATCH_ENTRIES:
        raise InputError(
            f"A round of {max(batch_sizes):,} queries of {n_features:,} features is above the "
            f"limit of {MAX_BATCH_ENTRIES:,} entries."
        )
    total = n_studies * (len(set(batch_sizes)) or 1 + len(_ROUNDS))
    with reporting(progress, "Simulating") as report:

        def simulate(size: int) -> None:
            plans[size] = []
            for found in stream_in_threads(partial(study, size), range(n_studies)):
                plans[size].append(found)
                if report:
                    report(sum(map(len, plans.values())), total)

        if batch_size is None:
            simulate(0)
            usual = np.median([each.replies for each in plans[0]])
            batch_sizes = [max(round(float(f"{usual / rounds:.1g}")), 1) for rounds in _ROUNDS]
        for size in dict.fromkeys(batch_sizes):
            simulate(size)
    return _plan(plans, budget)


def _run(
    settings: Settings, oracle: Callable[[Floats], Floats], truth: Floats, size: int, budget: int
) -> _Study:
    strategy, spent, rounds = start_strategy(settings), 0, 0
    while spent < budget and not strategy.finished:
        count = min(size, budget - spent) or None
        queries = strategy.ask(count, np.empty((0, settings.n_features)))[: budget - spent]
        strategy.tell(queries, oracle(queries))
        spent, rounds = spent + len(queries), rounds + 1
    found = Recovery.of(strategy.estimate(), settings)
    return _Study(spent, rounds, found.distance(truth), found.status)


def _plan(plans: dict[int, list[_Study]], budget: int) -> RecoveryPlan:
    if not plans:
        raise InputError("batch_size is an empty list.")
    replies, rounds, errors, statuses = (
        np.array([[study[field] for study in studies] for studies in plans.values()])
        for field in range(len(_Study._fields))
    )
    reached = statuses == "converged"
    notes = [
        f"{count} of all {reached.size} studies "
        + (f"gave up at {budget:,} replies." if status == "unfinished" else f"ended as {status}.")
        for status, count in Counter(statuses[~reached].tolist()).items()
    ]
    return RecoveryPlan(
        batch_sizes=np.array(list(plans)),
        replies=replies,
        rounds=rounds,
        errors=errors,
        reached=reached.astype(np.int64),
        status="converged" if reached.mean(axis=1).max() >= 0.9 else "out-of-reach",
        notes=tuple(notes),
    )


def _instrument(response: str, reply_range: Any) -> Callable[[Floats], Floats]:
    """Return the function that turns signals into replies."""
    has_range = check_choice("response", response, RESPONSES) in ("saturating", "rating")
    if has_range != (reply_range is not None):
        raise InputError(
            "reply_range must be given for saturating replies and ratings, and only so."
        )
    if not has_range:
        return partial(as_replies, response=response)
    low, high = _pair("reply_range", reply_range)
    check_positive("the width of reply_range", high - low)
    return partial(as_replies, response=response, low=low, high=high)


def _pair(name: str, given: Any) -> tuple[float, float]:
    values = as_finite(name, given)
    if values.shape != (2,) or values[0] > values[1]:
        raise InputError(f"{name} must be two numbers, the lower first, not {given!r}.")
    return float(values[0]), float(values[1])
