"""Tiles on the debug device, against NumPy and against the same operation on each element."""

import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice import tile
from pumice.debug.machine import Launch, Notes
from pumice.debug.operations import tiles
from pumice.debug.type_inference.machine import TypeInference
from pumice.debug.values.kinds import Refusal
from pumice.debug.values.numbers import WEAK, dtype_of
from pumice.language.dtypes import KINDS

TYPES = [bool, int, float, *(dtype.type for dtype in KINDS)]


@pytest.mark.parametrize("name", ["tile_matmul", "attention"])
def test_the_examples_run(name, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["main"]()
    assert "on debug" in capsys.readouterr().out


def test_a_load_fills_past_each_edge_and_a_store_stops_there():
    @pm.kernel
    def frame(out, x):
        tile.store(out, (-1, 0, 1), tile.load(x, (-1, -2), (4, 8), fill=9))

    x, out = np.arange(6).reshape(3, 2).T, np.zeros((2, 5, 7), np.int8)
    frame.tiles(1)(out, x)
    wanted = np.zeros_like(out)
    wanted[1, :4, 1:] = np.pad(x, ((1, 1), (2, 1)), constant_values=9)
    np.testing.assert_array_equal(out, wanted)


def test_a_tile_is_a_value_that_a_later_store_does_not_change():
    @pm.kernel
    def swap(x):
        low, high = tile.load(x, 0, 2), tile.load(x, 2, 2)
        tile.store(x, 0, high)
        tile.store(x, 2, low)

    swap.tiles(1)(x := np.arange(4))
    assert x.tolist() == [2, 3, 0, 1]


def test_elements_have_the_types_that_numbers_would(capsys):
    @pm.kernel
    def show(x, n):
        t, steps = tile.load(x, 0, 4), tile.arange(4)
        print((t + steps).dtype, (t / 2).dtype, tile.sum(t).dtype, (t[:, None] @ t[None, :]).dtype)
        print(math.sqrt(pm.float16(t)).dtype, max(t, 1).dtype, tile.where(t != 1, steps, t).dtype)
        total = 0
        for _ in range(n):
            total += t.astype(pm.float32)
        print(total.dtype, total.shape)

    show.tiles(1)(np.ones(4, np.int8), 0)
    assert capsys.readouterr().out.splitlines() == [
        "int8 float64 int32 int32",
        "float16 int8 int8",
        "float32 (4,)",
    ]


def _samples(m, type):
    values = [0, 1, -1, 3, 100, -2.5, 2**24 + 2**16 + 1, 1 + 2**-8 + 2**-40, 1e30, math.nan]
    values = values[:4] if type is int else values
    cast = [m.numbers.cast(x, type) for x in values]
    return tiles.Tile(np.array(cast, dtype_of(type)), type)


def _outcome(function, *args):
    try:
        result = function(*args)
    except Refusal as refusal:
        return refusal.code
    return result.element, result.dtype, str(result.data.tolist())


@pytest.fixture
def machine():
    with np.errstate(all="ignore"):
        yield TypeInference(Launch(is_tiled=True), Notes(__file__))


def _rows(x, start):
    return tiles.Tile(np.resize(np.roll(x.data, start), 16), x.element)


@pytest.mark.parametrize("source", TYPES)
def test_casting_a_whole_tile_is_casting_each_element(machine, source):
    x = _rows(_samples(machine, source), 0)
    for target in TYPES:
        each = [machine.numbers.cast(n.item() if source in WEAK else n, target) for n in x.data]
        wanted = np.array(each, dtype_of(target))
        assert str(tiles.cast(machine, x, target).data.tolist()) == str(wanted.tolist()), target


@pytest.mark.parametrize(
    "ufunc", [np.subtract, np.divide, np.remainder, np.bitwise_and, np.fmax, np.less]
)
def test_operating_on_whole_tiles_is_operating_on_each_element(machine, ufunc):
    def on_numbers(*numbers):
        return machine.numbers.operate(ufunc, *numbers)

    for first in TYPES:
        for second in TYPES:
            pair = _rows(_samples(machine, first), 0), _rows(_samples(machine, second), 1)
            whole = _outcome(tiles.operate, machine, ufunc, *pair)
            assert whole == _outcome(tiles.elementwise, machine, on_numbers, pair), (first, second)


def test_functions_of_elements_may_branch_and_read_arrays():
    @pm.kernel
    def look_up(out, x, table):
        found = tile.map(lambda k: table[k] if k < len(table) else -1, tile.load(x, (0, 0), (2, 4)))
        tile.store(out, 0, tile.reduce(found, lambda a, b: a * b, axis=-1))
        out[2] = tile.min(found)

    x, out = np.array([[0, 1, 1, 2], [2, 7, 0, 0]]), np.zeros(3)
    look_up.tiles(1)(out, x, np.array([2.0, 3.0, 5.0]))
    assert out.tolist() == [90, -20, -1]


def test_a_breakpoint_sees_the_tiles_of_each_block(monkeypatch):
    @pm.kernel
    def pause(x):
        part = tile.load(x, 2 * pm.block_idx.x, 2)
        breakpoint()
        tile.store(x, 2 * pm.block_idx.x, -part)

    seen = []
    monkeypatch.setattr(
        sys, "breakpointhook", lambda: seen.append(sys._getframe(1).f_locals["part"])
    )
    pause.tiles(2, warps=4)(np.arange(4))
    assert [np.asarray(x).tolist() for x in seen] == [[0, 1], [2, 3]]


def test_blocks_whose_tiles_overlap_race():
    @pm.kernel
    def fill(x, step):
        tile.store(x, (0, step * pm.block_idx.x), tile.full((2, 4), 1))

    fill.tiles(2)(np.zeros((2, 8)), 4)
    with pytest.raises(pm.KernelError, match=r"race on `x\[0, 3\]`: block 0 writes .* block 1 wr"):
        fill.tiles(2)(np.zeros((2, 8)), 3)


def test_a_tile_races_with_a_single_element():
    @pm.kernel
    def poke(x, k):
        if pm.block_idx.x:
            x[k] = 1
        else:
            x[0] = tile.sum(tile.load(x, 0, 4))

    poke.tiles(2)(np.zeros(8), 4)
    with pytest.raises(pm.KernelError, match=r"race on `x\[3\]`: block 0 reads"):
        poke.tiles(2)(np.zeros(8), 3)


def test_an_index_before_the_axes_of_the_tile_is_checked():
    @pm.kernel
    def clear(x, k):
        tile.store(x, (k, 0), tile.zeros(4, x.dtype))

    with pytest.raises(pm.KernelError, match="index -1 is out of range"):
        clear.tiles(1)(x := np.ones((2, 4)), -1)
    assert x.all()


def test_a_python_integer_that_does_not_fit_what_it_meets_is_a_fault():
    @pm.kernel
    def count(x, start):
        tile.store(x, 0, tile.load(x, 0, 4) + (start + tile.arange(4)))

    count.tiles(1)(x := np.zeros(4, np.int8), 124)
    with pytest.raises(pm.KernelError, match="128 is out of range for int8"):
        count.tiles(1)(x, 125)


def _write(x, n):
    x[0, 0] = n
    return n


MISTAKES = [
    ("launch-form", lambda x: pm.thread_idx.x),
    ("launch-form", lambda x: pm.global_id()),
    ("launch-form", lambda x: pm.barrier()),
    ("launch-form", lambda x: pm.block.sum(x[0, 0])),
    ("launch-form", lambda x: _write(x, pm.atomic.add(x, (0, 0), 1))),
    ("launch-form", lambda x: tile.map(lambda n: _write(x, n), tile.arange(4))),
    ("launch-form", lambda x: tile.map(lambda n: tile.sum(tile.arange(2)), tile.arange(4))),
    ("shape", lambda x: tile.arange(3)),
    ("shape", lambda x: tile.arange(2) + tile.arange(4)),
    ("shape", lambda x: tile.zeros((2, 4), int) @ tile.zeros((2, 4), int)),
    ("not-constant", lambda x: tile.arange(len(x))),
    ("not-constant", lambda x: tile.dot(*(tile.zeros((2, 2), int),) * 2, tf32=len(x))),
    ("rank", lambda x: tile.load(x, 0, 4)),
    ("rank", lambda x: tile.sum(tile.arange(4), 1)),
    ("type", lambda x: tile.arange(4)[0]),
    ("type", lambda x: tile.load(x[:, 1:], (0, 0), 4)),
    ("type", lambda x: 1 if tile.arange(4) else 2),
    ("type", lambda x: tile.reduce(tile.arange(1), lambda a, b: a / b)),
    ("merge", lambda x: tile.arange(4) if x[0, 0] else tile.arange(2)),
]


@pytest.mark.parametrize("device", ["debug", "cpu"])
@pytest.mark.parametrize(("code", "mistake"), MISTAKES)
def test_a_mistake_is_the_error_that_the_compiler_gives(code, mistake, device):
    @pm.kernel
    def attempt(x):
        mistake(x)

    with pytest.raises(pm.CompileError) as caught:
        attempt.tiles(1, device=device)(np.zeros((4, 4), np.int32))
    assert caught.value.diagnostics[0].code == code


def test_an_atomic_runs_once_for_each_block():
    @pm.kernel
    def count(x):
        pm.atomic.add(x, 0, pm.grid_dim.y)

    count.tiles(2, 3)(x := np.zeros(1, np.int32))
    assert x[0] == 18


def test_other_launches_refuse_tiles():
    @pm.kernel
    def clear(x):
        tile.store(x, 0, tile.zeros(4, x.dtype))

    for launch in (clear.over(1), clear[1, 32]):
        with pytest.raises(pm.CompileError, match=r"kernel\.tiles"):
            launch(np.ones(4))
