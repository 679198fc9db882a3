"""Generator functions as loops, compared with the same Python."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from pumice.dialects.text import print_module
from pumice.frontend.translate import Translator
from pumice.language.captures import Captures
from pumice.language.python.source import Source
from pumice.language.signature import Options, Parameter
from tests.devices import WITH_DEBUG

X = np.random.default_rng(0).uniform(0, 4, 12).astype(np.float32)


def agrees(device, body, size=8):
    """Run `body(out, x, n)` for several `n`, as a kernel and as Python."""

    @pm.kernel
    def kernel(out, x):
        n = pm.global_id()
        body(out[n], x, n)

    want, got = np.zeros((6, size), np.float32), pm.zeros((6, size), pm.float32, device=device)
    for n in range(6):
        body(want[n], X, n)
    kernel.over(6)(got, pm.asarray(X, device=device))
    np.testing.assert_allclose(got.numpy(), want, rtol=1e-6)


def pairs(n):
    for i in range(n):
        for j in range(i):
            if (i + j) % 3:
                yield i, j


def walk(n):
    yield 11
    k = n
    while k > 0:
        if k == 4:
            return
        if k % 2:
            yield k
        else:
            yield from range(k)
        k -= 1
    yield from (7, 8)


def forever(k):
    while True:
        yield k
        k += 1


def twice(n):
    for k in walk(n):
        yield k
        yield from walk(1)


def first_above(x, n, limit):
    for k in twice(n):
        if x[k] > limit:
            return x[k]
    return -1.0


@WITH_DEBUG
def test_a_loop_carries_its_variables_through_a_generator(device):
    def body(out, x, n):
        total, count, v = 0.0, 0, (0.0, 0)
        for i, j in pairs(n):
            total += x[i] * x[j]
            count += 1
        for k in twice(n):
            out[2] = out[2] * 0.5 + k
            v = v[0] + x[k], v[1] + 1
            last = k
        for a in walk(n):
            for b in walk(a % 3):
                out[3] += a * b
        out[0], out[1], out[4], out[5], out[6] = total, count, *v, last

    agrees(device, body)


@WITH_DEBUG
def test_jumps_in_a_loop_over_a_generator(device):
    def body(out, x, n):
        for k in twice(n):
            if k == 11:
                continue
            if k == 2:
                found = x[k]
                break
            out[0] += k
        else:
            found = -1
        out[1], out[2], out[3] = found, first_above(x, n, 3.0), first_above(x, n, 9.0)
        for k in forever(n):
            if k * k > 10:
                root = k
                break
        out[4] = root
        for trip in range(3):
            for i, j in pairs(n):
                if i + trip == 4:
                    break
                out[5] += j
            else:
                continue
            out[6] += 1
            if n == 5:
                return
        out[7] = 1

    agrees(device, body)


def corners(p):
    for k in range(3):
        yield p + k


class Ring:
    size = 4

    def __iter__(self):
        for k in range(self.size):
            yield k * k

    def near(self, n):
        for k in self:
            if k > n:
                yield k


class Span(NamedTuple):
    start: int
    stop: int

    def __iter__(self):
        yield from range(self.start, self.stop)


@WITH_DEBUG
def test_reductions_and_objects(device):
    ring = Ring()

    def body(out, x, n):
        out[0], out[1], out[2] = sum(walk(n)), min(walk(n)), max(twice(n), key=lambda k: x[k])
        out[3] = any(forever(-n)) + 2 * all(walk(n))
        out[4] = sum(ring) + sum(ring.near(n), 0.5)
        for k in Span(1, n):
            out[5] += k
        out[6] = tuple(corners(n))[2]

    agrees(device, body)


def scaled(items, factor):
    return (x * factor for x in items)


@WITH_DEBUG
def test_generator_expressions_and_enumerate(device):
    def body(out, x, n):
        factor = 100
        out[0] = sum(x[i] * j for i, j in pairs(n) if j) + factor
        for position, k in enumerate(walk(n), 1):
            out[1] += position * k
        for y in (x[k] + 1 for k in range(n) if k != 2):
            out[2] += y
        out[3] = sum(scaled(x, n))
        a, b, c = corners(x[n])
        out[4], out[5] = a * b * c, max(*corners(n), 4)
        for position, k in enumerate(forever(n)):
            if k > 7:
                out[6] = position
                break

    agrees(device, body)


class Pair:
    def __iter__(self):
        return iter((2, 5))


@WITH_DEBUG
def test_next_iter_and_assignment_expressions(device):
    pair = Pair()

    def body(out, x, n):
        out[0], out[1] = next((k for k in range(n) if x[k] < 1), -1), next(walk(n))
        seen = 0.0
        if any((seen := x[k]) > 3 for k in range(n)):
            out[2] = 1
        running = 0
        out[3], out[4] = max(running := running + k for k in walk(n)), running
        out[5], out[6] = seen, sum(pair)

    agrees(device, body)


def neighbours(starts, x, cell):
    for c in range(cell - 1, cell + 2):
        if 0 <= c < len(starts) - 1:
            for j in range(starts[c], starts[c + 1]):
                if x[j] > 0:
                    yield j


def with_generator(out, starts, x):
    total, count = 0.0, 0
    for j in neighbours(starts, x, pm.global_id()):
        total += x[j]
        count += 1
    out[0] = total / count


def by_hand(out, starts, x):
    total, count, cell = 0.0, 0, pm.global_id()
    for c in range(cell - 1, cell + 2):
        if 0 <= c < len(starts) - 1:
            for j in range(starts[c], starts[c + 1]):
                if x[j] > 0:
                    total += x[j]
                    count += 1
    out[0] = total / count


def translated(function):
    floats, integers = pm.ArraySpec(pm.float32), pm.ArraySpec(pm.int32)
    specs = {Parameter("out"): floats, Parameter("starts"): integers, Parameter("x"): floats}
    return Translator("k", Options()).translate(function, Source.of(function), specs, Captures())


def test_the_ir_is_that_of_loops_written_by_hand():
    assert print_module(translated(with_generator)) == print_module(translated(by_hand))


def path(p):
    for _ in range(3):
        yield p
    yield p * 2


def again(n):
    yield from again(n)


def listening():
    sent = yield 1
    yield sent


def kept(out):
    items = walk(3)
    out[0] = sum(items)


def yielding(out):
    yield 1


def unpacked(out):
    out[0], out[1] = walk(len(out))


def zipped(out):
    for a, b in zip(walk(3), out, strict=False):
        out[0] = a + b


def changing(out):
    for p in path(pm.vec(out[0], out[1])):
        p += 1
        out[0] = p.x


def maybe_unbound(out):
    for i, _ in pairs(len(out)):
        last = i
    out[0] = last


REFUSED = {
    kept: "cannot keep an iterator",
    yielding: "a kernel itself cannot `yield`",
    unpacked: "whether this `yield` is reached|must be known",
    zipped: "a generator has none",
    changing: "`path` may then read its own `p`",
    maybe_unbound: "`last` may be read before",
    (lambda out: print(sum(again(1)))): "`again` calls itself",
    (lambda out: print(sum(listening()))): "sends nothing to a generator",
}


@pytest.mark.parametrize("function", REFUSED)
def test_refusals(function):
    with pytest.raises(pm.CompileError) as caught:
        pm.kernel(function).over(1)(np.zeros(2))
    (diagnostic,) = caught.value.diagnostics
    assert re.search(REFUSED[function], f"{diagnostic.message} {diagnostic.help}")
