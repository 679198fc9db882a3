"""Annotations that Python keeps as text mean what its scopes say, and others' ask nothing."""

from __future__ import annotations

import dataclasses
import functools
import gc
import pickle
import runpy
import typing
import weakref
from typing import TYPE_CHECKING, NamedTuple, Optional

import numpy as np
import pytest

import pumice as pm
from pumice.jit.parameters import field_parameters
from pumice.language.signature import ArraySpec, Fixed, Parameter, Scalar

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from pumice import Const, In

dtype = pm.int64  # No factory's `dtype` may ever be taken for this one.


def run(function, *args):
    """Run one work item, and return what it wrote to `out[0]`."""
    kernel = function if isinstance(function, pm.Kernel) else pm.kernel(function)
    kernel.over(1)(out := np.zeros(1), *args)
    return out[0]


def asks(function):
    kernel = function if isinstance(function, pm.Kernel) else pm.kernel(function)
    return kernel.definition.parameters[-1]


def annotated(annotation):
    def kernel(out, x):
        out[0] = -1 if x is None else x + x

    kernel.__annotations__ = {"x": annotation}
    return kernel


class Settings:
    dtype = np.dtype(np.uint8)


class Sized(typing.Protocol):
    size: int


FOREIGN = [
    *("Tensor", "NDArray[np.float32]", "Tensor | None", "torch.Tensor", "Float[Tensor, 'n m']"),
    *("radians", "the number of steps", "float32 in metres", "int or float", "int, optional", ""),
    *("np.ndarray", "np.floating", "list[int]", "typing.Literal['a']", "'Tensor'", "str", "yield"),
    *(Settings, Sized, typing.NewType("Metres", float), typing.TypeVar("T"), 3, [], object),
]


def test_an_annotation_that_is_not_ours_asks_nothing(device):
    assert [run(annotated(annotation), 200) for annotation in FOREIGN] == [400] * len(FOREIGN)


def test_names_that_are_imported_for_type_checkers(device):
    def kernel(out: NDArray[np.float64], x: Tensor) -> None:
        out[0] = x[0]

    def ours(x: In[pm.float32], n: Const[int]):
        pass

    assert run(kernel, np.ones(1)) == 1
    x, n = pm.kernel(ours).definition.parameters
    assert (x.read_only, x.dtype, n.kind) == (True, np.float32, Fixed)


def test_a_tensor(device):
    torch = pytest.importorskip("torch")

    @pm.kernel
    def kernel(out: torch.Tensor):
        out[0] = 3

    kernel.over(1)(out := torch.zeros(1))
    assert out.tolist() == [3]


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ("pm.Arry[pm.float32]", "no attribute 'Arry'"),
        ("pm.Array[flaot32]", "`flaot32` is not defined"),
        ("pm.Array[pm.float32", "not an expression"),
        ("pm.In[str] | None", "no dtype"),
        ("pm.Array[pm.float32, 2]", "arguments"),
        ("pm.Const[pm.int33]", "int33"),
        ("Array[pm.float32]", "`Array` is not defined"),
        ("pm.float32[:]", "float32"),
        ("pm.vec[3]", "pm.vec"),
        ("pm.array", "not a type"),
        ("np.longdouble", "no dtype"),
        ("pm.Const[int] | float", "whole union"),
    ],
)
def test_a_mistake_in_one_of_ours_is_an_error(annotation, cause):
    with pytest.raises(pm.CompileError, match=f"annotation of `x`.*{cause}"):
        run(annotated(annotation), 1)


@pytest.mark.parametrize(
    "annotation",
    ["pm.uint8 | None", "None | pm.uint8", Optional["pm.uint8"], pm.uint8 | None],
)
def test_an_optional_number_is_converted(device, annotation):
    kernel = pm.kernel(annotated(annotation))
    assert [run(kernel, x) for x in (100, None, 100)] == [200, -1, 200]
    with pytest.raises(pm.LaunchError, match="from 0 to 255"):
        run(kernel, 300)
    with pytest.raises(pm.LaunchError, match=r"uint8 or None|None or a number of type uint8"):
        run(kernel, 1.5)


def test_optional_arrays_constants_and_vectors(device):
    @pm.kernel
    def kernel(
        out,
        bias: pm.In[pm.float64] | None,
        n: pm.Const[int] | None,
        v: pm.vec[pm.float32, 2] | None,
    ):
        out[0] = 1 if bias is None else bias[0]
        out[0] += 0 if n is None else len(pm.local(n, pm.int32))
        out[0] += 0 if v is None else v.y

    assert run(kernel, None, None, None) == 1
    assert run(kernel, np.array([4.0]), 20, pm.vec(0, 0.1)) == 24 + float(np.float32(0.1))
    assert kernel.definition.parameters[1].read_only
    with pytest.raises(pm.LaunchError, match="an array of float64 or None, not a 1-D array of"):
        run(kernel, np.zeros(1, np.float32), None, None)


def test_a_union_prefers_the_member_that_changes_nothing(device):
    def kernel(out, x: float | int | pm.Array[pm.int8 | pm.uint8]):
        out[0] = isinstance(x, int) + 2 * isinstance(x, float)

    given = 1, 1.0, np.float32(1), np.zeros(1, np.uint8)
    assert [run(kernel, x) for x in given] == [1, 2, 2, 0]
    assert asks(annotated("pm.Const[int | None]")).classes == (int, np.integer, type(None))


def decorated_inside(dtype):
    @pm.kernel
    def kernel(out, x: dtype):
        pass

    return kernel


def passed_inside(dtype):
    def kernel(out, x: dtype):
        pass

    return pm.kernel(kernel)


def two_scopes_out(dtype):
    def inner():
        @pm.kernel
        def kernel(out, x: dtype):
            pass

        return kernel

    return inner()


def in_the_closure(dtype):
    def kernel(out, x: dtype):
        out[0] = dtype(0)

    return kernel


def in_a_helpers_closure(dtype):
    def zero():
        return dtype(0)

    def kernel(out, x: dtype):
        out[0] = zero()

    return kernel


def in_a_default(dtype):
    def kernel(out, kind=dtype, x: dtype = 0):
        pass

    return kernel


def in_a_class(kind):
    class Kernels:
        dtype = kind

        @pm.kernel
        def kernel(out, x: dtype):
            pass

    return vars(Kernels)["kernel"]


def past_a_class(dtype):
    class Outer:
        dtype = pm.float16

        def make(self):
            @pm.kernel
            def kernel(out, x: dtype):
                pass

            return kernel

    return Outer().make()


def imported_inside(_):
    from numpy import uint8 as dtype  # noqa: F401

    def kernel(out, x: dtype):
        pass

    return kernel


class Finished:
    dtype = pm.uint8

    def kernel(out, x: dtype):
        pass


@pytest.mark.parametrize(
    "make",
    [
        *(decorated_inside, passed_inside, two_scopes_out, in_the_closure, in_a_helpers_closure),
        *(in_a_default, in_a_class, past_a_class, imported_inside, lambda _: Finished.kernel),
    ],
)
def test_a_name_means_what_its_scope_says(make):
    assert asks(make(pm.uint8)) == Parameter("x", Scalar, np.dtype(np.uint8))


def test_each_kernel_of_a_loop_keeps_its_own_type():
    kernels = []
    for dtype in (pm.uint8, pm.int32):  # noqa: B007

        @pm.kernel
        def kernel(out, x: Optional["dtype"]):  # noqa: UP037, UP045
            pass

        kernels.append(kernel)
    assert [asks(x).choices[0].dtype for x in kernels] == [np.uint8, np.int32]


def test_an_attribute_is_read_at_once_and_its_owner_is_not_kept():
    def make(settings):
        @pm.kernel
        def kernel(out, x: settings.dtype):
            pass

        return kernel

    kernel = make(settings := Settings())
    settings.dtype, alive = np.dtype(np.int8), weakref.ref(settings)
    del settings
    gc.collect()
    assert alive() is None
    assert asks(kernel).dtype == np.uint8


def forgetful(dtype, then=None):
    def kernel(out: pm.Array[dtype], x: pm.In[dtype], n: pm.Const[dtype], scale: dtype = None):
        out[0] = x[0] * len(pm.local(n, pm.int32))

    return kernel if then is None else pm.kernel(then)


@pytest.mark.parametrize("is_in_another_call", [False, True])
def test_what_is_known_of_a_lost_type_holds(device, is_in_another_call):
    function = forgetful(pm.float64)
    kernel = forgetful(pm.int8, function) if is_in_another_call else pm.kernel(function)
    assert run(kernel, np.ones(1), 3) == 3
    assert kernel.definition.parameters[1] == Parameter("x", ArraySpec, read_only=True)
    with pytest.raises(pm.LaunchError, match="`x` must be an array"):
        run(kernel, 1.0, 3)
    with pytest.raises(pm.LaunchError, match="`dtype` is a variable of `forgetful`"):
        run(kernel, np.ones(1), 3, 0.5)


def test_what_is_known_of_a_lost_alias_holds():
    def make(dtype):
        source = pm.In[dtype]
        size = pm.Const[int]
        point = pm.vec[dtype, 3]

        def known(x: source, n: size):
            pass

        def unknown(x: pm.Array[point]):
            pass

        return known, unknown

    known, unknown = make(pm.float32)
    x, n = pm.kernel(known).definition.parameters
    assert (x.kind, x.read_only, x.dtype, n.kind) == (ArraySpec, True, None, Fixed)
    with pytest.raises(pm.CompileError, match="`dtype` is a variable of"):
        asks(unknown)  # As a plain array, `x[i]` would be a view in place of a copy.


def test_a_pickled_kernel_keeps_what_its_annotations_ask():
    assert asks(pickle.loads(pickle.dumps(decorated_inside(pm.uint8)))).dtype == np.uint8


def test_a_kernel_takes_the_parameters_that_its_wrapper_forwards():
    def forwarding(function):
        dtype = pm.float16  # noqa: F841

        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    def make(dtype):
        @pm.kernel
        @forwarding
        @forwarding
        def kernel(out, *, x: dtype = 1):
            pass

        return kernel

    definition = make(pm.uint8).definition
    assert list(definition.signature.parameters) == ["out", "x"]
    assert definition.parameters[1].dtype == np.uint8


def test_the_fields_of_classes():
    real = pm.float32

    @dataclasses.dataclass(slots=True)
    class Base:
        values: pm.In[real]
        float: float = 1.0

    class Derived(Base):
        index = pm.int16
        count: index
        order: typing.Final[pm.Const[int]]
        other: Tensor

    class Pair(NamedTuple):
        real: real

    fields = field_parameters(Derived)
    assert list(fields) == ["values", "float", "count", "order", "other"]
    assert fields["values"] == Parameter("values", ArraySpec, np.dtype(real), read_only=True)
    assert [x.kind for x in fields.values()] == [ArraySpec, Scalar, Scalar, Fixed, None]
    assert fields["count"].dtype == np.int16
    assert field_parameters(Pair)["real"].dtype == real


def test_a_number_is_refused_for_a_field_whose_type_is_lost():
    def make(dtype):
        @dataclasses.dataclass
        class State:
            x: dtype

        return State

    def kernel(out, state):
        out[0] = state.x + state.x

    assert run(kernel, dataclasses.make_dataclass("Untyped", ["x"])(200)) == 400
    with pytest.raises(pm.LaunchError, match=r"`state\.x` is a number.*`dtype` is a variable"):
        run(kernel, make(pm.uint8)(200))


SCRIPT = """
from __future__ import annotations
import typing
import pumice

Real = pumice.float16

class Pair(typing.NamedTuple):
    x: Real

@pumice.kernel
def kernel(pair):
    pass
"""


def test_a_class_of_a_script_that_has_left_no_module(tmp_path):
    (file := tmp_path / "script.py").write_text(SCRIPT)
    names = runpy.run_path(str(file), run_name="__main__")
    assert field_parameters(names["Pair"])["x"].dtype == np.float16


def test_the_fields_of_a_struct():
    def make(dtype, n):
        def inner():
            @pm.struct
            class Body:
                index = pm.int16
                position: pm.vec[dtype, n]
                id: index

            return Body

        return inner

    def whole(dtype, n):
        def inner():
            @pm.struct
            class Body:
                position: pm.vec[dtype, n]

            return Body

        return inner()

    assert whole(pm.float32, 3).dtype["position"] == np.dtype((np.float32, 3))
    with pytest.raises(TypeError, match=r"`Body.position` cannot be read: `dtype` is a variable"):
        make(pm.float32, 3)()
