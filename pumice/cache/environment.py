"""All that compiled code depends on besides the kernel: the compiler, and the machine."""

import hashlib
import inspect
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pumice.language.python.source import STARTED
from pumice.plan import backends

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


def _files_of(package: ModuleType) -> list[Path]:
    if not hasattr(package, "__path__"):
        return [Path(inspect.getfile(package))]
    return sorted(file for folder in package.__path__ for file in Path(folder).rglob("*.py"))


def _hash(files: list[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


@cache
def compiler() -> str:
    """Pumice's own code, by its contents, so that an edit to an editable install counts."""
    libraries = (sys.modules[name].__version__ for name in ("numpy", "ml_dtypes"))
    return digest(_hash(_own_files()), sys.version, version_of("xdsl"), *libraries)


@cache
def is_compiler_as_on_disk() -> bool:
    """If a file changed after this process began, `compiler()` may not describe what is running."""
    return all(path.exists() and path.stat().st_mtime < STARTED for path in _own_files())


@cache
def toolchain(target: str) -> str:
    """A target's own part: its toolchain, and its backend's code if that is another package's."""
    backend = backends.of(target)
    package = import_module(type(backend).__module__.partition(".")[0])
    files = [] if backend.name in backends.BUILT_IN else _files_of(package)
    return digest(target, backend.toolchain_version(target), _hash(files))
