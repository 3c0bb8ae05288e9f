"""What subjects' rows say of their own departures from each law, in Python."""

import math
from typing import NamedTuple

import numpy as np

from unmix.data.specification import INTERCEPT
from unmix.data.subjects import totals_by
from unmix.numerics.arrays import Floats, Ints


class Posterior(NamedTuple):
    """For m subjects, under each of k laws."""

    log_densities: Floats  # (m, k): of their rows
    means: Floats  # (m, k, q): of their random effects
    covariances: Floats  # (m, k, q, q)


def effect_terms(x: Floats, columns: tuple[int, ...]) -> Floats:
    """Return the terms that have random effects, (n, q)."""
    terms = np.ones((len(x), len(columns)))
    for place, column in enumerate(columns):
        if column != INTERCEPT:
            terms[:, place] = x[:, column]
    return terms


def condition(
    residuals: Floats, terms: Floats, owners: Ints, count: int, sigma: Floats, covariance: Floats
) -> Posterior:
    """Return the posterior, from the residuals (n, k) of the rows that these subjects own."""
    variances, sizes = sigma**2, np.bincount(owners, minlength=count)[:, None]
    crossed = totals_by(owners, count, terms[:, :, None] * terms[:, None, :])
    scores = totals_by(owners, count, (residuals / variances)[:, :, None] * terms[:, None, :])
    distinct, which = np.unique(variances, return_inverse=True)
    inflation = (covariance @ crossed)[:, None] / distinct[:, None, None] + np.eye(len(covariance))
    covariances = (np.linalg.inv(inflation) @ covariance)[:, which]
    means = np.einsum("mkab,mkb->mka", covariances, scores)
    distances = totals_by(owners, count, residuals**2 / variances) - (means * scores).sum(axis=2)
    volumes = sizes * np.log(2 * math.pi * variances) + np.linalg.slogdet(inflation)[1][:, which]
    return Posterior(-0.5 * (distances + volumes), means, covariances)
