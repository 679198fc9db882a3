"""The cache on disk, which many processes share with no lock.

An entry is the file `GROUP/NAME.entry`: a line with the format's version, a line with the SHA-256
of its name and the rest, a line of JSON, and the binary. It appears whole or not at all, and
anything else that is found in its place is a miss. No failure here is an error: the compiler is
always there to fall back on.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pumice.language.errors import PumiceError

HEADER = b"pumice cache 1"
DEFAULT_MEGABYTES = 512

_GROUP = re.compile(r"[0-9a-f]{32}")
_FILE = re.compile(r"[0-9a-f-]{32,}\.(entry|partial)")
_ABANDONED_SECONDS = 3600
_KIB = 1024


class Entry(NamedTuple):
    data: dict[str, Any]
    binary: bytes


def folder() -> Path:
    """Return the folder that holds the entries."""
    if not (root := os.environ.get("PUMICE_CACHE_DIR")):
        import platformdirs  # It takes milliseconds to import, and only this default needs it.

        root = platformdirs.user_cache_dir("pumice", False)
    return Path(root).expanduser() / "kernels"


def limit() -> int:
    """Return the size limit of the cache, in bytes."""
    given = os.environ.get("PUMICE_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", given):
        raise PumiceError(f"PUMICE_CACHE_MB must be a number of megabytes, not {given!r}")
    return int(float(given) * _KIB * _KIB)


def _is_owned_by_user(status: os.stat_result) -> bool:
    return os.name != "posix" or status.st_uid == os.geteuid()


def is_private(path: Path) -> bool:
    """Return whether only this user can write to a folder.

    Whoever could write to the cache could choose the code that this user runs.
    """
    status = path.stat()
    return _is_owned_by_user(status) and not (os.name == "posix" and status.st_mode & 0o022)


def _checksum(group: str, name: str, body: bytes) -> bytes:
    return hashlib.sha256(f"{group}/{name}\n".encode() + body).hexdigest().encode()


def names(group: str) -> list[str]:
    """List the entries of a group. A cache folder that is not private has none."""
    with suppress(OSError):
        if is_private(base := folder()):
            return [
                x.removesuffix(".entry") for x in os.listdir(base / group) if x.endswith(".entry")
            ]
    return []


def read(group: str, name: str) -> Entry | None:
    with suppress(OSError, ValueError):
        with (folder() / group / f"{name}.entry").open("rb") as file:
            # Whoever can write a folder above ours could have swapped it since `names`.
            if not _is_owned_by_user(os.fstat(file.fileno())):
                return None
            header, checksum, body = file.read().split(b"\n", 2)
        if header == HEADER and checksum == _checksum(group, name, body):
            text, _, binary = body.partition(b"\n")
            return Entry(json.loads(text), binary)
    return None


def touch(group: str, name: str) -> None:
    """Mark an entry as recently used, so that pruning keeps it."""
    with suppress(OSError):
        os.utime(folder() / group / f"{name}.entry")


def write(group: str, name: str, entry: Entry) -> None:
    base, max_bytes = folder(), limit()
    if not max_bytes:
        return
    body = json.dumps(entry.data, separators=(",", ":")).encode() + b"\n" + entry.binary
    contents = b"\n".join((HEADER, _checksum(group, name, body), body))
    partial = base / group / f"{os.urandom(16).hex()}.partial"
    try:
        for path in (base.parent, base, base / group):
            path.mkdir(0o700, parents=True, exist_ok=True)
            if path == base and not is_private(base):
                return
        partial.write_bytes(contents)
        partial.replace(base / group / f"{name}.entry")
        if _update_size_tally(base, "ab", len(contents)) > max_bytes:
            _update_size_tally(base, "wb", _prune(max_bytes * 4 // 5))
    except OSError:
        pass
    finally:
        _remove(partial)


def _update_size_tally(base: Path, mode: str, nbytes: int) -> int:
    """Add to the recorded size of all entries (mode "ab") or set it ("wb"), and return the total.

    The total is the length of one file, at a byte for each KiB, so no write has to list the
    entries.
    """
    with (base / "tally").open(mode) as file:
        file.write(bytes(-(-nbytes // _KIB)))
        return file.tell() * _KIB


def files() -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the cache's own files, and skip any others that are in its folder."""
    for path in folder().glob("*/*"):
        if _GROUP.fullmatch(path.parent.name) and _FILE.fullmatch(path.name):
            with suppress(OSError):
                yield path, path.lstat()


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
        path.parent.rmdir()


def _prune(max_bytes: int) -> int:
    """Delete all but the most recently used entries that fit, and return the size that is left."""
    total = kept = 0
    for path, status in sorted(files(), key=lambda found: -found[1].st_mtime_ns):
        if path.suffix == ".partial":
            if status.st_mtime < time.time() - _ABANDONED_SECONDS:
                _remove(path)
        elif (total := total + status.st_size) > max_bytes:
            _remove(path)
        else:
            kept = total
    return kept


def clear() -> None:
    for path, _ in list(files()):
        _remove(path)
    with suppress(OSError):
        (folder() / "tally").unlink()
