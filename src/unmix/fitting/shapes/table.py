"""The default choice for several columns: log scales, t tails, and groups that stand apart.

The measurements of latent classes are judged in the same way, but take no tails.
"""

import functools
from typing import Any

from unmix.engine.candidates import is_worth_trying
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.shaped import Shaped
from unmix.families.independent.family import IndependentColumns
from unmix.fitting.scores import leading_variants
from unmix.fitting.search import seeks_groups
from unmix.fitting.shapes.contest import Contest, Entry, Ruling
from unmix.fitting.shapes.populations import DOUBT
from unmix.fitting.shapes.scales import columns_to_log, has_long_tails, on_scale
from unmix.fitting.shapes.separation import are_distinct, has_lone_row, stand_apart

_MOST_SCALES = 3
_MOST_COLUMNS_WITH_TAILS = 40  # in more, tails take long and group the rows by their distance


def choose_for_table(contest: Contest) -> Ruling:
    """Return the best entry whose components are all groups."""
    request, rows = contest.request, contest.rows
    if (leader := contest.best(contest.entries)) is None:
        return Ruling()
    may_join = request.criterion is None and len(request.first_counts) > 1
    has_classes = isinstance(request.family, IndependentColumns)
    tried: set[tuple[int, ...]] = {()}
    for _ in range(_MOST_SCALES):  # each new scale may show the groups more clearly
        is_mending = may_join and not are_distinct(rows, leader.model)
        choices = [columns_to_log(rows, leader.model, contest.measurements)]
        if is_mending or (may_join and has_classes):  # its many components may hide a column's skew
            as_one_group = columns_to_log(rows, None, contest.measurements)
            choices.append(tuple(sorted({*choices[0], *as_one_group})))
        if (logs := next((own for own in choices if own not in tried), None)) is None:
            break
        tried.add(logs)
        leader = _challenge(contest, leader, has_tails=False, logs=logs)
    takes_tails = not has_classes and rows.values.shape[1] <= _MOST_COLUMNS_WITH_TAILS
    if takes_tails and (is_mending or has_long_tails(rows, leader.model)):
        leader = _challenge(contest, leader, has_tails=True, logs=_logs_of(leader))
    if not may_join:
        return Ruling(leader)
    return _best_classes(contest, leader) if has_classes else _best_groups(contest, leader)


def _best_groups(contest: Contest, leader: Entry) -> Ruling:
    """Return the leader if it mends no shape, or else the best whose groups stand apart.

    Where only one group is left by that rule, nearer ones may still be distinct.
    """
    is_unmended = functools.partial(are_distinct, contest.rows)
    if is_unmended(leader.model):
        return Ruling(leader, is_unmended)
    ranked = [own for own in contest.ranked() if not has_lone_row(contest.rows, own.model)]
    # Among so many models one would pass by chance, so the doubt now counts against it.
    are_apart = functools.partial(stand_apart, contest.rows)
    for rule in (are_apart, functools.partial(is_unmended, doubt=-DOUBT)):
        winner = next((entry for entry in ranked if rule(entry.model)), None)
        if winner and winner.score.n_components > 1:
            return Ruling(winner, rule)
    return Ruling(winner or contest.best_with(contest.request.first_counts[:1]))


def _best_classes(contest: Contest, leader: Entry) -> Ruling:
    """As `_best_groups`, where no tails have competed, so that to stand apart is not enough.

    A leader on a log scale has no benefit of the doubt, since its shape may be a third one.
    """
    is_unmended = functools.partial(are_distinct, contest.rows)
    if not leader.model.logs and is_unmended(leader.model):
        return Ruling(leader, is_unmended)
    rule, most = functools.partial(is_unmended, doubt=-DOUBT), leader.score.n_components
    ranked = (own for own in contest.ranked() if own.score.n_components <= most)
    winner = next((entry for entry in ranked if rule(entry.model)), None)
    return Ruling(winner or contest.best_with(contest.request.first_counts[:1]), rule)


def _rival_counts(contest: Contest, leader: Entry) -> list[int]:
    """Return the counts up to the leader's, less those well past the last that is not blurred."""
    request, most = contest.request, leader.score.n_components
    counts = [k for k in request.counts or range(1, most + 1) if k <= most]
    if not seeks_groups(contest.rows, request):
        return counts
    n, leaders = contest.rows.total_weight, (contest.best_with([k]) for k in counts)
    sharp = [own.score.n_components for own in leaders if own and not own.score.is_blurred(n)]
    return [k for k in counts if is_worth_trying(k, max(sharp, default=counts[0]))]


def _logs_of(entry: Entry) -> tuple[int, ...]:
    return entry.family.logs if isinstance(entry.family, Shaped) else ()


def _challenge(contest: Contest, leader: Entry, has_tails: bool, logs: tuple[int, ...]) -> Entry:
    """Enter these tails and scales with the structures that lead so far. Return who leads then."""
    names = leading_variants(own.score for own in contest.ranked())
    family: Any = contest.request.family
    if isinstance(family, IndependentColumns):
        family = family.with_logs(logs)
    else:
        family = Shaped.like(Gaussian(variants=names), has_tails, logs)
    counts = _rival_counts(contest, leader)
    # Each count starts from the groups that lead there, as they lie on the new scale.
    leaders = (contest.best_with([k]) for k in counts)
    starts = [on_scale(contest.rows, own.model, logs) for own in leaders if own]
    entry = contest.enter(family, counts, starts)
    return entry if entry and contest.value(entry) < contest.value(leader) else leader
