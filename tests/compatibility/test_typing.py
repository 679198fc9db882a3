"""What users write passes a type checker, which still catches their mistakes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """\
import math
import numpy as np
import pumice as pm
import pumice.array as xp
from pumice import graphics, tile

@pm.struct
class Body:
    position: pm.vec[pm.float32, 3]
    mass: pm.float32

def pull(a: Body, b: Body, shift: pm.vec[pm.float32, 3]):
    d = b.position - a.position + 2 * shift - shift.x
    return d * b.mass * pm.rsqrt(d.dot(d))

@pm.kernel
def step(out: pm.Array[pm.bfloat16], bodies: pm.In[Body], a: float, n: pm.Const[int], one: Body):
    i, seen = pm.global_id(), pm.shared(n, pm.float32)
    seen[pm.thread_idx.x] = pull(bodies[i], one, pm.vec(1, 2, 3)).x * math.sqrt(a)
    pm.barrier()
    pm.atomic.add(out, 0, pm.block.sum(seen[0]) + pm.warp.shuffle(out[i], pm.warp.size - 1))
    for k in range(out.shape[0]):
        out[k] += pm.random.uniform(1, (i, k))

@pm.kernel(fastmath=True)
def square(c: pm.Array[pm.float32], a: pm.In[pm.float16]):
    x = tile.load(a, (0, 0), (16, 16))
    tile.store(c, (0, 0), tile.dot(x, x.T) * 2)

@pm.fuse
def total(x: pm.Array[pm.float32], y: float):
    return xp.sum(x * y)

def shade(body: Body):
    return graphics.frag_coord().x, body.mass, 0

out, bodies = pm.zeros(3, pm.bfloat16), pm.asarray(np.zeros(3, Body.dtype))
step[1, 32](out, bodies, 2.0, 32, Body(mass=1.0))
print(float(total(pm.zeros(3, pm.float32), 2.0)))
places: pm.Array[pm.int64] = xp.argsort(xp.exp(total(pm.zeros(3, pm.float32), 2.0) + 1))
xp.where(places > 0, places, 0).numpy().sum()
xp.sum(xp.add(1, places)).nothing  # wrong
step[1, 32](out, bodies, 2.0)  # wrong
step.over(3)(out, bodies, "2", 32, Body())  # wrong
pm.warp.total(1)  # wrong
pm.atomic.add(out[0], 1)  # wrong
"""


def test_pyright_objects_to_the_wrong_lines_and_no_others(tmp_path):
    pytest.importorskip("pyright")
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    found = json.loads(done.stdout)["generalDiagnostics"]
    wrong = {n for n, line in enumerate(PROGRAM.splitlines()) if line.endswith("# wrong")}
    assert {x["range"]["start"]["line"] for x in found} == wrong, found
    assert (ROOT / "pumice" / "py.typed").exists()
