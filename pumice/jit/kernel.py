"""`@pm.kernel`, and what happens when a kernel is launched."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, Generic, NoReturn, ParamSpec, overload

from pumice.cache import layers
from pumice.jit import geometry as geometries
from pumice.jit import pickling, residency
from pumice.jit.arguments import bind
from pumice.jit.call import Call
from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.jit.hidden import HiddenArguments, until_learned
from pumice.jit.launcher import Launcher
from pumice.jit.methods import BoundKernel
from pumice.jit.specialization import Specialization
from pumice.language.callees import Callee, Launchable
from pumice.language.captures import Captured
from pumice.language.errors import LaunchError
from pumice.language.python.forking import no_fork
from pumice.language.python.lazy import cached_property
from pumice.language.signature import Form, Options, Spec
from pumice.runtime.device import Device
from pumice.runtime.stream import Stream

if TYPE_CHECKING:
    from pumice.explain.compiled import Compiled
    from pumice.jit.compiler import PipelineChoice

P = ParamSpec("P")
Extents = int | Sequence[int]

MAX_SPECIALIZATIONS = MAX_LAUNCHERS = 256
"""What one kernel keeps at hand. The caches have the rest."""


class Kernel(Launchable, Generic[P]):
    """A function that many work items run. It is compiled when it is first launched."""

    def __init__(self, definition: Definition, pipeline: PipelineChoice = None) -> None:
        self.__name__ = definition.name
        self.definition, self.pipeline = definition, pipeline
        self.hidden = HiddenArguments(definition, weakref.WeakMethod(self._drop_launches))
        self._specializations: dict[Hashable, Specialization] = {}
        self.launchers: weakref.WeakSet[Launcher] = weakref.WeakSet()
        # By type too, so that `over(8.0)` is not taken for `over(8)`.
        remembered = functools.lru_cache(MAX_LAUNCHERS, typed=True)
        self._by_size = remembered(self._launcher_by_size)
        self._by_length: dict[int, Callable[..., None]] = {}
        """The commonest launch, `over(n)`, is found here in a third of the time."""
        self._by_blocks = remembered(self._launcher_by_blocks)
        self._by_tiles = remembered(self._launcher_by_tiles)
        layers.holders.add(self)

    def over(
        self,
        *sizes: int | tuple[int, ...],
        stream: Stream | None = None,
        device: str | Device | None = None,
    ) -> Callable[P, None]:
        """A launcher for exactly this many work items along each axis, the last axis fastest."""
        match sizes:
            case (length,) if stream is None and device is None and type(length) is int:
                try:
                    return self._by_length[length]
                except KeyError:
                    pass  # so that an error in the size is not raised as if this one had caused it
                return self._remember(length)
        try:
            launcher = self._by_size(device, *sizes)
        except TypeError:  # something that cannot be hashed, and is about to be refused by name
            launcher = self._launcher_by_size(device, *sizes)
        return launcher.launch if stream is None else launcher.on(stream)

    def configure(
        self,
        grid: Extents,
        block: Extents,
        *,
        cluster: Extents | None = None,
        shared_bytes: int = 0,
        stream: Stream | None = None,
        device: str | Device | None = None,
    ) -> Callable[P, None]:
        """A launcher for a grid of blocks of threads. Tuples are (x, y, z)."""
        try:
            launcher = self._by_blocks(device, grid, block, cluster, shared_bytes)
        except TypeError:  # a list, which cannot be hashed
            launcher = self._launcher_by_blocks(device, grid, block, cluster, shared_bytes)
        return launcher.launch if stream is None else launcher.on(stream)

    def tiles(
        self,
        *grid: int | tuple[int, ...],
        warps: int | None = None,
        stages: int | None = None,
        stream: Stream | None = None,
        device: str | Device | None = None,
    ) -> Callable[P, None]:
        """A launcher for a grid (x, y, z) of blocks, each of which runs the kernel once, on tiles.

        `warps` hold a block's tiles, and a loop has up to `stages` of each load in flight. By
        default the compiler chooses. Neither changes what the kernel means.
        """
        try:
            launcher = self._by_tiles(device, warps, stages, *grid)
        except TypeError:  # a list, which cannot be hashed
            launcher = self._launcher_by_tiles(device, warps, stages, *grid)
        return launcher.launch if stream is None else launcher.on(stream)

    def __getitem__(self, configuration: tuple[Extents, Extents]) -> Callable[P, None]:
        if not isinstance(configuration, tuple) or len(configuration) != 2:
            raise LaunchError(
                "write `kernel[grid, block]`; `kernel.configure` takes `shared_bytes=` too"
            )
        return self.configure(*configuration)

    def as_callee(self) -> Callee | None:
        definition = self.definition
        if not isinstance(definition, FunctionDefinition):
            return None
        return Callee(definition.function, definition.signature, definition.parameters)

    def __set_name__(self, owner: type, name: str) -> None:
        if self.is_method:
            self.__objclass__ = owner

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Kernel[P]: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> BoundKernel: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None or not self.is_method else BoundKernel(self, instance)

    @cached_property
    def is_method(self) -> bool:
        """Whether its first parameter is `self`. A class may hold other kernels too."""
        return next(iter(self.definition.signature.parameters), None) == "self"

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        name = self.__name__
        raise LaunchError(
            f"say how many work items run: `{name}.over(n)(...)` or `{name}[grid, block](...)`"
        )

    def __repr__(self) -> str:
        return f"<pumice kernel {self.__name__}>"

    def compile(
        self,
        *example_args: Any,
        target: str = "cuda:sm_90",
        block: Extents | None = None,
        cluster: Extents | None = None,
        locations: bool = False,
        warps: int | None = None,
        stages: int | None = None,
    ) -> Compiled:
        """Compile for a target that need not be present, to look at the result.

        With no `block` this is the `over` form, or the `tiles` form if the kernel has tiles. What
        the examples do not show, such as the size of the launch, is taken to suit the fastest
        variant. With `locations`, the IR of each stage says which Python each operation came from.
        """
        form = Form() if block is None else geometries.form_of(block, cluster)
        if block is None and (warps, stages) != (None, None):
            form = geometries.tiled_form(warps, stages)
        with no_fork():
            from pumice.jit.inspection import inspect_launch

            return inspect_launch(self, self.bind(example_args, {}), form, target, locations)

    def max_blocks(
        self,
        *args: Any,
        block: Extents,
        shared_bytes: int = 0,
        device: str | Device | None = None,
    ) -> int:
        """The most blocks that a kernel with `pm.grid.barrier()` can have on these arguments."""
        geometry = geometries.by_blocks(1, block, None, shared_bytes)

        def ask() -> int:
            call = Call(self, geometry, device, None, self.bind(args, {}))
            specialization, values = call.specialization(), call.passed.values
            with call.passed.learning():
                return residency.max_blocks(specialization, values, geometry, call.device)

        return until_learned(ask)

    def __reduce__(self: Any) -> str | tuple[Any, ...]:
        return pickling.reduce(self)

    def _remember(self, length: int) -> Callable[..., None]:
        if len(self._by_length) >= MAX_LAUNCHERS:
            self._by_length.clear()
        launch = self._by_length[length] = self._by_size(None, length).launch
        return launch

    def _launcher_by_size(self, device: str | Device | None, *sizes: Any) -> Launcher:
        return Launcher(self, geometries.by_size(sizes), device)

    def _launcher_by_blocks(self, device: str | Device | None, *configuration: Any) -> Launcher:
        return Launcher(self, geometries.by_blocks(*configuration), device)

    def _launcher_by_tiles(
        self, device: str | Device | None, warps: Any, stages: Any, *grid: Any
    ) -> Launcher:
        return Launcher(self, geometries.by_tiles(grid, warps, stages), device)

    @cached_property
    def positional_count(self) -> int | None:
        """The number of parameters, if all of them can be passed by position."""
        kinds = [given.kind for given in self.definition.signature.parameters.values()]
        return None if inspect.Parameter.KEYWORD_ONLY in kinds else len(self.definition.parameters)

    def bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        definition = self.definition
        if not keywords and len(args) == self.positional_count:
            return list(args)
        try:
            return bind(definition.name, definition.signature, args, keywords)
        except LaunchError as error:
            is_one_short = len(args) + len(keywords) + 1 == len(definition.parameters)
            if not is_one_short or not (cause := self._why_unbound()):
                raise
            raise LaunchError(f"{error}. {cause}") from None

    def _why_unbound(self) -> str | None:
        """Say why a kernel in a class may have got no first argument."""
        *_, home, _ = "<locals>", *getattr(self, "__qualname__", "").split(".")
        if self.is_method:
            return f"If that was given, read the method from an instance: `x.{self.__name__}`"
        if home != "<locals>":
            return (
                "If that was given: an instance is passed only for a first parameter named `self`"
            )
        return None

    def specialization(
        self, device: Device, form: Form, given: Sequence[Spec], captured: Sequence[Captured] = ()
    ) -> Specialization:
        """They are kept in the order of their last use. The types of `captured` end `given`."""
        key, known = (device, form, given, captured), self._specializations
        found = known.get(key)
        if found is None or not found.captures.current():
            found = self._specialize(form, given, captured)
        known.pop(key, None)
        known[key] = found
        for old in list(known)[:-MAX_SPECIALIZATIONS] if len(known) > MAX_SPECIALIZATIONS else ():
            known.pop(old, None)
        return found

    def _specialize(
        self, form: Form, given: Sequence[Spec], captured: Sequence[Captured]
    ) -> Specialization:
        return Specialization(self.definition, self.pipeline, form, given, captured)

    def forget(self) -> None:
        self.hidden.forget()
        self._drop_launches()

    def _drop_launches(self) -> None:
        self._specializations.clear()
        for launcher in list(self.launchers):
            launcher.forget()


@overload
def kernel(function: Callable[P, None], /) -> Kernel[P]: ...
@overload
def kernel(
    *,
    fastmath: bool = False,
    checked: bool = True,
    float: Any = None,
    lanes: int | None = None,
    lineinfo: bool = False,
    pipeline: PipelineChoice = None,
) -> Callable[[Callable[P, None]], Kernel[P]]: ...
@overload
def kernel(
    function: Callable[P, None],
    /,
    *,
    fastmath: bool = False,
    checked: bool = True,
    float: Any = None,
    lanes: int | None = None,
    lineinfo: bool = False,
    pipeline: PipelineChoice = None,
) -> Kernel[P]: ...
def kernel(
    function: Any = None,
    /,
    *,
    fastmath: bool = False,
    checked: bool = True,
    float: Any = None,
    lanes: int | None = None,
    lineinfo: bool = False,
    pipeline: PipelineChoice = None,
) -> Any:
    """Make a function a kernel.

    fastmath: allow faster, less exact float arithmetic.
    checked: with `False`, an index that is out of range is undefined behaviour instead of a fault.
    float: the type of every Python float, and of every float result of integers.
    lanes: on a CPU, how many threads share a vector: from 1, which is scalar code, to 32.
    lineinfo: let CUDA's profiler and sanitizer show the lines of the Python.
    pipeline: an `ir.Pipeline`, or a function that changes the target's own.
    """
    options = Options.of(fastmath, checked, float, lanes, lineinfo)

    def decorate(function: Any) -> Kernel[Any]:
        if isinstance(function, Kernel):
            raise TypeError(
                f"{function!r} is a kernel already: `@pm.kernel` goes right above `def`"
            )
        if not isinstance(function, FunctionType):
            raise TypeError(f"`pm.kernel` takes a plain Python function, not {function!r}")
        made: Any = Kernel(FunctionDefinition(function, options), pipeline)
        return functools.update_wrapper(made, function)  # pyright: ignore[reportReturnType]

    return decorate if function is None else decorate(function)
