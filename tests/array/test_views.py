"""Slices are views, and select what NumPy's do."""

import numpy as np
import pytest

import pumice as pm

HOST = np.arange(60, dtype=np.int16).reshape(6, 10)
KEYS = [
    *np.s_[1, -1, 2:4, ::-1, 9:, ...],
    np.s_[1, 2],
    np.s_[..., 3],
    np.s_[None, 2],
    np.s_[::2, 1::3],
    np.s_[4:0:-3, ::-1],
    np.s_[:, 3:3],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_view_reads_and_writes_what_numpy_s_does(device, key):
    array, expected = pm.asarray(HOST), HOST.copy()
    np.testing.assert_array_equal(array[key].numpy(), HOST[key], strict=True)
    array[key] = expected[key] = -HOST[key]
    np.testing.assert_array_equal(array.numpy(), expected)


def test_views_compose(device):
    def view(a):
        return a.reshape(3, -1)[1:].reshape((4, 10)).T[::-2, 1:][1:]

    array = view(pm.asarray(HOST))
    assert array.strides == view(HOST).strides
    np.testing.assert_array_equal(array.numpy(), view(HOST))


def test_a_view_with_gaps_is_reshaped_by_a_copy(device):
    view = pm.asarray(HOST)[:, :5]
    np.testing.assert_array_equal(view.reshape(30).numpy(), HOST[:, :5].ravel())
    with pytest.raises(ValueError, match="only as a copy"):
        view.reshape(30, copy=False)


@pytest.mark.parametrize("key", [6, -7, (0, 0, 0), 1.0, "a"], ids=str)
def test_a_bad_index_is_refused(device, key):
    with pytest.raises(IndexError):
        pm.asarray(HOST)[key]


def test_an_assignment_casts_and_takes_lists_of_arrays(device):
    array = pm.zeros((2, 2), pm.int16)
    array[0] = pm.asarray([1.5, -2.5])
    array[1] = [array[0, 1], 7]
    assert array.tolist() == [[1, -2], [-2, 7]]


def test_an_array_iterates_over_rows_and_an_element_converts_to_a_number(device):
    array = pm.asarray(HOST)
    assert [int(row[1]) for row in array] == HOST[:, 1].tolist()
    assert (len(array), float(array[1, 1]), bool(array[0, 0])) == (6, 11.0, False)


@pm.struct
class Pair:
    first: pm.int32
    second: pm.int32


@pm.struct
class Body:
    flag: pm.uint8
    turn: pm.mat[pm.float32, 2, 3]
    pair: Pair
    mass: pm.float32


def bodies(rng):
    host = np.zeros((3, 4), Body.dtype)
    for part in (host["flag"], host["turn"], host["pair"]["second"], host["mass"]):
        part[...] = rng.integers(1, 99, part.shape)
    return host


FIELDS = [
    lambda a: a["flag"],
    lambda a: a["turn"],
    lambda a: a.T[::-2]["mass"],
    lambda a: a["pair"]["second"],
    lambda a: a[1, 2, ...]["turn"][1],
]


@pytest.mark.parametrize("field", FIELDS)
def test_a_field_is_a_view(device, rng, field):
    array = pm.asarray(host := bodies(rng))
    np.testing.assert_array_equal(field(array).numpy(), field(host), strict=True)
    for view in (field(array), field(host)):
        view += 1
    np.testing.assert_array_equal(array.numpy(), host)


@pytest.mark.parametrize("wrap", [lambda function: function, pm.fuse])
def test_fields_are_assigned_in_order_with_whole_records(device, rng, wrap):
    def update(a):
        before = a.copy()
        a["mass"] = a["flag"]
        a["turn"] *= before["mass"][..., None, None]
        a["pair"]["first"] = 7
        a[0] = before[1]
        return a["mass"] + before["mass"]

    array, fused = pm.asarray(host := bodies(rng)), wrap(update)
    for _ in range(2):
        np.testing.assert_array_equal(fused(array).numpy(), update(host))
        np.testing.assert_array_equal(array.numpy(), host)


def test_a_fused_call_that_is_repeated_reads_the_fields_of_its_own_argument(device, rng):
    weigh = pm.fuse(lambda a: a["mass"] * a["flag"])
    for host in (bodies(rng), bodies(rng)):
        np.testing.assert_array_equal(weigh(pm.asarray(host)).numpy(), host["mass"] * host["flag"])


def test_a_field_that_is_missing_or_out_of_step_is_named():
    array = pm.zeros(2, np.dtype([("z", np.complex64), ("w", np.float32)], align=True))
    with pytest.raises(IndexError, match="no field `y`"):
        array["y"]
    with pytest.raises(ValueError, match="`z` has 8 bytes, which do not divide the record's 12"):
        array["z"]


@pytest.mark.parametrize(
    "view",
    [
        lambda xp, x: x,
        lambda xp, x: x.T,
        lambda xp, x: x[:, :, 1:2],
        lambda xp, x: x[None, ::-1],
        lambda xp, x: xp.reshape(x, (1, 12, 1)),
        lambda xp, x: xp.expand_dims(x, axis=1),
        lambda xp, x: xp.permute_dims(x, (1, 0, 2)),
    ],
)
def test_the_strides_of_axes_of_one_are_numpy_s(view):
    host = np.zeros((3, 1, 4), np.float32)
    x = pm.asarray(host, device="cpu")
    assert view(x.__array_namespace__(), x).strides == view(np, host).strides
