"""Choose the family, given the Gaussian's solution or that of the first family in a list."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.advice import quoted, spell
from unmix.data.kinds import GAUSSIAN
from unmix.families.independent.family import IndependentColumns
from unmix.fitting.shapes.column import choose_for_column
from unmix.fitting.shapes.contest import Contest, Ruling
from unmix.fitting.shapes.table import choose_for_table
from unmix.fitting.solution import Solution


def rule_on(contest: Contest) -> Ruling:
    """Return the winner, after a short search of each family that the rows call for."""
    is_column = contest.rows.values.shape[1] == 1
    return choose_for_column(contest) if is_column else choose_for_table(contest)


def winning_solution(contest: Contest, ruling: Ruling) -> Solution:
    """Return the winner's solution, with a note if the contest began with another."""
    first, solution = contest.first, contest.result(ruling)
    if solution.model is first.model:
        return solution
    return replace(solution, notes=(*_notes(first, solution), *solution.notes))


def best_listed(contest: Contest) -> Solution:
    """Return the best of the listed families' solutions, each as if it had been named alone."""
    request, n = contest.request, contest.rows.total_weight
    others: Any = request.other_families
    solutions = [contest.first, *(contest.solve(family, request.counts) for family in others)]
    best = min(
        solutions, key=lambda own: np.nanmin([s.by(request.criterion, n) for s in own.scores])
    )
    return replace(best, scores=tuple(score for own in solutions for score in own.scores))


def _notes(gaussian: Solution, chosen: Solution) -> list[str]:
    family: Any = chosen.request.family
    k = gaussian.model.n_components
    change, rival = f"The {family.title} family", f"{k} Gaussian component{'s' * (k > 1)}"
    named: Any = GAUSSIAN
    if isinstance(family, IndependentColumns):
        schema = family.schema
        change = f"A log scale for {quoted(schema.take(schema.logs).names)}"
        rival = f"{k} class{'es' * (k > 1)} with Gaussian measurements"
        first = schema.names[schema.gaussians[0]]
        named = {first if schema.has_names else int(first): GAUSSIAN}
    if (lead := gaussian.bic - chosen.bic) > 0:
        if family.name == gaussian.request.family.name:
            return []
        return [f"{change} was chosen: its BIC is {lead:,.1f} below that of {rival}."]
    if chosen.model.n_components >= k:
        return []
    return [
        f"BIC is {-lead:,.1f} lower for {rival}, but they do not all stand apart: some only mend "
        f"the shape of a group. {spell(family=named)} fits those."
    ]
