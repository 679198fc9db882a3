import runpy
from itertools import pairwise
from pathlib import Path

import pytest

complaints = runpy.run_path(str(Path(__file__).parents[1] / "scripts/import_cycles.py"))[
    "complaints"
]


def ring(*paths):
    return list(pairwise((*paths, paths[0])))


@pytest.mark.parametrize(
    ("imports", "is_refused"),
    [
        (ring(*(f"p/a/{n}.py" for n in range(5))), False),
        (ring(*(f"p/a/{n}.py" for n in range(6))), True),
        (ring("p/top.py", "p/a/x.py"), True),
        # No file leads back to itself here, but the folders do.
        ([("p/a/x.py", "p/b/y.py"), ("p/b/z.py", "p/a/w.py")], True),
        ([("p/a/x.py", "p/b/y.py"), ("p/top.py", "p/a/w.py")], False),
    ],
)
def test_only_a_short_cycle_of_files_in_one_folder_is_allowed(imports, is_refused):
    assert bool(list(complaints(imports))) == is_refused
