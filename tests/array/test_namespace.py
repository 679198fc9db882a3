"""The namespace and the array have what the standard asks for, and arrays print as NumPy's."""

import inspect
import itertools
import operator

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.core import copying

# Names, by the parameters that the standard gives them.
SIGNATURES = {
    "": "__array_namespace_info__",
    "x, /": """abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1
        floor imag isfinite isinf isnan log log1p log2 log10 logical_not negative positive real
        reciprocal round sign signbit sin sinh sqrt square tan tanh trunc matrix_transpose nonzero
        unique_all unique_counts unique_inverse unique_values finfo iinfo""",
    "x1, x2, /": """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift
        bitwise_xor copysign divide equal floor_divide greater greater_equal hypot less less_equal
        logaddexp logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal
        pow remainder subtract matmul can_cast tile""",
    "a, b, c, /": "where moveaxis",
    "*arrays": "broadcast_arrays broadcast_shapes result_type",
    "*arrays, indexing='xy'": "meshgrid",
    "dtype, kind": "isdtype",
    "x, /, min=None, max=None": "clip",
    "start, /, stop=None, step=1, *, dtype=None, device=None": "arange",
    "obj, /, *, dtype=None, device=None, copy=None": "asarray",
    "shape, *, dtype=None, device=None": "empty ones zeros",
    "x, /, *, dtype=None, device=None": "empty_like ones_like zeros_like",
    "shape, fill_value, *, dtype=None, device=None": "full",
    "x, /, fill_value, *, dtype=None, device=None": "full_like",
    "rows, columns=None, /, *, k=0, dtype=None, device=None": "eye",
    "x, /, *, device=None, copy=None": "from_dlpack",
    "start, stop, /, num, *, dtype=None, device=None, endpoint=True": "linspace",
    "x, /, *, k=0": "tril triu",
    "x, dtype, /, *, copy=True, device=None": "astype",
    "x, /, shape": "broadcast_to",
    "x, /, *, axis=0": "concat stack unstack",
    "x, /, axis": "expand_dims squeeze",
    "x, /, *, axis=None": "flip",
    "x, /, axes": "permute_dims",
    "x, other, /, *, axis=None": "repeat take",
    "x, other, /, *, axis=-1": "take_along_axis vecdot",
    "x, /, shape, *, copy=None": "reshape",
    "x, /, shift, *, axis=None": "roll",
    "x1, x2, /, *, axes=2": "tensordot",
    "x1, x2, /, *, side='left', sorter=None": "searchsorted",
    "x1, x2, /, *, invert=False": "isin",
    "x, /, *, axis=-1, descending=False, stable=True": "sort argsort",
    "x, /, *, axis=None, keepdims=False": "all any argmax argmin count_nonzero max mean min",
    "x, /, *, axis=None, dtype=None, keepdims=False": "sum prod",
    "x, /, *, axis=None, correction=0.0, keepdims=False": "std var",
    "x, /, *, axis=None, dtype=None, include_initial=False": "cumulative_sum cumulative_prod",
    "x, /, *, axis=-1, n=1, prepend=None, append=None": "diff",
}
INFO = xp.__array_namespace_info__()


@pytest.mark.parametrize("text", SIGNATURES)
def test_every_function_takes_the_standard_s_parameters(text):
    wanted = inspect.signature(eval(f"lambda {text}: None")).parameters.values()
    for name in SIGNATURES[text].split():
        assert name in xp.__all__
        ours = inspect.signature(getattr(xp, name)).parameters
        for position, theirs in enumerate(wanted):
            is_named = theirs.kind in (theirs.KEYWORD_ONLY, theirs.POSITIONAL_OR_KEYWORD)
            own = ours[theirs.name] if is_named else list(ours.values())[position]
            assert own.kind in (theirs.kind, own.POSITIONAL_OR_KEYWORD), name
            assert theirs.default in (theirs.empty, own.default), name


def test_an_array_leads_to_the_namespace_and_its_constants(device):
    x = xp.zeros(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xp
    assert (xp.__array_api_version__, xp.pi, xp.e, xp.newaxis) == ("2025.12", np.pi, np.e, None)
    with pytest.raises(ValueError, match=r"1999\.01"):
        x.__array_namespace__(api_version="1999.01")
    assert INFO.default_device() is x.device is device and device in INFO.devices()
    assert INFO.default_dtypes(device=device)["real floating"] == x.dtype
    assert list(INFO.dtypes(kind=("bool", "real floating"))) == ["bool", "float32", "float64"]
    assert all(getattr(xp, name) == dtype for name, dtype in INFO.dtypes().items())


def test_an_array_can_have_as_many_axes_as_is_claimed(device):
    x = xp.ones((2, *[1] * (INFO.capabilities()["max dimensions"] - 2), 3))
    assert xp.flip(x + x).copy().numpy().sum() == 12


def test_questions_about_dtypes_have_numpy_s_answers():
    dtypes = [*INFO.dtypes().values(), np.dtype(np.float16)]
    for a, b in itertools.product(dtypes, repeat=2):
        assert xp.can_cast(a, b) == np.can_cast(a, b)
        for c in (*dtypes, True, 1, 1.0, 1j):
            assert xp.result_type(a, b, c) == np.result_type(a, b, c), (a, b, c)
    for dtype, kind in itertools.product(dtypes, ("integral", "numeric", ("bool", xp.int8))):
        assert xp.isdtype(dtype, kind) == np.isdtype(dtype, kind)
    assert xp.isdtype(xp.bfloat16, "real floating")
    assert xp.result_type(xp.bfloat16, xp.int8, 1.0) == xp.bfloat16
    assert (xp.finfo(xp.complex64).eps, xp.finfo(xp.bfloat16).eps) == (2**-23, 2**-7)
    assert (type(xp.finfo(xp.float32).max), xp.iinfo(xp.uint64).max) == (float, 2**64 - 1)


def test_only_one_element_converts_to_a_number(device):
    x = xp.asarray([[3, 4]])
    assert (operator.index(x[0, 0]), complex(x[0, 1]), x[:, 1].item()) == (3, 4, 4)
    assert (f"{x[0, 0]:03}", 4 in x, 5 in x) == ("003", True, False)
    for convert, given, error in [
        (operator.index, x[0, :1], TypeError),
        (operator.index, xp.asarray(1.0), TypeError),
        (float, x, TypeError),
        (bool, x, ValueError),
    ]:
        with pytest.raises(error, match="shape"):
            convert(given)


def test_methods_and_matrix_products(device):
    x = xp.asarray(host := np.array([[1.0, 2], [0, 4]]))
    for name in ("sum", "prod", "mean", "min", "max", "any", "all"):
        assert getattr(x, name)(1).tolist() == getattr(host, name)(1).tolist()
        assert getattr(np, name)(x).item() == getattr(host, name)()
    view = x[...]
    x @= x
    assert view.tolist() == (host @ host).tolist()
    assert (x[[1], 1].tolist(), x[x > 9].tolist()) == ([16], [10, 16])


def test_an_array_moves_between_devices(device):
    x = xp.arange(3, device="debug")
    assert x.to_device("debug") is x
    for moved in (
        x.to_device(device, stream=device.stream()),
        xp.astype(x, xp.int8, device=device),
    ):
        assert (moved.device, moved.tolist()) == (device, [0, 1, 2])
    assert xp.ones_like(x).device is x.device


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (4,), (3, 40), (2000,), (7, 2, 90)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_an_array_prints_as_numpy_s_and_reads_only_that(device, rng, monkeypatch, shape, dtype):
    host, read, sizes = np.asarray(rng.normal(size=shape) * 99, dtype), copying.read, []
    monkeypatch.setattr(copying, "read", lambda view: sizes.append(view.size) or read(view))
    x = pm.asarray(host)
    assert str(x) == str(host)
    expected = f"A{np.array_repr(host)[1:-1]}, device='{device}')"
    assert repr(x).split() == expected.split() or np.__version__ < "2.2"  # which shows no shape
    assert max(sizes) <= 120


def test_a_function_sought_in_the_package_is_pointed_to():
    with pytest.raises(AttributeError, match=r"use `pumice\.array\.arange`"):
        pm.arange(3)
    with pytest.raises(AttributeError, match=r"no attribute 'absent'$"):
        pm.absent()
