"""Arguments reach a kernel exactly as they were given."""

import numpy as np
import pytest

import pumice as pm

SCALARS = [
    pm.int8(-128),
    pm.float64(np.pi),
    pm.bool(True),
    pm.uint16(65535),
    pm.float8_e4m3fn(-448),
    pm.uint64(2**64 - 3),
    pm.float16(-6e-8),
    pm.int32(-(2**31)),
    pm.uint8(200),
    pm.float32(1e-40),
    pm.bfloat16(3e38),
    pm.int64(-(2**63)),
    pm.float8_e5m2(-0.0),
    pm.uint32(3_000_000_000),
    pm.int16(-2),
]


def bits(value):
    if value.dtype == pm.bool:
        return pm.uint64(value)
    return pm.uint64(pm.bitcast(value, UNSIGNED[value.dtype.itemsize]))


UNSIGNED = (None, pm.uint8, pm.uint16, None, pm.uint32, None, None, None, pm.uint64)


@pm.kernel
def record(a, b, c, d, e, f, g, out, h, i, j, k, m, n, o, p):
    values = (a, b, c, d, e, f, g, h, i, j, k, m, n, o, p)
    for place in (*range(15),):
        out[place] = bits(values[place])


@pytest.mark.parametrize("seed", range(3))
def test_every_bit_of_every_scalar_type_arrives_in_any_order(device, seed):
    values = [SCALARS[n] for n in np.random.default_rng(seed).permutation(len(SCALARS))]
    out = np.zeros(len(values), np.uint64)
    record.over(1)(*values[:7], out, *values[7:])
    assert out.tolist() == [int(x.view(f"u{x.itemsize}")) for x in values]


@pm.kernel
def put(out, value):
    out[0] = value


def test_python_numbers_arrive_whole(device):
    for value in (True, 1, -1, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63), 0.1, 2e50, -np.inf):
        out = np.zeros(1, type(value))
        put.over(1)(out, value)
        assert out[0] == value


def test_a_python_number_takes_the_annotated_type(device):
    @pm.kernel
    def typed(out, half: pm.float16, single: pm.float32, byte: pm.uint8, real: float, n: int):
        out[0], out[1], out[2], out[3], out[4] = half, single, byte + byte, real, n + n

    out = np.zeros(5)
    typed.over(1)(out, 42.0, 0.1, 200, 3, pm.uint8(200))
    assert out.tolist() == [42, float(np.float32(0.1)), 144, 3, 400]


def test_the_float_option_rounds_python_floats(device):
    out = np.zeros(1)
    pm.kernel(float=pm.float32)(put.__wrapped__).over(1)(out, 0.1)
    assert out[0] == float(np.float32(0.1))


def test_annotations_may_be_text(device):
    @pm.kernel
    def copy(out: "pm.Array[pm.int32]", source: "pm.In[pm.int32]"):
        out[0] = source[0]

    out = np.zeros(1, np.int32)
    copy.over(1)(out, np.array([4], np.int32))
    assert out[0] == 4
    with pytest.raises(pm.LaunchError, match=r"`source`.*int32"):
        copy.over(1)(out, np.array([4.0]))


def test_an_input_cannot_be_written(device):
    @pm.kernel
    def spoil(source: pm.In[pm.float64]):
        source[0] = 1

    with pytest.raises(pm.CompileError, match="source"):
        spoil.over(1)(np.zeros(1))


def test_keywords_and_defaults_bind_as_in_python(device):
    @pm.kernel
    def digits(out, /, a, b=2, *, c=3):
        out[0] = 100 * a + 10 * b + c

    out, launch = np.zeros(1, np.int64), digits.over(1)
    for args, keywords, expected in [
        ((1,), {}, 123),
        ((4, 5), {"c": 6}, 456),
        ((), {"c": 9, "a": 7}, 729),
    ]:
        launch(out, *args, **keywords)
        assert out[0] == expected
    with pytest.raises(pm.LaunchError, match="positional"):
        launch(out, 1, 2, 3)


def test_a_function_or_none_is_compiled_in(device):
    @pm.kernel
    def apply(out, function):
        out[0] = 5 if function is None else function(-3)

    def double(x):
        return 2 * x

    out = np.zeros(1)
    for function, expected in [(abs, 3), (double, -6), (None, 5)]:
        apply.over(1)(out, function)
        assert out[0] == expected


def test_an_array_of_no_axes_is_read_and_written(device):
    @pm.kernel
    def double(cell):
        cell[()] *= 2

    a = pm.asarray([1, 2, 3])
    double.over(1)(a[1, ...])
    assert a.numpy().tolist() == [1, 4, 3]
