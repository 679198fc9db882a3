"""Adds debug metadata to a kernel's LLVM IR, so that its assembly names the lines of that IR."""

from dataclasses import replace

from pumice.codegen.listing import Listing

_FIRST = 1 << 20
"""The first number for debug metadata, past any that the emitter gives its own."""

_METADATA = f"""\
!llvm.dbg.cu = !{{!{_FIRST}}}
!llvm.module.flags = !{{!{_FIRST + 1}}}
!{_FIRST} = distinct !DICompileUnit(language: DW_LANG_C, file: !{_FIRST + 2}, \
emissionKind: LineTablesOnly)
!{_FIRST + 1} = !{{i32 2, !"Debug Info Version", i32 3}}
!{_FIRST + 2} = !DIFile(filename: "kernel.ll", directory: "")
!{_FIRST + 3} = distinct !DISubprogram(name: "blocks", file: !{_FIRST + 2}, unit: !{_FIRST}, \
type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition)
"""


def with_line_tables(listing: Listing) -> Listing:
    result, scope, is_inside = replace(listing, lines=[]), f"!{_FIRST + 3}", False
    for number, (text, location) in enumerate(listing.lines, 1):
        if text.startswith("define internal void @.blocks("):
            text, is_inside = f"{text.removesuffix('{')}!dbg {scope} {{", True
        elif text == "}":
            is_inside = False
        elif is_inside and text.startswith("  "):
            text += f", !dbg !DILocation(line: {number}, scope: {scope})"
        result.lines.append((text, location))
    result.add_text(_METADATA)
    return result
