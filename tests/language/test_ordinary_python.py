"""`del`, `is`, `pow`, cached helpers, lists of objects, and assignments that are refused."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import agrees, faults, launch, refuses

pytestmark = WITH_DEBUG


@functools.cache
def weight(k):
    return k * 2.0


@functools.lru_cache(maxsize=2)
def shifted(k, by=1):
    return weight(k) + by


def deletes(x, n):
    a, b, total = x[n], [1, 2], 0.0
    total += a + b[1]
    del a, b
    for k in range(n):
        a = x[k]
        total += a
        del a
    c = x[0]
    if n > 2:
        del c
        c = x[1]
    return total, c, weight(3), shifted(n, by=2)


def counting(n, scale):
    for k in range(n):
        yield k * scale


def a_range(n):
    if n >= 0:
        return range(1, n + 2, 2)
    raise ValueError


def a_generator(n):
    if n >= 0:
        return counting(n + 1, 2)
    else:
        raise ValueError


def an_expression(n):
    if n >= 0:
        scale = n * 3
        return (k * scale for k in range(n + 1))
    raise ValueError


def a_closure(n):
    if n >= 0:
        more = n + 1
        return lambda k, scale=n * 2: k * scale + more
    raise ValueError


def a_zip(x, n):
    if n >= 0:
        return zip(x[:n], x, strict=False)
    raise ValueError


def from_a_loop(n):
    for k in range(n + 1):
        if k == n:
            return range(k + 1)
    raise ValueError


def rows_of(x, n):
    if n >= 0:
        return n + 1, each(x[n:], pm.vec(n, 2 * n))
    raise ValueError


def each(row, v):
    for item in row:
        yield item * v[1]


def from_one_path(x, n):
    return (
        sum(a_range(n)),
        sum(a_generator(n)),
        sum(an_expression(n)),
        a_closure(n)(3),
        sum(rows_of(x, n)[1]),
    )


@pytest.mark.parametrize("function", [deletes, from_one_path])
def test_a_kernel_gives_what_python_gives(device, function):
    agrees(function)


def test_the_path_that_raises_still_faults(device):
    faults(lambda x, n: from_one_path(x, n - 1), "ValueError")


def test_what_cannot_leave_its_block_is_refused(device):
    refuses(lambda x, n: (sum(a * b for a, b in a_zip(x, n)),), "merge", "`a_zip` returns cannot")
    refuses(lambda x, n: (sum(from_a_loop(n)),), "merge", "a range meets another")


def deleted_on_one_path(x, n):
    a = x[n]
    if n > 2:
        del a
    return (a,)


def deleted_in_a_loop(x, n):
    a, total = x[n], 0.0
    for _ in range(n):
        total += a
        del a
    return (total,)


@pytest.mark.parametrize("function", [deleted_on_one_path, deleted_in_a_loop])
def test_a_deleted_name_cannot_be_read(device, function):
    refuses(function, "unbound", "after its `del`")


def test_pow_takes_a_modulus(device):
    @pm.kernel
    def power(out, rows):
        i = pm.global_id()
        out[i] = pow(int(rows[i, 0]), int(rows[i, 1]), int(rows[i, 2])) + pow(2**70, 2, mod=1)

    bases, exponents = (0, 5, -7, 2**63 - 1, -(2**63)), (0, 1, 13, -1, -5, 2**62 + 3, -(2**63))
    rows, wanted = [], []
    for modulus in (1, -1, 12, -97, 2**32, 2**32 + 15, 2**61 - 1, 2**63 - 1, -(2**63)):
        for row in ((a, b, modulus) for a in bases for b in exponents):
            if row[1] >= 0 or np.gcd(row[0], modulus, dtype=object) == 1:
                rows.append(row)
                wanted.append(pow(*row))
    out = np.zeros(len(rows), np.int64)
    power.over(len(rows))(out, np.array(rows))
    assert out.tolist() == wanted
    faults(lambda x, n: (pow(2, 3, n),), "cannot be 0")
    faults(lambda x, n: (pow(2, -1, 2 * n + 2),), "not invertible")
    refuses(lambda x, n: (pow(x[0], 3, 5),), "type", "only Python's integers")
    refuses(lambda x, n: (pow(n, 3, 2**64),), "integer-range", "fit int64")


def test_is_on_arrays_is_right_or_refused(device):
    def compare(test):
        @pm.kernel
        def kernel(out, a, b, pairs):
            out[0] = test(out, a, b, pairs)

        out, a = pm.zeros(1, pm.int32), pm.zeros(2, pm.float32)
        kernel.over(1)(out, a, a, ((a, a),) * 2)
        return out.tolist()

    assert compare(
        lambda out, a, b, _: (
            (a is a)
            and (a is not out and a is not None and a is not a[0])
            and a is not pm.local(2, pm.float32)
        )
    ) == [1]
    for test, match in (
        (lambda out, a, b, _: a is b, "one object for these two arrays"),
        (lambda out, a, b, pairs: pairs[0][1] is not a, "one object for these two arrays"),
        (lambda out, a, b, pairs: pairs[0] is pairs[1], "two tuples of arrays"),
        (lambda out, a, b, _: (a if out[0] else b) is a, "that the run chooses"),
    ):
        with pytest.raises(pm.CompileError, match=match):
            compare(test)


def test_a_store_through_a_bad_index_into_a_list_of_arrays_touches_nothing(device):
    @pm.kernel
    def store(a, b, k):
        [a, b][k][0] = 1
        rows = [[a], [b]]
        rows[k][0][1] = 1

    a, b = pm.zeros(2, pm.float32), pm.zeros(2, pm.float32)
    with pytest.raises(pm.KernelError, match="out of range for a list of 2"):
        store.over(1)(a, b, 2)
        a.numpy()
    assert a.tolist() == b.tolist() == [0, 0]


class Ball:
    def __init__(self):
        self.radius = 1.0

    def distance(self):
        return self.radius


class Plane:
    def __init__(self):
        self.height = 2.0

    def distance(self):
        return -self.height


class Scene:
    def __init__(self):
        self.shapes = [Ball(), Plane(), Ball()]

    @pm.kernel
    def each(self, out):
        for k in range(len(self.shapes)):
            out[k] = self.shapes[k].distance()

    @pm.kernel
    def one(self, out):
        out[0] = self.shapes[pm.global_id()].distance()

    @pm.kernel
    def change(self, out):
        self.shapes[0].radius += 1


def test_objects_of_several_classes_take_only_constant_indices(device):
    Scene().each.over(1)(out := np.zeros(3))
    assert out.tolist() == [1, -2, 1]
    with pytest.raises(pm.CompileError, match=r"(?s)a `Ball` or a `Plane`.*for x in items"):
        Scene().one.over(1)(out)
    with pytest.raises(pm.CompileError, match=r"(?s)the field `Ball.radius`.*in an array"):
        Scene().change.over(1)(out)


@dataclass
class Hit:
    t: float
    place: object = None


class Pair(NamedTuple):
    a: float


@pm.struct
class Circle:
    radius: pm.float32

    @property
    def width(self):
        return 2 * self.radius

    @width.setter
    def width(self, width):
        self.radius = width / 2


def a_field(x, n):
    hit = Hit(x[0])
    hit.t = 1


def in_a_field(x, n):
    hit = Hit(x[0], pm.vec(1, 2))
    hit.place[0] += 1


def a_named_item(x, n):
    pair = Pair(x[0])
    pair.a = 1


def a_new_entry(x, n):
    entries = {"a": x[0]}
    entries["b"] = 1


def an_entry(x, n):
    entries = {"a": x[0]}
    entries["a"] += 1


def a_property(x, n):
    circle = Circle(x[0])
    circle.width = 1


def swaps_rows(x, n):
    rows = x.reshape(6, 2)
    rows[0], rows[1] = rows[1], rows[0]


def test_an_assignment_that_cannot_be_made_names_its_cause(device):
    for function, match in (
        (a_field, r"(?s)the field `Hit.t`.*dataclasses.replace\(x, t="),
        (in_a_field, "the field `Hit.place`"),
        (a_named_item, r"_replace\(a="),
        (a_new_entry, r"(?s)entry of a dict.*d \| "),
        (an_entry, "entry of a dict"),
        (a_property, "`Circle.width`, which is a property"),
    ):
        refuses(function, "unsupported-syntax", match)
    refuses(swaps_rows, "type", "one element at a time")
    made = launch(lambda x, n: (replace(Hit(0.0), t=n).t, ({"a": 0} | {"a": n})["a"]))
    assert made[2].tolist() == [2, 2]
