"""Solve a Poisson problem by conjugate gradients, with a sparse matrix that is one argument.

The unknown is the potential on an earthed plate with holes in it, around two opposite charges.
Each dot product stays on the device, where the next kernel reads it. So the host queues many
iterations at once, and waits only to see whether to go on.

    python examples/conjugate_gradients.py --size 480 320 -o docs/images/potential.png

It needs Pillow and SciPy: `pip install '.[examples]'`.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.linalg import spsolve

import pumice as pm

BATCH = 50
"""The iterations between two looks at the residual."""


@dataclass
class SparseMatrix:
    """Compressed rows: the entries of row `i` are those from `starts[i]` to `starts[i + 1]`."""

    starts: pm.In[pm.int32]
    columns: pm.In[pm.int32]
    values: pm.In[pm.float32]

    def row_times(self, row, x):
        entries = range(self.starts[row], self.starts[row + 1])
        return sum(self.values[k] * x[self.columns[k]] for k in entries)


@dataclass
class Search:
    """The vectors of the method, and each iteration's two dot products."""

    x: pm.Array[pm.float32]
    residual: pm.Array[pm.float32]
    direction: pm.Array[pm.float32]
    product: pm.Array[pm.float32]
    # With a place for each iteration, these sums never have to be cleared.
    squared_residuals: pm.Array[pm.float32]
    curvatures: pm.Array[pm.float32]


def ratio(a, b):
    """Return 0 in place of 0 / 0, so that iterations past an exact answer change nothing."""
    return a / b if b else 0


@pm.kernel
def multiply(s: Search, matrix: SparseMatrix, k: int):
    i = pm.global_id()
    s.product[i] = product = matrix.row_times(i, s.direction)
    s.curvatures[k] += s.direction[i] * product


@pm.kernel
def descend(s: Search, k: int):
    i = pm.global_id()
    step = ratio(s.squared_residuals[k], s.curvatures[k])
    s.x[i] += step * s.direction[i]
    s.residual[i] = residual = s.residual[i] - step * s.product[i]
    s.squared_residuals[k + 1] += residual * residual


@pm.kernel
def turn(s: Search, k: int):
    i = pm.global_id()
    kept = ratio(s.squared_residuals[k + 1], s.squared_residuals[k])
    s.direction[i] = s.residual[i] + kept * s.direction[i]


def iterate(s, matrix, k):
    n = len(s.x)
    multiply.over(n)(s, matrix, k)
    descend.over(n)(s, k)
    turn.over(n)(s, k)


def solve(matrix, b, tolerance=1e-6, most=2000):
    """Return the `x` for which `matrix @ x` is `b`, and the number of iterations."""
    n = len(b)
    x, product = pm.zeros(n, pm.float32), pm.zeros(n, pm.float32)
    squares, curvatures = pm.zeros(most + 1, pm.float32), pm.zeros(most, pm.float32)
    s = Search(x, b.copy(), b.copy(), product, squares, curvatures)
    squares[0] = (b * b).sum()
    for k in range(most):
        iterate(s, matrix, k)
        if (k + 1) % BATCH == 0 and squares[k + 1] <= tolerance**2 * squares[0]:
            return x, k + 1
    raise RuntimeError(f"the residual is still too large after {most} iterations")


def plate(height, width):
    """Return which cells are on the plate, the Laplacian of those cells, and their charges."""
    y, x = (np.mgrid[:height, :width] + 0.5) / height
    middle = width / height / 2
    is_inside = np.ones((height, width), bool)
    for across, down, radius in (0, 0.3, 0.14), (-0.1, 0.75, 0.07), (0.5, 0.78, 0.1):
        is_inside &= np.hypot(x - middle - across, y - down) > radius
    charges = sum(
        sign * np.exp(-((x - middle - across) ** 2 + (y - down) ** 2) / 0.06**2)
        for sign, across, down in ((1, -0.42, 0.52), (-1, 0.4, 0.42))
    )
    rows, columns = (sparse.diags([-1.0, 2, -1], [-1, 0, 1], (n, n)) for n in (height, width))
    cells = np.flatnonzero(is_inside)
    laplacian = sparse.kronsum(columns, rows, "csr")[cells][:, cells]
    return is_inside, laplacian, charges[is_inside]


def picture(is_inside, potential):
    """Return bands of red where the potential is positive, and of blue where it is negative."""
    strength = np.ceil(10 * np.sqrt(abs(potential) / abs(potential).max()))[:, None] / 10
    hue = np.where(potential[:, None] > 0, (190, 40, 30), (25, 75, 170))
    pixels = np.full((*is_inside.shape, 3), 40, np.uint8)
    pixels[is_inside] = 255 + strength * (hue - 255)
    return Image.fromarray(pixels)


def main(argv=None):
    parser = argparse.ArgumentParser(description="Solve a Poisson problem on a plate with holes.")
    parser.add_argument("--size", type=int, nargs=2, default=(96, 64), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("-o", "--output", default="potential.png")
    arguments = parser.parse_args(argv)
    is_inside, laplacian, charges = plate(*reversed(arguments.size))

    matrix = SparseMatrix(
        starts=pm.asarray(laplacian.indptr, pm.int32),
        columns=pm.asarray(laplacian.indices, pm.int32),
        values=pm.asarray(laplacian.data, pm.float32),
    )
    x, iterations = solve(matrix, pm.asarray(charges, pm.float32))

    potential, expected = x.numpy(), spsolve(laplacian, charges)
    np.testing.assert_allclose(potential, expected, atol=1e-4 * abs(expected).max())
    picture(is_inside, potential).save(arguments.output)
    print(f"solved for {len(x)} cells in {iterations} iterations on {x.device}")
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
