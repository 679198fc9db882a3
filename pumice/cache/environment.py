"""All that compiled code depends on besides the kernel: the compiler, and the machine."""

import hashlib
import shutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from pumice.language import processors
from pumice.language.python.source import STARTED

_PACKAGE = Path(__file__).parents[1]


def digest(*parts: object) -> str:
    """Of things whose `repr` says all that there is to them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def version_of(distribution: str) -> str:
    """By its folder's name. Importing `importlib.metadata` would double a warm first launch."""
    pattern = f"{distribution.replace('-', '_')}-*.dist-info"
    return "".join(found.name for entry in sys.path for found in Path(entry).glob(pattern))


@cache
def _own_files() -> list[Path]:
    return sorted(_PACKAGE.rglob("*.py"))


@cache
def compiler() -> str:
    """Pumice's own code, by its contents, so that an edit to an editable install counts."""
    code = hashlib.sha256(b"\0".join(path.read_bytes() for path in _own_files())).hexdigest()
    libraries = (sys.modules[name].__version__ for name in ("numpy", "ml_dtypes"))
    return digest(code, sys.version, version_of("xdsl"), *libraries)


@cache
def is_compiler_as_on_disk() -> bool:
    """If a file changed after this process began, `compiler()` may not describe what is running."""
    return all(path.exists() and path.stat().st_mtime < STARTED for path in _own_files())


@cache
def toolchain(target: str) -> str:
    if target.startswith("vulkan"):  # Code that nothing has checked is no use once something can.
        return digest(target, bool(shutil.which("spirv-val")))
    if not target.startswith("cpu"):
        return digest(target, version_of("nvidia-cuda-nvrtc"))
    llvm: Any = import_module("llvmlite.binding")
    processor = processors.PROCESSORS.get(target) or processors.host()
    machine = llvm.get_process_triple(), processor.name, processor.flags
    return digest(target, llvm.llvm_version_info, *machine)
