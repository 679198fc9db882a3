"""In a loop over a cell list each work item makes just its own trips, in order, though a CPU sweeps
the loop and a GPU finds its hits first."""

import numpy as np
import pytest

import pumice as pm

CELLS = 40


def gather(out, visits, x, starts, values):
    """Its sum depends on the order, it stores at the counter, and some items skip the loop."""
    i = pm.global_id()
    cell, total, count = int(x[i]), 0, 0
    if i % 7:
        for k in range(starts[cell], starts[min(cell + 1 + i % 3, CELLS)]):
            count += 1
            if values[k] > i % 5:
                total = (3 * total + values[k] * count) % 1009
                visits[k] += 1
    out[i] = total, count


def interact(out, visits, x, starts, values):
    """A long arm, behind a test that needs nothing from the trips before."""
    i = pm.global_id()
    cell, total, count = int(x[i]), 0, 0
    for k in range(max(starts[cell], 0), min(starts[min(cell + 3, CELLS)], len(values))):
        if values[k] > i % 11:
            total, count = (3 * total + values[k] * k + count % 7) % 1009, count + i
            visits[k] += total
    out[i] = total, count


def problem(rng, is_sorted):
    starts = np.cumsum([0, *rng.integers(0, 30, CELLS) * (rng.random(CELLS) < 0.8)]).astype(
        np.int32
    )
    x = rng.uniform(0, CELLS, 500).astype(np.float32)
    values = rng.integers(0, 10, starts[-1])
    outputs = np.zeros((len(x), 2), int), np.zeros(len(values), int)
    return *outputs, np.sort(x) if is_sorted else x, starts, values


@pytest.mark.parametrize(("function", "lanes"), [(gather, None), (gather, 4), (interact, None)])
def test_any_order_of_items_gives_what_python_does(device, rng, function, lanes, monkeypatch):
    kernel = pm.kernel(function, lanes=lanes)
    for is_sorted in (True, False):
        arguments = problem(rng, is_sorted)
        wanted = [x.copy() for x in arguments]
        kernel.over(500)(*arguments)
        with monkeypatch.context() as patch:
            for i in range(500):
                patch.setattr(pm, "global_id", lambda i=i: i)
                function(*wanted)
        assert all(map(np.array_equal, arguments, wanted))


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_range_past_the_end_faults(rng, is_sorted):
    *others, values = problem(rng, is_sorted)
    with pytest.raises(pm.KernelError, match=f"index {len(values) - 1} is out of"):
        pm.kernel(gather).over(500, device="cpu")(*others, values[:-1])


def test_only_a_range_that_a_float_chose_is_swept(rng):
    out, visits, x, starts, values = problem(rng, True)
    for cells in (x, x.astype(int)):
        compiled = pm.kernel(gather).compile(out, visits, cells, starts, values, target="cpu")
        assert ("share this loop's reads" in str(compiled.explain())) == (cells is x)


def test_hits_are_found_first_unless_a_trip_may_change_a_later_test(rng):
    out, visits, x, starts, values = problem(rng, True)
    for written in (visits, values):
        compiled = pm.kernel(interact).compile(out, written, x, starts, values, target="cuda:sm_90")
        assert ("first finds the trips" in str(compiled.explain())) == (written is visits)
