"""`kernel.func`: a kernel and what is known of its launch, or a function of numbers."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.types import DTYPES, SCALAR_TYPES, ArrayType, Space, bit_width, is_integer
from pumice.language.dtypes import DType
from pumice.language.signature import (
    LANES,
    MAX_RANK,
    MAX_STAGES,
    TILE_WARPS,
    WARP_SIZE,
    WARP_SIZES,
    Dim3,
    Form,
    Tiling,
)
from pumice.plan import formulas
from pumice.plan.formulas import Formula

_FLAGS = ("fastmath", "unchecked", "uncontracted", "lineinfo")
_FORMULA_LISTS = ("over", "grid", "requires", "lacks")


def _formulas(key: str) -> Any:
    """Reads and sets a property that lists formulas. Where it is absent, the list is empty."""

    def read(op: Operation) -> tuple[Formula, ...]:
        texts: Any = op.properties.get(key, ())
        return tuple(formulas.parse(text.data) for text in texts)

    def write(op: Operation, value: Iterable[Formula]) -> None:
        if texts := [StringAttr(str(formula)) for formula in value]:
            op.properties[key] = ArrayAttr(texts)
        else:
            op.properties.pop(key, None)

    return property(read, write)


class _Isolated(IsolatedFromAbove):
    def verify(self, op: Operation) -> None:
        """`validate` checks that each value is defined before its use, which implies this."""


@irdl_op_definition
class FuncOp(IRDLOperation):
    """A kernel. Its body runs once for each work item.

        kernel.func @scale(%x: !kernel.array<?xf32, global>, %n: i32 unsigned) over ["size(0)"] {
        }

    `over`, `block` or `tiles` gives the form of the launch; with none, the launch chooses. In
    `tiles [warps, stages]`, a 0 leaves the choice to the compiler. Passes
    list under `requires` the conditions on the launch that they have relied on, and under `lacks`
    those that they were refused. `lanes` is how many threads may share a vector on a CPU. In an
    `uncontracted` kernel, a product is rounded before it is added to anything. `warp` is the
    size of the warps that it is written for, unless that is 32. The attribute `labels` gives
    the names by which messages refer to parameters that came from inside a tuple.

    With `-> (f32, ...)` after its parameters, it is no kernel but a function of numbers, for
    `kernel.call`. Such a function ends in `kernel.return`, and knows nothing of the launch.
    """

    name = "kernel.func"

    sym_name = prop_def(StringAttr)
    names = prop_def(ArrayAttr[StringAttr])
    unsigned = prop_def(ArrayAttr[IntAttr])
    fastmath = opt_prop_def(UnitAttr)
    unchecked = opt_prop_def(UnitAttr)
    uncontracted = opt_prop_def(UnitAttr)
    lineinfo = opt_prop_def(UnitAttr)
    lanes = opt_prop_def(IntAttr)
    warp = opt_prop_def(IntAttr)
    over = opt_prop_def(ArrayAttr[StringAttr])
    block = opt_prop_def(ArrayAttr[IntAttr])
    tiles = opt_prop_def(ArrayAttr[IntAttr])
    cluster = opt_prop_def(ArrayAttr[IntAttr])
    grid = opt_prop_def(ArrayAttr[StringAttr])
    requires = opt_prop_def(ArrayAttr[StringAttr])
    lacks = opt_prop_def(ArrayAttr[StringAttr])
    returns = opt_prop_def(ArrayAttr[Attribute])
    body = region_def("single_block")

    traits = traits_def(_Isolated(), NoTerminator(), SymbolOpInterface())

    domain = _formulas("over")
    """In a launch by size, how many times the body runs along each axis."""
    grid_formulas = _formulas("grid")
    required = _formulas("requires")
    lacking = _formulas("lacks")

    @classmethod
    def empty(cls, name: str) -> Self:
        lists = {"names": ArrayAttr(()), "unsigned": ArrayAttr(())}
        return cls.create(
            properties={"sym_name": StringAttr(name), **lists}, regions=[Region(Block())]
        )

    @classmethod
    def of_numbers(
        cls, name: str, parameters: dict[str, Attribute], results: Sequence[Attribute]
    ) -> Self:
        """Make a function of numbers, with an empty body."""
        function = cls.empty(name)
        function.returns = ArrayAttr(results)
        for parameter, type in parameters.items():
            value = function.add_parameter(parameter, type)
            value.name_hint = parameter if value.is_valid_name(parameter) else None
        return function

    @property
    def is_kernel(self) -> bool:
        return "returns" not in self.properties

    @property
    def returned_types(self) -> tuple[Attribute, ...]:
        return self.returns.data if self.returns else ()

    def add_parameter(self, name: str, type: Attribute, unsigned: bool = False) -> BlockArgument:
        position = len(self.names)
        self.names = ArrayAttr([*self.names, StringAttr(name)])
        if unsigned:
            self.unsigned = ArrayAttr([*self.unsigned, IntAttr(position)])
        return self.body.block.insert_arg(type, position)

    @property
    def parameters(self) -> dict[str, BlockArgument]:
        pairs = zip(self.names.data, self.body.block.args, strict=True)
        return {name.data: arg for name, arg in pairs}

    def name_of(self, parameter: SSAValue) -> str:
        assert isinstance(parameter, BlockArgument)
        return self.names.data[parameter.index].data

    def label_of(self, parameter: SSAValue) -> str:
        """Return what messages call a parameter, such as `grid.cells` for `grid__cells`."""
        name = self.name_of(parameter)
        label = self._labels.get(name)
        return label.data if isinstance(label, StringAttr) else name

    def set_label(self, name: str, label: str) -> None:
        if label != name:
            self.attributes["labels"] = DictionaryAttr({**self._labels, name: StringAttr(label)})

    @property
    def _labels(self) -> Mapping[str, Attribute]:
        labels = self.attributes.get("labels")
        return labels.data if isinstance(labels, DictionaryAttr) else {}

    def dtype_of(self, parameter: BlockArgument) -> DType:
        if isinstance(parameter.type, ArrayType):
            return parameter.type.dtype
        if IntAttr(parameter.index) in self.unsigned.data:
            return np.dtype(f"uint{bit_width(parameter.type)}")
        return DTYPES[parameter.type]

    @property
    def block_shape(self) -> Dim3 | None:
        return _triple(self.block)

    @property
    def warp_size(self) -> int:
        return self.warp.data if self.warp else WARP_SIZE

    @warp_size.setter
    def warp_size(self, size: int) -> None:
        self.warp = None if size == WARP_SIZE else IntAttr(size)

    @property
    def form(self) -> Form:
        return Form(
            len(self.over) if self.over is not None else None,
            self.block_shape,
            _triple(self.cluster),
            Tiling(*(n.data for n in self.tiles)) if self.tiles else None,
        )

    def set_form(self, form: Form) -> None:
        self.domain = [formulas.leaf("size", axis) for axis in range(form.rank or 0)]
        self.block = ArrayAttr(map(IntAttr, form.block)) if form.block else None
        self.cluster = ArrayAttr(map(IntAttr, form.cluster)) if form.cluster else None
        self.tiles = ArrayAttr(map(IntAttr, astuple(form.tiles))) if form.tiles else None

    def answer(self, condition: Formula) -> bool | None:
        """Whether the kernel requires or lacks a condition, if it says."""
        text = str(condition)
        for texts, answer in ((self.requires, True), (self.lacks, False)):
            if any(known.data == text for known in texts or ()):
                return answer
        return None

    def record(self, condition: Formula, holds: bool) -> None:
        key, known = ("requires", self.requires) if holds else ("lacks", self.lacks)
        self.properties[key] = ArrayAttr([*(known or ()), StringAttr(str(condition))])

    def verify_(self) -> None:
        names, args = [name.data for name in self.names], self.body.block.args
        if len(set(names)) != len(args) or len(names) != len(args):
            raise VerifyException("each parameter needs a name of its own")
        if not self.is_kernel:
            return self._verify_function()
        for name, arg in zip(names, args, strict=True):
            if not name.isidentifier() or keyword.iskeyword(name):
                raise VerifyException(f"the parameter name {name!r} is not a Python name")
            is_global = isinstance(arg.type, ArrayType) and arg.type.space == Space.GLOBAL
            if not is_global and arg.type not in SCALAR_TYPES:
                raise VerifyException(f"`{name}` is neither a scalar nor a global array")
            if IntAttr(arg.index) in self.unsigned.data and not (
                is_integer(arg.type) and bit_width(arg.type) > 1
            ):
                raise VerifyException(f"`{name}` is no integer, so it cannot be unsigned")
        if self.over is not None and (self.block or not 0 < len(self.over) <= MAX_RANK):
            raise VerifyException(f"`over` lists 1 to {MAX_RANK} sizes, and excludes `block`")
        for key, shape in (("block", self.block), ("cluster", self.cluster)):
            if shape is not None and [n.data > 0 for n in shape] != [True] * 3:
                raise VerifyException(f"`{key}` lists three positive numbers")
        if self.tiles is not None:
            warps, stages, *rest = *(n.data for n in self.tiles), -1, -1
            if len(rest) != 2 or warps not in (0, *TILE_WARPS) or not 0 <= stages <= MAX_STAGES:
                raise VerifyException(f"`tiles` lists the warps, and 0 to {MAX_STAGES} stages")
            if self.over or self.cluster:
                raise VerifyException("`tiles` excludes `over` and `cluster`")
        if self.lanes and self.lanes.data not in LANES:
            raise VerifyException(f"`lanes` is one of {LANES}")
        if self.warp_size not in WARP_SIZES:
            raise VerifyException(f"`warp` is one of {WARP_SIZES}")
        if self.grid is not None and len(self.grid) != 3:
            raise VerifyException("`grid` lists three formulas")
        for texts in (self.over, self.grid, self.requires, self.lacks):
            for text in texts or ():
                self.check_formula(text.data, texts is self.requires or texts is self.lacks)

    def _verify_function(self) -> None:
        for type in (*self.body.block.arg_types, *self.returned_types):
            if getattr(type, "element_type", type) not in SCALAR_TYPES:
                raise VerifyException(f"a function takes and gives only numbers, not {type}")
        if stated := self.properties.keys() & {"tiles", "block", "cluster", *_FORMULA_LISTS}:
            raise VerifyException(f"a function of numbers has no launch, and so no `{min(stated)}`")

    def check_formula(self, text: str, is_condition: bool = False) -> None:
        try:
            formula = formulas.parse(text)
        except ValueError as error:
            raise VerifyException(str(error)) from None
        parameters = self.parameters
        unknown = formula.parameters() - parameters.keys()
        if formula.is_condition != is_condition:
            raise VerifyException(f"{text!r} must be a {'condition' if is_condition else 'number'}")
        if not unknown and not all(self._has_leaf(x, parameters) for x in formula.leaves()):
            raise VerifyException(f"{text!r} speaks of an axis or a value that the launch lacks")
        if re.search(r"(//|%) 0\b", str(formula)):
            raise VerifyException(f"{text!r} divides by 0")
        if unknown:
            raise VerifyException(f"{text!r} speaks of `{min(unknown)}`, which is no parameter")

    def _has_leaf(self, part: Formula, parameters: dict[str, BlockArgument]) -> bool:
        types = [parameters[x].type for x in part.args if isinstance(x, str)]
        if any(isinstance(type, ArrayType) == (part.head == "scalar") for type in types):
            return False
        # A flattened launch has fewer axes than the sizes that it is over.
        sizes = [x.args[0] + 1 for y in self.domain for x in y.leaves() if x.head == "size"]
        ranks = {"grid": 3, "size": max([len(self.over), *sizes]) if self.over else MAX_RANK}
        if types and isinstance(types[0], ArrayType):
            ranks |= dict.fromkeys(("shape", "stride"), len(types[0].shape))
        return part.head not in ranks or part.args[-1] in range(ranks[part.head])

    def print(self, printer: Printer) -> None:
        def print_parameter(parameter: BlockArgument) -> None:
            printed = printer.print_ssa_value(parameter)
            printer.print_string(f": {parameter.type}")
            if IntAttr(parameter.index) in self.unsigned.data:
                printer.print_string(" unsigned")
            if printed != self.name_of(parameter):
                printer.print_string(" named ")
                printer.print_string_literal(self.name_of(parameter))

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(self.body.block.args, print_parameter)
        if not self.is_kernel:
            printer.print_string(f" -> ({', '.join(map(str, self.returned_types))})")
        printer.print_string("".join(f" {flag}" for flag in _FLAGS if flag in self.properties))
        if self.lanes:
            printer.print_string(f" lanes {self.lanes.data}")
        if self.warp:
            printer.print_string(f" warp {self.warp.data}")
        if self.tiles:
            printer.print_string(f" tiles {[n.data for n in self.tiles]}")
        if self.block_shape:
            printer.print_string(f" block {list(self.block_shape)}")
        if cluster := _triple(self.cluster):
            printer.print_string(f" cluster {list(cluster)}")
        for key in _FORMULA_LISTS:
            if key in self.properties:
                printer.print_string(" " if key == "over" else "\n    ")
                printer.print_string(f"{key} {self.properties[key]}")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_parameter() -> tuple[Parser.Argument, bool, str]:
            argument = parser.parse_argument()
            unsigned = parser.parse_optional_keyword("unsigned") is not None
            named = parser.parse_optional_keyword("named")
            return (
                argument,
                unsigned,
                parser.parse_str_literal() if named else argument.name.text[1:],
            )

        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        found = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_parameter)
        properties["names"] = ArrayAttr(StringAttr(name) for _, _, name in found)
        properties["unsigned"] = ArrayAttr(IntAttr(i) for i, p in enumerate(found) if p[1])
        if parser.parse_optional_punctuation("->"):
            results = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_type
            )
            properties["returns"] = ArrayAttr([parser.parse_type()] if results is None else results)
        while key := parser.parse_optional_keyword_in(
            (*_FLAGS, "lanes", "warp", "tiles", "block", "cluster", *_FORMULA_LISTS)
        ):
            properties[key] = UnitAttr() if key in _FLAGS else _parse_value(parser, key)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region([argument for argument, _, _ in found])
        return cls.create(
            properties=properties, attributes=attributes.data if attributes else {}, regions=[body]
        )


def _triple(numbers: ArrayAttr[IntAttr] | None) -> Dim3 | None:
    if numbers is None:
        return None
    x, y, z = (n.data for n in numbers)
    return x, y, z


def _parse_value(parser: Parser, key: str) -> Attribute:
    def parse_item() -> Attribute:
        if key not in _FORMULA_LISTS:
            return IntAttr(parser.parse_integer())
        return StringAttr(parser.parse_str_literal())

    if key in ("lanes", "warp"):
        return parse_item()
    return ArrayAttr(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_item))


def kernels(module: ModuleOp) -> Sequence[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp) and op.is_kernel]


def array_name(array: SSAValue) -> str:
    """Return the name by which a message refers to an array."""
    if isinstance(array, BlockArgument) and isinstance(function := array.block.parent_op(), FuncOp):
        return f"`{function.label_of(array)}`"
    return f"`{array.name_hint}`" if array.name_hint else "this array"


def enclosing_kernel(op: Operation | None) -> FuncOp:
    """Return the kernel, or the function of numbers, that holds an operation."""
    while op is not None and not isinstance(op, FuncOp):
        op = op.parent_op()
    if op is None:
        raise VerifyException("this operation belongs inside a `kernel.func`")
    return op
