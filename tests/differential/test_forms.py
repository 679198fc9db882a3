"""The generator keeps producing each form of the language. Nothing here compiles a kernel."""

import re

import pytest
from forms import TOPICS
from programs import generate

PATTERNS = {
    "a tuple as a state": r"state\d+\[\d\]\[i",
    "a dict as a state": r"state\d+\['m\d+'\]\[i",
    "a named tuple as a state": r"class State\d+\(typing\.NamedTuple",
    "a dataclass as a state": r"dataclass\nclass State",
    "a nested state": r"state\d+\.m\d+\['m\d+'\]",
    "a kernel that is a method": r"def kernel\(self[\s\S]*self\.m\d+\[i",
    "a captured array": r"def kernel\(lowest\):[\s\S]* out\d+\[i",
    "a struct's operators": r"@pm\.struct\nclass C\d+:",
    "a method of an instance": r"g\d+\.mixed\(",
    "a property": r"g\d+\.size",
    "super() in a class of values": r"super\(\)\.mixed",
    "super() in a kernel's class": r"super\(\)\.method",
    "a kernel that a kernel calls": r"@pm\.kernel\ndef inner",
    "a wrapped function": r"@decorator\d+\ndef f",
    "a wrapped kernel": r"@decorator\d+\ndef kernel",
    "nonlocal": r"nonlocal v",
    "raise": r"raise \w+Error",
    "a loop over a generator": r"for x\d+ in generator",
    "a generator in a reducer": r"(sum|any|all|next)\(generator",
    "yield from": r"yield from generator",
    "a match of numbers": r"case 1 \| [23]",
    "a match of sequences": r"case .*\*_",
    "a match of classes": r"case P\d+\(",
    "a guarded case": r"case .* if ",
    "a jump in a case": r"case .*:\n +if .*:\n +(break|continue|return)",
    "a list that grows": r"\.(append|insert)\(",
    "a comprehension": r" for k\d+ in range\(\d\)\]",
    "sorted": r"sorted\(",
    "itertools.product": r"itertools\.product",
    "np.ndindex": r"np\.ndindex",
    "in": r" not in ",
    "a chosen enum": r"if .* else E\d+\.",
    "an unpacked row": r"x\d+, x\d+, x\d+ = ",
    "an array of vectors": r"items of the shape \(3,\)",
    "an array of matrices": r"items of the shape \(2, 2\)",
    "an atomic on a vector": r"pm\.atomic\.\w+\(.*, pm\.vec\(",
    "an atomic on a matrix": r"pm\.atomic\.\w+\(.*, pm\.mat\(",
    "an assigned row": r"g\d+\[.*, :\] = ",
    "an assigned column": r"g\d+\[:, .*\] = ",
    "np.linalg": r"np\.linalg\.",
    "a reduced array": r"np\.(sum|max|argmin)\(a\d+",
    "reshape": r"w\d+ = .*\.reshape\(",
    "a transposed array": r"w\d+ = .*\.T\n",
    "view": r"\.view\(pm\.",
    "a chosen array": r"w\d+ = .* if .* else ",
    "swapped arrays": r"(w\d+), (w\d+) = \2, \1",
    "round to places": r"\bround\(.*, -?\d\)",
    "an integer's methods": r"\.bit_(count|length)\(\)",
    "a list that a closure changes": r"def change\d+",
    "a yielded matrix or vector": r"yield pm\.(mat|vec)",
    "a nonlocal variable that holds more than a number": r"nonlocal held",
    "pm.global_ids": r"pm\.global_ids\(\)",
    "a function that plain Python checks": r"== answers\d+\[",
}


@pytest.fixture(scope="module")
def batch():
    return [generate(seed) for seed in range(400)]


def test_a_seeded_batch_has_every_form(batch):
    texts = [str(case) for case in batch]
    missing = [name for name, x in PATTERNS.items() if not any(re.search(x, t) for t in texts)]
    assert not missing


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_can_be_asked_for_alone(topic):
    for seed in range(5):
        compile(generate(seed, [topic]).source, "<generated>", "exec")
