"""Tuples and named tuples are passed item by item, and take the fast path."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm


class Sparse(NamedTuple):
    starts: pm.Array
    columns: pm.Array
    values: pm.Array
    scale: float = 1.0

    def row_times(self, row, x):
        total = 0.0
        for k in range(self.starts[row], self.starts[row + 1]):
            total += self.values[k] * x[self.columns[k]]
        return total * self.scale


class Pair(NamedTuple):
    first: object
    second: object


class Reversed(NamedTuple):
    second: object
    first: object


@pm.kernel
def multiply(out, matrix: Sparse, x):
    out[pm.global_id()] = matrix.row_times(pm.global_id(), x)


def subtract(out, pair):
    i = pm.global_id()
    out[i] = pair.first[i] - pair.second


def add_all(out, parts):
    i = pm.global_id()
    out[i] = sum(part[i] for part in parts)


def sparse(make, scale):
    return Sparse(make([0, 2, 2, 3]), make([0, 2, 1]), make(np.float32([1, 2, 3])), scale)


@pytest.mark.parametrize("make", [pm.asarray, np.asarray])
def test_a_named_tuple_brings_its_arrays_numbers_and_methods(device, make):
    out = make(np.zeros(3, np.float32))
    multiply.over(3)(out, sparse(make, 2.0), make(np.float32([1, 10, 100])))
    assert out.tolist() == [402, 0, 60]


@pytest.mark.parametrize("name", ["cpu", "debug"])
def test_items_are_of_any_kind_and_nest(name):
    @pm.kernel(float=pm.float32)
    def mixed(state):
        (out, nothing), (function, turn, place), third = state
        out[0] = function(third) if nothing is None else 0
        out[1], out[2], out[3] = turn.imag, place[1], len(state[1])

    out = np.zeros(4)
    mixed.over(1, device=name)((Pair(out, None), (abs, 2j, pm.vec(3, 4)), -1 / 3))
    assert out.tolist() == [np.float32(1 / 3), 2, 4, 3]


def test_other_arrays_and_numbers_take_the_same_fast_launch(device, long_ways):
    launch, out = pm.kernel(subtract).over(4), pm.zeros(4, pm.int32)
    sources = [pm.asarray(np.arange(4, dtype=np.int32) * n) for n in range(4)]
    long_ways.clear()
    for n, source in enumerate(sources):
        launch(out, Pair(source, n))
        assert out.tolist() == [(i - 1) * n for i in range(4)]
    assert len(long_ways) == 1


def test_another_class_or_length_is_another_kernel(device):
    out, a = pm.zeros(2, pm.int32), pm.asarray(np.int32([5, 7]))
    launch, add = pm.kernel(subtract).over(2), pm.kernel(add_all).over(2)
    for _ in range(2):
        for pair in (Pair(a, 1), Reversed(1, a)):
            launch(out, pair)
            assert out.tolist() == [4, 6]
        for count in (1, 3, 2, 0):
            add(out, (a,) * count)
            assert out.tolist() == [5 * count, 7 * count]


def test_classes_of_one_name_and_shape_do_not_share_a_cached_kernel(empty_cache):
    def apply(out, pair):
        out[0] = pair.combined()

    def kind(method):
        return type("Pair", (Pair,), {"combined": method})

    out = np.zeros(1)
    for method, wanted in ((lambda x: x[0] + x[1], 7), (lambda x: x[0] * x[1], 12)):
        pm.kernel(apply).over(1)(out, kind(method)(3, 4))
        assert out[0] == wanted


def test_each_array_is_tracked_across_streams_and_in_a_graph(device):
    @pm.kernel
    def swap(pair):
        i = pm.global_id()
        pair.first[i], pair.second[i] = pair.second[i] + 1, pair.first[i]

    pair, stream = Pair(pm.zeros(64, pm.int32), pm.array.ones(64, dtype=pm.int32)), device.stream()
    swap.over(64, stream=stream)(pair)
    with stream.capture() as graph:
        swap.over(64, stream=stream)(pair)
    swap.over(64)(pair)
    graph.replay()
    assert (pair.first.tolist(), pair.second.tolist()) == ([3] * 64, [1] * 64)


def test_items_that_overlap_are_noticed(device):
    @pm.kernel
    def store_then_load(pair):
        pair.first[0] = 1
        pair.second[0] = 2
        pair.first[1] = pair.first[0]

    a, b = pm.zeros(2, pm.int32), pm.zeros(2, pm.int32)
    for second, wanted in ((b, 1), (b, 1), (a, 2), (b, 1)):
        store_then_load.over(1)(Pair(a, second))
        assert a.tolist() == [wanted] * 2


def test_tuning_leaves_the_arrays_in_a_tuple_as_one_launch_would(device):
    @pm.kernel
    def bump(pair):
        pair.first[pm.global_id()] += pair.second

    tuned = pm.autotune(bump, {"block": [32, 64]}, lambda block: bump[128 // block, block])
    for array in (pm.zeros(128, pm.int32), np.zeros(128, np.int32)):
        tuned(Pair(array, 3))
        assert array.tolist() == [3] * 128


def test_a_pickled_kernel_keeps_its_annotation():
    out = np.zeros(3, np.float32)
    pickle.loads(pickle.dumps(multiply.over(3)))(out, sparse(np.asarray, 1.0), np.ones(3))
    assert out.tolist() == [3, 0, 3]


def test_types_can_stand_for_the_arrays_in_an_example():
    spec = pm.ArraySpec(pm.float32)
    assert "pair_first" in pm.kernel(subtract).compile(spec, Pair(spec, 1)).source


@pytest.mark.parametrize("name", ["cpu", "debug"])
def test_a_fault_names_the_item(name):
    with pytest.raises(pm.KernelError, match=r"`parts\[1\]` with shape \(1,\)"):
        pm.kernel(add_all).over(2, device=name)(np.zeros(2), (np.ones(2), np.ones(1)))


class Noted(Pair):
    pass


def test_attributes_that_the_kernel_would_lose_are_refused_after_a_launch_without_them():
    launch, out = pm.kernel(subtract).over(1), np.zeros(1)
    launch(out, pair := Noted(out, 1))
    pair.note = 2
    with pytest.raises(pm.LaunchError, match="`pair` is a Noted"):
        launch(out, pair)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (Pair(np.ones(1), [1]), r"`pair\.second` is a list"),
        (Pair(np.ones(1), (1, 2**70)), r"`pair\.second\[1\]`"),
        (Pair(np.ones(1), tuple(range(255))), "more than 256 items"),
    ],
)
def test_a_bad_item_is_named(pair, message):
    with pytest.raises(pm.LaunchError, match=message):
        pm.kernel(subtract).over(1)(np.zeros(1), pair)


def test_an_annotation_asks_for_its_class():
    with pytest.raises(pm.LaunchError, match="`matrix` must be a Sparse, not a tuple"):
        multiply.over(1)(np.zeros(1), tuple(sparse(np.asarray, 1.0)), np.zeros(3))


def test_two_things_cannot_have_one_name_in_the_compiled_kernel():
    @pm.kernel
    def clash(a, a__0):
        a__0[0] = 1

    with pytest.raises(pm.LaunchError, match=r"`a\[0\]` and `a__0`"):
        clash.over(1)((None,), np.zeros(1))
