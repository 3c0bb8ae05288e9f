"""Draw responses from fitted laws: for a test's replicates, and in place of a loaded fit's rows."""

from typing import TYPE_CHECKING

import numpy as np

from unmix.data.cases import Cases
from unmix.data.scale import glimpse
from unmix.engine.batch import Batch, stack_packs
from unmix.errors import InputError
from unmix.families.regression.laws import Laws
from unmix.fitting.regression.grain import rounding_step
from unmix.fitting.regression.request import HeldLaws
from unmix.fitting.regression.standard import Standard
from unmix.inference.likelihood_ratio import Hypotheses
from unmix.inference.regression.subjects import (
    model_of,
    theta_of,
    used_cases,
    used_laws,
    used_request,
)
from unmix.inference.simulation import Sketch, repeats, round_to, stand_in_count
from unmix.numerics.arrays import Floats

if TYPE_CHECKING:
    from unmix.results.regression import RegressionFit

_MOST_SKETCHED = 200  # columns, whose covariances a saved fit keeps


def sketch_of(fit: "RegressionFit") -> Sketch:
    cases = used_cases(fit)
    seen = cases.take(glimpse(len(cases.y), 20_000))
    if seen.x.shape[1] + seen.z.shape[1] > _MOST_SKETCHED:
        return {}
    columns, shares = np.hstack([seen.x, seen.z]), seen.frequencies / seen.total_weight
    mean = shares @ columns
    root = np.linalg.qr((columns - mean) * np.sqrt(shares)[:, None], mode="r")
    return {"mean": mean, "root": np.asarray(root)}


def stand_ins(fit: "RegressionFit", sketch: Sketch) -> Cases:
    """Rows whose predictors have the mean and covariance of those that were fitted."""
    if not sketch:
        raise InputError(
            "This fit was saved without its data, and has too many predictors to simulate them. "
            "Call intervals() before saving, and the file keeps them."
        )
    rng, laws, root = np.random.default_rng(0), used_laws(fit, fit.laws), sketch["root"]
    n = stand_in_count(fit.n_samples, len(root) + 1)
    columns = sketch["mean"] + rng.standard_normal((n, len(root))) @ root
    x, z = np.split(columns, [laws.coef.shape[1]], axis=1)
    return Cases(x, _respond(laws, x, z, 1, rng)[0], z, np.full(n, fit.n_samples / n))


def regression_hypotheses(
    fit: "RegressionFit", alternative: int, held: HeldLaws | None
) -> Hypotheses:
    """`fit` is the null's, and `held` is what the alternative holds fixed."""
    cases = used_cases(fit)
    laws = used_laws(fit, fit.laws)
    request = used_request(fit, fit.request.held)
    standard, p = Standard.of(cases, request), cases.x.shape[1]
    null = model_of(fit, standard, fit.n_components, request)
    larger = model_of(fit, standard, alternative, used_request(fit, held))
    rows = repeats(cases.weights, (len(cases.y), len(standard.centre)))
    copies = Cases(cases.x[rows], cases.y[rows], cases.z[rows])
    template, step = standard.pack(copies), rounding_step(cases.y)

    def simulate(count: int, rng: np.random.Generator) -> list[Batch]:
        y = round_to(_respond(laws, copies.x, copies.z, count, rng), step, cases.y[0])
        x = np.repeat(template.rows.x[None], count, axis=0)
        x[:, :, p] = stack_packs((y - standard.centre[p]) / standard.spread[p])
        return [Batch(template.rows, x, template.weights[None])]

    rows_seen, weights = standard.pack(cases)
    observed = Batch(rows_seen, None, weights[None])
    return Hypotheses(
        null, larger, theta_of(laws, standard, null), observed, simulate, template.rows.x.size
    )


def _respond(laws: Laws, x: Floats, z: Floats, count: int, rng: np.random.Generator) -> Floats:
    """So many responses for each row, of shape (count, n)."""
    y = laws.sample(np.tile(x, (count, 1)), np.tile(z, (count, 1)), rng)[0]
    strays = rng.random(len(y)) < laws.background_weight
    if strays.any():  # the fit knows the background's width, which is put around the responses
        middle, width = (y.max() + y.min()) / 2, np.exp(-laws.background_log_density)
        y[strays] = middle + width * rng.uniform(-0.5, 0.5, strays.sum())
    return y.reshape(count, -1)
