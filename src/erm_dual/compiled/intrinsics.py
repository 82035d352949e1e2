"""Machine operations for which Numba has no spelling. Only compiled code can call them."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

_BYTES = ir.IntType(8).as_pointer()
_INT32 = ir.IntType(32)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], extending.intrinsic(definition))


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address` on a tuple of scalars and arrays (passed as pointers).

    A kernel that receives its callee as an address is compiled, and cached, once for all callees.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        callee = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
        return builder.call(builder.inttoptr(values[0], callee.as_pointer()), operands)

    return types.float64(address, arguments), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        target = builder.bitcast(builder.gep(data, [values[1]]), _BYTES)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, is_data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [target, read, keep, is_data])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with a single rounding."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fma(*values)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic
def bits_of(typing: Any, x: Any) -> Any:
    """The 64 bits of a float, as an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The float that has these 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.DoubleType())

    return types.float64(types.int64), generate
