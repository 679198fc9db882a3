"""Composes loops from a range, guards, inner loops and effects."""

import math
from contextlib import ExitStack, contextmanager, nullcontext

from tests.nests import accesses, effects, ranges, terms
from tests.nests.values import BOOL, INT32, INT64, Value, derive
from tests.nests.writer import Index

MAX_DEPTH = 3


def write_loop(writer):
    """Write a loop with its own effects, and publish their results."""
    outer, depth = writer.scope, len(writer.scope.loops)
    chosen = [writer.weighted(effects.EFFECT_WEIGHTS) for _ in range(writer.pick(1, 1, 1, 2, 2, 3))]
    chosen = chosen[: 3 - bool(depth) - writer.is_tidy]
    # The effects either sit in two loops, or may use the results of an inner loop.
    room = writer.budget // outer.repeats >= 6 and depth + 2 <= MAX_DEPTH
    shape = writer.weighted({"single": 6 + 30 * depth, "double": 1.5 * room, "inner": 2 * room})
    in_function = effects.local_array not in chosen and writer.maybe(0.1)
    parts = [effect(writer) for effect in chosen]

    with writer.function() if in_function else nullcontext():
        for part in parts:
            next(part)
        with ExitStack() as stack:
            span = _choose_range(writer, has_inner=shape != "single")
            stack.enter_context(_loop(writer, span))
            if shape == "double":
                inner = _choose_range(writer, has_inner=False, is_window=span.is_window)
                stack.enter_context(_loop(writer, inner))
            if shape == "inner":
                write_loop(writer)
            for part in parts:
                with guard(writer) if writer.oddly(0.22) else nullcontext():
                    next(part)
            if writer.oddly(0.07):
                _leave(writer, "break")
    writer.change_scope(running=outer.running)
    for part in parts:
        next(part, None)


def _choose_range(writer, has_inner, is_window=False):
    limit = max(writer.budget // writer.scope.repeats, 1)
    if has_inner:
        limit = max(round(limit ** writer.chance.uniform(0.3, 0.7)), 2)
    return (ranges.window if is_window else writer.weighted(ranges.RANGE_WEIGHTS))(writer, limit)


@contextmanager
def _loop(writer, span):
    k = Index(writer.name("k"), span.low, span.high, span.has_table_bound)
    outer, repeats = writer.scope, writer.scope.repeats * max(span.trips, 1)
    writer.trips += repeats
    inside = {"loops": (*outer.loops, k), "repeats": repeats}
    returns = ("return",) * ("return" in outer.jumps)
    is_plain = span.text.removeprefix("range(").removesuffix(")") in writer.sizes
    form = writer.weighted({"for": 12, "while": 1.5 * is_plain, "enumerate": 0.7 * is_plain})
    write = {"for": _for, "while": _while, "enumerate": _enumerate}[form]
    with write(writer, k, span, inside) as block:
        jumps = ("break", *returns, *["continue"] * (form != "while"))
        writer.change_scope(loop_block=block, jumps=jumps)
        with _window(writer, k) if span.is_window else nullcontext():
            if writer.oddly(0.14):
                _leave(writer, writer.pick(*jumps))
            yield
            accesses.store_unused(writer, outer)


@contextmanager
def _for(writer, k, span, inside):
    start = len(writer.lines)
    with writer.block(f"for {k} in {span.text}", **inside) as block:
        yield block
    if any(line.endswith("break") for line in writer.lines[start:]) and writer.maybe(0.3):
        with writer.block("else", Value.named(block, BOOL)):
            accesses.store(writer, Value("pm.int32(-7)", INT32))


@contextmanager
def _while(writer, k, span, inside):
    outer = writer.scope
    writer.line(f"{k} = 0")
    writer.change_scope(**inside)
    test = terms.condition(writer, is_rare=True)
    writer.scope = outer
    bound = span.text.removeprefix("range(").removesuffix(")")
    with writer.block(f"while {k} < {bound} and not ({test})", test, **inside) as block:
        yield block
        writer.line(f"{k} += 1")
    if writer.maybe(0.7):
        accesses.store(writer, derive(f"pm.int64({k})", INT64, Value.named(block, BOOL)))


@contextmanager
def _enumerate(writer, k, span, inside):
    array, row = writer.array("a", writer.dtype(), "input", 2), writer.pick(*writer.scope.ids)
    accesses.element(writer, array, [row, k])
    array.is_viewed = True
    x = Value(writer.name("x"), array.dtype)
    header = f"for {k}, {x} in enumerate({array.name}[{row}, :{writer.size(span.trips)}])"
    with writer.block(header, **inside) as block:
        writer.publish(x)
        yield block


@contextmanager
def _window(writer, k):
    """Move a position around an id by `k`, and deal in some way with the borders."""
    free = [x for x in writer.scope.ids if x.text not in writer.scope.windows]
    centre = writer.pick(*(free or writer.scope.ids)[-2:])
    border = writer.pick("larger", "larger", "pooled", "padded", "padded", "clamped", "wrapped")
    position, extent = centre + k, max(centre.extent, 1)
    with ExitStack() as stack:
        if border == "pooled":
            position = centre * writer.pick(2, 2, 3) + k
        elif border != "larger":
            n, name = writer.size(extent), writer.name("at")
            moved = position + (-(k.high // 2) if k.low == 0 else 0)
            forms = {"clamped": f"min(max({moved}, 0), {n} - 1)", "wrapped": f"({moved}) % {n}"}
            writer.line(f"{name} = {forms.get(border, moved)}")
            position = Index(name, 0, extent - 1)
            if border == "padded" and "continue" in writer.scope.jumps and writer.maybe(0.3):
                with writer.block(f"if {name} < 0 or {name} >= {n}"):
                    writer.jump("continue")
            elif border == "padded":
                stack.enter_context(writer.block(f"if 0 <= {name} < {n}"))
        writer.change_scope(windows=writer.scope.windows | {centre.text: position})
        yield


def _leave(writer, statement):
    is_skip = statement == "continue"
    is_on_ids = is_skip and writer.maybe(0.4)
    test = _id_condition(writer, "==") if is_on_ids else terms.condition(writer, not is_skip)
    with writer.block(f"if {test}", test):
        writer.jump(statement)


def _id_condition(writer, *operators):
    indices = [*writer.scope.ids, *writer.scope.loops]
    if len(indices) == 1 or writer.maybe(0.25):
        return Value(f"{indices[-1]} % {writer.pick(2, 3, 5)} {writer.pick(*operators)} 1", BOOL)
    x, y = writer.chance.sample(indices, 2)
    return Value(f"{x} {writer.pick(*operators)} {y}", BOOL)


@contextmanager
def guard(writer):
    """Put what is written meanwhile under a test of the ids or of the data."""
    outer = writer.scope
    test = _id_condition(writer, "!=", "!=", "<=") if writer.maybe(0.5) else terms.condition(writer)
    with writer.block(f"if {test}", test):
        yield
        accesses.store_unused(writer, outer)
    if writer.maybe(0.15):
        with writer.block("else", test):
            accesses.store(writer, terms.operand(writer, writer.dtype()))


@contextmanager
def launch_guard(writer):
    """Keep only some of the work items, as `if i < n` does. Arrays need be no larger than those."""
    outer, tests, ids = writer.scope, [], []
    for x in outer.ids:
        if writer.maybe(0.7) or (not tests and x is outer.ids[-1]):
            n = max(x.extent - writer.pick(0, 1, 1, 2, 3, x.extent // 3), 1)
            low = int(n > 2 and writer.maybe(0.3))
            tests.append(f"{'0 < ' * low}{x} < {writer.size(n)}")
            x = Index(x.text, low, n - 1)
        ids.append(x)
    test = " and ".join(tests)
    with ExitStack() as stack:
        if writer.maybe(0.4):
            with writer.block(f"if not ({test})"):
                writer.jump("return")
        else:
            stack.enter_context(writer.block(f"if {test}"))
        writer.change_scope(ids=tuple(ids), repeats=math.prod(x.extent for x in ids))
        yield
