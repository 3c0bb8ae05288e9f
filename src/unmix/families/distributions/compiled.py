"""A distribution's functions, compiled as one that kernels call by its address.

So the search is compiled once for all distributions, and each compiles only its own few lines.
"""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.np.unsafe.ndarray import to_fixed_tuple

from unmix.families.distributions.distribution import Distribution
from unmix.numerics import elementary  # noqa: F401  (it teaches `math` about packs)
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import callback, inline, kernel
from unmix.numerics.packs import LANES, intrinsic, load, pack_count, store
from unmix.numerics.threads import map_in_threads, spans

# What is asked for. Values, weights and statistics come in packs.
LOG_DENSITIES = 0  # of the values given, into `out`
STATISTICS = 1  # of the values given, times the weights, added to one pack of `out` for each
UPDATE, SCORE = 2, 3  # from the averages given, into `out`; or for the first, the information
FROM_MOMENTS = 4  # from the mean and the variance given, into `out`
MEAN, VARIANCE = 5, 6  # returned

_ARRAY = types.CPointer(types.float64)
_SIGNATURE = types.float64(types.intp, _ARRAY, _ARRAY, _ARRAY, _ARRAY, types.intp)
_VALUES_A_TASK = 50_000

_distributions: dict[int, Distribution] = {}


@intrinsic
def call(
    _: Any,
    address: Any,
    request: Any,
    parameters: Any,
    given: Any,
    weights: Any,
    out: Any,
    n_packs: Any,
) -> Any:
    """Return the answer of the distribution at an address. The four arrays must be contiguous."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = zip(signature.args[2:6], values[2:6], strict=True)
        pointers = [context.make_array(kind)(context, builder, own).data for kind, own in arrays]
        arguments = [values[1], *pointers, values[6]]
        function = ir.FunctionType(ir.DoubleType(), [each.type for each in arguments])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)

    return types.float64(types.intp, types.intp, parameters, given, weights, out, types.intp), emit


def address_of(distribution: Distribution) -> int:
    """Return the distribution's address, which holds in this process only."""
    address = _compile(distribution).address
    _distributions[address] = distribution
    return address


def distribution_at(address: int) -> Distribution:
    """Return the distribution to which `address_of` gave this address."""
    return _distributions[address]


@functools.cache
def _compile(distribution: Distribution) -> Any:
    size, own = len(distribution.parameters), distribution
    log_kernel, log_normaliser, statistics = own.log_kernel, own.log_normaliser, own.statistics
    score, moments, from_moments = own.score, own.moments, own.from_moments
    step: Any = own.update or own.information
    first_shape, first_of_step = size - own.n_shapes, int(own.update is None)

    def answer(request: int, at: Any, given: Any, weights: Any, out: Any, n_packs: int) -> float:
        parameters: Any = to_fixed_tuple(carray(at, size), size)  # type: ignore[call-arg]
        values = carray(given, (n_packs, LANES))
        if request == LOG_DENSITIES:
            logs, constant = carray(out, (n_packs, LANES)), log_normaliser(*parameters)
            for pack in range(n_packs):
                store(logs, pack, log_kernel(load(values, pack), *parameters) + constant)
        elif request == STATISTICS:
            sums, factors = carray(out, (size, LANES)), carray(weights, (n_packs, LANES))
            for pack in range(n_packs):
                terms = statistics(load(values, pack), *parameters)
                for place in range(size):
                    store(sums, place, load(sums, place) + load(factors, pack) * terms[place])
        elif request in (MEAN, VARIANCE):
            mean, variance = moments(*parameters)
            return mean if request == MEAN else variance
        else:
            averages = to_fixed_tuple(carray(given, size), size)  # type: ignore[call-arg]
            if request == FROM_MOMENTS:
                _write(from_moments(given[0], given[1], *parameters[first_shape:]), out)
            elif request == UPDATE:  # the information takes no averages
                _write(step(*((averages,) + parameters)[first_of_step:]), out)  # noqa: RUF005
            else:
                _write(score(averages, *parameters), out)
        return 0.0

    functions = [log_kernel, log_normaliser, statistics, step, score, moments, from_moments]
    key = f"{own.name} {size} {own.support} {first_shape} {first_of_step}"
    try:
        return callback(answer, _SIGNATURE, key=key, depends_on=functions)
    except numba.core.errors.NumbaError as error:
        error.add_note(f"The functions of {own.name!r} must be as `unmix.Distribution` describes.")
        raise


@inline
def _write(found: Any, out: Any) -> None:
    for place in range(len(found)):
        out[place] = found[place]


def log_densities(distribution: Distribution, parameters: Floats, values: Floats) -> Floats:
    """Return log-densities, (m, k, n), from parameters (m, k, q) and possible values (m, n)."""
    (m, k, _), n = parameters.shape, values.shape[1]
    padded = np.empty((m, pack_count(n) * LANES))
    padded[:, :n], padded[:, n:] = values, values[:, :1]
    out, address = np.empty((m, k, padded.shape[1])), address_of(distribution)
    own = np.array(parameters, dtype=np.float64, order="C")
    map_in_threads(
        lambda span: _evaluate(address, own, padded, span.start, span.stop, out),
        spans(padded.shape[1], _VALUES_A_TASK),
    )
    return out[:, :, :n]


@kernel
def _evaluate(
    address: int, parameters: Floats, values: Floats, start: int, stop: int, out: Floats
) -> None:
    for i in range(len(parameters)):
        own, n_packs = values[i, start:], (stop - start) // LANES
        for j in range(parameters.shape[1]):
            call(address, LOG_DENSITIES, parameters[i, j], own, own, out[i, j, start:], n_packs)
