"""A pass that fails is named, and leaves a command that fails in the same way."""

import importlib
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i64

import pumice as pm
from pumice import ir
from pumice.cli.opt import main
from pumice.passes.base import assume
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.plan import formulas

VECTOR = pm.ArraySpec(pm.float32, 1)


def add(x):
    if pm.global_id() < 3:
        x[pm.global_id()] += 1


def use_too_early(function):
    (found,) = ir.find(function, arith.AddfOp)
    ir.Writer.at_start(function.body.block, found.location).place(found)


@dataclass(frozen=True)
class Faulty(ir.KernelPass):
    name = "faulty"
    how: str = "not at all"

    def run(self, context, function):
        if self.how == "break":
            use_too_early(function)
        if self.how == "diverge":
            w = ir.Writer.before(ir.find(function, arith.AddfOp)[0])
            w.insert(ir.kernel.BallotOp, [w.constant(1, i1)], [i64])
        if self.how == "crash":
            raise KeyError("nothing here")


def failure(kind, pipeline, function=add):
    with pytest.raises(kind) as caught:
        pm.kernel(function, pipeline=pipeline).compile(VECTOR, block=32)
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


def command_in(message):
    return shlex.split(re.search(r"run: pumice-opt (.*)", message)[1])


@pytest.fixture
def replay(capsys, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))

    def run(message):
        assert main(command_in(message)) == 1
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("how", "after", "code"),
    [
        ("break", "validate", "dominance"),
        ("break", "fold", "dominance"),
        ("diverge", "validate", "divergent-collective"),
    ],
)
def test_a_users_pass_that_breaks_the_ir(replay, reproducers, how, after, code):
    message = failure(pm.CompileError, lambda p: p.insert_after(after, Faulty(how)))
    for text in (message, replay(message)):
        assert f"{__file__}:{add.__code__.co_firstlineno + 2}:" in text
        assert f"[{code}]" in text
        assert "the pass `faulty` left the IR so" in text
    assert [*map(str, reproducers.iterdir())] == command_in(message)[:1]


def test_a_users_pass_that_crashes_keeps_its_exception(replay):
    message = failure(KeyError, lambda p: p.insert_after("fold", Faulty("crash")))
    assert "in the pass `faulty`" in message
    with pytest.raises(KeyError, match="nothing here"):
        replay(message)


@pytest.mark.parametrize("later", [(), (Faulty(),), (Faulty("crash"),)])
def test_a_pass_of_ours_that_breaks_the_ir_takes_the_blame(replay, monkeypatch, later):
    monkeypatch.setattr(LowerRanges, "run", lambda self, _, function: use_too_early(function))
    message = failure(pm.CompileError, lambda p: p.insert_after("lower-ranges", *later))
    assert "faulty" not in message
    for text in (message, replay(message)):
        assert "the pass `lower-ranges` left the IR so" in text


def test_a_crash_of_ours_replays_with_the_launchs_answers(replay, monkeypatch):
    def run(self, context, function):
        if not assume(context, function, formulas.parse("shape(x, 0) <= 2")):
            raise KeyError("too long")

    monkeypatch.setattr(LowerRanges, "run", run)
    with pytest.raises(pm.CompileError) as caught:
        pm.kernel(add).compile(pm.zeros(3, pm.float32, device="cpu"))
    assert isinstance(caught.value.__cause__, KeyError)
    for text in (str(caught.value), replay(str(caught.value))):
        assert re.search(r"`lower-ranges` failed with KeyError.*\[internal-error\]", text)


@pytest.mark.parametrize(
    "pipeline", [lambda p: p.insert_before("validate", Faulty()), lambda p: p.without("validate")]
)
def test_no_pass_is_blamed_for_a_kernel_that_was_wrong_already(reproducers, pipeline):
    def fill(x: pm.In[pm.float32]):
        x[0] = 0

    message = failure(pm.CompileError, pipeline, fill)
    assert "[read-only-write]" in message
    assert "the pass" not in message
    assert not list(reproducers.iterdir())


def test_a_reproducer_that_cannot_be_written_hides_nothing(reproducers):
    assert "run:" not in failure(KeyError, lambda p: p.insert_after("fold", Unprintable("crash")))
    reproducers.rmdir()
    assert "run:" not in failure(KeyError, lambda p: p.insert_after("fold", Faulty("crash")))


class Unprintable(Faulty):
    def __str__(self):
        raise TypeError("an option has no text")


OPERATION = """
from xdsl.irdl import irdl_op_definition
from pumice import ir
from . import REASON

@irdl_op_definition
class FailOp(ir.Extension):
    name = "uninstalled.fail"
    def lower(self, w):
        raise KeyError(REASON)

@ir.stands_for(FailOp)
def fail(): ...
"""


def test_the_command_replays_a_lowering_from_a_package_that_is_not_installed(tmp_path, monkeypatch):
    (package := tmp_path / "uninstalled").mkdir()
    (package / "__init__.py").write_text("REASON = 'cannot lower'")
    (package / "operation.py").write_text(OPERATION)
    monkeypatch.syspath_prepend(tmp_path)
    fail = importlib.import_module("uninstalled.operation").fail

    def calls(x):
        fail()

    command = command_in(failure(KeyError, None, calls))
    program = Path(sys.executable).with_name("pumice-opt")
    if not program.exists():
        pytest.skip("needs Pumice to be installed")
    done = subprocess.run([program, *command], capture_output=True, text=True)
    assert done.returncode == 1
    assert "KeyError: 'cannot lower'" in done.stderr
