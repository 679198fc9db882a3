"""Lists, whose lengths are known while compiling, comprehensions and `sorted`."""

from dataclasses import dataclass

from passing import indented

from forms.writer import Writer, form
from pumice.language.signature import INT, Scalar


@dataclass(frozen=True)
class List:
    type: Scalar
    length: int


class Lists(Writer):
    def _form(self) -> List:
        known = [x for x in self.scope.aggregates.values() if isinstance(x, List)]
        return (
            self.pick(*known)
            if known and self.maybe(0.7)
            else List(self.wide_type(), self.pick(2, 3, 4))
        )

    def _item(self, type: Scalar) -> str:
        """No list holds a NaN, since Python's order would then depend on its algorithm."""
        return str(self.pick(0, 1, 3)) if self.maybe(0.15) else self.ordered(type)

    def _options(self) -> str:
        return self.pick(
            "", "", "reverse=True", "key=lambda x: int(x) % 3", "key=abs, reverse=True"
        )

    def _list(self, form: List, depth: int) -> str:
        """A new list, which nothing else holds."""
        k, (type, length) = self.kernel.name("k"), (form.type, form.length)
        if depth <= 0:
            if name := self.held(form):
                return self.pick(f"{name}[:]", f"list({name})", f"{name}.copy()", f"{name}[::-1]")
            return self.pick(
                f"[{', '.join(self._item(type) for _ in range(length))}]",
                f"[{self._item(type)}] * {length}",
                f"[{self.inner({k: INT}).ordered(type)} for {k} in range({length})]",
            )
        a, b = self._list(form, 0), self._list(form, 0)
        return self.pick(
            f"sorted({a}, {self._options()})",
            f"({a} if {self.condition(0)} else {b})",
            f"[max({k}) for {k} in zip({a}, {b})]",
            f"[{k} if {k} > 1 else {self._item(type)} for {k} in {a}]",
            f"[*({a})[1:], {self._item(type)}]",
            f"({a} + {b})[1 : {length + 1}]",
        )

    def _change(self, form: List, name: str, may_rebind: bool = True) -> list[str]:
        first, second = (f"{name}[{self.index(form.length)}]" for _ in range(2))
        x, alias = self._item(form.type), self.kernel.name("alias")
        setter = ["def {}(items, k, x):", "    items[k] = x"]
        match self.chance.randrange(9):
            case 0:
                return [f"{first}, {second} = {second}, {first}"]
            case 1:
                return [self.pick(f"{name}.sort({self._options()})", f"{name}.reverse()")]
            case 2:
                return [f"{name}.append({x})", f"{name}.pop({self.pick(0, 1)})"]
            case 3:
                return [f"{alias} = {name}", f"{alias}[{self.index(form.length)}] = {x}"]
            case 4:
                put = self.define("put", lambda put: [line.format(put) for line in setter], "put")
                return [f"{put}({name}, {self.index(form.length)}, {x})"]
            case 5:
                return [
                    f"{name}{self.pick('[:]', '' if may_rebind else '[:]')} = {self._list(form, 1)}"
                ]
            case 6:
                return [f"{first} += {self.below(5)}"]
            case _:
                return [f"{first} = {x}"]

    def _read(self, form: List, name: str) -> list[str]:
        x = self.kernel.name("x")
        if self.maybe(0.3):
            return self.loop(x, self.pick(name, f"reversed({name})", f"sorted({name})"), [x])
        return self.result(
            *[f"{name}[{self.index(form.length)}]"] * 3,
            f"{self.pick('sum', 'min', 'max')}({name})",
            f"{name}.count({self._item(form.type)})",
            f"{name}.index({name}[{self.index(form.length)}])",
            f"({self._item(form.type)} {self.pick('in', 'not in')} {name})",
            f"({name} {self.pick('==', '<', '>=')} {self._list(form, 0)})",
        )

    @form(4)
    def changed_list(self):
        form = self._form()
        lines, name = self.variable(form, self._list(form, self.pick(0, 1)))
        return (
            lines
            + self.under_control(lambda inner: inner._change(form, name))
            + self._read(form, name)
        )

    @form(2)
    def list_changed_elsewhere(self):
        """A closure, or the body of a loop over a list, changes it while it is being read."""
        form, (name, function, x) = self._form(), map(self.kernel.name, ("g", "change", "x"))
        body = self.inner(depth=2, results=None, may_break=False, yields=None, assignable=[])
        body.scope.aggregates, lines = {}, [f"{name} = {self._list(form, 0)}"]
        change = body.under_control(lambda inner: inner._change(form, name, may_rebind=False))
        lines += [f"def {function}():", *indented([*change, f"return {name}[0]"])]
        if self.maybe(0.5):
            items = self.pick(name, f"reversed({name})", f"(y for y in {name})")
            return lines + self.loop(x, items, [x, f"{function}()"])
        first = f"{name}[{self.index(form.length)}]"
        use = self.pick(f"{first} += {function}()", f"{first} = {first} - {function}()")
        return [*lines, use, *self._read(form, name)]

    @form()
    def grown_list(self):
        form, name, k = self._form(), self.kernel.name("g"), self.kernel.name("k")
        item = self.inner({k: INT}).ordered(form.type)
        growth = self.pick(
            f"{name}.append({item})", f"{name} += [{item}]", f"{name}.insert(0, {item})"
        )
        self.scope.aggregates[name] = form
        return [
            f"{name} = []",
            f"for {k} in range({form.length}):",
            f"    {growth}",
            *self._read(form, name),
        ]

    @form()
    def nested_list(self):
        form, name = List(self.wide_type(), 2), self.kernel.name("rows")
        row = self._list(form, 0)
        lines = [f"{name} = " + self.pick(f"[{row} for _ in range(2)]", f"[{row}] * 2")]
        lines += self.under_control(
            lambda inner: [f"{name}[{inner.index(2)}][{inner.index(2)}] = {inner._item(form.type)}"]
        )
        return lines + self.result(
            f"{name}[{self.index(2)}][{self.index(2)}]", f"sum(sum(row) for row in {name})"
        )

    @form()
    def sorted_pairs(self):
        type = self.any_type()
        pairs = ", ".join(f"({self.ordered(type)}, {n})" for n in self.chance.sample(range(3), 3))
        options = self.pick(
            "", "reverse=True", "key=lambda pair: pair[0]", "key=lambda pair: pair[0], reverse=True"
        )
        return self.result(f"sorted([{pairs}], {options})[{self.index(3)}][{self.pick(0, 1, 1)}]")
