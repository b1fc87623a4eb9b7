"""Operations on scalars, with the result types, exceptions and range that they have in Python.

Result types come from applying the real operation to a sample of each operand class. Every
integer is guarded to lie within ±2⁵³, where 64-bit integers and floats both hold it exactly.
"""

import functools
import itertools
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rlcourse.core.jit.translation.emitter import Emitter, cast_scalar
from rlcourse.core.jit.translation.values import FLOAT, INT, RANKS, Rank, Scalar, Unsupported, Value

type Operator = Callable[..., Any]

INTEGER_LIMIT = 2**53
COMPARISONS: dict[Operator, str] = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
_SYMBOLS: dict[Operator, str] = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.and_: "&",
    operator.or_: "|",
    operator.xor: "^",
}
_BOOLEAN_EQUIVALENTS: dict[Operator, Operator] = {
    operator.add: operator.or_,
    operator.mul: operator.and_,
}
# An integer that is held as a float can become −0.0, which would flip the sign of 1 / 0.
_ZERO_SIGN_IS_UNCERTAIN = object()


def create_literal(number: Any) -> Value:
    cls = type(number)
    if RANKS[cls] == Rank.FLOAT:
        code = repr(float(number)).replace("inf", "np.inf").replace("nan", "np.nan")
        return Value(f"({code})", Scalar.from_classes(cls))
    if abs(int(number)) >= INTEGER_LIMIT:
        raise Unsupported(f"the integer {number} is too large")
    return Value(f"({number})", Scalar(frozenset([cls]), int(number)))


def infer_result(function: Operator, *operands: Value) -> Scalar:
    if not all(isinstance(operand.type, Scalar) for operand in operands):
        raise Unsupported
    return _sample_result(function, *(operand.type.classes for operand in operands))


@functools.cache
def _sample_result(function: Operator, *operand_classes: frozenset[type]) -> Scalar:
    try:
        with warnings.catch_warnings(action="error"):
            classes = {
                type(function(*(cls(1) for cls in combination)))
                for combination in itertools.product(*operand_classes)
            }
    except TypeError, Warning:
        raise Unsupported from None
    # For NumPy's booleans, + and ~ are logical operations. For any other class they are not.
    is_ambiguous = np.bool_ in classes and not classes <= {bool, np.bool_}
    if is_ambiguous or not classes <= RANKS.keys():
        raise Unsupported
    return Scalar(frozenset(classes))


def assign_checked(out: Emitter, code: str, result: Scalar) -> Value:
    """Evaluate `code`, and guard the range of a result that may be an integer."""
    value = out.assign(code, result)
    if result.classes & {int, np.int64}:
        magnitude = f"abs({value.code})"
        out.emit_guard(
            f"{magnitude} < {INTEGER_LIMIT}"
            if result.has_one_rank
            else f"not {float(INTEGER_LIMIT)} <= {magnitude} < np.inf"
        )
        if not result.has_one_rank:
            out.inference.set_flag(_ZERO_SIGN_IS_UNCERTAIN)
    return value


def apply_binary(out: Emitter, function: Operator, a: Value, b: Value) -> Value:
    result = infer_result(function, a, b)
    if function in COMPARISONS:
        if a.type.constant is not None and b.type.constant is not None:
            outcome = function(a.type.constant, b.type.constant)
            return Value(repr(outcome), Scalar(result.classes, outcome))
        x, y = (cast_scalar(operand, max(a.type.rank, b.type.rank)) for operand in (a, b))
        return out.assign(f"{x} {COMPARISONS[function]} {y}", result)
    if function is operator.pow:
        return _raise_to_power(out, a, b, result)
    if result.rank == Rank.BOOL:
        function = _BOOLEAN_EQUIVALENTS.get(function, function)
    x, y = cast_scalar(a, result.rank), cast_scalar(b, result.rank)
    if function in (operator.floordiv, operator.mod):
        out.emit_guard(f"{y} != 0 and math.isfinite({x}) and math.isfinite({y})")
    elif function is operator.truediv:
        if float in result.classes or _ZERO_SIGN_IS_UNCERTAIN in out.inference.flags:
            out.emit_guard(f"{y} != 0")
    elif function is operator.mul and result.rank == Rank.INT:
        out.emit_guard(f"abs(np.float64({x}) * {y}) < {float(INTEGER_LIMIT)}")
    return assign_checked(out, f"{x} {_SYMBOLS[function]} {y}", result)


def _raise_to_power(out: Emitter, base: Value, exponent: Value, result: Scalar) -> Value:
    x, y = cast_scalar(base, Rank.FLOAT), cast_scalar(exponent, Rank.FLOAT)
    may_be_negative = exponent.type.constant is None or exponent.type.constant < 0
    if may_be_negative and np.int64 in result.classes:
        out.emit_guard(f"{y} >= 0")
    if may_be_negative and int in result.classes:  # 2 ** -1 is a float
        result = Scalar(result.classes | {float})
    power = assign_checked(out, f"{x} ** {y}", Scalar(result.classes | {np.float64}))
    if result.classes != {np.float64} or _ZERO_SIGN_IS_UNCERTAIN in out.inference.flags:
        out.emit_guard(f"math.isfinite({power.code})")  # Python raises, or returns a complex number
    else:
        out.emit_guard(
            f"{x} != -np.inf and ({x} != 0 or {y} != 0.5)"
        )  # NumPy may use sqrt for ** 0.5
    return out.assign(cast_scalar(power, result.rank), result)


def apply_unary(out: Emitter, function: Operator, operand: Value) -> Value:
    result = infer_result(function, operand)
    x = cast_scalar(operand, result.rank)
    if function is operator.neg and operand.type.constant is not None and result == INT:
        return create_literal(-operand.type.constant)
    if function is operator.neg:
        return assign_checked(out, f"-{x}", result)
    if function is operator.invert:
        return assign_checked(out, f"not {x}" if result.rank == Rank.BOOL else f"~{x}", result)
    is_identity = function is operator.pos or result.rank == Rank.BOOL
    return out.assign(x if is_identity else f"abs({x})", result)


def apply_ufunc(out: Emitter, ufunc: np.ufunc, *operands: Value) -> Value:
    """Apply a NumPy function that Numba implements for floats, and that never raises."""
    result = infer_result(ufunc, *operands)
    arguments = ", ".join(cast_scalar(operand, Rank.FLOAT) for operand in operands)
    return assign_checked(
        out, f"{result.rank.dtype_code}(np.{ufunc.__name__}({arguments}))", result
    )


def apply_math(out: Emitter, function: Operator, *operands: Value) -> Value:
    """Apply a function of `math`, which raises where NumPy would return infinity or NaN."""
    result = infer_result(function, *operands)
    arguments = ", ".join(cast_scalar(operand, Rank.FLOAT) for operand in operands)
    if result.rank == Rank.INT:
        name = {math.floor: "floor", math.ceil: "ceil", math.trunc: "trunc"}.get(function, "rint")
        return convert_scalar(out, int, out.assign(f"np.{name}({arguments})", FLOAT))
    value = out.assign(f"math.{function.__name__}({arguments})", result)
    if result.rank == Rank.FLOAT:
        out.emit_guard(f"math.isfinite({value.code})")
    return value


def convert_scalar(out: Emitter, cls: type, value: Value) -> Value:
    """Translate `cls(value)`, for one of the six scalar classes."""
    code = cast_scalar(value, RANKS[cls])
    if RANKS[cls] == Rank.INT and value.type.rank == Rank.FLOAT:
        out.emit_guard(f"abs({value.code}) < {float(INTEGER_LIMIT)}")
    return (
        Value(code, Scalar.from_classes(cls))
        if code == value.code
        else out.assign(code, Scalar.from_classes(cls))
    )


def select_scalar(out: Emitter, condition: Value, a: Value, b: Value) -> Value:
    """Translate one element of `np.where`, which promotes `a` and `b` to a common dtype."""
    result = infer_result(np.maximum, a, b)
    test, x, y = map(cast_scalar, (condition, a, b), (Rank.BOOL, *[result.rank] * 2), strict=True)
    return out.assign(f"{x} if {test} else {y}", result)


def require_integer(value: Value) -> str:
    """Return the code of an index or size. A boolean is refused: NumPy reads it as a mask."""
    if not isinstance(value.type, Scalar) or not value.type.classes <= {int, np.int64}:
        raise Unsupported
    return value.code


def check_index(out: Emitter, index: Value, length: str) -> str:
    """Guard `index` against `length`, and return its code."""
    code = require_integer(index)
    out.emit_guard(f"-{length} <= {code} < {length}")
    return code
