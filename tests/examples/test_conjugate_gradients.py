"""The solver of examples/conjugate_gradients.py, beyond the problem that it draws."""

import numpy as np
import pytest

import pumice as pm
from examples import conjugate_gradients as example


def diagonal(values):
    places = pm.asarray(np.arange(len(values) + 1), pm.int32)
    return example.SparseMatrix(places, places[:-1], pm.asarray(values, pm.float32))


@pytest.mark.parametrize("b", [[0, 0, 0], [2, 4, 6]])
def test_iterations_past_an_exact_answer_change_nothing(device, b):
    x, iterations = example.solve(diagonal([2, 2, 2]), pm.asarray(b, pm.float32))
    assert (2 * x).tolist() == b and iterations == example.BATCH


def test_an_iteration_never_waits_for_the_host(device):
    """A capture refuses anything that would wait."""
    b, matrix = pm.asarray([2, 4, 6], pm.float32), diagonal([2, 2, 2])
    x, product, curvatures = (pm.zeros(3, pm.float32) for _ in range(3))
    search = example.Search(x, b, b.copy(), product, pm.asarray([56, 0], pm.float32), curvatures)
    with device.stream().capture() as graph:
        example.iterate(search, matrix, 0)
    graph.replay()
    assert x.tolist() == [1, 2, 3]
