"""Builds libraries, and compiles and runs C programs that use them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pumice.cli.main import main
from pumice.language import processors
from tests import lavapipe

PROGRAMS = Path(__file__).with_name("programs")
EXAMPLE = Path(__file__).parents[2] / "examples" / "aot"
ONE_CPU = {"x86_64": "cpu:x86-64-v3", "aarch64": "cpu:aarch64"}[processors.host().architecture]
"""A third of the work of "cpu"."""

STRICT = "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"
SANITIZERS = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
LIBRARIES = "-pthread", "-ldl", "-lm"
_SANITIZING = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:protect_shadow_gap=0",  # which CUDA maps
    "LSAN_OPTIONS": f"print_suppressions=0:suppressions='{PROGRAMS / 'leaks.txt'}'",
}


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")


def call(*command, **options):
    """What it wrote. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=120, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


def build(file, folder, *options):
    """The glue may draw no warning from the optimizer either."""
    with pytest.MonkeyPatch.context() as patch:
        if shutil.which("cc") and "CC" not in os.environ:
            patch.setenv("CC", " ".join(["cc", *STRICT]))
        assert main(["build", str(file), "-o", str(folder), *options]) == 0
    return folder


def contents(folder):
    return {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def sanitized(folder, source, *defines):
    """A program of these and of the glue in `folder`, which may draw no warning."""
    need("cc")
    (glue,) = folder.glob("*.c")
    compiled = folder.with_suffix(".o")
    flags = "-std=c11", "-g", *STRICT, *SANITIZERS, f"-I{folder}"
    if not compiled.exists():
        call("cc", *flags, "-Wconversion", *defines, "-c", glue, "-o", compiled)
    program = folder.with_name(f"{folder.name}-{source.stem}")
    call("cc", *flags, source, compiled, *folder.glob("device/*.o"), *LIBRARIES, "-o", program)
    return program


def run(program, *arguments, **variables):
    """With nothing on PATH, so with no Python."""
    environment = {x: value for x, value in os.environ.items() if not x.startswith("PYTHON")}
    environment |= {"PATH": "", **_SANITIZING, **variables}
    # Nothing may be preloaded before the sanitizer, whose `dlopen` forgets the loader's own search
    # path. Without this, the validation layer would silently be left out.
    if environment.pop("LD_PRELOAD", None):
        folders = environment.get("LD_LIBRARY_PATH"), str(lavapipe.FOLDER / "lib")
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)


def output(program, *arguments, **variables):
    done = run(program, *arguments, **variables)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def scenarios(name):
    return re.findall(r"^SCENARIO\((\w+)\)", (PROGRAMS / f"{name}.c").read_text(), re.MULTILINE)
