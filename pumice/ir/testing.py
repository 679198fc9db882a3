"""FileCheck on a Python kernel, for pytest."""

import inspect
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pumice.dialects.text import print_module
from pumice.jit.kernel import Kernel
from pumice.passes.base import Compilation
from pumice.passes.calls.inliner import inline_all
from pumice.passes.pipeline import unknown_pass


def filecheck(
    kernel: Kernel[Any], *example_args: Any, after: str, checks: str | None = None, **options: Any
) -> None:
    """Assert that the IR after a pass meets some `CHECK:` lines, by default the kernel's comments.

    `after` is the pass's name, and means its first run. After `validate`, calls are shown inlined.
    The other options go to `kernel.compile`.
    """
    __tracebackhide__ = True
    if find_spec("filecheck") is None:
        raise ModuleNotFoundError("`ir.filecheck` needs the package filecheck", name="filecheck")
    stages = kernel.compile(*example_args, **options).stages
    text = next((text for name, text in stages if name == after), None)
    if text is None:
        raise unknown_pass(after, (name for name, _ in stages))
    if "kernel.return" in text and after == "validate":  # The checks are in the order of running.
        inline_all(module := Compilation().parse(text, "<ir>"))
        text = print_module(module, options.get("locations", False))
    if checks is None:
        checks = inspect.getsource(kernel.__wrapped__) if hasattr(kernel, "__wrapped__") else ""  # pyright: ignore
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "checks")).write_text(checks, "utf-8")
        command = [sys.executable, "-X", "utf8", "-m", "filecheck", path]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise AssertionError(f"{done.stdout}{done.stderr}\nThe IR after `{after}`:\n{text}")
