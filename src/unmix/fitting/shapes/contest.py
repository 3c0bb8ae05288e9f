"""Families compete on the same rows: each in a short search, and the winner in a full one."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.candidates import SCREENED
from unmix.engine.criteria import chance_gain
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.families.gaussian.shaped import Shaped
from unmix.families.measured import MeasuredFamily
from unmix.fitting.layout import in_fine_groups
from unmix.fitting.rounding import with_end_cells
from unmix.fitting.scores import Score, scores_of
from unmix.fitting.search import Depth, climb_from, search
from unmix.fitting.solution import Solution, solution_of
from unmix.numerics.arrays import Ints

# On the BIC of a skewed or flat family, so that the Gaussians keep their place in a near tie.
SURCHARGE = 6.0
_SEARCHED_AS_THEY_ARE = 1500  # rows of one column


class Entry(NamedTuple):
    family: MeasuredFamily
    score: Score

    @property
    def model(self) -> Any:
        assert self.score.fitted is not None
        return self.score.fitted()


class Ruling(NamedTuple):
    """The winner of a contest, before its full search. None stands for the first solution."""

    winner: Entry | None = None
    shows_groups: Callable[[Any], bool] | None = None  # a test that the result should pass too


@dataclass
class Contest:
    """It begins with the Gaussian's solution."""

    request: Request
    first: Solution
    rows: Observations  # with their repeats read as rounding, limits or groups
    counted: Observations  # the same as the user gave them, for the families of counts
    seed: int
    entries: list[Entry] = field(default_factory=list)

    def __post_init__(self) -> None:
        family: Any = self.request.family
        self.entries += [Entry(family, score) for score in self.first.scores]

    @cached_property
    def measurements(self) -> Ints:
        """The columns whose shape is in question: all but those of categories and counts."""
        return np.flatnonzero(self.request.family.rounded_columns(self.rows.values.shape[1]))

    def rows_for(self, family: MeasuredFamily) -> Observations:
        """Return the rows as the family reads them."""
        return with_end_cells(self.rows, family) if family.reads_ties else self.counted

    def suits(self, family: MeasuredFamily) -> bool:
        """Return whether the family can give every value."""
        return not family.are_impossible(self.rows_for(family)).any()

    def enter(
        self,
        family: MeasuredFamily,
        counts: Iterable[int] | None,
        starts: Sequence[FittedModel] = (),
    ) -> Entry | None:
        """Give the family a short search, and return its best entry, if it has any."""
        rows = self.rows_for(family)
        if rows.is_one_column and len(rows) > _SEARCHED_AS_THEY_ARE:
            rows = in_fine_groups(rows)[0]
        request = self._request(family, counts and tuple(counts), starts)
        try:
            found = search(rows, request, np.random.default_rng(self.seed), depth=Depth.SHORT)
        except InputError:  # these rows are too few for it
            return None
        added = [Entry(family, score) for score in scores_of(found)]
        self.entries += added
        return self.best(added)

    def value(self, entry: Entry) -> float:
        """Return what the choice goes by.

        In one column a skewed group can pass for two close Gaussians, so pays against those too.
        """
        is_symmetric = entry.family.name in (self.request.family.name, "t")
        has_fewer = entry.score.n_components < self.first.model.n_components
        is_free = is_symmetric or (has_fewer and len(self.measurements) > 1)
        surcharge = 0.0 if is_free else SURCHARGE
        return entry.score.by(self.request.criterion, self.rows.total_weight) + surcharge

    def ranked(self) -> list[Entry]:
        """Return the entries that have a fit, best first."""
        return sorted((entry for entry in self.entries if entry.score.fitted), key=self.value)

    def best(self, entries: Iterable[Entry]) -> Entry | None:
        fitted = [entry for entry in entries if math.isfinite(entry.score.bic)]
        return min(fitted, key=self.value, default=None)

    def best_with(self, counts: Sequence[int]) -> Entry | None:
        return self.best(entry for entry in self.entries if entry.score.n_components in counts)

    def solve(
        self, family: MeasuredFamily, counts: Any, starts: Sequence[FittedModel] = ()
    ) -> Solution:
        """Return the family's solution after a full search."""
        request, rng = self._request(family, counts, starts), np.random.default_rng(self.seed)
        return solution_of(search(self.rows_for(family), request, rng))

    def result(self, ruling: Ruling) -> Solution:
        """Return the winner's solution after a full search, with every entry's score.

        If that search gains by giving up the groups, the winner only climbs from where it is.
        """
        (winner, shows_groups), first, solution = ruling, self.first, self.first
        if winner is not None and not self.keeps_first(ruling):
            family, counts, start = winner.family, (winner.score.n_components,), winner.model
            if isinstance(family, Shaped):  # it was entered with only the leading structures
                family = replace(family, variants=self.request.family.variants)
            solution = self.solve(family, counts, [start])
            if shows_groups and not shows_groups(solution.model) and shows_groups(start):
                own = self._request(
                    replace(family, variants=(winner.score.model,)), counts, [start]
                )
                climbed = climb_from(self.rows_for(family), own)
                solution = solution_of(climbed) if climbed else solution
        elif len(self.entries) == len(first.scores):
            return first
        scores = {_key(entry.score): entry.score for entry in self._worst_first()}
        scores |= {_key(score): score for score in solution.scores if solution is not first}
        order = {_key(entry.score): None for entry in self.entries} | scores
        return replace(solution, scores=tuple(scores[key] for key in order))

    def keeps_first(self, ruling: Ruling) -> bool:
        """Return whether the winner is the model that the contest began with."""
        if ruling.winner is None:
            return True
        first, score = self.first, ruling.winner.score
        is_own = any(score is own for own in first.scores)
        is_chosen = score.status != SCREENED or score.model in first.request.family.variants
        return is_own and is_chosen and score.n_components == first.model.n_components

    def could_keep_first(self, ruling: Ruling) -> bool:
        """Return whether a longer search of the first solution might well make it the winner."""
        if ruling.winner is None or self.keeps_first(ruling):
            return True
        lead = self.first.bic - ruling.winner.score.bic
        return 0 <= lead < 2 * chance_gain(self.first.n_parameters, self.first.model.n_components)

    def _worst_first(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: -np.nan_to_num(entry.score.bic, nan=np.inf))

    def _request(
        self, family: MeasuredFamily, counts: Any, starts: Sequence[FittedModel]
    ) -> Request:
        own = replace(self.request, family=family, counts=counts, starts=tuple(starts))
        degrees = min((start.degrees_of_freedom for start in starts), default=math.inf)
        if degrees < math.inf:  # the search need not be repeated once they are estimated
            own = replace(own, first_degrees=degrees)
        return replace(own, has_open_family=False, other_families=())


def _key(score: Score) -> tuple[str, int, str]:
    return score.family, score.n_components, score.model
