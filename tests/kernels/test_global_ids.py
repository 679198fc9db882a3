"""`pm.global_ids()`, in a launch by size and in one by blocks."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG


@pm.kernel
def number(out):
    i, j = pm.global_ids()
    out[i, j] = 100 * i + j


def numbered(*shape):
    return np.fromfunction(lambda i, j: 100 * i + j, shape, dtype=np.int64)


@WITH_DEBUG
def test_one_kernel_takes_two_ids_in_either_form_of_launch(device):
    for launch in number.over(6, 8), number[(3, 2), (2, 4)]:
        launch(out := np.zeros((6, 8), np.int64))
        assert (out == numbered(6, 8)).all()


@WITH_DEBUG
def test_by_blocks_the_ids_are_x_y_and_z(device):
    @pm.kernel
    def by_name(out):
        ids = pm.global_ids()
        x, _, z = ids
        out[ids] = 100 * x + 10 * ids.y
        out[pm.global_ids(2)][z] += ids.z

    expected = np.fromfunction(lambda i, j, k: 100 * i + 10 * j + k, (2, 3, 4), dtype=np.int64)
    out = np.zeros((2, 3, 4), np.int64)
    by_name[(1, 3, 2), (2, 1, 2)](out)
    assert (out == expected).all()


@WITH_DEBUG
def test_the_launch_decides_how_many_ids_there_are(device):
    @pm.kernel
    def fill(rank, out):
        ids = pm.global_ids()
        first, *others = ids
        out[ids] = 100 * first + others[-1]
        if sum(ids) == 0:
            rank[0] = len(ids)

    rank, out = np.zeros(1, np.int64), np.zeros((2, 3), np.int64)
    fill.over(2, 3)(rank, out)
    assert rank[0] == 2
    assert (out == numbered(2, 3)).all()


@WITH_DEBUG
def test_an_axis_that_the_kernel_reads_itself_may_be_left_out(device):
    @pm.kernel
    def batched(out):
        i, j = pm.global_ids()
        out[pm.block_idx.z, i, j] = 100 * i + j

    batched[(1, 2, 3), (2, 2)](out := np.zeros((3, 2, 4), np.int64))
    assert (out == numbered(2, 4)).all()


@pytest.mark.parametrize("device", ["cpu", "debug"], indirect=True)
def test_a_wrong_count_is_refused(device):
    out = np.zeros((6, 8), np.int64)
    number[(3, 2), (2, 4)](out)  # whose variant must not serve the grid with layers
    for launch, fact in (
        (number.over(6), "the launch is 1-D"),
        (number.over(6, 8, 2), "the launch is 3-D"),
        (number[(3, 2), (2, 4, 2)], "a block has 2 threads along z"),
        (number[(3, 2, 2), (2, 4)], "the grid has several blocks along z"),
    ):
        with pytest.raises(pm.CompileError, match=f"takes 2 ids .*, but {fact}") as caught:
            launch(out)
        assert caught.value.diagnostics[0].code == "launch-form"


def test_compiling_with_no_launch_takes_the_rank_from_the_ids():
    assert "size(1)" in number.compile(pm.ArraySpec(pm.int64, 2), target="cpu").stages[0][1]


def test_the_builder_and_its_text_serve_either_form(device):
    b = ir.KernelBuilder("number")
    out, (i, j) = b.array("out", pm.int64, 2), b.global_ids(2)
    out[i, j] = 100 * i + j
    built = b.build()
    text = built.compile(pm.ArraySpec(pm.int64, 2), target="cpu").stages[0][1]
    for launch in built[(3, 2), (2, 4)], ir.load(text).over(6, 8):
        launch(result := np.zeros((6, 8), np.int64))
        assert (result == numbered(6, 8)).all()
