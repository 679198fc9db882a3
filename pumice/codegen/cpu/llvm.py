"""Compiles LLVM IR to an object file, with llvmlite."""

import re
from functools import cache
from typing import Any

from pumice.codegen.cpu.line_tables import with_line_tables
from pumice.codegen.listing import Binary, Listing
from pumice.language.processors import Processor
from pumice.language.python.llvm_binding import llvm_binding

NEEDS_NO_LOOP_PASSES = "; This is straight vector code."
"""A listing that begins with this comment gets only three of LLVM's passes.

The rest take ten times as long, and gain little on code with no loop of its own.
"""


def masked_sizes(processor: Processor) -> tuple[int, ...]:
    """Return the element sizes, in bytes, that a processor can load and store under a mask."""
    if "avx512bw" in processor.features:
        return 1, 2, 4, 8
    return (4, 8) if "avx2" in processor.features else ()


def native_floats(processor: Processor) -> tuple[str, ...]:
    """Return the narrow floats that a processor converts to and from float32 by itself."""
    return ("f16",) if "f16c" in processor.features or processor.architecture == "aarch64" else ()


def vector_bytes(processor: Processor) -> int:
    return 64 if "avx512f" in processor.features else 32 if "avx" in processor.features else 16


def build(processor: Processor, listing: Listing, with_assembly: bool) -> Binary:
    with llvm_binding() as llvm:
        return _build(llvm, processor, listing, with_assembly)


@cache
def _machine(llvm: Any, processor: Processor) -> Any:
    """Return LLVM's target machine. It is cached, as its tables take a millisecond or two."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = f"{processor.architecture}-{llvm.get_process_triple().partition('-')[2]}"
    return llvm.Target.from_triple(triple).create_target_machine(
        processor.name, processor.flags, opt=3, reloc="pic", codemodel="small"
    )


def _build(llvm: Any, processor: Processor, listing: Listing, with_assembly: bool) -> Binary:
    machine, text = _machine(llvm, processor), listing.text
    triple = machine.triple
    options = ("-O3", f"-mtriple={triple}", f"-mcpu={processor.name}", f"-mattr={processor.flags}")
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        errors = [(int(n), text) for n, text in re.findall(r":(\d+):\d+: error: (.*)", str(error))]
        raise listing.failure("LLVM", errors, options, str(error)) from None
    module.triple, module.data_layout = triple, str(machine.target_data)
    _optimize(llvm, module, machine, text.startswith(NEEDS_NO_LOOP_PASSES))
    assembly = machine.emit_assembly(module.clone()) if with_assembly else ""
    return Binary(machine.emit_object(module), assembly, "", options)


def _optimize(llvm: Any, module: Any, machine: Any, is_straight: bool) -> None:
    # A builder serves one run, which leaves callbacks in it that point into that run's stack.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    if is_straight:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    else:
        passes = builder.getModulePassManager()
    try:
        passes.run(module, builder)
    finally:
        # llvmlite's order of base classes hides the method that frees the passes and their tables.
        if type(passes)._dispose is llvm.ffi.ObjectRef._dispose:  # noqa: SLF001
            llvm.NewPassManager._dispose(passes)  # noqa: SLF001


def assembly_with_lines(processor: Processor, listing: Listing) -> str:
    return build(processor, with_line_tables(listing), True).assembly
