"""What a loop is for: a sum, a search, a recurrence, and so on. One loop may have several effects.

An effect is a generator in three parts, with a `yield` between them: it writes what comes before
the loop, then its share of the body, and then what follows the loop.
"""

import numpy as np

from tests.nests import accesses, terms
from tests.nests.values import BOOL, INT32, INT64, Value, derive, kind, ordered, widened
from tests.nests.writer import Index

_EXACT_STEPS = {
    "bool": ["{old} != {x}", "{old} or {x}", "{old} and {x}"],
    "integer": ["{old} + {x}", "{old} * 31 + {x}", "({old} >> 1) ^ {x}", "min({old} + 1, {x})"],
    "float": ["{old} + {x}", "{x} - {old}", "max({old}, {x})", "min({old} + 1, {x})"],
    "complex": ["{old} + {x}", "{x} - {old}"],
}
_INEXACT_STEPS = {
    "float": ["0.75 * {old} + {x}", "{old} + 0.3 * ({x} - {old})", "math.tanh(0.5 * {old} + {x})"],
    "complex": ["0.75 * {old} + {x}"],
}


def _start(writer, stem, dtype, number="0"):
    """Declare a variable that the loop changes."""
    is_wide = dtype.itemsize >= 4 and kind(dtype) != "complex"
    if writer.maybe(0.15):
        first = terms.operand(writer, dtype)
    elif is_wide and writer.maybe(0.7):  # a Python number, which takes its type from the loop
        first = Value(number + ".0" * (kind(dtype) == "float" and number.isdigit()), dtype)
    else:
        first = Value(f"pm.{dtype}({number})", dtype)
    variable = writer.variable(stem, first)
    writer.change_scope(running=(*writer.scope.running, variable))
    return variable


def _step(writer, old, dtype):
    """Return the next value of a recurrence, given the text of the last one."""
    x = terms.term(writer, dtype, depth=1)
    rounds = kind(dtype) in _INEXACT_STEPS and writer.has_products and writer.maybe(0.6)
    form = writer.pick(*(_INEXACT_STEPS if rounds else _EXACT_STEPS)[kind(dtype)])
    return derive(form.format(old=old, x=x), dtype, x, rounds=rounds)


def _sum_type(writer):
    dtype = writer.dtype()
    return dtype if dtype != BOOL and writer.maybe(0.15) else widened(dtype)


def _position(variable):
    """A variable that holds a loop's index is a Python integer, until it is cast."""
    return derive(f"pm.int32({variable})", INT32, variable)


def total(writer):
    dtype = _sum_type(writer)
    operators = ["+"] * 12 + ["-"] + ["*"] * terms.may_multiply(writer, dtype)
    operator = writer.pick(*operators, *["^", "|"] * (kind(dtype) == "integer"))
    result = _start(writer, "total", dtype, "1" if operator == "*" else "0")
    yield
    is_product = operator == "*"
    x = (
        terms.load(writer, dtype, terms.some_indices(writer))
        if is_product
        else terms.term(writer, dtype)
    )
    forms = ["{0} {1}= {2}"] * 4 + ["{0} = {0} {1} {2}", "{0} = {2} {1} {0}"]
    writer.line(writer.pick(*forms).format(result, operator, x))
    writer.depends(result.text, derive("", dtype, x, rounds=is_product))
    yield
    writer.publish(result)


def _start_extreme(writer, dtype, is_least):
    if kind(dtype) == "float":
        return _start(writer, "best", dtype, "math.inf" if is_least else "-math.inf")
    return _start(writer, "best", dtype, "100" if is_least else "0")


def extreme(writer):
    dtype, is_least = ordered(writer.dtype()), writer.maybe(0.5)
    best = _start_extreme(writer, dtype, is_least)
    yield
    x = terms.term(writer, dtype)
    function = writer.pick(
        *["min" if is_least else "max"] * 4, "np.minimum" if is_least else "np.maximum"
    )
    operands = writer.pick(f"{best}, {x}", f"{best}, {x}", f"{x}, {best}")
    writer.line(f"{best} = {function}({operands})")
    writer.depends(best.text, x)
    yield
    writer.publish(best)


def extreme_position(writer):
    dtype, is_least = ordered(writer.dtype()), writer.maybe(0.6)
    best = _start_extreme(writer, dtype, is_least)
    where = writer.variable("where", Value("0", INT64))
    yield
    x, k = writer.variable("x", terms.term(writer, dtype)), writer.scope.loops[-1].unsigned
    test = f"{x} {'<' if is_least else '>'}{writer.pick('', '=')} {best}"
    with writer.block(f"if {test}", derive(test, BOOL, x, best)):
        writer.line(f"{best} = {x}")
        writer.line(f"{where} = {k}")
        writer.depends(best.text, x)
        writer.depends(where.text)
    yield
    writer.publish(_position(where), *[best] * writer.maybe(0.6))
    if writer.maybe(0.25):
        found = terms.load(writer, dtype, [Index(where.text, 0, max(k.high, 0))])
        writer.publish(writer.variable("x", derive(found.text, dtype, found, where)))


def search(writer):
    where = writer.variable("where", Value("-1", INT64))
    yield
    test = terms.condition(writer, is_rare=True)
    with writer.block(f"if {test}", test):
        writer.line(f"{where} = {writer.scope.loops[-1]}")
        writer.depends(where.text)
        if "return" in writer.scope.jumps and writer.maybe(0.25):
            accesses.store(writer, _position(where))
            writer.jump("return")
        elif writer.maybe(0.85):  # and otherwise it finds the last match
            writer.jump("break")
    yield
    writer.publish(_position(where))


def count(writer):
    result = _start(writer, "count", INT32)
    yield
    test = terms.condition(writer)
    with writer.block(f"if {test}", test):
        writer.line(f"{result} += 1")
        writer.depends(result.text)
    yield
    writer.publish(_position(result))


def scan(writer):
    dtype = writer.pick(writer.dtype(), _sum_type(writer))
    state = _start(writer, "state", dtype)
    yield
    is_exclusive = writer.maybe(0.2)
    if is_exclusive:
        accesses.store(writer, state)
    new = _step(writer, state, dtype)
    writer.line(f"{state} = {new}")
    writer.depends(state.text, new)
    if not is_exclusive and writer.maybe(0.85):
        accesses.store(writer, state)
    yield
    writer.publish(state)


def elementwise(writer):
    yield
    accesses.store(writer, terms.term(writer, writer.dtype()))
    yield


def recurrence_in_memory(writer):
    """`out[i, k] = f(out[i, k - 1])`. At a distance of 0 it is an update in place."""
    yield
    array, k = (
        accesses.output(writer, writer.dtype(), 1, reuse=0.6),
        writer.scope.loops[-1].unsigned,
    )
    distance = writer.pick(0, 0, 1, 1, 1, 1, 2, 4, -1, -1, -3)
    shift = max(distance - k.low, 0)  # so that the first read is in range
    new = _step(writer, accesses.own_element(writer, array, k + (shift - distance)), array.dtype)
    writer.line(f"{accesses.own_element(writer, array, k + shift)} = {new}")
    writer.depends(array.name, new)
    yield


def total_in_memory(writer):
    """`c[i, j] += x`, or with the variable of an outer loop among the indices."""
    free = writer.scope.loops[-1:] if writer.maybe(0.7) else ()
    array = accesses.output(writer, _sum_type(writer), len(free), reuse=0.2)
    if writer.maybe(0.5):
        writer.line(f"{accesses.own_element(writer, array, *free)} = 0")
        writer.depends(array.name)
    yield
    x, target = terms.term(writer, array.dtype), accesses.own_element(writer, array, *free)
    if writer.maybe(0.7):
        writer.line(f"{target} += {x}")
    else:
        writer.line(f"{target} = {accesses.own_element(writer, array, *free)} + {x}")
    writer.depends(array.name, x)
    yield


def atomic(writer):
    """Each array has one kind of integer update, so the order of the work items cannot matter."""
    yield
    dtype = np.dtype(writer.pick("int32", "int32", "uint32", "int64"))
    array, x = writer.array("bins", dtype, "atomic", 1), terms.operand(writer, dtype)
    if writer.maybe(0.5):
        key, bins = terms.operand(writer, INT32), writer.length()
        index = Index(f"{key} % {writer.size(bins)}", 0, bins - 1)
        writer.depends(array.name, key)
    else:
        index = writer.pick(*writer.scope.ids, *writer.scope.loops, Index("0", 0, 0)).unsigned
    target = accesses.element(writer, array, [index])
    function = writer.pick("+=", "add", "add", "min", "max", "xor")
    call = f"pm.atomic.{function}({array.name}, {index}, {x})"
    writer.line(f"{target} += {x}" if function == "+=" else call)
    writer.depends(array.name, x)
    yield


def local_array(writer):
    dtype, length, name = _sum_type(writer), writer.pick(2, 3, 4, 8), writer.name("slots")
    writer.line(f"{name} = pm.local({length}, pm.{dtype})")
    slot = Index(writer.name("c"), 0, length - 1)
    header = f"for {slot} in range({length})"
    yield
    x, k = writer.variable("x", terms.term(writer, dtype, depth=1)), writer.scope.loops[-1]
    if writer.maybe(0.4):
        writer.trips += length * writer.scope.repeats
        with writer.block(header):
            x = terms.combine(writer, x, terms.load(writer, dtype, [k, slot]), product=0.8)
            writer.line(f"{name}[{slot}] += {x}")
    else:
        key = terms.operand(writer, INT32) if writer.maybe(0.5) else Value(k.operand, INT64)
        writer.line(f"{name}[{key} % {length}] += {x}")
        writer.depends(name, key)
    writer.depends(name, x)
    yield
    with writer.block(header, loops=(*writer.scope.loops, slot)):
        array = accesses.output(writer, dtype, 1)
        writer.line(f"{accesses.own_element(writer, array, slot)} = {name}[{slot}]")
        writer.depends(array.name, Value.named(name, dtype))


def record(writer):
    """Keep the record with the least field, or add to the fields of one."""
    dtype, name = ordered(writer.dtype()), writer.name("kept")
    layout = terms.record_type(dtype)
    first = accesses.input_element(writer, layout, terms.some_indices(writer))
    writer.line(f"{name} = {first}.copy()")
    yield
    other = writer.name("other")
    writer.line(f"{other} = {accesses.input_element(writer, layout, terms.some_indices(writer))}")
    if writer.maybe(0.5):
        with writer.block(f"if {other}.x {writer.pick('<', '<=')} {name}.x"):
            writer.line(f"{name} = {other}.copy()")
        writer.depends(name)
    else:
        x = terms.combine(writer, Value(f"{other}.x", dtype), terms.operand(writer, dtype))
        writer.line(f"{name}.y += {x}")
        writer.line(f"{name}.tag ^= {other}.tag")
        writer.depends(name, x)
    yield
    free = writer.scope.loops[-1:]
    array = accesses.output(writer, layout, len(free))
    writer.line(f"{accesses.own_element(writer, array, *free)} = {name}")
    writer.depends(array.name, Value.named(name, dtype))


EFFECT_WEIGHTS = {
    total: 10,
    extreme: 3,
    extreme_position: 3,
    search: 3,
    count: 1,
    scan: 3,
    elementwise: 2,
    recurrence_in_memory: 3,
    total_in_memory: 2,
    atomic: 1,
    local_array: 1,
    record: 1,
}
