"""Digests of what compiled code depends on besides the kernel: the compiler and the machine.

Each process computes these in its first launch, even with a warm cache. That is why this file uses
`os` and strings: for several hundred files, `pathlib` costs more than reading and hashing them.
"""

import hashlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

from pumice.language.python.source import STARTED
from pumice.plan import backends

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_CHUNK_BYTES = 1 << 16


def digest(*parts: object) -> str:
    """Hash values by their `repr`, which must describe them completely."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def version_of(distribution: str) -> str:
    """Identify an installed distribution's version by the name of its `.dist-info` folder.

    Importing `importlib.metadata` would double the time of a warm first launch.
    """
    prefix, found = f"{distribution.replace('-', '_')}-", []
    for folder in sys.path:
        with suppress(OSError):
            names = os.listdir(folder or os.curdir)
            found += sorted(x for x in names if x.startswith(prefix) and x.endswith(".dist-info"))
    return "".join(found)


def _python_files(folder: str) -> Iterator[str]:
    """Yield the path of each Python file under a folder, in no particular order."""
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(folder) as entries,
    ):
        for entry in entries:
            if entry.name.endswith(".py") and entry.is_file():
                yield entry.path
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _python_files(entry.path)


@cache
def _own_files() -> list[str]:
    return sorted(_python_files(_PACKAGE))


def _files_of(package: ModuleType) -> list[str]:
    if not hasattr(package, "__path__"):
        return [inspect.getfile(package)]
    return sorted(file for folder in package.__path__ for file in _python_files(folder))


def _hash_files(paths: Iterable[str]) -> str:
    contents = hashlib.sha256()
    for path in paths:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            while chunk := os.read(descriptor, _CHUNK_BYTES):
                contents.update(chunk)
        finally:
            os.close(descriptor)
        contents.update(b"\0")
    return contents.hexdigest()


@cache
def compiler() -> str:
    """Return a digest of Pumice's code, and of the versions of Python and of its libraries.

    It covers the contents of Pumice's files, so that an edit to an editable install is a miss.
    """
    libraries = (sys.modules[name].__version__ for name in ("numpy", "ml_dtypes"))
    return digest(_hash_files(_own_files()), sys.version, version_of("xdsl"), *libraries)


@cache
def is_compiler_as_on_disk() -> bool:
    """Return whether all of Pumice's files are older than this process.

    If one is newer, `compiler()` may not describe the code that is running.
    """
    try:
        return all(os.stat(path).st_mtime < STARTED for path in _own_files())
    except OSError:
        return False


@cache
def toolchain(target: str) -> str:
    """Return a digest of a target's toolchain, and of its backend if that is not built in."""
    backend = backends.of(target)
    package = import_module(type(backend).__module__.partition(".")[0])
    files = [] if backend.name in backends.BUILT_IN else _files_of(package)
    return digest(target, backend.toolchain_version(target), _hash_files(files))
