"""A response's functions, compiled as one that kernels call by its address, on a block of rows."""

import functools
from typing import Any

import numpy as np
from numba import carray, types
from numba.np.unsafe.ndarray import to_fixed_tuple

from unmix.families.distributions.compiled import call
from unmix.families.regression.general.response import Response
from unmix.families.regression.general.responses import RESPONSES
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.kernel import callback, inline, kernel
from unmix.numerics.packs import LANES, broadcast, load, store

LOG_DENSITIES, DERIVATIVES = range(2)  # what is asked for

# Layers of a block. A log-density is answered in the first for slopes.
_MOST_PARAMETERS = 4
RESPONSE, ETA, EXTRA, SLOPES = range(4)
CURVATURES = SLOPES + _MOST_PARAMETERS
LAYERS = CURVATURES + _MOST_PARAMETERS

_SIGNATURE = types.float64(types.intp, *[types.CPointer(types.float64)] * 4, types.intp)

_names: dict[int, str] = {}


@inline
def ask(address: int, request: int, tail: Floats, block: Floats, n_packs: int) -> None:
    """Have a response answer in the block. `tail` is a law's line from its intercept on."""
    call(address, request, tail, block, block, block, n_packs)


def address_of(name: str) -> int:
    """Return the address of the response with this name, which holds in this process only."""
    address = _compile(RESPONSES[name]).address
    _names[address] = name
    return address


def name_at(address: int) -> str:
    """Return the name to which `address_of` gave this address."""
    return _names[address]


@functools.cache
def _compile(response: Response) -> Any:
    size, is_even = len(response.shapes) + 1, response.is_even
    log_density, slopes, curvatures = response.log_density, response.slopes, response.curvatures

    def answer(request: int, tail: Any, given: Any, _: Any, __: Any, n_packs: int) -> float:
        shapes: Any = to_fixed_tuple(carray(tail, size), size)[1:]  # type: ignore[call-arg]
        block, zero = carray(given, (LAYERS, BLOCK, LANES)), broadcast(0.0)
        if request == LOG_DENSITIES:
            for pack in range(n_packs):
                y, eta, extra = _row(block, pack)
                store(block, (SLOPES, pack), log_density(y, eta, extra, *shapes))
            return 0.0
        information = curvatures(zero, zero, zero, *shapes)
        for pack in range(n_packs):
            y, eta, extra = _row(block, pack)
            terms = slopes(y, eta, extra, *shapes)
            if not is_even:
                information = curvatures(y, eta, extra, *shapes)
            for place in range(size):
                store(block, (SLOPES + place, pack), terms[place])
                store(block, (CURVATURES + place, pack), zero + information[place])
        return 0.0

    functions = [log_density, slopes, curvatures, *response.helpers]
    return callback(answer, _SIGNATURE, key=response.name, depends_on=functions)


@inline
def _row(block: Floats, pack: int) -> tuple[Any, Any, Any]:
    return load(block, (RESPONSE, pack)), load(block, (ETA, pack)), load(block, (EXTRA, pack))


def log_densities(
    response: Response, y: Floats, eta: Floats, extra: Floats, shapes: Floats
) -> Floats:
    """Return log-densities, (n, k), from linear predictors (n, k) and shapes (k, s)."""
    out = np.array(eta.T, order="C")
    tails = np.ascontiguousarray(np.column_stack([np.zeros(len(shapes)), shapes]))
    given = np.array([y, extra], dtype=np.float64)
    _evaluate(address_of(response.name), given, tails, np.ones((LAYERS, BLOCK, LANES)), out)
    return out.T


@kernel
def _evaluate(address: int, given: Floats, tails: Floats, block: Floats, eta: Floats) -> None:
    layers = block.reshape(LAYERS, BLOCK * LANES)
    for start in range(0, given.shape[1], BLOCK * LANES):
        size = min(BLOCK * LANES, given.shape[1] - start)
        for j in range(len(tails)):
            for i in range(size):
                layers[RESPONSE, i], layers[EXTRA, i] = given[0, start + i], given[1, start + i]
                layers[ETA, i] = eta[j, start + i]
            ask(address, LOG_DENSITIES, tails[j], block, -(-size // LANES))
            for i in range(size):
                eta[j, start + i] = layers[SLOPES, i]
