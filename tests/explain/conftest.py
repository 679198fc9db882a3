import os
import sys

import pytest

from pumice.cli.main import main
from tests import programs


# Not for the whole run, since Playwright holds the thread's event loop.
@pytest.fixture(scope="module")
def browser():
    if not (path := programs.find("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(programs.missing("chromium"))
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        with playwright.chromium.launch(executable_path=path, args=offline) as launched:
            yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails if it complains, or asks for anything else."""
    file, trouble = tmp_path / "page.html", []
    with browser.new_context(viewport={"width": 1400, "height": 600}) as context:
        page = context.new_page()
        page.on("request", lambda x: x.url == file.as_uri() or trouble.append(x.url))
        page.on("console", lambda x: trouble.append(x.text))
        page.on("pageerror", lambda x: trouble.append(str(x)))

        def open_page(html):
            file.write_text(html, "utf-8")
            page.goto(file.as_uri())
            page.frames[-1].wait_for_selector("main[aria-busy=false]")
            return page

        yield open_page
    assert trouble == []


@pytest.fixture
def explain(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", sys.argv[:])
    monkeypatch.setattr(sys, "path", sys.path[:])

    def run(*words):
        return main(["explain", *map(str, words)]), *capsys.readouterr()

    return run
