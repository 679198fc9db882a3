"""The expressions and the conditions that loops compute."""

import numpy as np

from tests.nests import accesses
from tests.nests.values import BOOL, INT32, Value, convert, derive, kind, ordered, widened

_BINARY = {
    "bool": ["({} & {})", "({} | {})", "({} != {})"],
    "integer": ["({} + {})", "({} - {})", "({} ^ {})", "({} & {})", "min({}, {})", "max({}, {})"],
    "float": [
        "({} + {})",
        "({} - {})",
        "abs({} - {})",
        "min({}, {})",
        "max({}, {})",
        "np.minimum({}, {})",
        "({} / (1 + abs({})))",
    ],
    "complex": ["({} + {})", "({} - {})", "({} + {}.conjugate())"],
}
_MATHS = ["math.exp(-abs({}))", "math.tanh({})", "math.log(1 + abs({}))", "math.sqrt(1 + abs({}))"]


def stored_type(writer, dtype):
    """Return the type of an array to load from, for an expression of `dtype`."""
    main = writer.main_dtype
    if writer.oddly(0.05):
        return writer.dtype()
    return main if dtype in (widened(main), ordered(main)) else dtype


def load(writer, dtype, indices):
    stored = stored_type(writer, dtype)
    if writer.oddly(0.06):
        record, field = record_type(stored), writer.pick("x", "y")
        text = f"{accesses.input_element(writer, record, indices)}.{field}"
    else:
        text = accesses.input_element(writer, stored, indices)
    return convert(Value(text, stored), dtype)


def record_type(dtype):
    return np.dtype([("x", dtype), ("tag", "int16"), ("y", dtype)], align=True)


def some_indices(writer):
    """Choose the ids and the loop variables on which a load depends."""
    scope = writer.scope
    if scope.windows and writer.maybe(0.7):
        return [scope.windows.get(x.text, x) for x in scope.ids]
    ids = [x for x in scope.ids if writer.maybe(0.65 if scope.loops else 0.9)]
    loops = [x for x in scope.loops if writer.maybe(0.92 if x is scope.loops[-1] else 0.5)]
    return ids + loops or [writer.pick(*scope.ids)]


def operand(writer, dtype):
    """Return a load from an input or from the item's own outputs, or an earlier result."""
    scope = writer.scope
    unused = [x for x in scope.values if x in writer.unused]
    if unused and writer.maybe(0.6):
        if writer.maybe(0.8):  # and otherwise it is stored as well
            writer.unused.remove(unused[-1])
        return convert(unused[-1], dtype)
    if scope.values and writer.maybe(0.12):
        return convert(writer.pick(*scope.values), dtype)
    written = [x for x in accesses.outputs(writer, min(len(scope.loops), 1)) if x.accesses]
    if written and writer.maybe(0.3):
        free = [
            writer.pick(k, k, k, k + 1) if writer.maybe(0.8) else accesses.mirrored(writer, k)
            for k in scope.loops[-1:]
        ]
        return convert(accesses.own_value(writer, writer.pick(*written), *free), dtype)
    if writer.maybe(0.04):
        return convert(Value(f"pm.int32({writer.pick(*scope.ids, *scope.loops)})", INT32), dtype)
    return load(writer, dtype, some_indices(writer))


def pair(writer, dtype):
    """Return two loads that meet along the innermost loop, as those of a matrix product do."""
    scope = writer.scope
    if scope.windows:
        window = [scope.windows.get(x.text, x) for x in scope.ids]
        return load(writer, dtype, window), load(writer, dtype, scope.loops)
    axes, inner = [*scope.ids, *scope.loops[:-1]], scope.loops[-1:]
    if writer.maybe(0.25):
        writer.chance.shuffle(axes)
    if len(axes) == 1:
        return load(writer, dtype, [*axes, *inner]), load(writer, dtype, inner or axes)
    *batch, row, column = axes
    left = [*(x for x in batch if writer.maybe(0.8)), row, *inner]
    right = [
        *(x for x in batch if writer.maybe(0.6)),
        *writer.pick([*inner, column], [column, *inner]),
    ]
    return load(writer, dtype, left), load(writer, dtype, right)


def may_multiply(writer, dtype):
    return kind(dtype) == "integer" or (writer.has_products and dtype != BOOL)


def combine(writer, x, y, product=0.3):
    """Return a function of two values of one type: with the probability `product`, a product."""
    rounds = may_multiply(writer, x.dtype) and writer.maybe(product)
    if rounds and writer.maybe(0.2):
        difference = writer.variable("gap", derive(f"{x} - {y}", x.dtype, x, y))
        return derive(f"({difference} * {difference})", x.dtype, difference, rounds=True)
    form = "({} * {})" if rounds else writer.pick(*_BINARY[kind(x.dtype)])
    if writer.maybe(0.08):
        name = writer.name("mix")
        writer.functions.append(f"def {name}(x, y):\n    return {form.format('x', 'y')}\n")
        form = name + "({}, {})"
    return derive(form.format(x, y), x.dtype, x, y, rounds=rounds)


def term(writer, dtype, depth=2):
    """Return an expression of exactly this type. It may first write lines that it needs."""
    has_results = any(x in writer.unused for x in writer.scope.values)
    has_maths = writer.has_products and kind(dtype) == "float"
    weights = {
        "operand": 4,
        "pair": 1.5 if has_results else 6,
        "binary": 2.5 * (depth > 0),
        "choice": 0.5 * (depth > 0),
        "maths": 1.2 * (depth > 0) * has_maths,
    }
    match writer.weighted(weights):
        case "pair":
            return combine(writer, *pair(writer, dtype), product=0.8)
        case "binary":
            return combine(writer, term(writer, dtype, depth - 1), operand(writer, dtype))
        case "choice":
            test, x, y = condition(writer), operand(writer, dtype), operand(writer, dtype)
            return derive(f"({x} if {test} else {y})", dtype, x, y, test)
        case "maths":
            x = term(writer, dtype, depth - 1)
            return derive(writer.pick(*_MATHS).format(x), dtype, x, rounds=True)
    return operand(writer, dtype)


def condition(writer, is_rare=False):
    """Return a test of the data that holds about half the time, or else seldom."""
    running = [x for x in writer.scope.running if x.dtype == ordered(x.dtype)]
    if running and writer.maybe(0.25):
        x = writer.pick(*running)
        return derive(f"{x} > {writer.pick(3, 20) if is_rare else 1}", BOOL, x)
    x = operand(writer, ordered(writer.dtype()))
    if not is_rare and writer.maybe(0.4):
        y = operand(writer, x.dtype)
        return derive(f"{x} {writer.pick('<', '<=', '>', '!=')} {y}", BOOL, x, y)
    if kind(x.dtype) == "float":
        test = writer.pick("> 1.75", "<= -2", "> 2.5") if is_rare else writer.pick("> 0", "<= 0.5")
    else:
        test = writer.pick("== 7", "% 32 == 1") if is_rare else writer.pick("> 3", "& 1 == 0")
    return derive(f"{x} {test}", BOOL, x)
