"""The `pumice` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from pumice.cache import disk
from pumice.cli import build, explain
from pumice.cli.demo import demo
from pumice.language.errors import DeviceError, PumiceError
from pumice.plan import backends
from pumice.runtime.devices import device, devices, names


def _list_devices() -> None:
    for found in devices():
        print(
            f"{found.name:8} {found.description}, target {found.target}, "
            f"{found.max_shared_bytes} bytes of shared memory a block"
        )
    for name in names():
        try:
            device(name)
        except DeviceError as error:
            print(f"{name:8} {error}")
    for name, error in backends.failures():
        print(f"{name:8} {error}")
    for backend in backends.installed():
        for remark in backend.remarks():
            print(remark)


def _cache(clears: bool) -> None:
    if clears:
        disk.clear()
    sizes = [status.st_size for path, status in disk.files() if path.suffix == ".entry"]
    folder, count = disk.folder(), f"{len(sizes)} kernel{'s' * (len(sizes) != 1)}"
    if clears and sizes:
        raise PumiceError(f"{count} in {folder} could not be removed")
    print(f"{folder}: {count}, {sum(sizes) / 2**20:.1f} of {disk.limit() / 2**20:g} MB")
    if folder.is_dir() and not disk.is_private(folder):
        print("It is not used, because another user owns it or can write to it.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pumice", description="A GPU kernel compiler for Python.")
    commands = parser.add_subparsers(dest="command", required=True)
    shown = commands.add_parser("demo", help="compile, check and time a kernel")
    shown.add_argument(
        "--device", help='such as "cpu", "cuda:1" or "vulkan"; by default CUDA if it is there'
    )
    shown.set_defaults(run=lambda given: demo(device(given.device)))
    listed = commands.add_parser("devices", help="list the devices, and say why one is missing")
    listed.set_defaults(run=lambda _: _list_devices())
    cache = commands.add_parser("cache", help="show or clear the compiled kernels on disk")
    cache.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    cache.set_defaults(run=lambda given: _cache(given.action == "clear"))
    explain.add_arguments(
        commands.add_parser("explain", help="show what the compiler makes of a kernel")
    )
    build.add_arguments(
        commands.add_parser("build", help="make a C library of kernels, which needs no Python")
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A path may be in another encoding.
    try:
        arguments.run(arguments)
    except PumiceError as error:
        print(f"pumice: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # such as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
