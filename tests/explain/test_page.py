"""The page, in a real browser."""

import math
import re
import runpy
import subprocess
import sys
from functools import cache

import pytest

import pumice as pm
from pumice import ir

FLOATS, INTEGERS = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.int32, 1)
PANES = ("python", "ir", "source", "assembly")


def wave(x):
    root = math.sqrt(x)
    return root * root + root


def halve(x):
    return x * 0.5


@pm.kernel
def sample(out, x, where):
    i = pm.global_id()
    first = wave(x[i])
    second = halve(x[where[i]])
    out[i] = first * first / second


@cache
def compiled(target="cuda"):
    return sample.compile(FLOATS, FLOATS, INTEGERS, target=target)


@cache
def html(target="cuda"):
    return compiled(target).explain().html()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def row(page, pane, text):
    return page.locator(f"#{pane} .row", has_text=text).first


def lit(page, pane, level=".lit"):
    return "\n".join(x.strip() for x in texts(page, f"#{pane} .row{level}"))


def hover(page, pane, text):
    """With the mouse alone, once the line is in view."""
    found = row(page, pane, text)
    found.evaluate("x => x.scrollIntoView({block: 'nearest', inline: 'start'})")
    box = found.bounding_box()
    page.mouse.move(box["x"] + 60, box["y"] + 8)


def choose(page, name):
    page.locator(".pass:not(.unchanged)", has_text=name).first.click()


def shows_a_lit_line(page, pane):
    return page.locator(f"#{pane} .scroller").evaluate(
        """pane => [...pane.querySelectorAll('.lit')].some(row => {
            const [inner, outer] = [row, pane].map(x => x.getBoundingClientRect());
            return inner.top >= outer.top && inner.bottom <= outer.bottom;
        })"""
    )


DIVISIONS = {
    "cuda": ("first / second", "arith.divf", re.compile(r"^(?! *//).* / .*;$"), "div.rn.f32"),
    "cpu": ("first / second", "arith.divf", "fdiv", re.compile(r"\b(v?divp|fdiv)")),
}


@pytest.mark.parametrize("target", DIVISIONS)
def test_a_line_in_any_pane_lights_its_relatives_in_every_pane(show, target):
    page = show(html(target))
    for pane, text in zip(PANES, DIVISIONS[target], strict=True):
        hover(page, "python", "@pm.kernel")
        assert lit(page, "assembly") == ""
        hover(page, pane, text)
        assert lit(page, "python") == "out[i] = first * first / second"
        for other, relative in zip(PANES, DIVISIONS[target], strict=True):
            assert page.locator(f"#{other} .lit", has_text=relative).count(), (pane, other)
            assert shows_a_lit_line(page, other), (pane, other)
        assert "math.sqrt" not in lit(page, "ir", ":is(.lit, .kin)")


def test_a_called_function_and_its_call_are_relatives(show):
    page = show(html())
    hover(page, "python", "first = wave")
    assert lit(page, "python", ".kin") == "root = math.sqrt(x)\nreturn root * root + root"
    assert "sqrt.rn" in lit(page, "assembly", ".kin")
    hover(page, "assembly", "sqrt.rn")
    assert lit(page, "python") == "root = math.sqrt(x)"
    assert lit(page, "python", ".kin") == "first = wave(x[i])"
    assert "called from test_page.py:" in page.inner_text("#status")


def test_a_function_that_is_folded_into_its_call_lights_the_code_of_the_call(show):
    page = show(html())
    hover(page, "python", "return x * 0.5")
    assert "0.5f" in lit(page, "source", ":is(.lit, .kin)")


def test_the_pane_under_the_pointer_stays_where_it_is(show):
    page = show(html())
    scroller = page.locator("#assembly .scroller")
    page.locator("#assembly .row", has_text="div.rn").last.scroll_into_view_if_needed()
    before, box = scroller.evaluate("x => x.scrollTop"), scroller.bounding_box()
    page.mouse.move(box["x"] + 60, box["y"] + 1)
    page.mouse.move(box["x"] + 60, box["y"] + box["height"] - 1, steps=20)
    assert scroller.evaluate("x => x.scrollTop") == before > 0


def test_a_click_pins_through_a_change_of_pass_until_escape(show):
    page = show(html())
    row(page, "python", "first / second").click()
    hover(page, "python", "global_id")
    choose(page, "widen")
    assert lit(page, "python") == "out[i] = first * first / second"
    assert lit(page, "ir", ".lit:not(.removed)").count("arith.divf") > 1
    page.keyboard.press("Escape")
    hover(page, "python", "global_id")
    assert lit(page, "python") == "i = pm.global_id()"


def test_the_keyboard_does_it_all(show):
    page = show(html())

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "End")
    assert "div.rn.f32" in lit(page, "assembly")
    press("Enter", "ArrowUp")
    assert "first / second" in lit(page, "python")
    press("Enter")
    assert "halve(" in lit(page, "python")
    press("Escape", "]")
    assert page.inner_text("#stage") == "after assume-bounds"
    press("[", "Tab", "ArrowDown")
    assert page.inner_text("#stage") == "after lower-views: no change"
    press("]", "n")
    assert page.locator("#ir .cursor:is(.added, .removed)").count() == 1


def test_each_pass_shows_exactly_its_ir_and_a_diff_from_the_one_before(show):
    page, stages = show(html()), compiled().stages
    assert texts(page, ".pass .name") == ["input", *(name for name, _ in stages)]
    assert all(re.fullmatch(r"[\d.]+ ms", x) for x in texts(page, ".pass .time")[1:])
    seen = page.locator(".pass").evaluate_all(
        """passes => passes.map(pass => {
            pass.click();
            const rows = (kind) => [...document.querySelectorAll(`#ir .row${kind}`)];
            const text = rows(':not(.removed)').map(x => x.textContent + '\\n').join('');
            return [pass.matches('.unchanged'), text, rows(':not(.added)').length];
        })"""
    )
    for (name, text), (_, before, _), now in zip(stages, seen, seen[1:], strict=False):
        assert now == [text == before, text, before.count("\n")], name


def test_the_diff_marks_what_changed_and_not_what_was_renumbered(show):
    page = show(html())
    choose(page, "lower-accesses")
    assert "kernel.load" in lit(page, "ir", ".removed")
    assert "low.read" in lit(page, "ir", ".added")
    assert "arith.divf" not in lit(page, "ir", ":is(.added, .removed)")
    page.uncheck("#diff")
    assert lit(page, "ir", ":is(.added, .removed)") == ""


def test_resources_and_remarks_are_in_their_places(show):
    page = show(html())
    assert texts(page, "#figures li")[:3] == [
        f"{compiled().registers} registers",
        "0 bytes spilled",
        "0 bytes of shared memory",
    ]
    assert texts(page, "#source .row") == compiled().source.splitlines()
    note = page.locator(".note", has_text="the index into x is still checked")
    assert "x[where[i]]" in note.evaluate("x => x.previousElementSibling.textContent")
    assert not any("import" in x or "cache" in x for x in texts(page, "#python .row"))


def test_it_follows_the_system_into_the_dark_and_can_be_switched(show):
    page = show(html())
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


MARKUP = "</script><!-- <img src=x onerror=console.log(1)> &amp; $data ${x} %07 %1 é😀"


@pytest.mark.skipif(sys.platform == "win32", reason="no file can have such a name")
def test_the_users_text_stays_text(show, tmp_path):
    file = tmp_path / "<img src=x>&'.py"
    body = ["@pm.kernel", "def k(x):", f"    assert x[0] > 0, {MARKUP!r}  # {MARKUP}"]
    file.write_text("\n".join(["import pumice as pm", *body]), "utf-8")
    kernel = runpy.run_path(str(file))["k"]
    kernel.__name__ = MARKUP
    result = kernel.compile(FLOATS)
    for whole in (result.explain().html(), result._repr_html_()):
        frame = show(whole).frames[-1]
        assert texts(frame, "#python .row") == body
        assert texts(frame, ".file") == [file.name]
        assert texts(frame, "h1 b") == [MARKUP]
        assert texts(frame, "#ir .row") == result.stages[0][1].splitlines()
        assert frame.locator("img").count() == 0


def built():
    b = ir.KernelBuilder("triple")
    x, i = b.array("x", pm.float32, ndim=1), b.global_id()
    x[i] = x[i] * 3.0
    return b.build()


def test_a_builders_kernel_shows_the_function_that_built_it(show):
    page = show(built().compile(FLOATS).explain().html())
    hover(page, "assembly", "mul.f32")
    assert lit(page, "python") == "x[i] = x[i] * 3.0"
    assert texts(page, "#python .row")[0] == "def built():"


def test_ir_text_stands_in_for_the_python(show):
    page = show(ir.load(built().compile(FLOATS).stages[0][1]).compile(FLOATS).explain().html())
    hover(page, "ir", "arith.mulf")
    assert "arith.mulf" in lit(page, "python")
    assert "%x" in "".join(texts(page, "#python .row"))


NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("import pumice as pm\\ndef third(x):\\n    return x / 3")
shell.run_cell("@pm.kernel\\ndef k(x):\\n    x[0] = third(pm.global_id())")
shell.run_cell("compiled = k.compile(pm.ArraySpec(pm.float32, 1))")
compiled = shell.user_ns["compiled"]
first, second = (shell.display_formatter.format(x)[0] for x in (compiled, compiled.explain()))
assert first["text/html"] == second["text/html"] and "registers" in second["text/plain"]
sys.stdout.buffer.write(first["text/html"].encode())
"""


def test_a_notebook_shows_the_page_in_a_frame(show, tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    output = subprocess.check_output([sys.executable, "-c", NOTEBOOK], encoding="utf-8")
    page = show(f'<meta charset="utf-8"><div style="width: 900px">{output}</div>')
    frame, box = page.frames[-1], page.locator("iframe").bounding_box()
    assert box["width"] == 900 and box["height"] > 500
    assert texts(frame, ".file") == ["notebook cell"] * 2
    assert "float64" in frame.inner_text(".note.warning")
    row(frame, "python", "x / 3").hover()
    assert "arith.divf" in lit(frame, "ir")


def test_a_long_kernel_makes_a_small_page_and_only_the_rows_in_view(show, tmp_path):
    lines = ["import pumice as pm", "@pm.kernel", "def k(x):", "    a = x[0]"]
    lines += [f"    a = a * a + {n}.5" for n in range(600)]
    (tmp_path / "long.py").write_text("\n".join([*lines, "    x[1] = a / x[2]"]))
    result = runpy.run_path(str(tmp_path / "long.py"))["k"].compile(FLOATS, block=32)
    whole = result.explain().html()
    assert len(whole) < 100_000
    page = show(whole)
    assert page.locator("#ir .row").count() < 300 < result.stages[0][1].count("\n") / 4
    hover(page, "python", "x[2]")
    assert "arith.divf" in lit(page, "ir")
    assert shows_a_lit_line(page, "ir")
