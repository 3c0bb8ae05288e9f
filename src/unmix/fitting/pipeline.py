"""The steps of every fit to rows in memory, whatever the family and whatever solves it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.account import Account, count_gapped, gap_notes
from unmix.data.observations import Observations
from unmix.data.subjects import by_subject
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting import outliers
from unmix.fitting.layout import in_fine_groups
from unmix.fitting.rounding import limits_that_hide_a_group, read_ties
from unmix.fitting.search import climb_from, search
from unmix.fitting.shapes.choice import choose_family
from unmix.fitting.shapes.contest import Contest
from unmix.fitting.shapes.scales import would_only_mend_skew
from unmix.fitting.solution import Solution, solution_of
from unmix.numerics.arrays import Ints
from unmix.numerics.blas import one_blas_thread
from unmix.progress import Progress

_COSTLY_SEARCH = 5e5  # rows times parameters

Solver = Callable[[Observations, Request, np.random.Generator, Progress | None], Solution]


def by_likelihood(
    data: Observations, request: Request, rng: np.random.Generator, progress: Progress | None
) -> Solution:
    """Return the best admissible maximum of the model with the lowest BIC."""
    return solution_of(search(data, request, rng, progress))


@one_blas_thread()
def fit_rows(
    account: Account,
    request: Request,
    rng: np.random.Generator,
    progress: Progress | None = None,
    solver: Solver = by_likelihood,
    *,
    is_known_clean: bool = False,
) -> Solution:
    """Return the solution for the rows that belong, with the account of those that do not."""
    if would_only_mend_skew(account.data, request):
        usual = replace(request, counts=request.first_counts)
        solution = fit_rows(account, usual, copy.deepcopy(rng), progress)
        if 2 * solution.model.n_components < usual.first_counts[-1]:
            return solution
    seed = int(rng.integers(2**63))

    def solve(data: Observations) -> Solution:
        # The same seed each time, so that setting a row aside equals never having had it.
        return solver(by_subject(data), request, np.random.default_rng(seed), progress)

    def fit_as_read(account: Account) -> tuple[Solution, Ints]:
        request.family.check_values(account.data)
        if is_known_clean or not outliers.are_set_aside(account.data, request):
            solution, rows = solve(account.data), np.empty(0, np.int64)
        else:
            solution, rows = outliers.solve_without_outliers(account.data, solve, _adjust)
        if not (request.has_open_family or request.other_families):
            return solution, rows
        return _choose(account.data, given.data, request, solve, solution, rows, seed)

    account = given = without_empty_rows(account)
    if solver is by_likelihood:
        account = read_ties(given, request, np.random.default_rng(seed))
    solution, rows = fit_as_read(account)
    limits = account.data.recording.censored
    if not solution.request.family.is_continuous:
        account = given
    elif limits != given.data.recording.censored and (
        groups := limits_that_hide_a_group(solution.model, limits)
    ):
        account = read_ties(given, request, np.random.default_rng(seed), groups)
        solution, rows = fit_as_read(account)
    return with_account(solution, account.setting_aside(rows, outliers.note(request.family)))


def _choose(
    data: Observations,
    given: Observations,
    request: Request,
    solve: Callable[[Observations], Solution],
    first: Solution,
    aside: Ints,
    seed: int,
) -> tuple[Solution, Ints]:
    """Return the chosen family's solution, and which of the first's outliers it sets aside too.

    The family is chosen without them, so that a few gross errors never pass for a long tail.
    """
    assert first.data is not None
    counted = first.data if given is data else given.without(aside)
    chosen = choose_family(Contest(request, first, first.data, counted, seed))
    family, rows = chosen.request.family, data.take(aside)
    if not aside.size or family.name == first.request.family.name:
        return chosen, aside
    far = chosen.model.are_beyond(rows, outliers.OUTLIER_SDS) | family.are_impossible(rows)
    if far.all():
        return chosen, aside
    return _choose(data, given, request, solve, solve(data.without(aside[far])), aside[far], seed)


def _adjust(data: Observations, first: Solution) -> FittedModel | None:
    """Return the first fit's model, climbed to these rows, if searching them would be costly."""
    is_costly = len(data) * first.n_parameters > _COSTLY_SEARCH and first.method == "likelihood"
    if not is_costly or first.inclusion is not None:
        return None
    rows = in_fine_groups(data)[0] if data.is_one_column else by_subject(data)
    found = climb_from(rows, replace(first.request, starts=(first.model,)))
    return found.model if found and not found.best.model.bounded else None


def without_empty_rows(account: Account) -> Account:
    """Return the account less the rows that have no value, noting those that lack only some."""
    if not account.data.has_gaps:
        return account
    account = account.without_missing()
    return account.noting(*gap_notes(count_gapped(account.data)))


def with_account(solution: Solution, account: Account) -> Solution:
    """Return the solution with what became of the rows, and its own copy of those modelled."""
    data = solution.data
    assert data is not None
    # Not by `replace`, which would work out a deferred log-likelihood.
    fields: dict[str, Any] = vars(solution) | {
        "notes": account.notes + solution.notes,
        "set_aside": account.set_aside,
        "places": (account.n_given, (account.data if data.spans is None else data).numbers),
        "data": data if data.witness is not None else replace(data, numbers=None).copy(),
    }
    return Solution(**fields)
