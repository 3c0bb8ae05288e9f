"""Turn a regression's solution into its result."""

from dataclasses import replace

import numpy as np

from unmix.data.cases import Cases
from unmix.data.ranked import Ranked
from unmix.data.scale import glimpse
from unmix.families.regression.laws import Laws
from unmix.fitting.regression.request import HeldLaws, LawRequest
from unmix.fitting.regression.solve import Solution
from unmix.numerics.arrays import Bools
from unmix.numerics.matching import adjusted_rand_index
from unmix.results.regression import RegressionFit, RivalLaws
from unmix.results.selection import WARNINGS, Score
from unmix.verbs.regress_input import Input

EXACT = "exact fit"
STATUS_WARNINGS = WARNINGS | {
    EXACT: (
        "A law fits its rows exactly, or to within the rounding of the response. Its sigma is "
        "held at a floor, so the log-likelihood and BIC mean nothing beside another fit's."
    )
}

_HANDFUL = 5
_UNDECIDED_ROWS = 0.01  # a gate that leaves fewer has run off towards a hard rule


def build_fit(given: Input, request: LawRequest, solution: Solution) -> RegressionFit:
    """Report a solution in the user's units, with its components in the documented order."""
    best, order = solution.best, solution.laws.order()
    shift = solution.standard.loglik_shift(solution.problem.total_weight)
    laws, held = solution.laws.take(order), request.held
    if held is not None:
        held = HeldLaws(*(values[order] for values in vars(held).values()))
    status, notes = judge(best.status, solution.exact[order])
    return RegressionFit(
        laws=laws,
        design=given.design,
        request=replace(request, held=held, starts=()),
        loglik=best.maxima[0].loglik + shift,
        n_samples=solution.problem.total_weight,
        n_parameters=best.model.n_parameters,
        status=status,
        notes=(*given.notes, *_remarks(laws, given.cases), *notes),
        set_aside=given.set_aside,
        scores=tuple(Score.of(candidate, shift) for candidate in solution.candidates),
        alternatives=_alternatives(solution, shift),
        data=given.cases.copy(),
    )


def judge(status: str, exact: Bools) -> tuple[str, tuple[str, ...]]:
    """The status to report, and the notes that explain it."""
    notes = (WARNINGS[status],) if status in WARNINGS else ()
    if not exact.any():
        return status, notes
    named = f"Exact: component {', '.join(map(str, np.flatnonzero(exact)))}."
    return status if notes else EXACT, (*notes, f"{named} {STATUS_WARNINGS[EXACT]}")


def _remarks(laws: Laws, cases: Cases) -> list[str]:
    seen = cases.take(glimpse(len(cases.y)))
    remarks = [
        f"The response is {value:g} in {share:.0%} of the rows. They were fitted like the rest; "
        "if that value is a limit or a code for missing, they bias the laws."
        for value, share in Ranked.of(seen.y, seen.weights).pile_ups()
    ]
    if len(np.unique(seen.y)) <= _HANDFUL < len(seen.y) / 4:
        remarks.append("The response takes a handful of values, and is unsuited to a linear law.")
    if laws.background_log_density > -np.inf:
        remarks.append(f"A uniform background holds {laws.background_weight:.2%} of the rows.")
    if laws.gate_coef.size and len(laws.weights) > 1:
        priors = np.exp(laws.log_priors(cases.z))
        if (cases.frequencies @ (priors * (1 - priors))).min() < _UNDECIDED_ROWS:
            remarks.append(
                "The gate separates a component from the rest without error. Its coefficients "
                "show where the border lies, but their size is arbitrary."
            )
    return remarks


def _alternatives(solution: Solution, shift: float) -> tuple[RivalLaws, ...]:
    if not (rivals := solution.best.maxima[1:]):
        return ()
    seen = solution.cases.take(glimpse(len(solution.cases.y)))
    labels = solution.laws.labels(seen)
    found = [solution.standard.to_laws(solution.model, rival.theta) for rival in rivals]
    return tuple(
        RivalLaws(
            laws.take(laws.order()),
            rival.loglik + shift,
            adjusted_rand_index(labels, laws.labels(seen), seen.weights),
        )
        for rival, laws in zip(rivals, found, strict=True)
    )
