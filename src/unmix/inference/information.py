"""The observed information, and a check that the likelihood is the parabola that it describes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.layout import LOGLIK
from unmix.engine.problem import Source
from unmix.inference.coordinates import ModelCoordinates
from unmix.numerics.arrays import Floats

# From a model and its theta to the reported parameters, on their transformed scales.
Describe = Callable[[Any, Floats], Floats]

MOST_PROBES = 30  # parameters whose intervals' ends are visited
_STEP = 1e-3
_PROBED_ERRORS = 2.0
_LEAST_CURVATURE = 1e-9  # of the information, scaled to a unit diagonal


class Curvature(NamedTuple):
    root: Floats  # (q, p): times its transpose, the covariance of the transformed parameters
    distortion: float  # the worst ratio between the likelihood's fall and the parabola's


def measure_curvature(
    source: Source, coordinates: ModelCoordinates, describe: Describe
) -> Curvature | None:
    """Return differences of the exact gradient, or None if the surface does not curve down."""
    if not coordinates.size:
        return Curvature(np.zeros((len(describe(*coordinates.place(np.zeros(0)))), 0)), 1.0)

    def visit(point: Floats) -> Floats:
        model, theta = coordinates.place(point)
        slope = coordinates.slope(point, source.summarise([(model, theta)])[0], source)
        return np.concatenate([slope, describe(model, theta)])

    steps = _STEP * np.eye(coordinates.size)
    ahead, behind = np.array([[visit(step) for step in side] for side in (steps, -steps)])
    hessian, jacobian = np.split((ahead - behind).T / (2 * _STEP), [coordinates.size])
    root = _inverse_root(-(hessian + hessian.T) / 2)
    if root is None:
        return None
    jacobian[np.abs(jacobian).max(axis=1) < 1e-10 * np.abs(ahead[0, coordinates.size :])] = 0.0
    slope = (ahead + behind)[:, : coordinates.size].mean(axis=0) / 2
    if not (reported := jacobian @ root).any():
        return Curvature(reported, 1.0)
    return Curvature(reported, _distortion(source, coordinates, slope, _probes(reported) @ root.T))


def _inverse_root(information: Floats) -> Floats | None:
    if not (np.isfinite(information).all() and (information.diagonal() > 0).all()):
        return None
    scales = information.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(information * np.outer(scales, scales))
    return scales[:, None] * vectors / np.sqrt(values) if values[0] > _LEAST_CURVATURE else None


def _probes(reported: Floats) -> Floats:
    """Return unit directions, each moving one parameter most for a given fall of the parabola."""
    moving = reported[reported.any(axis=1)]
    chosen = moving[np.unique(np.linspace(0, len(moving) - 1, MOST_PROBES).astype(int))]
    chosen = chosen / np.abs(chosen).max(axis=1, keepdims=True)
    return chosen / np.linalg.norm(chosen, axis=1, keepdims=True)


def _distortion(
    source: Source, coordinates: ModelCoordinates, slope: Floats, directions: Floats
) -> float:
    def loglik(point: Floats) -> float:
        is_near = np.abs(point).max() < 20
        return source.summarise([coordinates.place(point)])[0][LOGLIK] if is_near else -math.inf

    ends = _PROBED_ERRORS * np.vstack([directions, -directions])
    # The slope is not quite zero if the rows are a sample of those that were fitted.
    falls = (
        loglik(np.zeros(coordinates.size)) + ends @ slope - np.array([loglik(end) for end in ends])
    )
    ratios = falls / (_PROBED_ERRORS**2 / 2)
    return float(max(ratios.max(), 1 / ratios.min())) if ratios.min() > 0 else math.inf
