"""What Pumice raises, and how a diagnostic is shown."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A place in the user's source. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    text: str = ""
    """What stands there, as far as the end of the line."""
    caller: Location | None = None
    """The call that led here, in a function that a kernel calls."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def excerpt(self) -> Iterator[str]:
        """The source line with carets under the place, or the bare text if the file changed."""
        source = linecache.getline(self.file, self.line).rstrip()
        if source and source.startswith(self.text, self.column - 1):
            indent = "".join(c if c == "\t" else " " for c in source[: self.column - 1])
            yield f"{self.line:5} | {source}"
            yield f"{'':5} | {indent}{'^' * max(len(self.text), 1)}"
        elif self.text:
            yield f"{self.line:5} | {self.text}"

    def trace(self) -> Iterator[str]:
        caller = self.caller
        while caller:
            yield f"{caller}: note: called from here"
            caller = caller.caller


@dataclass(frozen=True)
class Note:
    message: str
    location: Location | None = None

    def __str__(self) -> str:
        return f"{_prefix(self.location)}note: {self.message}"


@dataclass(frozen=True)
class Diagnostic:
    """One finding: a stable code, what is wrong, where, and what to do about it."""

    code: str
    message: str
    location: Location | None = None
    help: str | None = None
    notes: tuple[Note, ...] = ()
    blames_argument: bool = False
    """Whether the kernel may be right, and an argument of the wrong rank or kind."""

    @property
    def file(self) -> str | None:
        return self.location.file if self.location else None

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None

    def __str__(self) -> str:
        return self.render("error")

    def render(self, severity: str) -> str:
        lines = [f"{_prefix(self.location)}{severity}: {self.message} [{self.code}]"]
        if self.location:
            lines += [*self.location.excerpt(), *self.location.trace()]
        lines += map(str, self.notes)
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


def _prefix(location: Location | None) -> str:
    return f"{location}: " if location else ""


class PumiceError(Exception):
    """The base of Pumice's own errors."""


class CompileError(PumiceError):
    """A kernel cannot be compiled. `diagnostics` holds every finding.

    If it was the target's toolchain that refused, `source`, `options` and `log` say what it was
    given and what it answered.
    """

    source: str = ""
    options: tuple[str, ...] = ()
    log: str = ""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class LaunchError(PumiceError):
    """A launch was refused before anything ran."""


class ArgumentMismatch(LaunchError, CompileError):
    """A kernel uses a parameter as its argument does not allow. Either may be at fault."""


@contextmanager
def compiling_for_launch() -> Iterator[None]:
    """Raise a compile error that blames an argument as an `ArgumentMismatch`."""
    try:
        yield
    except CompileError as error:
        if any(found.blames_argument for found in error.diagnostics):
            raise ArgumentMismatch(error.diagnostics) from None
        raise


class KernelError(PumiceError):
    """A kernel faulted while it ran. The device stays usable."""

    __slots__ = ("_if_swallowed",)  # which a pickle leaves out

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location
        self.file = location.file if location else None
        self.line = location.line if location else None

    def when_swallowed(self, call: Callable[[], None]) -> None:
        """Have a function called if this error is dropped before it has reached the program.

        `np.array_equal`, for one, catches every error from reading an array and gives `False`.
        """
        self._if_swallowed = call

    def __del__(self) -> None:
        if (trace := self.__traceback__) and (call := getattr(self, "_if_swallowed", None)):
            # A traceback begins at the frame that caught the error, or the last before C did.
            catcher = trace.tb_frame.f_globals.get("__name__", "")
            if catcher.partition(".")[0] in ("numpy", "pumice"):
                call()

    def __str__(self) -> str:
        lines = [_prefix(self.location) + self.message]
        if self.location:
            lines += [*self.location.excerpt(), *self.location.trace()]
        return "\n".join(lines)


class Misuse(LaunchError, ValueError):
    """Work was refused because a thing is closed, of another device, or being captured."""


class DeviceError(PumiceError):
    """A device is missing, or its driver refused an operation.

    In the second case `operation` names it, `code` is the driver's, and `log` is what the driver
    wrote while it loaded code.
    """

    def __init__(
        self, message: str, code: int | None = None, operation: str | None = None, log: str = ""
    ) -> None:
        super().__init__(message)
        self.code, self.operation, self.log = code, operation, log


class PerformanceWarning(UserWarning):
    """A kernel is right, but much slower than it need be."""
