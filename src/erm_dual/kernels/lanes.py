"""A value of LANES floats, which LLVM keeps in SIMD registers. Only compiled code can use it.

Numba vectorizes only an innermost loop, so it cannot hold a row of sums in registers by itself.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from erm_dual.arrays import Floats
from erm_dual.compiled.intrinsics import intrinsic

#: Eight AVX2 registers: enough independent sums to hide the latency of a multiply-add.
LANES = 32
_VECTOR, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no load of lanes straddles two."""
    room = np.empty(size + 7)
    return room[-room.ctypes.data % 64 // 8 :][:size]


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    one = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, LANES)(None))


@intrinsic
def multiply_add(typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, where a float64 stands for itself in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y, z = (_spread(builder, value) for value in values)
        return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])

    return _LANES(x, y, z), generate


@intrinsic
def add_to_exponent(typing: Any, x: Any, k: Any) -> Any:
    """x times 2 to the power of the integer in k's lowest bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, k = (builder.bitcast(value, _INTEGERS) for value in values)
        return builder.bitcast(builder.add(x, builder.shl(k, _INTEGERS([52] * LANES))), _VECTOR)

    return _LANES(x, k), generate


@intrinsic
def load(typing: Any, array: Any, first: Any) -> Any:
    """array[first : first + LANES], in flat positions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _LANES(array, first), generate


@intrinsic
def store(typing: Any, lanes: Any, array: Any, first: Any) -> Any:
    """array[first : first + LANES] = lanes, in flat positions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[0], _address(context, builder, array, *values[1:]), align=8)
        return context.get_dummy_value()

    return types.void(lanes, array, first), generate
