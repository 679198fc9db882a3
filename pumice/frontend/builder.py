"""Writes a kernel call by call. `pumice.ir.KernelBuilder` is the public form of this builder."""

from __future__ import annotations

import keyword
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue

from pumice.dialects.text import new_module
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space
from pumice.dialects.writer import name_value, verbatim
from pumice.frontend import extensions, methods
from pumice.frontend.builtins import library
from pumice.frontend.generator_loops import GeneratorLoop
from pumice.frontend.rebinding import refusing_rebinding, repeated
from pumice.frontend.syntax.frames import LIBRARY
from pumice.frontend.values import objects, operators, parts, sequences
from pumice.frontend.values.compound import copies, sharing
from pumice.frontend.values.compound.aggregates import (
    Aggregate,
    Vector,
    assemble,
    conform,
    lift,
    numbers,
    with_numbers,
)
from pumice.frontend.values.compound.arrays import ArrayValue, as_array, as_dtype
from pumice.frontend.values.compound.launch_axes import read_axis
from pumice.frontend.values.control.branches import Branch
from pumice.frontend.values.control.loops import Loop
from pumice.frontend.values.control.scope import Scope
from pumice.frontend.values.layouts import flatten, layout_of, rebuild
from pumice.frontend.values.scalars.arithmetic import converted
from pumice.frontend.values.scalars.conversions import adopt, cast, python_type, truth, type_of
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Dispatch, Trace
from pumice.frontend.variables import AggregateVariable, Slot, Variable, live_slots
from pumice.language import dtypes, names
from pumice.language.errors import CompileError, Diagnostic
from pumice.language.items import as_item
from pumice.language.python.classes import is_users
from pumice.language.signature import (
    BOOLEAN,
    INT,
    WARP_SIZE,
    ArraySpec,
    Bundle,
    Dim3,
    Fixed,
    Options,
    Parameter,
    Scalar,
)
from pumice.plan.arguments import BundleBranch, GroupBranch, Leaf, Node, argument_node, leaves_of


def _apply(t: Trace, name: str, *operands: object, **options: Any) -> Any:
    """Apply an operation for Python's operators, which a struct or a state may define."""
    if methods.has_operators(operands[-1]):
        return NotImplemented  # so that Python tries the state's reflected method
    own = objects.of_struct(t, name, *(lift(t, x) for x in operands))
    return operators.apply(t, name, *operands, **options) if own is NotImplemented else own


_DISPATCH = Dispatch(
    apply=_apply,
    item=parts.item,
    update_vector=sharing.update_vector,
    call_builtin=library.call,
    inline=methods.inline,
)


class _Namespace:
    """A namespace such as `b.warp`, in which `b.warp.sum(x)` is `b.call(pm.warp.sum, x)`."""

    def __init__(self, trace: Trace, names: type) -> None:
        self._trace, self._names = trace, names

    def __getattr__(self, name: str) -> Any:
        if (self._names, name) == (names.warp, "size"):
            return self._trace.warp_size
        found = getattr(self._names, name)
        return partial(library.call, self._trace, found) if callable(found) else found


class Builder:
    """Each call appends to the kernel. Values follow the same type rules as in `@pm.kernel`."""

    def __init__(
        self, name: str, options: Options, block: Dim3 | None = None, warp_size: int = WARP_SIZE
    ) -> None:
        self._trace = t = Trace(name, options, _DISPATCH, block, warp_size)
        self._scope = Scope()
        self._last_branch: Branch | None = None
        t.function.location = t.locate()
        read = partial(read_axis, t)
        self.thread_idx, self.block_idx = (
            names.Axes("thread_idx", read),
            names.Axes("block_idx", read),
        )
        self.block_dim, self.grid_dim = names.Axes("block_dim", read), names.Axes("grid_dim", read)
        self.atomic, self.warp = _Namespace(t, names.atomic), _Namespace(t, names.warp)
        self.block, self.cluster = _Namespace(t, names.block), _Namespace(t, names.cluster)
        self.grid = _Namespace(t, names.grid)
        self._declared: list[Parameter] = []
        t.invoke = self.call

    def _parameter(self, name: str, type: Attribute, unsigned: bool = False) -> SSAValue:
        t = self._trace
        if not name.isidentifier() or keyword.iskeyword(name) or name in t.function.parameters:
            raise t.error(
                "parameter", f"{name!r} cannot name a parameter", "use a new Python identifier"
            )
        parameter = t.function.add_parameter(name, type, unsigned)
        name_value(parameter, name)
        return parameter

    def array(
        self, name: str, dtype: object, ndim: int = 1, *, read_only: bool = False
    ) -> ArrayValue:
        """Add an array parameter. `ndim` leaves out the axes of a vector's or matrix's `dtype`."""
        item = as_dtype(self._trace, dtype, as_item)
        spec, shape = ArraySpec(item, ndim), [None] * ndim + [*item.shape]
        type = ArrayType.get(shape, spec.dtype, Space.GLOBAL, read_only)
        self._declared.append(Parameter(name, ArraySpec, item, ndim))
        return ArrayValue.whole(self._trace, self._parameter(name, type), item)

    def scalar(self, name: str, dtype: object) -> Any:
        """Add a parameter that is passed by value. `int`, `float` and `complex` give a weak one."""
        t, bundle = self._trace, Bundle.named(dtype)
        if bundle is None:
            type = self._scalar_type(dtype)
            self._declared.append(Parameter(name, Scalar, type.dtype))
            return self._number(name, type)
        self._declared.append(Parameter(name, Bundle, bundle.dtype, weak=bundle.weak))
        leaves = leaves_of(argument_node(name, bundle, t.float_type))
        parts = (self._number(x.name, x.spec) for x in leaves if isinstance(x.spec, Scalar))
        return assemble(t, bundle.dtype, parts)

    def _declare(self, node: Node) -> Any:
        """Add the parameters for an argument of any kind, and return it as the kernel sees it."""
        match node:
            case GroupBranch():
                return node.join([self._declare(child) for child in node.children])
            case Leaf(spec=Fixed(value)):
                return value
            case Leaf(spec=ArraySpec() as spec):
                dtype, ndim = spec.item_type, spec.leading_ndim
                array = self.array(node.name, dtype, ndim, read_only=node.read_only)
                self._trace.function.set_label(node.name, node.label)
                return array
            case _:
                assert isinstance(node, Leaf | BundleBranch)
                return self.scalar(node.name, node.spec)

    def _number(self, name: str, type: Scalar) -> Value:
        unsigned = dtypes.KINDS[type.dtype] == "unsigned"
        return Value(self._trace, self._parameter(name, VALUE_TYPES[type.dtype], unsigned), type)

    def _scalar_type(self, dtype: object) -> Scalar:
        if not isinstance(dtype, Scalar):
            as_dtype(self._trace, dtype)
            dtype = Scalar.named(dtype)
        return python_type(self._trace, dtype)

    def call(self, function: Callable[..., object], /, *args: object, **keywords: object) -> Any:
        """Apply a function that kernels know, such as `math.sqrt`, `pm.vec` or `print`. Any other
        Python function is called as it is, and so writes what its operators do.

        A method of a state or of a struct is inlined by its source, as in a decorated kernel.
        """
        if methods.inlines_itself(function):
            return function(*args, **keywords)
        self._refuse_host_method(function)
        if binding := extensions.binding_of(function):
            return extensions.call(self._trace, binding, args, keywords)
        if isinstance(function, FunctionType) and not library.is_known(function):
            if function.__module__ in LIBRARY or (args and methods.is_method(function, args[0])):
                return methods.inline(self._trace, function, args, keywords)
            return function(*args, **keywords)
        t = self._trace
        result = library.call(t, function, *args, **keywords)
        if not isinstance(result, Aggregate):
            return result
        # Python would compute on constant parts itself, once, whatever `with` it stands in.
        layout = layout_of(t, result)
        return rebuild(t, layout, iter(flatten(t, result, layout)))

    def _refuse_host_method(self, function: object) -> None:
        if isinstance(function, MethodType) and is_users(type(function.__self__)):
            message = f"`{function.__name__}` is a method of an object that this kernel lacks"
            help = 'add the object with `s = b.state("s", like)`, and call the method of `s`'
            raise self._trace.error("unsupported-call", message, help)

    def cast(self, value: object, dtype: object) -> Any:
        return converted(self._trace, value, self._scalar_type(dtype))

    def choose(self, condition: object, then: object, otherwise: object) -> Any:
        """Return `then if condition else otherwise`, of two arrays or two values of one form."""
        t = self._trace
        return parts.pick(t, self._condition(condition), lift(t, then), lift(t, otherwise))

    def global_id(self, axis: int = 0) -> Value:
        return self.call(names.global_id, axis)

    def global_ids(self, ndim: int) -> tuple[Value, ...]:
        """The launch is not known yet, so `ndim` says how many axes it will have."""
        return self.call(names.global_ids, ndim)

    def global_size(self, axis: int = 0) -> Value:
        return self.call(names.global_size, axis)

    def shared(self, shape: int | tuple[int, ...], dtype: object) -> ArrayValue:
        return self.call(names.shared, shape, dtype)

    def dynamic_shared(self, dtype: object) -> ArrayValue:
        return self.call(names.dynamic_shared, dtype)

    def local(self, shape: int | tuple[int, ...], dtype: object) -> ArrayValue:
        return self.call(names.local, shape, dtype)

    def constant(self, array: object, dtype: object = None) -> ArrayValue:
        is_frozen = isinstance(array, names.Constant) and dtype is None
        frozen = array if is_frozen else names.constant(array, dtype)
        return as_array(self._trace, frozen)

    def barrier(self) -> None:
        self.call(names.barrier)

    def assert_(self, condition: object, message: str = "assertion failed") -> None:
        """Fault unless the condition holds."""
        self._trace.assert_(self._condition(condition).ssa, verbatim(message))

    def variable(self, initial: object, dtype: object = None, name: str | None = None) -> Any:
        """A number, vector, matrix or record that branches and loops can change.

        Its numbers have the type `dtype`, or else that of `initial`'s.
        """
        t, value = self._trace, lift(self._trace, initial)
        if dtype is not None:
            value = self._initial(value, dtype)
        if isinstance(value, Aggregate):
            return AggregateVariable(t, Slot(t, self._scope, value, name))
        type_of(t, value)
        return Variable(t, Slot(t, self._scope, value, name))

    def _initial(self, value: object, dtype: object) -> Any:
        t = self._trace
        if isinstance(value, Vector) and not Bundle.named(dtype):
            return with_numbers(value, (self.cast(x, dtype) for x in numbers(value)))
        if dtype is complex:
            return self.call(complex, value)
        bundle = Bundle.named(dtype)
        return conform(t, value, bundle.dtype) if bundle else self.cast(value, dtype)

    def _condition(self, condition: object) -> Value:
        t = self._trace
        return Value(t, cast(t, truth(t, condition), dtypes.BOOL), BOOLEAN)

    @contextmanager
    def if_(self, condition: object) -> Iterator[None]:
        branch = Branch(self._trace, self._scope, self._condition(condition))
        with branch.arm(True):
            yield
        branch.merge()
        self._last_branch = branch

    @contextmanager
    def else_(self) -> Iterator[None]:
        branch, self._last_branch = self._last_branch, None
        if branch is None or branch.op is not self._trace.block.last_op:
            raise self._trace.error("misplaced-else", "`else_` must come straight after an `if_`")
        branch.reopen()
        with branch.arm(False):
            yield
        branch.merge()
        self._last_branch = None

    def _loop(self) -> Loop:
        return Loop(self._trace, self._scope, live_slots(self._scope))

    @contextmanager
    def for_range(self, *bounds: object) -> Iterator[Value]:
        """`with b.for_range(start, stop, step) as i:`, with the arguments of `range`."""
        t = self._trace
        trips = sequences.for_loop(t, self.call(range, *bounds))
        limits = [adopt(t, limit, INT) for limit in (trips.start, trips.stop, trips.step)]
        loop = self._loop()
        with repeated(self._trace), loop.counted_body() as counter, refusing_rebinding(t):
            yield trips.item(counter)
        loop.close(*limits)

    @contextmanager
    def while_(self, condition: Callable[[], object]) -> Iterator[None]:
        """`with b.while_(lambda: n > 0):`. The function writes the test before each trip."""
        if not callable(condition):
            message = "`while_` takes a function, so that the test is made again for each trip"
            raise self._trace.error("type", message, "write `b.while_(lambda: ...)`")
        loop = self._loop()
        with repeated(self._trace), loop.test():
            holds = self._condition(condition())
        with repeated(self._trace), loop.body_while(holds), refusing_rebinding(self._trace):
            yield
        loop.close()

    def for_each(self, generator: Any, /, *args: object, **keywords: object) -> GeneratorLoop:
        """Loop over a generator method or function, with the decorated function as the body.

            @b.for_each(grid.near, p, radius)
            def _(j):
                total.set(total + mass[j])

        The body is written at each `yield`, and again if the types in the generator's loops widen.
        """
        t = self._trace
        self._refuse_host_method(generator)
        if methods.inlines_itself(generator):
            generator = generator(*args, **keywords)
        elif isinstance(generator, FunctionType | partial):
            generator = methods.inline(t, generator, args, keywords)
        elif args or keywords:
            raise t.error("type", f"{describe(generator)} takes no arguments")
        return GeneratorLoop(t, self._scope, methods.for_compiler(generator))

    def _module(self) -> ModuleOp:
        """Return a copy of the kernel so far, which later calls do not change."""
        self._check_finished()
        return new_module(self._trace.function.clone())

    def _check_finished(self) -> None:
        t = self._trace
        if t.block is not t.function.body.block:
            raise t.error(
                "unfinished", "the kernel cannot be built inside one of its own `with` blocks"
            )
        for place, values in t.updates:
            if not copies.is_kept(t, place) and not any(value.uses for value in values):
                message = "this changes a copy, and the change is lost"
                help = 'store it, as in `a["position"][i] = v`'
                raise CompileError([Diagnostic("lost-change", message, place, help)])
