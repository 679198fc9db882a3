"""Links machine code into this process, and frees it again."""

import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

from pumice.language.python.llvm_binding import llvm_binding

_LIBRARIES_IN_A_JIT = 16
"""A JIT keeps 10 KB of each library that it has unloaded, until it is freed with its last library.
A JIT for each library would cost 1 ms and 130 KB."""

_numbers = count()
_loaded: dict[weakref.ref[Any], Any] = {}
_dropped: deque[weakref.ref[Any]] = deque()


@lru_cache(maxsize=1)
def _jit(llvm: Any, generation: int) -> Any:
    """JITLink puts a library's code and constants in one mapping. LLVM's default linker maps them
    apart, and aborts the process if they land further than a 32-bit offset reaches."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True)


def compile_quickly(text: str) -> bytes:
    """Compile LLVM IR to an object file with no optimization, which is four times as quick."""
    with llvm_binding() as llvm:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(opt=0, reloc="pic", codemodel="small")
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        return machine.emit_object(module)


class Library:
    """Machine code that stays in memory while something refers to this object.

    The code is unloaded when a later library is linked. A finaliser could run on a stream's thread,
    which must never wait for LLVM.
    """

    def __init__(
        self, code: bytes, exports: Sequence[str], imports: Mapping[str, int] | None = None
    ) -> None:
        """`code` is an object file. It may call the C library and the `imports`."""
        with llvm_binding() as llvm:
            with suppress(IndexError):  # if another thread is at it too
                while _dropped:
                    _loaded.pop(_dropped.pop()).close()
            builder, number = llvm.JITLibraryBuilder().add_current_process(), next(_numbers)
            builder.add_object_img(code)
            for name in exports:
                builder.export_symbol(name)
            for name, address in (imports or {}).items():
                builder.import_symbol(name, address)
            linked = builder.link(_jit(llvm, number // _LIBRARIES_IN_A_JIT), f"library{number}")
            _loaded[weakref.ref(self, _dropped.append)] = linked
        self.addresses: dict[str, int] = {name: linked[name] for name in exports}
