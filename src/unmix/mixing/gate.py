"""Components mixed by a gate: their log-odds are linear in g covariates, a row's last columns.

A component's part of theta is one line: the g slopes and the intercept of its log-odds, and then
its own parameters, flat. Its weight there only records its share of the rows. The summary is the
components' own, after leading matrices that hold the gate's sums, flat.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.engine import protocol
from unmix.engine.layout import TOTAL_WEIGHT, WEIGHT, total_weight, weights_of
from unmix.engine.protocol import Rows
from unmix.mixing import components as family
from unmix.mixing import constant, expectation
from unmix.mixing.components import Components, Workspace, unwrap_lines, wrap_lines
from unmix.mixing.labels import NO_OWNERS, bar_other_components
from unmix.numerics import draws
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.blocks import BLOCK, add_scatter, copy_columns, linear
from unmix.numerics.draws import Stream
from unmix.numerics.elementary import exp, log
from unmix.numerics.least_squares import regression_cost, residual_product, solve_step
from unmix.numerics.matrices import copy, dot, fill
from unmix.numerics.packs import LANES, aligned_zeros, broadcast, if_less, load, store

_LEAST_CURVATURE = 1e-12
_POINT, _MOVE, _OUT = range(3)  # a workspace's copies of the components' parameters


class GateWorkspace(NamedTuple):
    own: Workspace  # the components'
    thetas: Floats  # (3, *their theta_shape)
    lines: Floats  # (k, g + 1): the prepared log-odds
    priors: Floats  # (k + 2, BLOCK, LANES): each row's weights; two spare layers
    packs: Floats  # (3, BLOCK, g + 1, LANES)
    sums: Floats  # (k, g + 2, g + 2): of (covariates, working residual, 1)
    spare: Floats  # (g + 2, g + 2), and zero in its last row


class Gate(NamedTuple):
    components: Components
    own_shape: tuple[int, int]  # of one component's parameters
    fixed_line: Floats  # (g + 1,): NaN, or zero for a covariate that is left out
    background: float = -math.inf  # its log-density, if there is one
    bounded: bool = False
    owners: Ints = NO_OWNERS  # the labels of the leading components; a row's is before its g

    @property
    def n_components(self) -> int:
        return self.components.n_components

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.n_components, 1, len(self.fixed_line) + math.prod(self.own_shape)

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        count, rows, columns = self.components.summary_shape
        n_sums = self.n_components * (len(self.fixed_line) + 1) ** 2
        return math.ceil(n_sums / (rows * columns)) + count, rows, columns

    @property
    def n_parameters(self) -> int:
        odds = (self.n_components - 1) * int(np.isnan(self.fixed_line).sum())
        return self.components.n_parameters + odds + (self.background > -math.inf)

    def pass_cost(self, n_rows: int) -> float:
        each = regression_cost(n_rows, len(self.fixed_line))
        return self.components.pass_cost(n_rows) + self.n_components * each

    def workspace(self) -> GateWorkspace:
        k, size = self.n_components, len(self.fixed_line)
        return GateWorkspace(
            own=self.components.workspace(),
            thetas=np.zeros((3, *self.components.theta_shape)),
            lines=np.zeros((k, size)),
            priors=aligned_zeros(k + 2, BLOCK, LANES),
            packs=aligned_zeros(3, BLOCK, size, LANES),
            sums=np.zeros((k, size + 1, size + 1)),
            spare=np.zeros((size + 1, size + 1)),
        )

    def adopt(self, theta: Floats) -> Floats:
        start = np.zeros(self.theta_shape)
        own = self.components.convert(self.unwrap(theta)).reshape(len(theta), -1)
        start[: len(theta), 0] = np.hstack([self.lines(theta), own])
        return start

    def wrap(self, own: Floats) -> Floats:
        """Return the theta that has these parameters of the components, and a flat gate."""
        lines = np.zeros((len(own), len(self.fixed_line)))
        np.log(weights_of(own), out=lines[:, -1], where=weights_of(own) > 0)
        return np.hstack([lines, own.reshape(len(own), -1)])[:, None]

    def unwrap(self, theta: Floats) -> Floats:
        """Return the components' own part of theta."""
        rows, columns = self.own_shape  # another variant's theta differs in rows, or in one line
        shape = (1, -1) if rows == 1 else (-1, columns)
        return theta[:, 0, len(self.fixed_line) :].reshape(len(theta), *shape)

    def lines(self, theta: Floats) -> Floats:
        """Return a view of the log-odds' slopes and intercepts, of shape (k, g + 1)."""
        return theta[:, 0, : len(self.fixed_line)]

    def split_summary(self, summary: Floats) -> tuple[Floats, Floats]:
        """Return the gate's sums, as `GateWorkspace.sums`, and the components' summary."""
        k, size = self.n_components, len(self.fixed_line) + 1
        return summary.ravel()[: k * size * size].reshape(k, size, size), summary[-k - 1 :]

    def with_components(self, **changes: Any) -> Self:
        return self._replace(components=self.components._replace(**changes))


def _prepare(model: Gate, theta: Floats, extrapolated: bool, work: GateWorkspace) -> bool:
    own, offsets = work.thetas[_POINT], work.own.offsets[0]
    unwrap_lines(theta, own)
    if not constant.set_log_weights(own, model.background, offsets):
        return False
    fill(offsets[:-1], math.log(total_weight(own)))
    for j in range(len(theta)):
        for a in range(len(model.fixed_line)):
            theta[j, 0, a] = theta[j, 0, a] if math.isnan(model.fixed_line[a]) else 0.0
        copy(theta[j, 0], work.lines[j])
    is_mixture = family.prepare(model.components, own, extrapolated, work.own)
    wrap_lines(own, theta)
    return is_mixture


def _summarise(
    model: Gate, rows: Rows, weights: Floats, theta: Floats, summary: Floats, work: GateWorkspace
) -> None:
    own_summary = summary[-len(theta) - 1 :]
    copy(summary, work.sums)
    expectation.expect(model, rows, weights, work.thetas[_POINT], own_summary, work.own, work)
    flat_sums, flat_summary = work.sums.flat, summary.flat
    for i in range(work.sums.size):
        flat_summary[i] = flat_sums[i]


def _add_log_weights(model: Gate, x: Floats, scores: Floats, work: GateWorkspace) -> None:
    k, g, priors = len(work.lines), len(model.fixed_line) - 1, work.priors
    for pack in range(len(x)):
        top, total = broadcast(-math.inf), broadcast(0.0)
        for j in range(k):
            odds = linear(x, pack, x.shape[1] - g, g, work.lines[j])
            store(priors, (j, pack), odds)
            top = if_less(top, odds, odds, top)
        for j in range(k):
            odds = load(priors, (j, pack)) - top
            store(scores, (j, pack), load(scores, (j, pack)) - 2.0 * odds)
            store(priors, (j, pack), exp(odds))
            total += load(priors, (j, pack))
        excess, scale = 2.0 * log(total), 1.0 / total
        for j in range(k):
            store(scores, (j, pack), load(scores, (j, pack)) + excess)
            store(priors, (j, pack), load(priors, (j, pack)) * scale)
    bar_other_components(model.owners, k, x, x.shape[1] - g - 1, scores)


def _add_sums(model: Gate, x: Floats, responsibilities: Floats, work: GateWorkspace) -> None:
    """Add the sums of a Newton step, which is a weighted regression as in any logistic model."""
    k, g = len(work.lines), len(model.fixed_line) - 1
    staged, curvatures, masses = work.packs[2, : len(x)], work.priors[k], work.priors[k + 1]
    copy_columns(x, x.shape[1] - g, g, staged)
    for pack in range(len(x)):
        mass = broadcast(0.0)
        for j in range(k):
            mass += load(responsibilities, (j, pack))
        store(masses, pack, mass)
    for j in range(k):
        for pack in range(len(x)):
            prior, mass = load(work.priors, (j, pack)), load(masses, pack)
            curvature = mass * (prior * (1.0 - prior) + _LEAST_CURVATURE)
            surplus = load(responsibilities, (j, pack)) - mass * prior
            store(curvatures, pack, curvature)
            store(staged, (pack, g), surplus / (curvature + 1e-300))
        add_scatter(staged, curvatures, work.spare[-1], work.packs, work.sums[j])


def _update(
    model: Gate, theta: Floats, summary: Floats, warm_up: int, target: Floats, work: GateWorkspace
) -> bool:
    own, updated, size = work.thetas[_POINT], work.thetas[_OUT], len(model.fixed_line)
    own_summary, components = summary[-len(theta) - 1 :], model.components
    unwrap_lines(theta, own)
    if not family.update(components, own, own_summary, warm_up, model.bounded, updated, work.own):
        return False
    least_count = components.least_count if model.bounded else 0.0
    constant.counts_to_weights(updated, summary, model.fixed_line[:0], least_count)
    wrap_lines(updated, target)
    copy(summary, work.sums)
    for j in range(len(theta)):
        line, step = theta[j, 0, :size], target[j, 0, :size]
        if math.isnan(solve_step(work.sums[j], size - 1, model.fixed_line, work.spare, step)):
            return False
        # Half of Newton's step, since every component takes one: for two that is Newton's exactly.
        # Far from the top, curvature is no guide to a long step.
        trusted = 1.0 + 0.25 * math.sqrt(dot(line, line))
        share = min(0.5, trusted / (math.sqrt(dot(step, step)) + 1e-300))
        for a in range(size):
            step[a] = line[a] + share * step[a]
    return True


def _gradient(
    model: Gate, theta: Floats, summary: Floats, move: Floats, out: Floats, work: GateWorkspace
) -> None:
    own, own_move, own_out = work.thetas[_POINT], work.thetas[_MOVE], work.thetas[_OUT]
    unwrap_lines(theta, own)
    unwrap_lines(move, own_move)
    family.gradient(model.components, own, summary[-len(theta) - 1 :], own_move, own_out, work.own)
    wrap_lines(own_out, out)
    copy(summary, work.sums)
    g = len(model.fixed_line) - 1
    background = constant.background_growth(own, move, model.background)
    growth = total_weight(move) / total_weight(own) - background
    for j in range(len(theta)):
        for a in range(g + 1):
            out[j, 0, a] = residual_product(work.sums[j], g, a)
        out[j][WEIGHT] = summary[TOTAL_WEIGHT] * growth


def _is_admissible(model: Gate, theta: Floats, summary: Floats, work: GateWorkspace) -> bool:
    own = work.thetas[_OUT]
    unwrap_lines(theta, own)
    return family.is_admissible(model.components, own, summary[-len(theta) - 1 :], work.own)


def _separation(model: Gate, one: Floats, other: Floats) -> float:
    size, shape = len(model.fixed_line), model.own_shape
    return family.separation(
        model.components, one[0, size:].reshape(shape), other[0, size:].reshape(shape)
    )


def _propose(
    model: Gate,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: GateWorkspace,
) -> tuple[int, float]:
    """The components move as they would without a gate. One that has moved gets a new line."""
    own, g = work.thetas[_POINT], len(model.fixed_line) - 1
    unwrap_lines(theta, own)
    warm_up = family.propose(model.components, x, weights, own, attempt, stream, work.own)
    tilt = draws.below(stream, 2) / math.sqrt(g)
    for j in range(len(theta)):
        line, has_moved = theta[j, 0], own[j][WEIGHT] != theta[j][WEIGHT]
        for a in range(g):  # halved, since a sharp gate would keep every row where it is
            line[a] = 0.5 * line[a] + (tilt * draws.normal(stream) if has_moved else 0.0)
        line[g] = math.log(own[j][WEIGHT])
    constant.set_first_weights(own, model.background)
    wrap_lines(own, theta)
    return warm_up


protocol.prepare.register(Gate, _prepare)
protocol.summarise.register(Gate, _summarise)
protocol.update.register(Gate, _update)
protocol.gradient.register(Gate, _gradient)
protocol.is_admissible.register(Gate, _is_admissible)
protocol.separation.register(Gate, _separation)
protocol.propose.register(Gate, _propose)
expectation.add_log_weights.register(Gate, _add_log_weights)
expectation.add_mixing_sums.register(Gate, _add_sums)
