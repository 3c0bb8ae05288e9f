"""Starts for a fit in which only some rows have labels.

A few labels hardly move a climb, so every way of naming the groups is a maximum of its own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.engine.candidates import Candidate
from unmix.engine.presets import SECOND_LOOK
from unmix.engine.problem import Problem
from unmix.engine.runs import run_race
from unmix.fitting.standard import Standard
from unmix.mixing.labels import NO_OWNERS
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.draws import new_streams


def add_label_starts(
    data: Observations,
    standard: Standard,
    problem: Problem,
    candidates: list[Candidate],
    rng: np.random.Generator,
) -> None:
    """Start each candidate from its fit without labels, in the order that suits them best."""
    if data.labels is None or (data.labels >= 0).all() or (data.labels < 0).all():
        return
    rows = np.flatnonzero(data.labels >= 0)
    rows = rows[evenly_spaced(len(rows))]
    unlabelled = replace(data.take(rows), labels=None)
    for candidate, stream in zip(candidates, new_streams(rng, len(candidates)), strict=True):
        model: Any = candidate.model
        blind = model._replace(owners=NO_OWNERS)
        for found in run_race(problem.sample, blind, [], SECOND_LOOK, stream)[:2]:
            shares = standard.to_fitted(blind, found.theta).memberships(unlabelled)
            order = _best_order(shares, data.labels[rows], model.owners)
            candidate.starts = [*candidate.starts, found.theta[order]]


def _best_order(shares: Floats, labels: Ints, owners: Ints) -> Ints:
    """Return the components, with those first that hold most of each owner's rows."""
    from scipy.optimize import linear_sum_assignment

    held = (owners[:, None] == labels) @ np.nan_to_num(shares)
    owned = linear_sum_assignment(held, maximize=True)[1]
    return np.append(owned, np.setdiff1d(np.arange(shares.shape[1]), owned))
