"""A regression's laws in words and pictures."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from unmix.data.subjects import by_row
from unmix.families.regression.general.remarks import ZEROS_INTERCEPT
from unmix.families.regression.general.response import IDENTITY, LOG, LOGIT
from unmix.plots.regression import abscissa
from unmix.report.content import Picture, number
from unmix.report.evidence import Evidence
from unmix.results.readings import listed
from unmix.results.regression import RegressionFit

_TERMS_TOLD = 4
_LEFT_SIDES = {IDENTITY: "{}", LOG: "log(mean of {})", LOGIT: "log-odds of {}"}
_RESIDUAL_PLOTS = {
    "residuals": "Residuals, with their local means. A bend calls for a curve in the formula.",
    "spread": "The size of the residuals, with its local means. A trend shows uneven noise.",
    "quantiles": "Residuals against those expected. A bow shows skew, and an S heavy tails.",
    "interaction": "Residuals against the product of two predictors that they follow most. A "
    "slope shows an interaction.",
}


def describe_law(fit: RegressionFit, j: int) -> str:
    """Return a sentence on one law."""
    link = fit._family.response.link
    if link == LOG and fit.intercept[j] == ZEROS_INTERCEPT:
        return f"Its {fit.response_name} is always 0."
    used = np.flatnonzero(fit.coef[j])
    if len(used) > _TERMS_TOLD:
        law = f"a law in {len(used):,} predictors"
    else:
        law = f"{_LEFT_SIDES[link].format(fit.response_name)} = {number(fit.intercept[j])}"
        for a, slope in zip(used, fit.coef[j, used], strict=True):
            law += f" {'+' if slope > 0 else '-'} {number(abs(slope))} {fit.feature_names[a]}"
        law += " + the offset" * (fit.design.offset is not None)
    shapes = [
        f"{'noise of size' if name == 'sigma' else name.replace('_', ' ')} {number(own[j])}"
        for name, own in fit.model.noise_parameters.items()
    ]
    return f"It follows {law}, with {listed(shapes)}." if shapes else f"It follows {law}."


def law_facts(fit: RegressionFit) -> Iterator[tuple[str, str]]:
    response = fit._family.response
    yield "Family", f"{fit.family}, with the {response.link} link"
    if response.shapes:
        yield "Noise", fit.noise
    for title, names in (("Shared terms", fit.shared_names), ("Random effects", fit.random_names)):
        if names:
            yield title, listed(names) if len(names) <= _TERMS_TOLD else f"{len(names):,} columns"


def law_pictures(fit: RegressionFit, evidence: Evidence) -> Iterator[Picture]:
    if fit.data is not None:
        if fit.has_subjects:
            view = "The fitted laws over the subjects' rows"
        elif abscissa(fit.design) is not None:
            view = "The fitted laws"
        else:
            view = "Each response against its own law"
        yield Picture(f"{view}. Rows have the colour of their most probable group.", fit.plot)
    is_used = fit.coef.any(axis=0)
    if evidence.intervals is not None and is_used.sum() > 1:  # one shows in the first figure
        draw = partial(fit.plot, "coefficients", intervals=evidence.intervals)
        yield Picture(f"The coefficients, with {evidence.level} intervals.", draw)
    if fit.data is not None:
        n_varying = np.count_nonzero(np.ptp(by_row(fit.data).x[:, is_used], axis=0))
        for kind, caption in _RESIDUAL_PLOTS.items():
            if n_varying >= {"quantiles": 0, "interaction": 2}.get(kind, 1):
                yield Picture(caption, partial(fit.plot, kind))
