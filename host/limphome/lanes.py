"""A numba number type that holds one float32 for each of LANES candidates.

Code written for plain floats runs unchanged on it, in the processor's vector registers, so the
equations exist once and nothing depends on a loop vectoriser's mood. It has + - * /, abs, min,
max, math.sqrt and math.floor; `below` and `choose` stand in for comparisons and branches.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

# In compiled code: a float, or one float a lane.
Real = Any

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
_FAST = ("fast",)
_Emit = Callable[..., Any]


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"lanes{LANES}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


_lanes = _LanesType()


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    single = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), single, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _lane_wise(emit: _Emit, *argument_types: Any) -> Any:
    """The signature and code of an operation on lanes; plain numbers are spread over them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return _lanes(*argument_types), generate


def _define_unary(function: Callable[..., Any], emit: _Emit) -> None:
    operation = intrinsic(lambda _, a: _lane_wise(emit, a))
    overload(function, jit_options={"forceinline": True})(
        lambda a: (lambda a: operation(a)) if a == _lanes else None
    )


def _define_binary(function: Callable[..., Any], emit: _Emit) -> None:
    operation = intrinsic(lambda _, a, b: _lane_wise(emit, a, b))
    overload(function, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: operation(a, b)) if _lanes in (a, b) else None
    )


def _llvm_function(name: str) -> _Emit:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, [value])

    return emit


def _instruction(name: str) -> _Emit:
    return lambda builder, *values: getattr(builder, name)(*values, flags=_FAST)


def _pick(comparison: str) -> _Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


for _name, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv, operator.itruediv),
}.items():
    for _operator in _operators:
        _define_binary(_operator, _instruction(_name))
_define_binary(min, _pick("<"))
_define_binary(max, _pick(">"))
_define_unary(operator.neg, _instruction("fneg"))
_define_unary(abs, _llvm_function("fabs"))
_define_unary(math.sqrt, _llvm_function("sqrt"))
_define_unary(math.floor, _llvm_function("floor"))


@intrinsic  # type: ignore[untyped-decorator]
def spread(_: Any, number: Any) -> Any:
    """spread(number): the same value in every lane."""
    return _lane_wise(lambda builder, value: value, number)


@intrinsic  # type: ignore[untyped-decorator]
def below(_: Any, a: Any, b: Any) -> Any:
    """below(a, b): 1 in the lanes where a < b, and 0 in the others and for NaN."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        is_below = builder.fcmp_ordered("<", left, right)
        return builder.select(is_below, _VECTOR([1.0] * LANES), _VECTOR(None))

    return _lane_wise(emit, a, b)


@intrinsic  # type: ignore[untyped-decorator]
def choose(_: Any, flag: Any, a: Any, b: Any) -> Any:
    """choose(flag, a, b): a in the lanes where flag is positive, else b."""

    def emit(builder: Any, flags: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", flags, _VECTOR(None)), yes, no)

    return _lane_wise(emit, flag, a, b)


@intrinsic  # type: ignore[untyped-decorator]
def any_lane(_: Any, flag: Any) -> Any:
    """any_lane(flag): whether flag is positive in some lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(LANES)
        positive = builder.fcmp_ordered(">", values[0], _VECTOR(None))
        return builder.icmp_unsigned("!=", builder.bitcast(positive, bits), bits(0))

    return types.boolean(flag), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    block = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [block])


def _is_lane_array(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, block: Any) -> Any:
    """load(array, block): the block-th run of LANES values: the row, if rows are LANES long."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_lanes(array, block), generate) if _is_lane_array(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, block: Any, value: Any) -> Any:
    """store(array, block, value): the reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _as_vector(context, builder, values[2], signature.args[2])
        builder.store(vector, _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return (types.none(array, block, value), generate) if _is_lane_array(array) else None
