"""A bad launch is refused by name, before any code is loaded or run."""

from contextlib import contextmanager

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.runtime.drivers.cpu.driver import CpuDriver


@pytest.fixture
def refused(driver_calls):
    @contextmanager
    def expect(pattern):
        driver_calls.clear()
        with pytest.raises(pm.LaunchError, match=pattern):
            yield
        assert driver_calls == []

    return expect


@pm.kernel
def scale(data: pm.Array[pm.float32], factor: pm.float32):
    data[pm.global_id()] *= factor


@pytest.fixture
def data(device):
    return pm.zeros(8, pm.float32)


def test_a_wrong_count_of_arguments_names_the_parameters(refused, data):
    with refused("missing.*factor"):
        scale.over(8)(data)
    with refused(r"scale\(data, factor\).* 3 arguments"):
        scale.over(8)(data, 1.0, 2.0)
    with refused("unexpected.*gain"):
        scale.over(8)(data, 1.0, gain=2.0)
    with refused("multiple.*data"):
        scale.over(8)(data, data=data)


def test_a_wrong_dtype_names_the_parameter_and_both_types(refused, data):
    with refused("`data`.*float32.*float64"):
        scale.over(8)(pm.zeros(8), 1.0)
    with refused("`factor`.*float32.*int32"):
        scale.over(8)(data, pm.int32(1))


def test_an_array_and_a_number_do_not_stand_in_for_each_other(refused, data):
    with refused("`data` must be an array"):
        scale.over(8)(1.0, 1.0)
    with refused("`factor` must be a number"):
        scale.over(8)(data, data)


def test_a_wrong_rank_names_the_parameter(refused):
    b = ir.KernelBuilder("clear")
    b.array("vector", pm.float32, ndim=1)[b.global_id()] = 0
    with refused("`vector`.*1-D.*2-D"):
        b.build().over(2)(pm.zeros((2, 2), pm.float32))


@pytest.mark.parametrize(
    "argument",
    [
        [1.0, 2.0],
        1j,
        np.zeros(8, object),
        np.zeros(8, "U1"),
        np.zeros(8, np.dtype(np.float32).newbyteorder()),
        np.zeros(8, "u1, f4")["f1"],
        np.ma.zeros(8, np.float32),
        np.zeros((1,) * 17, np.float32),
    ],
    ids=["list", "complex", "objects", "text", "swapped", "packed", "masked", "17-D"],
)
def test_what_no_kernel_can_take_is_refused(refused, argument):
    with refused("`data`"):
        scale.over(8)(argument, 1.0)


@pytest.mark.parametrize(
    ("argument", "remedy"),
    [
        ([1, 2], r"with `pm.asarray`\.$"),
        ({1: 1}, r"keys must be strings\.$"),
        (object(), "`pm.Const`"),
    ],
)
def test_a_container_is_offered_only_a_remedy_that_works(refused, argument, remedy):
    with refused(remedy):
        scale.over(8)(argument, 1.0)


def test_a_number_that_its_parameter_cannot_hold_is_refused(refused):
    @pm.kernel
    def take(plain, byte: pm.uint8, size: pm.Const[int]):
        pass

    for pattern, args in [
        ("`plain`.*9223372036854775807", (2**63, 0, 0)),
        ("`byte`.* 0 to 255", (0, 256, 0)),
        ("`byte`.* 0 to 255", (0, -1, 0)),
        ("`byte`.*float", (0, 1.5, 0)),
        ("`size`.*compile-time int", (0, 0, 1.5)),
    ]:
        with refused(pattern):
            take.over(1)(*args)


def test_arrays_on_two_devices_are_refused(refused, data):
    @pm.kernel
    def move(here, there):
        here[0] = there[0]

    other = pm.Device("elsewhere", CpuDriver())
    with refused(f"`there` is on elsewhere.*`here` is on {data.device}"):
        move.over(1)(data, pm.zeros(8, device=other))
    with refused("`data`.*elsewhere"):
        scale.over(8, device=other)(data, 1.0)


@pytest.mark.parametrize(
    ("grid", "block", "pattern"),
    [
        (-1, 1, "grid's x"),
        (2**31, 1, "grid's x.*2147483647"),
        ((1, 65536), 1, "grid's y.*65535"),
        ((1, 1, 65536), 1, "grid's z.*65535"),
        ((1, 1, 1, 1), 1, "grid.*three"),
        (2.0, 1, "grid's x.*integer"),
        (1, 0, "block's x"),
        (1, (), "block.*three"),
        (1, 1025, "block's x.*1024"),
        (1, (1, 1, 65), "block's z.*64"),
        (1, (32, 33), "1056 threads.*1024"),
    ],
)
def test_an_impossible_grid_or_block_names_the_limit(refused, data, grid, block, pattern):
    with refused(pattern):
        scale[grid, block](data, 1.0)


@pytest.mark.parametrize("size", [(), (-1,), (2.5,), (2**63,), (2**50,), (1,) * 17], ids=str)
def test_an_impossible_size_is_refused(refused, data, size):
    with refused("over"):
        scale.over(*size)(data, 1.0)


def test_too_much_shared_memory_names_the_limit(refused, device, data):
    @pm.kernel
    def both(data):
        fixed, rest = pm.shared(256, pm.float32), pm.dynamic_shared(pm.float32)
        fixed[0] = rest[0] = 1
        data[0] = fixed[0] + rest[0]

    limit = device.max_shared_bytes
    with refused(f"`shared_bytes`.*1024.*{limit}"):
        both.configure(1, 1, shared_bytes=limit - 1023)(data)
    with refused("`shared_bytes`"):
        both.configure(1, 1, shared_bytes=-1)(data)
    both.configure(1, 1, shared_bytes=limit - 1024)(data)
    assert data.numpy()[0] == 2


def test_a_closed_array_is_refused_through_any_view(refused, data):
    view, launch = data[4:], scale.over(4)
    launch(view, 1.0)
    data.close()
    with refused("`data`.*closed"):
        launch(view, 1.0)


def test_a_read_only_numpy_array_is_not_written(refused):
    frozen = np.ones(8, np.float32)
    frozen.flags.writeable = False
    with refused("`data`.*read-only"):
        scale.over(8)(frozen, 2.0)


def test_a_launch_without_a_configuration_shows_how_to_give_one(refused, data):
    with refused(r"scale\.over\(n\)"):
        scale(data, 1.0)
    with refused(r"\[grid, block\]"):
        scale[8](data, 1.0)
