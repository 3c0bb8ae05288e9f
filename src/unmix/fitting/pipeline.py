"""The steps of every fit to rows in memory, whatever the family and whatever solves it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.account import Account, count_gapped, gap_notes
from unmix.data.observations import Observations
from unmix.data.subjects import by_subject
from unmix.engine.candidates import PATIENCE
from unmix.engine.presets import SCREENING
from unmix.families.family import Family, Request
from unmix.families.fitted import FittedModel
from unmix.fitting import outliers
from unmix.fitting.layout import in_fine_groups
from unmix.fitting.rounding import limits_that_hide_a_group, read_ties
from unmix.fitting.scores import leading_variants
from unmix.fitting.search import Depth, climb_from, search
from unmix.fitting.shapes.choice import best_listed, rule_on, winning_solution
from unmix.fitting.shapes.contest import Contest
from unmix.fitting.shapes.scales import would_only_mend_skew
from unmix.fitting.solution import Solution, solution_of
from unmix.numerics.arrays import Bools, Ints
from unmix.numerics.blas import one_blas_thread
from unmix.progress import Progress

_COSTLY_SEARCH = 5e5  # rows times parameters

Solver = Callable[[Observations, Request, np.random.Generator, Progress | None], Solution]


class _Draft(NamedTuple):
    """A solution that is good enough to decide on outliers and on the family."""

    solution: Solution
    finish: Callable[[], Solution] | None = None  # if its search has paused

    @property
    def model(self) -> FittedModel:
        return self.solution.model

    def finished(self) -> Solution:
        return self.finish() if self.finish else self.solution


@one_blas_thread()
def fit_rows(
    account: Account,
    request: Request,
    rng: np.random.Generator,
    progress: Progress | None = None,
    solver: Solver | None = None,
    *,
    is_known_clean: bool = False,
) -> Solution:
    """Return the solution for the rows that belong, with the account of those that do not.

    Without a solver, it is the best admissible maximum of the model with the lowest BIC.
    """
    if would_only_mend_skew(account.data, request):
        usual = replace(request, counts=request.first_counts)
        solution = fit_rows(account, usual, copy.deepcopy(rng), progress)
        if 2 * solution.model.n_components < usual.first_counts[-1]:
            return solution
    seed = int(rng.integers(2**63))

    def solve(data: Observations) -> _Draft:
        # The same seed each time, so that setting a row aside equals never having had it.
        own = by_subject(data), request, np.random.default_rng(seed), progress
        if solver:
            return _Draft(solver(*own))
        found = search(*own, depth=Depth.DRAFT)
        rest = found.resume
        return _Draft(solution_of(found), (lambda: solution_of(rest())) if rest else None)

    def fit_as_read(account: Account) -> tuple[Solution, Ints]:
        request.family.check_values(account.data)
        if is_known_clean or not outliers.are_set_aside(account.data, request):
            draft, rows = solve(account.data), np.empty(0, np.int64)
        else:
            draft, rows = outliers.solve_without_outliers(account.data, solve, _adjust)
        if not (request.has_open_family or request.other_families):
            return draft.finished(), rows
        return _choose(account.data, given.data, request, solve, draft, rows, seed)

    account = given = without_empty_rows(account)
    if solver is None:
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
    solve: Callable[[Observations], _Draft],
    draft: _Draft,
    aside: Ints,
    seed: int,
) -> tuple[Solution, Ints]:
    """Return the chosen family's solution, and which of the first's outliers it sets aside too.

    The family is chosen without them, so that a few gross errors never pass for a long tail.
    """
    while True:
        first = draft.finished() if request.other_families else draft.solution
        assert first.data is not None
        counted = first.data if given is data else given.without(aside)
        contest = Contest(request, first, first.data, counted, seed)
        if request.other_families:
            chosen = best_listed(contest)
            far = _still_far(data.take(aside), first, chosen.request.family, chosen.model)
        elif (ruling := rule_on(contest)).winner:
            far = _still_far(data.take(aside), first, ruling.winner.family, ruling.winner.model)
        else:
            far = np.ones(len(aside), dtype=bool)
        if not far.all():
            aside = aside[far]
            draft = _redrafted(data.without(aside), request, first, solve, seed)
        elif request.other_families:
            return chosen, aside
        elif draft.finish and contest.could_keep_first(ruling):
            draft = _Draft(draft.finish())
        else:
            return winning_solution(contest, ruling), aside


def _redrafted(
    data: Observations,
    request: Request,
    first: Solution,
    solve: Callable[[Observations], _Draft],
    seed: int,
) -> _Draft:
    """Return a draft for rows that another family has brought back, and is likely to win again."""
    counts = request.counts or tuple(range(1, first.model.n_components + 1 + PATIENCE))
    ranked = sorted((own for own in first.scores if own.fitted), key=lambda own: own.bic)
    family = replace(request.family, variants=leading_variants(ranked))
    short = replace(request, family=family, counts=counts, starts=(*request.starts, first.model))
    found = search(data, short, np.random.default_rng(seed), depth=Depth.SHORT)
    if not found.best.maxima:
        return solve(data)
    return _Draft(solution_of(found), lambda: solve(data).finished())


def _still_far(rows: Observations, first: Solution, family: Family, model: FittedModel) -> Bools:
    """Return which of the first solution's outliers are so for the winner of a contest too."""
    if not len(rows) or family.name == first.request.family.name:
        return np.ones(len(rows), dtype=bool)
    return model.are_beyond(rows, outliers.OUTLIER_SDS) | family.are_impossible(rows)


def _adjust(data: Observations, draft: _Draft) -> FittedModel | None:
    """Return the first fit's model, climbed to these rows, if searching them would be costly."""
    first = draft.solution
    is_large = len(data) * first.n_parameters > _COSTLY_SEARCH and first.method == "likelihood"
    is_costly = is_large or draft.finish
    if not is_costly or first.inclusion is not None:
        return None
    rows = in_fine_groups(data)[0] if data.is_one_column else by_subject(data)
    request = replace(first.request, starts=(first.model,))
    if (found := climb_from(rows, request, goal=SCREENING)) is None or found.best.model.bounded:
        anew = search(rows, request, np.random.default_rng(0), depth=Depth.SHORT)
        found = anew if anew.best.maxima else found
    return found.model if found else None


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
