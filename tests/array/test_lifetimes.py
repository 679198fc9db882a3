"""When an array's memory goes back to its device."""

import numpy as np
import pytest

import pumice as pm


def test_memory_goes_back_with_the_last_view(held):
    array = pm.zeros(1000, pm.int32)
    view = array[10:20]
    del array
    assert held() == 4000
    assert not view.numpy().any()
    del view
    assert held() == 0


def test_closing_frees_at_once_and_twice_is_harmless(held):
    array = pm.zeros(1000, pm.int32)
    array.close()
    assert held() == 0
    array.close()
    assert held() == 0
    assert "closed" in repr(array)


@pytest.mark.parametrize(
    "use",
    [
        lambda a: a.numpy(),
        lambda a: a[1:],
        lambda a: pm.copy(a, np.zeros(3)),
        lambda a: pm.copy(pm.zeros(3), a),
        lambda a: pm.copy(np.zeros(3), a),
    ],
    ids=["read", "slice", "copy into", "copy from", "download"],
)
def test_a_view_of_a_closed_array_cannot_be_used(device, use):
    array = pm.zeros(4)
    view = array[1:]
    array.close()
    with pytest.raises(ValueError, match="closed"):
        use(view)


def test_closing_an_input_does_not_harm_work_in_flight(device):
    @pm.kernel
    def double(out, a):
        i = pm.global_id()
        out[i] = 2 * a[i]

    n = 1 << 20
    out, a = pm.empty(n, pm.int32), pm.full(n, 3, pm.int32)
    double.over(n)(out, a)
    a.close()
    pm.zeros(n, pm.int32)  # likely to be given the same memory
    assert (out.numpy() == 6).all()


def test_a_failed_allocation_names_its_size_and_the_next_one_works(held):
    with pytest.raises(pm.DeviceError, match=str(2**60)):
        pm.empty(2**60, pm.uint8)
    assert held() == 0
    assert pm.zeros(3).numpy().tolist() == [0, 0, 0]
