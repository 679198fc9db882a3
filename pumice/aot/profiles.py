"""Build profiles: the tables `[tool.pumice.profiles.NAME]` of a user's pyproject.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pumice.language.errors import PumiceError
from pumice.language.python.characters import explain_odd_character
from pumice.language.signature import Options

_FLAG = bool, "true or false"
_KEYS: dict[str, tuple[Any, str]] = {
    "target": (str | list, 'a target such as "cpu", or a list of them'),
    "fastmath": _FLAG,
    "checked": _FLAG,
    "float": (str, 'a type such as "float32"'),
    "lanes": (int, "an integer"),
    "lineinfo": _FLAG,
    "float64": _FLAG,
    "constants": (dict, "a table"),
    "types": (dict, "a table"),
}
_OPTIONS = "fastmath", "checked", "float", "lanes", "lineinfo"


@dataclass(frozen=True)
class Profile:
    targets: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Options`, which take the place of each kernel's own."""
    allows_float64: bool = True
    constants: Mapping[str, Any] = field(default_factory=dict)
    """By the name of a parameter. A table among them is for the kernel of that name alone."""
    types: Mapping[str, Any] = field(default_factory=dict)
    """Text such as "float32[:]", in the same way."""

    def options_over(self, own: Options) -> Options:
        return replace(own, **self.options)


def for_kernel(settings: Mapping[str, Any], kernel: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the constants or types for any kernel that can use them, and those for this one."""
    common = {name: x for name, x in settings.items() if not isinstance(x, dict)}
    own = settings.get(kernel)
    return common, _by_path(own) if isinstance(own, dict) else {}


def _by_path(table: Mapping[str, Any], start: str = "") -> dict[str, Any]:
    """TOML makes nested tables of a key such as `fluid.order`."""
    found: dict[str, Any] = {}
    for key, x in table.items():
        found |= _by_path(x, f"{start}{key}.") if isinstance(x, dict) else {start + key: x}
    return found


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _frozen(x) for name, x in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _parse(table: Any) -> Profile:
    if not isinstance(table, dict):
        raise TypeError(f"it must be a table, not {table!r}")
    for key, value in table.items():
        if key not in _KEYS:
            raise ValueError(f"there is no key {key!r}; there are {', '.join(_KEYS)}")
        kind, wanted = _KEYS[key]
        if not isinstance(value, kind):
            raise TypeError(f"`{key}` must be {wanted}, not {value!r}")
    target = table.get("target", [])
    targets = tuple(target) if isinstance(target, list) else (target,)
    if not all(isinstance(x, str) for x in targets):
        raise TypeError(f"`target` must be {_KEYS['target'][1]}, not {target!r}")
    checked = Options.of(*map(table.get, _OPTIONS))  # pyright: ignore[reportArgumentType]
    options = {key: getattr(checked, key) for key in _OPTIONS if key in table}
    constants, types = _frozen(table.get("constants", {})), table.get("types", {})
    for path, text in _by_path(types).items():
        if not isinstance(text, str):
            raise TypeError(f'the type of `{path}` must be text such as "float32[:]", not {text!r}')
    return Profile(targets, options, table.get("float64", True), constants, types)


def _load(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise PumiceError(f"cannot read {path}: it is not UTF-8, as TOML must be") from None
    except OSError as error:
        raise PumiceError(f"cannot read {path}: {error}") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)\)$", str(error))
        cause = explain_odd_character(text, int(place[1]), int(place[2])) if place else ""
        raise PumiceError(f"cannot read {path}: {error}{cause}") from None


def read(name: str, start: Path) -> Profile:
    """From the nearest pyproject.toml, in the folder `start` or above it."""
    folder = start.resolve()
    places = (x / "pyproject.toml" for x in (folder, *folder.parents))
    if (path := next((x for x in places if x.is_file()), None)) is None:
        raise PumiceError(f"there is no pyproject.toml in or above {folder}, for profile {name!r}")
    profiles: Any = _load(path)
    for key in ("tool", "pumice", "profiles"):
        if not isinstance(profiles := profiles.get(key, {}), dict):
            raise PumiceError(f"{path}: `{key}` must be a table, as in [tool.pumice.profiles.NAME]")
    if name not in profiles:
        known = f"it has {', '.join(profiles)}" if profiles else "it has none"
        raise PumiceError(f"{path} has no [tool.pumice.profiles.{name}]; {known}")
    try:
        return _parse(profiles[name])
    except (TypeError, ValueError) as error:
        raise PumiceError(f"{path}: in profile {name!r}: {error}") from None
