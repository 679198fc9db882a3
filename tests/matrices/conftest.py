import numpy as np
import pytest

import pumice as pm


@pytest.fixture
def agrees(device):
    """Check that a function gives in a kernel what it gives on NumPy's arrays.

    The function returns a tuple of numbers, vectors and matrices. Their values, shapes and, unless
    `types` is false, dtypes are compared. Each operand arrives as an array.
    """

    def check(function, *operands, rtol=1e-5, types=True, **options):
        with np.errstate(all="ignore"):
            expected = [np.asarray(x) for x in function(*operands)]
        forms = tuple((x.shape, x.dtype) for x in expected)
        starts = tuple(np.cumsum([0] + [x.size for x in expected]).tolist())
        count = len(operands)

        @pm.kernel(**options)
        def evaluate(out, same, a, b, c):
            results = function(*(a, b, c)[:count])
            for k in (*range(len(forms)),):
                result = results[k]
                is_vector = isinstance(result, pm.vec)
                same[k, 0] = (result.shape if is_vector else ()) == forms[k][0]
                same[k, 1] = result.dtype == forms[k][1]
                flat = result.ravel() if is_vector else (result,)
                for n in (*range(len(flat)),):
                    out[starts[k] + n] = flat[n]

        is_complex = any(map(np.iscomplexobj, expected))
        out = np.zeros(starts[-1], complex if is_complex else float)
        same = np.zeros((len(forms), 2), np.int32)
        evaluate.over(1)(out, same, *(*operands, np.zeros(1), np.zeros(1))[:3])
        for k, wanted in enumerate(expected):
            found = out[starts[k] : starts[k + 1]]
            assert same[k, 0], f"the shape of result {k}"
            assert same[k, 1] or not types, f"the dtype of result {k}"
            atol = rtol * np.abs(np.nan_to_num(found, posinf=0, neginf=0)).max()
            np.testing.assert_allclose(found, wanted.ravel(), rtol, atol, err_msg=f"result {k}")

    return check


@pytest.fixture
def refusal():
    """Return the diagnostic for a function of a float32 matrix and an array of two axes."""

    def compile(function):
        @pm.kernel
        def refused(a):
            function(np.array(a[:3, :3]), a)

        with pytest.raises(pm.CompileError) as caught:
            refused.compile(pm.ArraySpec(pm.float32, 2), target="cpu")
        return caught.value.diagnostics[0]

    return compile
