"""Each program has a process of its own, since GLFW keeps to the first display that it opens."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from pumice.runtime.drivers.vulkan.adapters import usable
from tests import manual, programs

PRELUDE = """
import time
import numpy as np
import pumice as pm
from pumice import graphics as gfx
"""


@pytest.fixture
def screen(tmp_path):
    """The environment of a new display, which keeps its pixels in a file."""
    pytest.importorskip("glfw")
    if not (xvfb := programs.find("xvfb")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(programs.missing("xvfb"))
    command = [xvfb, "-displayfd", "1", "-screen", "0", "320x240x24", "-fbdir", tmp_path]
    with subprocess.Popen([*command, "-nolisten", "tcp"], stdout=subprocess.PIPE) as server:
        yield {"DISPLAY": f":{int(server.stdout.readline())}", "PIXELS": f"{tmp_path}/Xvfb_screen0"}
        server.terminate()


def run(tmp_path, text, **variables):
    (program := tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(text))
    clean = {name: x for name, x in os.environ.items() if not name.endswith("DISPLAY")}
    clean |= {"XDG_RUNTIME_DIR": str(tmp_path), **variables}
    command = [sys.executable, program]
    done = subprocess.run(command, env=clean, capture_output=True, text=True, timeout=120)
    if "cannot show pictures on this display" in done.stderr and not usable(0).is_software:
        pytest.skip("this GPU's driver does not present to Xvfb")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_window_shows_pictures_at_every_size_that_it_is_given(tmp_path, screen):
    program = """
        import os, glfw

        def pixels(window):
            data = np.fromfile(os.environ["PIXELS"], np.uint8)[-320 * 240 * 4 :]
            (x, y), (height, width) = glfw.get_window_pos(window.handle), window.shape
            return data.reshape(240, 320, 4)[y : y + height, x : x + width, 2::-1]

        def comes_to_show(window, picture, wanted):
            for _ in range(500):
                window.show(picture)
                time.sleep(0.01)
                if np.array_equal(pixels(window), wanted):
                    return window.is_open and window.shape == wanted.shape[:2]
            return False

        rng = np.random.default_rng(0)
        with gfx.Window((40, 60)) as window:
            glfw.set_window_pos(window.handle, 0, 0)
            for shape in (40, 60), (200, 300), (17, 5), (40, 60):
                window.resize(shape)
                values, frame = rng.integers(0, 256, (*shape, 3), np.uint8), gfx.Framebuffer(shape)
                gfx.blit(frame, values[::-1])
                print(comes_to_show(window, values, values))
                print(comes_to_show(window, frame, values[::-1]))
            frame = gfx.Framebuffer((3, 3))
            frame.clear((1, 0.2, 0))
            print(comes_to_show(window, frame, np.broadcast_to((255, 51, 0), (40, 60, 3))))
            for number in range(30):
                window.resize((20 + 7 * number, 300 - 9 * number))
                window.show(frame)
            glfw.set_window_should_close(window.handle, True)
            print(not window.is_open)
        try:
            window.show(frame)
        except pm.LaunchError as error:
            print("closed" in str(error))
        gfx.Window((8, 8), vsync=False).show(frame)  # left for the end of the process to close
    """
    assert run(tmp_path, program, **screen).split() == ["True"] * 11


def test_the_manual_s_loop_runs_until_its_window_is_closed(tmp_path, screen):
    program = """
        import glfw
        from pumice import graphics

        @pm.kernel
        def brighten(x):
            x[pm.global_id(0), pm.global_id(1)] += 0.25

        class step:
            def over(shape):
                glfw.set_window_should_close(window.handle, heights.numpy().item(0) >= 0.5)
                return brighten.over(shape)

        heights = pm.zeros((6, 8), pm.float32, device="vulkan")
    """
    program = textwrap.dedent(program) + manual.blocks("py")["graphics-0"]
    assert run(tmp_path, program + "print(heights.numpy().min())", **screen) == "0.75\n"


def test_with_no_display_a_window_is_an_error_that_says_so(tmp_path):
    pytest.importorskip("glfw")
    program = """
        try:
            gfx.Window((8, 8))
        except pm.DeviceError as error:
            print(error)
    """
    assert "there may be no display" in run(tmp_path, program)


def test_with_no_glfw_a_window_names_the_extra(monkeypatch):
    from pumice import DeviceError, graphics

    monkeypatch.setitem(sys.modules, "glfw", None)
    with pytest.raises(DeviceError, match=r"pumice\[window\]"):
        graphics.Window((8, 8))


def test_a_window_goes_on_wherever_showing_is_interrupted(tmp_path, screen):
    """With the validation layer, which ends the program at a misuse of the swapchain."""
    program = """
        import itertools
        from tests.cpu.test_interrupts import is_interrupted

        with pm.device("vulkan"), gfx.Window((8, 8), vsync=False) as window:
            picture = gfx.Texture(np.zeros((8, 8, 4), np.uint8))
            window.show(picture)
            for at in itertools.count(step=7):
                if not is_interrupted(lambda: window.show(picture), at):
                    break
                window.show(picture)
            print(at > 50, window._swapchain.acquire((8, 8)) is not None)
    """
    assert (
        run(tmp_path, program, **screen, PYTHONPATH=str(Path(__file__).parents[2])) == "True True\n"
    )
