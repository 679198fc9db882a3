"""Finds the programs that some tests need. Run as a script, it installs Debian's if it may."""

import os
import shutil
import subprocess

NAMES = {
    "chromium": (
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ),
    "xvfb": ("Xvfb",),
}
"""For each of Debian's packages, what its program may be called."""


def find(package):
    chosen = os.environ.get(package.upper())
    return next(filter(None, map(shutil.which, [chosen] if chosen else NAMES[package])), None)


def missing(package):
    return f"there is no {package} on PATH: install it, or name it in {package.upper()}"


def install(packages):
    """Only as root, as in a container: a test run should not ask for a password."""
    if packages and shutil.which("apt-get") and os.geteuid() == 0:
        print(f"Installing {' and '.join(packages)} with apt-get", flush=True)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for words in (["update"], ["install", "-y", "--no-install-recommends", *packages]):
            subprocess.run(["apt-get", "-qq", *words], env=environment, check=False)


if __name__ == "__main__":
    install([x for x in NAMES if not find(x) and not os.environ.get(x.upper())])
    for absent in (x for x in NAMES if not find(x)):
        print(f"Some tests will be skipped, since {missing(absent)}")
