import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNELS = [
    f"{file.name}:{name}"
    for file in sorted(EXAMPLES.glob("*.py"))
    for name in re.findall(r"^@pm\.kernel.*\ndef (\w+)", file.read_text("utf-8"), re.M)
]
HEAD = """\
import sys
import numpy as np
import pumice as pm

@pm.kernel
def scale(x, a):
    x[pm.global_id()] *= a

"""
LAUNCH = "scale.over(64)(np.ones(64, np.float32), 2.0)\n"
BY_BLOCKS = "@pm.kernel\ndef k(x):\n    x[pm.thread_idx.x] = 0\n"


def write(tail="", name="k.py"):
    Path(name).write_text(HEAD + tail, "utf-8")


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_example_is_explained_with_no_false_alarm(explain, kernel):
    words = []
    if kernel.startswith("torch_"):
        pytest.importorskip("torch")
    elif kernel.startswith("dask_"):  # whose launches are in other processes
        pytest.importorskip("distributed")
        words = ["--types", "float32[:, :], float32[:, :]"]
    elif kernel.startswith("edges"):
        pytest.importorskip("PIL.Image").fromarray(np.zeros((64, 256), np.uint8)).save("in.png")
        words = ["--", "in.png", "--device", "cpu"]
    status, output, errors = explain(EXAMPLES / kernel, "--target", "cuda", *words)
    assert status == 0, errors
    assert output.startswith(f"{kernel.partition(':')[2]} for cuda:sm_90")
    assert not re.search("are strided|in a bank|warning:", output)


def test_the_file_gets_its_arguments_and_stops_at_the_launch(explain):
    write(f"print(__name__, sys.argv)\n{LAUNCH}print('too far')")
    status, output, errors = explain("k.py:scale", "--target", "cpu", "--", "-n", "--html")
    assert (status, errors) == (0, "__main__ ['k.py', '-n', '--html']\n")
    assert output.startswith("scale for cpu")


def test_a_program_that_catches_everything_is_still_explained(explain):
    write(f"try:\n    {LAUNCH}except BaseException:\n    sys.exit('oh dear')")
    assert explain("k.py:scale")[0] == 0


def test_a_launch_on_another_thread_is_explained(explain):
    pool = "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor() as pool:"
    write(f"{pool}\n    pool.submit(lambda: {LAUNCH.strip()})")
    assert explain("k.py:scale", "--target", "cpu")[0] == 0


def test_other_kernels_run_on_the_way(explain):
    write(
        "x = np.ones(1, np.int32)\nscale.over(1)(x, 32)\n"
        "@pm.kernel\ndef second(x):\n    x[0] = pm.thread_idx.x\nsecond[1, int(x[0])](x)"
    )
    assert "in blocks of 32\n" in explain("k.py:second")[1]


@pytest.mark.parametrize("name", ["renamed", "scale"])
def test_a_kernel_from_another_module(explain, name):
    write(name=f"{name}_library.py")
    launch = LAUNCH.replace("scale", "renamed")
    Path("k.py").write_text(f"from {name}_library import np, scale as renamed\n{launch}")
    assert f"{name}_library.py:6:1: remark" in explain(f"k.py:{name}")[1]


@pytest.mark.parametrize("ending", ["", "sys.exit(0)"])
def test_an_annotated_kernel_needs_no_launch_and_its_file_runs_once(explain, ending):
    write(
        "@pm.kernel\ndef fill(x: pm.Array[pm.int16], a: int, n: pm.Const[int] = 3):\n"
        f"    x[pm.global_id()] = a * n\nprint('ran')\n{ending}"
    )
    status, output, errors = explain("k.py:fill")
    assert (status, errors) == (0, "ran\n")
    assert "widened to 8 items" in output


@pytest.mark.parametrize(
    ("types", "items"),
    [("float32[:], float", 4), ("pm.float16[:], 2", 8), ("np.float64[:], float64", 2)],
)
def test_types_take_the_place_of_the_program(explain, types, items):
    write("if __name__ == '__main__':\n    sys.exit('ran')")
    assert f"widened to {items} items" in explain("k.py:scale", "--types", types)[1]


def test_types_may_be_of_vectors(explain):
    write("@pm.kernel\ndef k(a, m):\n    a[0].y = (m @ a[1]).x")
    assert explain("k.py:k", "--types", "vec[float32, 2][:], mat[float32, 2, 2]")[::2] == (0, "")


def test_types_may_name_the_files_structs_and_values(explain):
    write(
        "@pm.struct\nclass P:\n    m: pm.float32\nN = 4\n"
        "@pm.kernel\ndef k(a, p, n: pm.Const[int]):\n    a[0, n].m = p.m"
    )
    assert explain("k.py:k", "--types", "P[:, :], P, N")[::2] == (0, "")


STATE = """
import dataclasses

@dataclasses.dataclass
class State:
    x: pm.Array
    a: pm.float16

@dataclasses.dataclass
class Typed(State):
    x: pm.Array[pm.int8]

@pm.kernel
def k(state: Typed):
    state.x[pm.global_id()] *= state.a

class Simulation:
    a: float

    @pm.kernel
    def step(self):
        self.x[pm.global_id()] *= self.a

@pm.kernel
def keyed(state):
    state["x"][0][pm.global_id()] *= state["a"]
"""


@pytest.mark.parametrize(
    ("words", "items"),
    [
        (["k.py:k"], 16),
        (["k.py:k", "--types", "Typed"], 16),
        (["k.py:k", "--types", "State(float32[:], float16)"], 4),
        (["k.py:k", "--types", "State(x=float64[:])"], 2),
        (["k.py:Simulation.step", "--types", "Simulation(x=float32[:])"], 4),
        (["k.py:keyed", "--types", "{'x': (float16[:],), 'a': 2}"], 8),
    ],
)
def test_a_state_has_types_too(explain, words, items):
    write(STATE)
    status, output, errors = explain(*words)
    assert (status, errors) == (0, "")
    assert f"widened to {items} items" in output


@pytest.mark.parametrize("words", [["16,4"], ["16x4", "--types", "int8[:]"]])
def test_block_overrides_the_launch(explain, words):
    write(f"{BY_BLOCKS}k[1, 8](np.ones(8))")
    assert "in blocks of 16x4\n" in explain("k.py:k", "--block", *words)[1]


def test_html_writes_the_page_where_the_command_was_given(explain, tmp_path):
    write(f"import os\nos.mkdir('other')\nos.chdir('other')\n{LAUNCH}")
    assert explain("k.py:scale", "--html", "k.html")[1].endswith("\nwrote k.html\n")
    assert "<title>scale for cuda" in (tmp_path / "k.html").read_text("utf-8")


def test_crlf_and_a_byte_order_mark_change_nothing(explain):
    write(LAUNCH, "a.py")
    Path("b.py").write_bytes(("\ufeff" + HEAD + LAUNCH).replace("\n", "\r\n").encode())
    a, b = (re.sub(r"[ab]\.py| +\S+ ms", "", explain(f"{x}.py:scale")[1]) for x in "ab")
    assert a == b
    assert "    6 | def scale(x, a):\n" in b


BAD = [
    ("", ["k.py"], "write FILE:KERNEL"),
    ("", ["none.py:scale"], "there is no file none.py"),
    ("", [".:scale"], "cannot read ."),
    ("", ["k.py:scael"], "did you mean `scale`?"),
    ("", ["k.py:np"], "has no kernel `np`; it has `scale`"),
    ("", ["k.py:scale"], "not launched in this process"),
    ("sys.exit(2)", ["k.py:scale"], "k.py exited with status 2"),
    ("sys.exit('no input')", ["k.py:scale", "--types", "int"], "k.py exited: no input"),
    ("def (", ["k.py:scale"], "SyntaxError"),
    ("\0", ["k.py:scale"], "null bytes"),
    ("scale.over(1)(np.ones(1), 'a')", ["k.py:scale"], "k.py:7:5: error: a number is needed"),
    ("", ["k.py:scale", "--types", "float33[:], int"], "float33"),
    ("", ["k.py:scale", "--types", "float32[:"], "cannot read"),
    ("", ["k.py:scale", "--types", "float32[8], int"], "a `:` for each axis"),
    ("", ["k.py:scale", "--types", "float32[:]"], "missing"),
    ("", ["k.py:scale", "--types", "float, float"], "k.py:7"),
    ("", ["k.py:scale", "--types", "np, float"], "`x`"),
    (BY_BLOCKS, ["k.py:k", "--types", "int8[:]"], "--block 256"),
    (LAUNCH, ["k.py:scale", "--block", "big"], "write --block 256"),
    (LAUNCH, ["k.py:scale", "--block", "0"], "block"),
    (LAUNCH, ["k.py:scale", "--block", "4096"], "4096"),
    ("print('ran')", ["k.py:scale", "--target", "abacus"], "no target 'abacus'; there are cpu"),
    (LAUNCH, ["k.py:scale", "--html", "none/k.html"], "cannot write none"),
    (LAUNCH, ["k.py:scale", "--html", "k.py"], "would overwrite k.py"),
]


@pytest.mark.parametrize(("tail", "words", "message"), BAD, ids=[x for _, _, x in BAD])
def test_bad_input_gets_a_message_and_no_traceback(explain, tail, words, message):
    write(tail)
    status, output, errors = explain(*words)
    assert (status, output) == (1, "")
    assert errors.startswith("pumice: ")
    assert message in errors
    assert "Traceback" not in errors


def test_the_users_exception_has_a_traceback_of_their_frames_alone(explain):
    write("def main():\n    raise ValueError('mine')\nmain()")
    status, _, errors = explain("k.py:scale")
    assert status == 1
    assert re.findall(r'File "(.*)", line (\d+)', errors) == [("k.py", "11"), ("k.py", "10")]
    assert errors.endswith("ValueError: mine\n")


def test_the_other_commands_do_not_load_the_compiler():
    code = (
        "import sys; from pumice.cli.main import main; main(['devices']); main(['cache']);"
        "sys.exit('xdsl' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
