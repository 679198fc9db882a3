"""`map`, `itertools` and iterators as arguments, compared with the same Python."""

import math
from itertools import combinations, combinations_with_replacement, pairwise, permutations, product

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import agrees, faults, launch, refuses

pytestmark = WITH_DEBUG


def slices(x, n):
    products = [a * b for a, b in zip(x[:3], x[n : n + 4], strict=False)]
    counted = [k * v for k, v in enumerate(reversed(x[-3:]), n)]
    (_, least), *_ = sorted(zip(x[:4], x[4:8], strict=True))
    a, b = zip(x[:2], x, strict=False)
    short = [v * k for v, k in zip(x[:2], range(n + 2), strict=False)]
    return *products, *counted, least, a[0], b[1], *short


def maps(x, n):
    sizes, nested = list(map(abs, x[:3])), sum(map(math.sqrt, map(abs, x[:n])))
    pairs = max(map(lambda a, b: a - b, x[:3], x[n:]))
    inner = sum(map(lambda k: sum(map(abs, x[:k])), range(n)))  # noqa: C417
    kept = sum(filter(lambda v: v > 0, x[n:])), next(filter(None, range(n)), -1)
    return *sizes, nested, pairs, inner, *kept, *filter(None, (0, 1, 2)), 2 in map(abs, range(n))


def arrangements(x, n):
    total = 0.0
    for a, b in combinations(range(3), 2):
        total += x[a + n] * x[b]
    orders = [a - 2 * b + c / 2 for a, b, c in permutations(x[n : n + 3])]
    repeats = sum(a * b for a, b in combinations_with_replacement((v for v in x[:3]), r=2))
    steps = [b - a for a, b in pairwise(x[:4])] + [a * b for a, b in pairwise([n, 2, 3])]
    return total, *orders, repeats, *steps, len(list(combinations(x[:2], 3))), *pairwise(x[:1])


def total(items, scale=1):
    found = 0.0
    for item in items:
        found += item * scale
    return found


def doubled(items):
    for item in items:
        yield 2 * item


def positive(items):
    return (item for item in items if item > 0)


def either(items, flag):
    return sum(items) if flag else total(scale=3, items=items)


def arguments(x, n):
    item = found = 0.5  # as the callee names its own
    plain = total(x[k] * item + found for k in range(n)), total(reversed(x[:n]))
    piped = total(doubled(doubled(positive(x)))), total(total(v for v in x[:k]) for k in range(n))
    return *plain, *piped, either(doubled(x), n % 2), *tuple(doubled(map(abs, x[:2])))


@pytest.mark.parametrize("function", [slices, maps, arrangements, arguments])
def test_iterators_give_what_python_gives(device, function):
    agrees(function)


def test_a_typed_vector_takes_a_generator(device):
    def typed(x, n):
        square = pm.mat[pm.int8, 2, 2]((k + 0.5, n) for k in range(2))
        return *pm.vec[pm.int32, 3](k + n / 2 for k in range(3)), *square[1]

    assert launch(typed)[3].tolist() == [1, 2, 3, 1, 3]


def test_items_are_read_when_python_reads_them(device):
    def change(out, x, same):
        for a, b in product(x[:2], x[:2]):
            same[1] = 7
            out[0] += a * b
        for a, b in product(x[2:99], repeat=2):  # which the array cuts short
            x[3] += 1
            out[1] += a * b
        for a, b in combinations(x[:3], 2):
            same[2] += 1
            out[2] += a * b
        for a, b in pairwise(x[:3]):
            same[2] += 1
            same[1] += 1
            out[3] += a * b

    wanted, got = np.zeros(4), pm.zeros(4, pm.float64)
    change(wanted, x := np.arange(1.0, 5.0), x)
    pm.kernel(change).over(1)(got, y := pm.asarray(np.arange(1.0, 5.0)), y)
    assert (got.tolist(), y.tolist()) == (wanted.tolist(), x.tolist())


def twice(items):
    return sum(items) + sum(items)


def in_a_loop(items):
    return sum(sum(items) for _ in range(2))


def writes_to_its_factor(x, n):
    for (k, a), b in product(enumerate(x), range(2)):
        x[k] = a + b
    return (0,)


def test_what_python_would_do_otherwise_is_refused(device):
    refuses(lambda x, n: (twice(v for v in x),), "unsupported-syntax", "may use `items` twice")
    refuses(lambda x, n: (in_a_loop(map(abs, x)),), "unsupported-syntax", "may use `items` twice")
    refuses(lambda x, n: (lambda g=iter(x): (sum(g),))(), "unsupported-syntax", "in a variable")  # noqa: B008
    refuses(lambda x, n: list(zip(x, x, strict=True)), "not-constant", "slice it")
    refuses(lambda x, n: list(pairwise(x)), "not-constant", "slice it")
    refuses(lambda x, n: list(permutations(range(12))), "too-large", "permutations")
    refuses(lambda x, n: list(combinations(x[:2], n)), "not-constant", "`r`")
    refuses(writes_to_its_factor, "unsupported-call", "Python would copy first")


def test_a_slice_that_its_array_cuts_short_cannot_be_unpacked(device):
    faults(lambda x, n: [k * v for k, v in enumerate(x[10:13])], "needs 3 items")
    faults(lambda x, n: [a * b for a, b in zip(x[:3], x[10 + n :], strict=False)], "needs 3 items")


def test_a_product_never_sees_a_write_through_another_argument(device):
    @pm.kernel
    def pair_up(out, x):
        for a, b in product(x, x):
            out[0] += a * b

    table = pm.asarray([[1.0, 2.0], [3.0, 4.0]])
    pair_up.over(1)(table[:, 0], table[:, 1])
    assert table.tolist() == [[37, 2], [3, 4]]
    if device.name == "debug":  # It copies, as Python does.
        pair_up.over(1)(table[1], table[1])
        assert table[1].tolist() == [52, 4]
    else:
        with pytest.raises(pm.KernelError, match="would copy first"):
            pair_up.over(1)(table[1], table[1])
            device.synchronize()


def with_defaults(x, n):
    least, none = min((v for v in x[n:] if v > 0), default=-1.5), max(x[:0], default=7)
    place = max(range(n), key=lambda k: -abs(x[k]), default=-1)
    pair = min(((x[k], k) for k in range(n)), default=(0.5, -1))
    return least, none, place, *pair, min((), default=2), max(map(abs, x[:n]), default=0)


def test_min_and_max_take_a_default(device):
    agrees(with_defaults)
