"""Tuples, lists, sets, dictionaries and ranges, and iteration over them and over arrays."""

import contextlib
import functools
from collections import abc

import numba

from rlcourse.core.jit.translation.emitter import Emitter, format_tuple, unpack_tuple
from rlcourse.core.jit.translation.scalars import (
    check_index,
    convert_scalar,
    create_literal,
    require_integer,
)
from rlcourse.core.jit.translation.values import (
    BOOL,
    CONTAINER,
    INT,
    NONE,
    UNKNOWN,
    Array,
    Dict,
    Iterator,
    List,
    Range,
    Scalar,
    Set,
    Tuple,
    Type,
    TypeVariable,
    Unsupported,
    Value,
)

SIZE_LIMIT = 10**8  # entries in one array or list; beyond it, Python decides whether they fit


def create_tuple(out: Emitter, items: abc.Sequence[Value]) -> Value:
    return out.assign(format_tuple([x.code for x in items]), Tuple(tuple(x.type for x in items)))


def _format_default(element: Type) -> str:
    """Return a literal from which Numba infers `element`. Containers hold no arrays."""
    match element:
        case Scalar(is_array=False):
            return f"{element.rank.dtype_code}(0)"
        case Tuple(items):
            return format_tuple([_format_default(item) for item in items])
    raise Unsupported


def _get_numba_type(element: Type) -> object:
    if isinstance(element, Tuple):
        return numba.types.Tuple([_get_numba_type(item) for item in element.items])
    if not isinstance(element, Scalar) or element.is_array:
        raise Unsupported
    return numba.from_dtype(element.rank.numpy_class)


def _convert_element(out: Emitter, variable: TypeVariable, value: Value) -> str:
    _format_default(value.type)
    out.inference.widen(variable, _discard_constants(value.type))
    return out.convert(value, variable.type)


def _discard_constants(element: Type) -> Type:
    if isinstance(element, Tuple):
        return Tuple(tuple(map(_discard_constants, element.items)))
    return Scalar(element.classes) if isinstance(element, Scalar) else element


def _convert_key(out: Emitter, variable: TypeVariable, key: Value) -> str:
    """Keys are integers or tuples of them, which compare in Numba as they do in Python."""
    for part in unpack_tuple(key) if isinstance(key.type, Tuple) else [key]:
        require_integer(part)
    return _convert_element(out, variable, key)


def create_list(out: Emitter, items: abc.Iterable[Value] = ()) -> Value:
    element, out.allocates = out.get_type_variable(List), True
    result = out.assign(f"[{_format_default(element.type)}]", List(element))
    out.emit(f"{result.code}.clear()")
    for item in items:
        append_item(out, result, item)
    return result


def append_item(out: Emitter, items: Value, item: Value) -> None:
    out.emit_guard(f"len({items.code}) < {SIZE_LIMIT}")
    out.emit(f"{items.code}.append({_convert_element(out, items.type.element, item)})")


def append_in_place(out: Emitter, items: Value, item: Value, /) -> Value:
    out.writes.append(CONTAINER)
    append_item(out, items, item)
    return NONE


def pop_item(out: Emitter, items: Value, index: Value | None = None, /) -> Value:
    code = check_index(out, index or create_literal(-1), f"len({items.code})")
    out.writes.append(CONTAINER)
    return out.assign(f"{items.code}.pop({code})", items.type.element.type)


def create_set(out: Emitter) -> Value:
    key, out.allocates = out.get_type_variable(Set), True
    if (
        key in out.inference.flags
    ):  # It is iterated over, so a dictionary keeps the insertion order.
        key_type, value_type = map(out.add_constant, (_get_numba_type(key.type), numba.boolean))
        return out.assign(f"Dict.empty({key_type}, {value_type})", Set(key))
    result = out.assign(f"{{{_format_default(key.type)}}}", Set(key))
    out.emit(f"{result.code}.pop()")
    return result


def add_key(out: Emitter, keys: Value, key: Value, /) -> Value:
    out.writes.append(CONTAINER)
    code, is_ordered = _convert_key(out, keys.type.key, key), keys.type.key in out.inference.flags
    out.emit(f"{keys.code}[{code}] = True" if is_ordered else f"{keys.code}.add({code})")
    return NONE


def create_dict(out: Emitter) -> Value:
    variables, out.allocates = [out.get_type_variable((Dict, i)) for i in range(2)], True
    key, value = (out.add_constant(_get_numba_type(variable.type)) for variable in variables)
    return out.assign(f"Dict.empty({key}, {value})", Dict(*variables))


def contains_key(out: Emitter, keys: Value, key: Value) -> Value:
    return out.assign(f"{_convert_key(out, keys.type.key, key)} in {keys.code}", BOOL)


def create_range(out: Emitter, *arguments: Value) -> Value:
    codes = [require_integer(argument) for argument in arguments]
    match codes:
        case [stop]:
            return out.assign(f"(0, max({stop}, 0), 1)", Range())
        case [start, stop]:
            return out.assign(f"({start}, max({stop} - {start}, 0), 1)", Range())
        case [start, stop, step]:
            out.emit_guard(f"{step} != 0")
            return out.assign(
                f"({start}, max(-(({start} - {stop}) // {step}), 0), {step})", Range()
            )
    raise Unsupported


def get_length(out: Emitter, value: Value, /) -> Value:
    match value.type:
        case Tuple(items):
            return create_literal(len(items))
        case Range():
            return out.assign(f"{value.code}[1]", INT)
        case Array() | List() | Set() | Dict():
            return out.assign(f"len({value.code})", INT)
    raise Unsupported


def iterate(out: Emitter, value: Value) -> Iterator:
    if isinstance(value.type, Iterator):
        return value.type
    code = out.assign(value.code, value.type).code  # The loop's body may rebind the variable.
    match value.type:
        case Array(element, unit_axes, origins):
            item = Array(element, unit_axes[1:], origins) if unit_axes[1:] else element
            return Iterator(f"len({code})", lambda i: out.assign(f"{code}[{i}]", item))
        case List(variable):
            return Iterator(f"len({code})", lambda i: out.assign(f"{code}[{i}]", variable.type))
        case Range():
            return Iterator(f"{code}[1]", lambda i: out.assign(f"{code}[0] + {i} * {code}[2]", INT))
        case Tuple(items) if items:
            merged = functools.reduce(out.inference.merge, items)
            _format_default(merged)
            parts = [out.convert(part, merged) for part in unpack_tuple(value)]
            code = out.assign(format_tuple(parts), value.type).code
            return Iterator(str(len(items)), lambda i: out.assign(f"{code}[{i}]", merged))
        case Dict(key) | Set(key):
            keys = out.assign(f"list({code}.keys())", List(key)).code
            if isinstance(value.type, Set):
                out.inference.set_flag(key)
                keys = out.assign(f"order_like_set({keys})", List(key)).code
            # A loop that adds a key reaches one more index, and Python raises there.
            return Iterator(
                f"len({code})", lambda i: _get_key(out, code, Value(keys, List(key)), i)
            )
    raise Unsupported


def _get_key(out: Emitter, dictionary: str, keys: Value, index: str) -> Value:
    out.emit_guard(f"len({dictionary}) == len({keys.code})")
    return out.assign(f"{keys.code}[{index}]", keys.type.element.type)


def iterate_dict(out: Emitter, dictionary: Value, /, *, with_keys: bool) -> Value:
    """Translate `.items()`, or `.values()` without `with_keys`."""
    dictionary = out.assign(dictionary.code, dictionary.type)
    keys = iterate(out, dictionary)

    def get_entry(index: str) -> Value:
        key = keys.get_item(index)
        value = get_item(out, dictionary, key)
        return create_tuple(out, [key, value]) if with_keys else value

    return Value("", Iterator(keys.length, get_entry))


@contextlib.contextmanager
def iterate_items(out: Emitter, iterator: Iterator) -> abc.Iterator[Value]:
    """Emit into a loop whose body does not change the iterator's length, and yield its item."""
    out.emit_guard(f"{iterator.length} < {SIZE_LIMIT}")
    with out.emit_range_loop(iterator.length) as index:
        yield iterator.get_item(index)


def collect_list(out: Emitter, iterable: Value) -> Value:
    result = create_list(out)
    with iterate_items(out, iterate(out, iterable)) as item:
        append_item(out, result, item)
    return result


def enumerate_items(out: Emitter, iterable: Value, /, start: Value | None = None) -> Value:
    inner = iterate(out, iterable)
    offset = out.assign(require_integer(start), INT).code if start else "0"

    def get_pair(index: str) -> Value:
        return create_tuple(out, [Value(f"{index} + {offset}", INT), inner.get_item(index)])

    return Value("", Iterator(inner.length, get_pair, inner.is_evaluated))


def zip_items(out: Emitter, first: Value, /, *others: Value, strict: Value | None = None) -> Value:
    inners = [iterate(out, iterable) for iterable in (first, *others)]
    lengths = [inner.length for inner in inners]
    is_strict = strict is not None and getattr(strict.type, "constant", None) != 0

    def emit_length_guard() -> None:
        if is_strict and others:
            out.emit_guard(" == ".join(lengths))

    def get_tuple(index: str) -> Value:
        emit_length_guard()
        return create_tuple(out, [inner.get_item(index) for inner in inners])

    emit_length_guard()
    length = f"min({', '.join(lengths)})" if others else lengths[0]
    if is_strict and others:  # If a list's length changes, the guard in `get_tuple` must run.
        length = f"max({', '.join(lengths)})"
    return Value("", Iterator(length, get_tuple, any(inner.is_evaluated for inner in inners)))


def reverse_items(out: Emitter, sequence: Value, /) -> Value:
    if not isinstance(sequence.type, Array | List | Range | Tuple):
        raise Unsupported
    inner = iterate(out, sequence)
    length = out.assign(inner.length, INT).code

    def get_reversed(index: str) -> Value:
        out.emit_guard(f"{length} - {index} <= {inner.length}")
        return inner.get_item(f"({length} - 1 - {index})")

    return Value("", Iterator(length, get_reversed))


def get_item(out: Emitter, container: Value, key: Value) -> Value:
    match container.type:
        case Tuple(items) if isinstance(key.type, Scalar) and key.type.constant is not None:
            require_integer(key)
            if not -len(items) <= key.type.constant < len(items):
                raise Unsupported
            return out.assign(*unpack_tuple(container)[key.type.constant])
        case Dict(_, value):
            out.emit_guard(contains_key(out, container, key).code)
            return out.assign(f"{container.code}[{key.code}]", value.type)
        case Tuple() | List() | Range():
            sequence = iterate(out, container)
            index = check_index(out, key, sequence.length)
            return sequence.get_item(f"({index} + ({index} < 0) * {sequence.length})")
        case _ if container.type == UNKNOWN:
            return container
    raise Unsupported


def get_slice(out: Emitter, container: Value, bounds: abc.Sequence[Value]) -> Value:
    codes = format_slice(out, bounds)
    match container.type:
        case List(element):
            # The copy has the same representation, so the two lists share one element type.
            return out.assign(f"{container.code}[{':'.join(codes)}]", List(element))
        case Range():
            start, length, step = (f"{container.code}[{i}]" for i in range(3))
            arguments = ", ".join(code or "None" for code in codes)
            indices = Value(f"slice({arguments}).indices({length})", Tuple((INT,) * 3))
            inner = create_range(out, *unpack_tuple(out.assign(*indices))).code
            return out.assign(
                f"({start} + {inner}[0] * {step}, {inner}[1], {inner}[2] * {step})", Range()
            )
    raise Unsupported


def format_slice(out: Emitter, bounds: abc.Sequence[Value]) -> list[str]:
    """Return the codes of a slice's start, stop and, if it has one, step."""
    start, stop, step = ("" if bound == NONE else require_integer(bound) for bound in bounds)
    if step:
        out.emit_guard(f"{step} != 0")
    return [start, stop, step] if step else [start, stop]


def set_item(out: Emitter, container: Value, key: Value, value: Value) -> None:
    match container.type:
        case List(element):
            index = check_index(out, key, f"len({container.code})")
        case Dict(key_variable, element):
            index = _convert_key(out, key_variable, key)
        case _:
            raise Unsupported
    out.writes.append(CONTAINER)
    out.emit(f"{container.code}[{index}] = {_convert_element(out, element, value)}")


def convert_to_bool(out: Emitter, value: Value) -> Value:
    """Translate `bool(value)`, with a constant type where it is known."""
    match value.type:
        case Scalar(constant=int(constant)):
            return create_literal(bool(constant))
        case Scalar():
            return convert_scalar(out, bool, value)
        case List() | Set() | Dict() | Range() | Tuple():
            return convert_to_bool(out, get_length(out, value))
        case _ if value == NONE:
            return create_literal(False)
    raise Unsupported
