"""Assembles SPIR-V's text into its binary, and checks that with `spirv-val` if it is installed."""

import re
import shutil
import struct
import subprocess
from collections.abc import Iterator

from pumice.codegen.listing import Binary, Listing
from pumice.dialects.spirv_numbers import CAPABILITIES, EXTENDED, OPCODES, WORDS

ENVIRONMENT = "vulkan1.2"

_MAGIC, _VERSION = 0x07230203, 0x00010500
_TOKEN = re.compile(r'"[^"]*"|[^\s"]+')
_NAMES = {"Capability": CAPABILITIES, "ExtInst": EXTENDED, "SpecConstantOp": OPCODES}


def assemble(text: str) -> bytes:
    ids: dict[str, int] = {}
    words: list[int] = []

    def encode(token: str, names: dict[str, int]) -> Iterator[int]:
        if token[0] == "%":
            yield ids.setdefault(token, len(ids) + 1)
        elif token[0] == '"':
            data = token[1:-1].encode()
            yield from memoryview(data + bytes(4 - len(data) % 4)).cast("I")
        elif token[0] == "!" or token.isdigit():
            yield int(token.removeprefix("!"), 0)
        else:
            yield sum(names[name] for name in token.split("|"))

    for line in text.splitlines():
        if tokens := _TOKEN.findall(line.partition(";")[0]):
            result = tokens[:1] if tokens[0][0] == "%" else []
            name, *operands = tokens[2 * len(result) :]
            opcode = name.removeprefix("Op")
            # A result comes after its type, if it has one.
            at = int(not opcode.startswith(("Type", "Label", "ExtInstImport")))
            operands[at:at] = result
            own = [x for token in operands for x in encode(token, _NAMES.get(opcode, WORDS))]
            words += [len(own) + 1 << 16 | OPCODES[opcode], *own]
    return struct.pack(f"<{5 + len(words)}I", _MAGIC, _VERSION, 0, len(ids) + 1, 0, *words)


def build(listing: Listing, with_assembly: bool) -> Binary:
    code, options = assemble(listing.text), ("--target-env", ENVIRONMENT)
    if validator := shutil.which("spirv-val"):
        checked = subprocess.run([validator, *options, "-"], input=code, capture_output=True)
        if checked.returncode:
            log = (checked.stderr + checked.stdout).decode(errors="replace")
            raise listing.failure("spirv-val", [_first_error(listing, log)], options, log)
    return Binary(code, listing.text if with_assembly else "", "", options)


def _first_error(listing: Listing, log: str) -> tuple[int, str]:
    """Return the line and the message of the validator's first error.

    The validator counts instructions, but the listing has blank lines too.
    """
    lines = [number for number, (text, _) in enumerate(listing.lines, 1) if text]
    found = re.search(r"error: line (\d+): (.*)", log)
    return ([0, *lines][min(int(found[1]), len(lines))], found[2]) if found else (0, log.strip())


def assembly_with_lines(listing: Listing) -> str:
    return "".join(f".loc 1 {n}\n{text}\n" for n, (text, _) in enumerate(listing.lines, 1))
