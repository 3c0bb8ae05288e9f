"""Turn a Gaussian solution into its result."""

import math

from unmix.data.observations import Observations
from unmix.distributions.mixture import Mixture
from unmix.families.gaussian.density import Density
from unmix.fitting.gaussian.request import Held, Request
from unmix.fitting.gaussian.solve import Solution
from unmix.numerics.matching import adjusted_rand_index
from unmix.results.gaussian import Alternative, GaussianFit
from unmix.results.selection import WARNINGS, Score
from unmix.verbs.fit_input import Input

_ROWS_COMPARED = 2048  # to say how differently a rival groups the data


def build_fit(given: Input, request: Request, solution: Solution) -> GaussianFit:
    """Report a solution in the user's units, with its components in the documented order."""
    best, density, shift = solution.best, solution.density, solution.standard.loglik_shift
    unordered, held = _as_mixture(density), request.held
    if held is not None:
        held = Held(*(values[unordered.order()] for values in vars(held).values()))
    has_background = density.background > -math.inf
    return GaussianFit(
        mixture=unordered.sorted(),
        covariance=best.name,
        loglik=best.maxima[0].loglik + shift,
        n_samples=solution.problem.total_weight,
        n_parameters=int(best.model.n_parameters),
        status=best.status,
        columns=given.columns,
        notes=given.notes + ((WARNINGS[best.status],) if best.status in WARNINGS else ()),
        set_aside=given.set_aside,
        pile_ups=given.pile_ups,
        scores=tuple(Score.of(candidate, shift) for candidate in solution.candidates),
        alternatives=_alternatives(given.data, solution),
        recording=given.data.recording,
        held=held,
        outliers=request.outliers,
        degrees_of_freedom=density.tail,
        background_weight=float(1 - density.weights.sum()) if has_background else 0.0,
        background_log_density=density.background,
        data=given.data.copy(),
    )


def _as_mixture(density: Density) -> Mixture:
    return Mixture(density.weights / density.weights.sum(), density.means, density.covariances)


def _alternatives(data: Observations, solution: Solution) -> tuple[Alternative, ...]:
    rivals, standard = solution.best.maxima[1:], solution.standard
    if not rivals:
        return ()
    seen = data.handful(_ROWS_COMPARED)
    labels = solution.density.labels(seen.points)
    densities = [standard.to_density(solution.model, rival.theta) for rival in rivals]
    return tuple(
        Alternative(
            _as_mixture(density).sorted(),
            rival.loglik + standard.loglik_shift,
            adjusted_rand_index(labels, density.labels(seen.points), seen.weights),
        )
        for rival, density in zip(rivals, densities, strict=True)
    )
