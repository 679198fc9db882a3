"""Puts a build's files in a folder, in place of an earlier build's and of nothing else."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pumice.language.errors import PumiceError

MANIFEST = ".pumice-files"
"""Lists, a line each, the files that a build may replace or remove."""


def write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _listing(names: set[str]) -> bytes:
    return "".join(f"{x}\n" for x in sorted(names)).encode()


def _earlier(folder: Path) -> set[str]:
    if not (manifest := folder / MANIFEST).exists():
        return set()
    lines = manifest.read_text("utf-8-sig", errors="replace").splitlines()
    return {x for x in lines if x and (folder / x).resolve().is_relative_to(folder.resolve())}


def _replace(folder: Path, files: Mapping[str, bytes]) -> None:
    earlier = _earlier(folder)
    for name in files:
        if (path := folder / name).is_dir() or (name not in earlier and path.exists()):
            raise PumiceError(
                f"{path} is in the way, and no earlier build made it. Move it, or choose another "
                "folder with -o"
            )
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    # All is written before anything is replaced, so a full disk leaves the earlier build whole.
    with tempfile.TemporaryDirectory(prefix=".pumice-", dir=folder) as made:
        lists = {"both": _listing({*earlier, *files}), "new": _listing(set(files))}
        write_all(Path(made, "files"), files)
        write_all(Path(made), lists)
        Path(made, "both").replace(folder / MANIFEST)
        for name in files:
            Path(made, "files", name).replace(folder / name)
        for name in earlier - files.keys():
            with suppress(FileNotFoundError, IsADirectoryError):
                (folder / name).unlink()
        Path(made, "new").replace(folder / MANIFEST)


def install(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        _replace(folder, files)
    except OSError as error:
        raise PumiceError(f"cannot write to {error.filename or folder}: {error.strerror}") from None
