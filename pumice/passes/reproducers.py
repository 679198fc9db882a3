"""Finds the pass that broke the IR, and writes a file on which `pumice-opt` fails likewise."""

import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.dialects.extension import Extension
from pumice.dialects.function import kernels
from pumice.dialects.text import print_module
from pumice.language.errors import CompileError, Diagnostic, Note
from pumice.passes.base import Compilation
from pumice.passes.lowering.lower_extensions import LowerExtensions
from pumice.passes.lowering.lower_views import LowerViews
from pumice.passes.rewriting import find
from pumice.passes.validation import MALFORMED, Validate


def is_ours(step: ModulePass) -> bool:
    return type(step).__module__.startswith(f"{__package__}.")


@dataclass
class Trail:
    """The IR as it was last validated, and the built-in passes that have run on it since.

    Built-in passes are not checked as they run, which would slow every compile. After a failure
    they are run again, to see whether one of them left bad IR for a later one.
    """

    context: Context
    module: ModuleOp
    trusted: list[ModulePass] = field(default_factory=list)

    def verify(self, step: ModulePass, check: Validate, result: ModuleOp) -> None:
        """Raise if a pass has left IR that fails a check."""
        try:
            check.apply(self.context, result)
        except CompileError as error:
            if isinstance(step, LowerExtensions):
                if not any(x.code in MALFORMED for x in error.diagnostics):
                    raise  # The kernel has misused an operation, as by calling it in a branch.
            passes = [step] if check.stage == "any" else [check, step]
            raise self._earlier_fault() or self._blame(error, passes, result) from None

    def explain_failure(self, error: Exception, step: ModulePass, failed_ir: ModuleOp) -> Exception:
        """Return the error to show the user, given the `error` that a pass raised."""
        if isinstance(error, CompileError):
            # `lower-views` passes on the kernel's own mistakes, for the first check to report.
            has_run = any(not isinstance(x, LowerViews) for x in self.trusted)
            is_check = isinstance(step, Validate) and has_run
            return (is_check and self._earlier_fault()) or error
        if earlier := self._earlier_fault():
            return earlier
        note = self._reproduce([step], failed_ir)
        if not is_ours(step) or isinstance(
            step, LowerExtensions
        ):  # Its author wants the traceback.
            error.add_note(f"This is in the pass `{step.name}`{note and f'; {note}'}")
            return error
        message = f"the pass `{step.name}` failed with {error!r}, which is a bug in Pumice"
        internal = CompileError([Diagnostic("internal-error", message, help=note or None)])
        internal.__cause__ = error
        return internal

    def _earlier_fault(self) -> CompileError | None:
        """Replay the trusted passes on `module`, and return the error of the first to break it."""
        if given := self._fault_in(self.module):  # for which no pass is to blame
            return given
        for step in self.trusted:
            step.apply(self.context, result := self.module.clone())
            if error := self._fault_in(result):
                return self._blame(error, [step], result)
            self.module = result
        return None

    def _fault_in(self, module: ModuleOp) -> CompileError | None:
        try:
            return Validate("any").apply(self.context, module)
        except CompileError as error:
            return error

    def _blame(
        self, error: CompileError, passes: Sequence[ModulePass], result: ModuleOp
    ) -> CompileError:
        texts = f"the pass `{passes[-1].name}` left the IR so", self._reproduce(passes, result)
        notes = [Note(text) for text in texts if text]
        return CompileError(replace(x, notes=(*x.notes, *notes)) for x in error.diagnostics)

    def _reproduce(self, passes: Sequence[ModulePass], result: ModuleOp) -> str:
        """Write a reproducer, and return a hint on how to run it, or "" if none was written.

        It holds the IR that the pass was given, and the answers that the pass got from the launch.
        """
        if isinstance(self.context, Compilation) and not self.context.leaves_reproducers:
            return ""
        # A full disk, or an option that has no text, must not hide the failure itself.
        with suppress(Exception):
            for old, new in zip(kernels(self.module), kernels(result), strict=False):
                old.requires, old.lacks = new.requires, new.lacks
            theirs = *(x for x in passes if not is_ours(x)), *find(self.module, Extension)
            loads = dict.fromkeys(f"--load={file}" for x in theirs if (file := _file_of(type(x))))
            options = shlex.join([*loads, "-p", ",".join(map(str, passes))])
            command = f"// RUN: pumice-opt %s {options}".replace("\n", " ")
            text = f"{command}\n{print_module(self.module, locations=True)}"
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", prefix="pumice-", suffix=".mlir", delete=False
            ) as file:
                file.write(text)
            return f"to see it again, run: pumice-opt {shlex.quote(file.name)} {options}"
        return ""


def _file_of(kind: type) -> Path | None:
    """Return the file that defines a class, for `--load`.

    A module name would not do, since the command may not have this process's `sys.path`.
    """
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return Path(file).absolute() if file else None
