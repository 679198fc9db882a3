from functools import cache

import pytest

import pumice as pm
from pumice.aot import linking
from pumice.cli.main import main
from tests.aot.tools import EXAMPLE, ONE_CPU, PROGRAMS, build, contents, sanitized


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("vulkan", marks=pytest.mark.vulkan),
    ]
)
def kind(request):
    """Each kind of target that this machine can run."""
    return request.param


@pytest.fixture(params=["cpu", "cuda", pytest.param("vulkan", marks=pytest.mark.vulkan)])
def any_kind(request):
    """Each that it can build for."""
    return request.param


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The output of examples/aot under a profile."""
    folder = tmp_path_factory.mktemp("example")
    return cache(lambda kind: build(EXAMPLE / "kernels.py", folder / kind, "--profile", kind))


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The output of programs/kernels.py for a kind of target."""
    folder, targets = tmp_path_factory.mktemp("library"), {"cpu": ONE_CPU, "cuda": "cuda:sm_80"}

    def built(kind):
        target = targets.get(kind) or pm.device(kind).target
        return build(PROGRAMS / "kernels.py", folder / kind, "--target", target)

    return cache(built)


@pytest.fixture(scope="session")
def program(library):
    """One of programs/ by its name, with the sanitizers.

    Lavapipe copies as a discrete GPU does here, and in its own way for the example.
    """
    stages = "-DPM_ALWAYS_STAGES"
    return cache(lambda kind, name: sanitized(library(kind), PROGRAMS / f"{name}.c", stages))


class Project:
    """A user's folder, with a `kernels.py` that is built into `out`."""

    KERNEL = "@pm.export\ndef fill(x: pm.Array[pm.int32]):\n    x[pm.global_id()] = 7\n"

    def __init__(self, folder, capsys):
        self.folder, self.out, self._capsys = folder, folder / "out", capsys
        self.write(self.KERNEL)

    def write(self, source, profile=None):
        """`profile` is the body of the one named "p"."""
        (self.folder / "kernels.py").write_text(f"import pumice as pm\n{source}", "utf-8")
        if profile is not None:
            (self.folder / "pyproject.toml").write_text(f"[tool.pumice.profiles.p]\n{profile}")

    def build(self, *options, links=False):
        """Linking takes a second."""
        with pytest.MonkeyPatch.context() as patch:
            if not links:
                patch.setattr(linking, "can_link", lambda is_foreign: False)
            return build(self.folder / "kernels.py", self.out, *(options or ("--target", ONE_CPU)))

    def refusal(self, *options):
        """What a build says that must fail, and must leave the output as it was."""
        before, file = contents(self.out), self.folder / "kernels.py"
        options = options or ("--target", ONE_CPU)
        assert main(["build", str(file), "-o", str(self.out), *options]) == 1
        assert contents(self.out) == before
        return self._capsys.readouterr().err


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # which a build does too, and this undoes
    return Project(tmp_path, capsys)
