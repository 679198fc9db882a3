"""Structs, vectors, matrices and complex numbers are passed as leaves, and take the fast path."""

import pickle

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.jit.tuning import Tuned
from pumice.language.signature import FLOAT, Bundle, Scalar
from pumice.plan.arguments import ArgumentTree


@pm.struct
class Body:
    tag: pm.int8
    mass: pm.float32
    place: pm.vec[pm.bfloat16, 2]
    seed: pm.uint64


@pm.struct
class Swapped:
    """It has the size of a `Body`, with other fields at each offset."""

    mass: pm.float32
    tag: pm.int32
    seed: pm.int64
    place: pm.vec[pm.float32, 2]


def unpack_body(body, out):
    out[0], out[1], out[2], out[3] = body.tag, body.mass, body.place[1], body.seed


def unpack_pair(pair, out):
    out[0], out[1] = pair[0], pair[1]


@pytest.fixture(params=["pm", "numpy"])
def out(request, device):
    if request.param == "pm":
        return pm.zeros(4, pm.float32)
    if device is not pm.device("cpu"):
        pytest.skip("NumPy arrays have a fast path only on the CPU")
    return np.zeros(4, np.float32)


def host(array):
    return array.numpy() if isinstance(array, pm.Array) else array


def test_leaves_have_paths_and_know_their_argument():
    specs = [Bundle.of(pm.mat((1j, 2), (3, 4))), FLOAT, Bundle.named(Body)]
    tree = ArgumentTree(["m", "x__0", "body"], specs, np.dtype(np.float32))
    assert tree.leaves[3].path == ("m", 0, 1, "imag")
    assert [x.label for x in tree.leaves[8:12]] == [
        "x__0",
        "body.tag",
        "body.mass",
        "body.place[0]",
    ]
    assert tree.positions == [0] * 8 + [1] + [2] * 5
    assert tree.leaves[0].spec == tree.leaves[8].spec == Scalar(np.dtype(np.float32))
    values = tree.flatten([pm.mat((1j, 2), (3, 4)), 0.5, Body(-1, 2, (3, 4), 2**64 - 1)])
    assert values == [0, 1, 2, 0, 3, 0, 4, 0, 0.5, -1, 2, 3, 4, 2**64 - 1]


def test_a_new_or_changed_struct_is_read_afresh_by_one_fast_launch(out, long_ways):
    launch, body = pm.kernel(unpack_body).over(1), Body(1, 2, (3, 4), 5)
    for mass in (2, 0.0, -0.0, np.nan, -np.inf):
        body.mass = mass
        launch(body, out)
        assert host(out).tobytes() == np.float32([1, mass, 4, 5]).tobytes()
    for tag in (-128, 127):
        launch(body=Body(tag, 1, (0, -2), 2**63), out=out)
        assert host(out).tolist() == [tag, 1, -2, 2**63]
    assert len(long_ways) == 1


def test_structs_of_two_types_each_keep_their_fast_launch(out, long_ways):
    launch = pm.kernel(unpack_body).over(1)
    for n, kind in enumerate([Body, Swapped] * 2):
        launch(kind(tag=n, mass=2, place=(0, 3), seed=4), out)
        assert host(out).tolist() == [n, 2, 3, 4]
    assert len(long_ways) == 2


def test_an_annotated_struct_refuses_anything_else_after_a_fast_launch(out):
    @pm.kernel
    def weigh(body: Body, out):
        out[0] = body.mass

    weigh.over(1)(Body(), out)
    for other in (Swapped(), np.zeros((), Body.dtype), bytes(24), 1.0):
        with pytest.raises(pm.LaunchError, match="`body`"):
            weigh.over(1)(other, out)


def test_a_vector_of_other_types_or_of_another_length_is_noticed(out, long_ways):
    @pm.kernel
    def double(v, out):
        out[0], out[1] = v[0] + v[0], v[len(v) - 1]

    small = np.int8(100), np.int8(1)
    cases = [((100, 1), 200), (small, -56), ((0.25, 2), 0.5), ((100, 1, 7), 200)]
    for items, doubled in cases * 2:
        double.over(1)(pm.vec(*items), out)
        assert host(out)[:2].tolist() == [doubled, items[-1]]
    assert len(long_ways) == len(cases)


def test_a_number_out_of_range_is_refused_by_its_path(out):
    @pm.kernel
    def trace(m: pm.mat[pm.int8, 2, 2], out):
        out[0] = m[0, 0] + m[1, 1]

    trace.over(1)(pm.mat((1, 2), (3, 4)), out)
    with pytest.raises(pm.LaunchError, match=r"`m\[1\]\[0\]` must be an integer from -128 to 127"):
        trace.over(1)(pm.mat((0, 0), (128, 0)), out)
    assert host(out)[0] == 5


def test_complex_numbers_keep_their_signs_and_nans(out, long_ways):
    @pm.kernel
    def parts(z: pm.complex64, out):
        out[0], out[1] = z.real, z.imag

    for pair in ((0.0, 0.0), (-0.0, 0.0), (0.1, -0.0), (np.nan, 1e30)):
        parts.over(1)(complex(*pair), out)
        assert host(out)[:2].tobytes() == np.float32(pair).tobytes()
    assert len(long_ways) == 1


def test_a_field_that_the_plan_relies_on_is_checked_at_each_launch(device, out):
    @pm.kernel
    def fill(body, out):
        out[pm.global_id() + body.tag] = 1

    for tag in (0, 2):
        fill.over(2)(Body(tag), out)
    assert host(out).tolist() == [1, 1, 1, 1]
    with pytest.raises(pm.KernelError, match="index 4"):
        fill.over(2)(Body(3), out)
        device.synchronize()


def test_a_vector_of_arrays_with_no_axes_has_no_fast_launch(out):
    launch = pm.kernel(unpack_pair).over(1)
    for first in (np.array(1), np.array(0.5)):
        launch(pm.vec(first, 2), out)
        assert host(out)[0] == first


def test_a_vector_of_records_is_refused():
    with pytest.raises(pm.LaunchError, match="`pair`: a vector holds numbers"):
        pm.kernel(unpack_pair).over(1)(pm.vec(Swapped(), Swapped()), np.zeros(2))


def test_a_read_only_array_after_a_struct_is_refused_by_its_name(device):
    with pytest.raises(pm.LaunchError, match="`out` is a read-only array"):
        pm.kernel(unpack_body).over(1)(Body(), np.broadcast_to(np.float32(0), 4))


def test_tuning_spares_an_array_after_a_struct_and_serves_new_structs(device, monkeypatch):
    @pm.kernel
    def add(body, out, unused: pm.Const[int]):
        out[0] += body.mass

    tuned, out = pm.autotune(add, {"unused": [0, 1]}, lambda: add.over(1)), pm.zeros(1, pm.float32)
    tuned(Body(mass=1), out)
    monkeypatch.delattr(Tuned, "_choose")
    tuned(Body(mass=2), out)
    assert out.numpy()[0] == 3


def test_a_built_kernel_still_takes_a_struct_after_pickling(device):
    b = ir.KernelBuilder("weigh")
    body = b.scalar("body", Body)
    b.array("out", pm.float32)[0] = body.mass
    pickle.loads(pickle.dumps(b.build())).over(1)(Body(mass=3), out := pm.zeros(1, pm.float32))
    assert out.numpy()[0] == 3
