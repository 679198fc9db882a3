import io
import re
import sys

import pytest

from pumice import ir
from pumice.cli.opt import main
from pumice.language.processors import PROCESSORS

COPY = """\
kernel.func @copy(%c: !kernel.array<?xf32, global>, %a: !kernel.array<?xf32, global>)
    over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %unused = arith.addi %i, %i : i64
  %x = kernel.load %a[%i] : f32
  kernel.store %c[%i], %x
}
"""
NOTE_LOADS = """
from pumice import ir

class NoteLoads(ir.KernelPass):
    name = "note-loads"

    def run(self, context, function):
        for load in ir.find(function, ir.kernel.LoadOp):
            ir.remark(context, load, "a load")
"""


@pytest.fixture
def opt(tmp_path, capsys, monkeypatch):
    """Runs `pumice-opt` on some text, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, text=COPY, file="in.mlir"):
        (tmp_path / "in.mlir").write_bytes(text.encode() if isinstance(text, str) else text)
        try:
            status = main([file, *arguments])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def test_only_the_listed_passes_run(opt):
    assert "%unused" in opt()[1]
    status, output, errors = opt("-p", "fold,remove-dead-code")
    assert (status, errors) == (0, "")
    assert "%unused" not in output
    assert "kernel.load" in output


def test_a_pass_takes_options(opt):
    _, output, _ = opt("-p", "resolve-launch,lower-over{threads=64}")
    assert "block [64, 1, 1]" in output


@pytest.mark.parametrize("target", ["cpu", "cuda", "cuda:sm_75"])
def test_a_printed_pipeline_is_a_pass_list(opt, target):
    status, source, _ = opt("-t", target)
    assert status == 0
    assert opt("-t", target, "-p", str(ir.pipeline(target))) == (0, source, "")


@pytest.mark.parametrize("target", ["cpu", *PROCESSORS, "cuda", "cuda:sm_75", "cuda:sm_120"])
def test_a_pipeline_parses_back_equal(opt, target):
    pipeline = ir.pipeline(target)
    assert opt("-t", target, "--print-pipeline") == (0, f"{pipeline}\n", "")
    assert ir.Pipeline.parse(f"{pipeline}\n") == pipeline


def test_a_file_of_passes_can_be_loaded(opt, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "mine.py").write_text(NOTE_LOADS)
    status, _, errors = opt("--load", "mine.py", "-p", "note-loads", "--remarks")
    assert status == 0
    assert errors.startswith("in.mlir:5:3: remark: a load [note-loads]")
    assert opt("--load", "mine.py", "-p", "note-loads")[2] == ""
    assert "did you mean 'note-loads'" in opt("--load", "mine.py", "-p", "note-lodes")[2]


def test_print_after_all_shows_each_pass_in_order(opt):
    _, output, _ = opt("-p", "fold,remove-dead-code", "--print-after-all")
    _, first, folded, second, swept = re.split(r"// after (.*)\n", output)
    assert (first, second) == ("fold", "remove-dead-code")
    assert "%unused" in folded
    assert "%unused" not in swept


@pytest.mark.parametrize(("target", "mark"), [("cuda:sm_80", "__global__"), ("cpu", "define ")])
def test_a_target_prints_its_source(opt, target, mark):
    status, output, _ = opt("--target", target)
    assert status == 0
    assert mark in output


def test_a_target_refuses_ir_that_is_not_lowered(opt):
    status, output, errors = opt("--target", "cuda", "-p", "fold")
    assert (status, output) == (1, "")
    assert "in.mlir:5:3: error: `kernel.load` is not legal at the cuda stage" in errors


def test_every_pass_is_listed_with_what_it_does(opt):
    listed = dict(line.split(maxsplit=1) for line in opt("--list-passes")[1].splitlines())
    of_arrays = "split-reductions", "fuse-arrays", "lower-arrays"
    of_stages = "number-invocations", "guard-helpers", "convert-stages"
    assert set(listed) == {
        *of_arrays,
        *of_stages,
        *(x for y in ("cpu", "cuda", "vulkan:software=1") for x in ir.pipeline(y).names),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "wieden"], "there is no pass 'wieden'; did you mean 'widen'?"),
        (["-p", "widen{bits=8}"], "bits"),
        (["-p", "widen{bytes=wide}"], "wide"),
        (["-p", "widen{"], "widen{"),
        (["-p", "validate{stage=late}"], "there is no stage 'late'"),
        (["-p", "resolve-launch,lower-over{threads=0}"], "threads"),
        (["--load", "missing.py"], "missing.py"),
        (["--load", "missing.module"], "missing.module"),
        (["-t", "cuda:sm_1"], "there is no target 'cuda:sm_1'"),
    ],
)
def test_a_bad_argument_is_named(opt, arguments, message):
    status, output, errors = opt(*arguments)
    assert (status, output) == (1, "")
    assert message in errors


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("arith.addi", "arith.nothing", "4:"),
        ("%unused = arith.addi %i, %i : i64", "kernel.barier", "4:"),
        ("%a[%i]", "%a[%nowhere]", "5:"),
        ("%a[%i]", "%i[%i]", "5:"),
        ('"size(0)"', '"16 <= size(0)"', "1:"),
        ("global_id 0", "global_id x", "3:"),
        ("%i, %i : i64", "%i, %i : i32", "4:"),
        ("%i, %i : i64", "%i, %i : i64 : i64", "4:"),
        ("%c[%i], %x", "%c[%i], %i", "6:"),
        ("%a[%i] : f32", "%a[%i, %i] : f32", "5:"),
        ("size(0)", "size(", "1:"),
        ("%x\n}", "%x", "7:"),
        ("%x\n}", '%x loc("open\n}', "6:"),
    ],
)
def test_malformed_ir_is_reported_at_its_place(opt, old, new, place):
    status, output, errors = opt(text=COPY.replace(old, new))
    assert (status, output) == (1, "")
    assert re.match(rf"in\.mlir:{place}\d+: error: \S", errors)


def test_text_that_is_cut_off_anywhere_is_an_error(opt):
    for length in range(1, len(COPY) - 1):
        status, _, errors = opt(text=COPY[:length])
        assert status == 1
        assert re.match(r"in\.mlir:\d+:\d+: error: ", errors), COPY[:length]


@pytest.mark.parametrize("text", ["", " \n", "// a comment\n", "builtin.module {\n}"])
def test_text_with_no_kernel_is_an_error(opt, text):
    status, output, errors = opt(text=text)
    assert (status, output) == (1, "")
    assert re.match(r"in\.mlir:\d+:1: error: ", errors)


def test_nesting_that_is_too_deep_is_an_error(opt):
    for depth in (100, 2000):
        body = "scf.if %c {\n" * depth + "}\n" * depth
        status, _, errors = opt(text=f"kernel.func @deep(%c: i1) {{\n{body}}}")
        assert status == 1
        assert "nests" in errors


@pytest.mark.parametrize("file", ["in.mlir", "-"])
@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "bom"])
@pytest.mark.parametrize("end", ["\r\n", "\r"], ids=["crlf", "cr"])
def test_any_system_s_text_reads_the_same(opt, monkeypatch, file, start, end):
    def printed(text):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return opt("--print-locations", "--split-input-file", text=text, file=file)

    text = f"// A comment\n{COPY}// -----\n{COPY}"
    status, output, _ = expected = printed(text)
    assert (status, output.count("kernel.func")) == (0, 2)
    assert printed(start + text.replace("\n", end)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COPY.replace(" = ", "\u00a0= "), "U+00A0 (NO-BREAK SPACE)"),
        (COPY + "\x1a", "U+001A (a control character)"),
        (COPY.encode("utf-16-le"), "UTF-16"),
        (COPY.encode("utf-16-be"), "UTF-16"),
    ],
    ids=["no-break space", "end of file", "utf-16-le", "utf-16-be"],
)
def test_a_character_that_cannot_be_seen_is_named(opt, text, cause):
    status, _, errors = opt(text=text)
    assert status == 1 and cause in errors


def test_a_file_that_cannot_be_read_is_named(opt):
    assert opt(text=COPY.encode("utf-16"))[2].startswith("pumice-opt: in.mlir is not UTF-8")
    status, _, errors = opt(file="missing.mlir")
    assert status == 1
    assert "missing.mlir" in errors


def test_standard_input_is_read(opt, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(COPY.encode())))
    assert opt(file="-") == opt()


def test_the_output_file_is_written_only_on_success(opt, tmp_path):
    assert opt("-o", "out.mlir") == (0, "", "")
    assert opt("-o", "out.mlir", text="nonsense")[0] == 1
    assert (tmp_path / "out.mlir").read_text() == opt()[1]


def test_split_parts_fail_apart_and_keep_their_lines(opt):
    status, output, errors = opt("--split-input-file", text=f"{COPY}// -----\nnonsense %x\n")
    assert status == 1
    assert "@copy" in output
    assert errors.startswith("in.mlir:9:")


def refused(before="", beside="", after=""):
    """Text whose line 3 has an error, with comments on lines 2, 3 and 4."""
    return (
        f'kernel.func @k() over ["size(0)"] {{\n{before}\n  kernel.barrier {beside}\n{after}\n}}\n'
    )


EXPECTED = "// expected-error {{has no meaning}}"


@pytest.mark.parametrize(
    "text",
    [
        refused(beside=EXPECTED),
        refused(beside="// expected-error {{[launch-form]}}"),
        refused(before="// expected-error@+1 {{no meaning}}"),
        refused(after="// expected-error @-1 {{no meaning}}"),
        refused(before="// expected-error@below {{no meaning}}\n\n// a comment"),
        refused(after="// a comment\n// expected-error@above {{no meaning}}"),
        "\ufeff" + refused(beside=EXPECTED).replace("\n", "\r\n"),
        "nonsense // expected-error {{[malformed-ir]}}",
        'kernel.func @k() {\n  kernel.print "// expected-error {{}}"\n}',
    ],
)
def test_an_expected_error_passes(opt, text):
    status, _, errors = opt(text=text)
    assert (status, errors) == (0, "")


@pytest.mark.parametrize(
    ("text", "unexpected", "unmet"),
    [
        (f"{COPY}{EXPECTED}", 0, 1),
        (refused(beside="// expected-error {{something else}}"), 1, 1),
        (refused(beside="// expected-warning {{no meaning}}"), 1, 1),
        (refused(before=EXPECTED), 1, 1),
        (refused(beside=EXPECTED, after="kernel.barrier"), 1, 0),
        (refused(before="// expected-error@+1 {{no meaning}}", beside=EXPECTED), 0, 1),
        (refused(before="// expected-error@+99 {{no meaning}}", beside=EXPECTED), 0, 1),
    ],
)
def test_an_unmet_or_unexpected_error_fails(opt, text, unexpected, unmet):
    status, _, errors = opt(text=text)
    assert status == 1
    assert (errors.count(": unexpected error:"), errors.count("[expectation]")) == (
        unexpected,
        unmet,
    )


@pytest.mark.parametrize("comment", ["error", "error {{open", "eror {{a}}", "error@1 {{a}}"])
def test_a_malformed_expectation_fails(opt, comment):
    status, _, errors = opt(text=f"{COPY}// expected-{comment}")
    assert status == 1
    assert errors.startswith("in.mlir:8:4: error: this comment is malformed")


def test_each_split_part_meets_its_own_expectations(opt):
    parts = [refused(beside=EXPECTED), COPY, refused(beside=EXPECTED)]
    status, output, errors = opt("--split-input-file", text="// -----\n".join(parts))
    assert (status, output, errors) == (0, opt()[1], "")
    status, _, errors = opt("--split-input-file", text="// -----\n".join([*parts, refused()]))
    assert status == 1
    assert errors.startswith("in.mlir:23:3: error: ")


def test_a_warning_fails_only_where_diagnostics_are_verified(opt):
    text = COPY.replace(
        "  kernel.store",
        "  %w = arith.extf %x : f32 to f64\n  %y = arith.mulf %w, %w : f64\n  kernel.store",
    )
    assert opt("-p", "warn-float64", text=text)[0] == 0
    status, _, errors = opt("-p", "warn-float64", "--verify-diagnostics", text=text)
    assert status == 1
    line = int(re.match(r"in\.mlir:(\d+):3: unexpected warning", errors)[1])
    expecting = f"// expected-warning@+{line} {{{{float64}}}}\n{text}"
    assert opt("-p", "warn-float64", text=expecting)[::2] == (0, "")
