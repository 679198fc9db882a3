"""The type rules give the types that NumPy gives, for every operation and pair of types."""

import itertools
import operator

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.frontend.values.scalars.rules import COMPARISONS, RULES, computes_in, promote
from pumice.language.dtypes import FLOAT32, KINDS
from pumice.language.functions import FUNCTIONS
from pumice.language.signature import FLOAT, INT, Scalar

EXTRA_FLOATS = [pm.bfloat16, pm.float8_e4m3fn, pm.float8_e5m2]
PYTHON = [True, 1, 1.0]
NATIVE = [dtype.type(1) for dtype in KINDS if dtype.type not in EXTRA_FLOATS]
EXTRA = [kind(1) for kind in EXTRA_FLOATS]
EVERY_TYPE = [Scalar.of(x) for x in PYTHON + NATIVE + EXTRA]
UFUNCS = [name for name, x in FUNCTIONS.items() if x.rule and x.ufunc and x.ufunc.nout == 1]


def by_the_rules(function, operands):
    b = ir.KernelBuilder("types")
    values = [b.scalar(name, type(x)) for name, x in zip("xy", operands, strict=False)]
    try:
        return b.call(function, *values).type
    except pm.CompileError:
        return None


def by_running(function, operands):
    try:
        with np.errstate(all="ignore"):
            return Scalar.of(function(*operands))
    except TypeError:
        return None


def mixes_signs(*types):
    typed = [type.dtype for type in types if not type.weak]
    return np.dtype(np.uint64) in typed and any(KINDS[dtype] == "signed" for dtype in typed)


def disagreements(function, operand_lists):
    return [
        (operands, str(ours), str(theirs))
        for operands in operand_lists
        if not mixes_signs(*map(Scalar.of, operands))
        and (ours := by_the_rules(function, operands)) != (theirs := by_running(function, operands))
    ]


@pytest.mark.parametrize("name", UFUNCS)
def test_an_operation_has_the_type_of_its_ufunc(name):
    ufunc = getattr(np, name)
    operand_lists = itertools.product(PYTHON + NATIVE, repeat=ufunc.nin)
    assert disagreements(ufunc, operand_lists) == []


@pytest.mark.parametrize("name", [name for name in UFUNCS if FUNCTIONS[name].operator])
def test_python_numbers_alone_keep_pythons_types(name):
    function = FUNCTIONS[name].operator
    numbers = [1, 1.0] if name == "invert" else PYTHON  # Python deprecates `~True`
    assert disagreements(function, itertools.product(numbers, repeat=getattr(np, name).nin)) == []


def test_a_constant_float_has_no_bits_to_invert():
    b = ir.KernelBuilder("constants")
    assert b.call(operator.invert, True) == -2
    with pytest.raises(pm.CompileError, match="`invert` does not take float"):
        b.call(operator.invert, 1.5)


@pytest.mark.parametrize("name", UFUNCS)
def test_bfloat16_and_fp8_keep_their_type_as_in_ml_dtypes(name):
    # ml_dtypes knows these two only by their other names.
    ufunc = {"degrees": np.rad2deg, "radians": np.deg2rad}.get(name, getattr(np, name))
    assert disagreements(ufunc, [(x,) * ufunc.nin for x in EXTRA]) == []


@pytest.mark.parametrize("narrow", EXTRA, ids=lambda x: x.dtype.name)
def test_bfloat16_and_fp8_meet_typed_numbers_as_in_ml_dtypes(narrow):
    assert disagreements(np.add, [(narrow, other) for other in NATIVE]) == []


@pytest.mark.parametrize("narrow", [*EXTRA, np.float16(1)], ids=lambda x: x.dtype.name)
def test_python_numbers_leave_a_narrow_float_its_type(narrow):
    assert {promote(Scalar.of(narrow), Scalar.of(x)) for x in PYTHON} == {Scalar.of(narrow)}


def test_two_floats_meet_in_one_that_holds_both():
    narrow = [dtype for dtype, kind in KINDS.items() if kind == "float" and dtype.itemsize < 4]
    for a, b in itertools.product(narrow, repeat=2):
        values = np.arange(256**a.itemsize, dtype=f"u{a.itemsize}").view(a)
        with np.errstate(all="ignore"):
            exact = values.astype(np.float32)
            held = exact.astype(promote(Scalar(a), Scalar(b)).dtype).astype(np.float32)
        np.testing.assert_array_equal(held, exact, err_msg=f"{a} with {b}")


def test_promotion_ignores_order():
    for a, b in itertools.product(EVERY_TYPE, repeat=2):
        assert promote(a, b) == promote(b, a)


def test_only_uint64_and_a_signed_type_cannot_meet():
    for a, b in itertools.product(EVERY_TYPE, repeat=2):
        assert (promote(a, b) is None) == mixes_signs(a, b)


def test_every_comparison_takes_every_type():
    assert all(computes_in(RULES[name], type) for name in COMPARISONS for type in EVERY_TYPE)


@pytest.mark.parametrize("name", ["divide", "sqrt", "arctan2"])
def test_the_float_option_is_the_type_of_every_float_result_of_integers(name):
    for type in EVERY_TYPE:
        if KINDS[type.dtype] != "float":
            assert computes_in(RULES[name], type, FLOAT32) == Scalar(FLOAT32)
    assert promote(Scalar(INT.dtype), Scalar(FLOAT32), FLOAT32) == Scalar(FLOAT32)
    assert promote(Scalar(INT.dtype), FLOAT, FLOAT32) == Scalar(FLOAT32)
