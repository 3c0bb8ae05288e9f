"""Sixteen numbers that a kernel handles as one.

A pack takes the place of a float in a kernel's arithmetic and stays in vector registers on any
processor. Rows are stored pack by pack, so kernels have no remainder loops, and their speed does
not rest on a compiler's decision to vectorise.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from unmix.numerics.arrays import Floats

LANES = 16
Pack = Any  # exists only inside kernels

# Callers leave out an intrinsic's first argument, which its type hints do not know.
intrinsic: Callable[..., Callable[..., Any]] = numba.extending.intrinsic

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_CACHE_LINE = 64


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + _CACHE_LINE // 8)
    start = -room.ctypes.data % _CACHE_LINE // 8
    return room[start : start + size].reshape(shape)


def pack_count(n_rows: int) -> int:
    return -(-n_rows // LANES)


def to_packs(values: Floats) -> Floats:
    """Lay out (n,) as (packs, LANES), or (n, d) as (packs, d, LANES), padded with zeros."""
    whole, rest = divmod(len(values), LANES)
    packs = aligned_zeros(pack_count(len(values)), *values.shape[1:], LANES)
    by_row = packs.swapaxes(1, -1)
    by_row[:whole] = values[: whole * LANES].reshape(whole, *by_row.shape[1:])
    if rest:
        by_row[whole, :rest] = values[whole * LANES :]
    return packs


class _PackType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Pack")


_PACK = _PackType()


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack_type: Any) -> None:
        super().__init__(manager, pack_type, _DOUBLES)


def _lanes(indices: Any) -> ir.Constant:
    indices = list(indices)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)


def _as_packs(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Repeat each scalar argument across the lanes."""
    packs = []
    for value, kind in zip(values, signature.args, strict=True):
        if kind != _PACK:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _lanes([0] * LANES))
        packs.append(value)
    return packs


def is_pack(kind: Any) -> bool:
    """Return whether one of numba's types is that of a pack."""
    return isinstance(kind, _PackType)


def _define_operator(symbols: tuple[Any, Any], instruction: str) -> None:
    def infer(_: Any) -> Callable[..., Any]:
        return lambda left, right: _PACK if _PACK in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_packs(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(infer)
        for pair in ((_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType)):
            lower_builtin(symbol, *pair)(emit)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of (builder, *packs) into numba's form of code generator."""
    return lambda context, builder, signature, values: emit(
        builder, *_as_packs(context, builder, signature, values)
    )


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point at ``array[*index, 0]``, given the array and the index as first arguments."""
    array_type, index_type = signature.args[:2]
    index = (
        cgutils.unpack_tuple(builder, values[1])
        if isinstance(index_type, types.BaseTuple)
        else [values[1]]
    )
    array = context.make_array(array_type)(context, builder, values[0])
    index.append(context.get_constant(types.intp, 0))
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, _DOUBLES.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read ``array[index]``, where only the last axis, of length LANES, is left open."""
    return _PACK(array, index), lambda *call: call[1].load(_address(*call), align=8)


@intrinsic
def store(_: Any, array: Any, index: Any, pack: Any) -> Any:
    """Write what `load` reads."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, index, _PACK), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Return one number in every lane."""
    return _PACK(number), _lanewise(lambda builder, pack: pack)


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``then if left < right else otherwise``, lane by lane."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _PACK(left, right, then, otherwise), _lanewise(emit)


@intrinsic
def add_lanes(_: Any, pack: Any) -> Any:
    """The sum of a pack's numbers."""

    def emit(builder: Any, pack: Any) -> Any:
        while (half := pack.type.count // 2) > 0:
            low = builder.shuffle_vector(pack, pack, _lanes(range(half)))
            high = builder.shuffle_vector(pack, pack, _lanes(range(half, 2 * half)))
            pack = builder.fadd(low, high)
        return builder.extract_element(pack, ir.IntType(32)(0))

    return types.float64(_PACK), _lanewise(emit)


@intrinsic
def square_root(_: Any, pack: Any) -> Any:
    def emit(builder: Any, pack: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        name = f"llvm.sqrt.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [pack])

    return _PACK(_PACK), _lanewise(emit)


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2 to the power of whole numbers between -1022 and 1023."""

    def emit(builder: Any, exponent: Any) -> Any:
        # Adding 2**52 moves a whole number into the lowest bits of a float.
        low = builder.fadd(exponent, _DOUBLES(2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
        bits = builder.shl(builder.bitcast(low, _WORDS), _WORDS(_MANTISSA_BITS))
        return builder.bitcast(bits, _DOUBLES)

    return _PACK(_PACK), _lanewise(emit)


@intrinsic
def binary_exponent(_: Any, pack: Any) -> Any:
    """floor(log2) of positive numbers."""

    def emit(builder: Any, pack: Any) -> Any:
        biased = builder.lshr(builder.bitcast(pack, _WORDS), _WORDS(_MANTISSA_BITS))
        narrow = builder.trunc(biased, ir.VectorType(ir.IntType(32), LANES))
        return builder.fsub(builder.sitofp(narrow, _DOUBLES), _DOUBLES(float(_EXPONENT_BIAS)))

    return _PACK(_PACK), _lanewise(emit)
