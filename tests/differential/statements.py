"""Random statements that end and have no races."""

from dataclasses import replace

from aggregates import Aggregates
from cases import draw
from expressions import ARITHMETIC, BITWISE, RISK, Expressions, Number, cast, spell
from passing import indented
from scopes import TYPED, WORDS, Array, Function, Kernel, Scope

from pumice.language import dtypes
from pumice.language.signature import FLOAT, INT, Scalar

MAX_DEPTH = 3
ATOMIC_FLOATS = [x for x in TYPED if dtypes.is_float(x.dtype) and x.dtype.itemsize > 1]


class Statements:
    """Writes the statements of one block. Each method returns lines."""

    def __init__(self, kernel: Kernel, scope: Scope):
        self.kernel, self.scope, self.chance = kernel, scope, kernel.chance
        self.e = Expressions(kernel, scope)

    def sequence(self, count: int) -> list[str]:
        """About `count` statements, nested ones included."""
        scope, lines = self.scope, []
        while count > 0:
            simple = {
                self._bind: 4 if scope.depth == 0 else 1,
                self._assign: 6 * bool(scope.assignable),
                self._unpack: 1,
                self.jump: 5 if scope.may_break else scope.results is not None,
                self._store: 3 * scope.in_kernel,
                self._atomic: scope.in_kernel,
                self._float_atomic: 0.5 * scope.in_kernel,
                self._aggregate: 3 + 3 * bool(scope.aggregates or scope.records),
                self._new_array: scope.in_kernel and count > 1,
                self._view: 1.5 * (scope.in_kernel and count > 1),
                self._exchange: 5 * scope.is_uniform,
                self._collective: 2 * scope.is_uniform,
                self._assert: 0.3,
                self._yield: 10 * bool(scope.yields),
                self._form: 18 * bool(self._forms()),
            }
            compound = {self._branch: 4, self._loop: 6, self._function: 2 * (scope.depth == 0)}
            weights = simple | (compound if count > 1 and scope.depth < MAX_DEPTH else {})
            if scope.is_plain:
                weights |= dict.fromkeys((self._unpack, self._aggregate, self._assert), 0)
            (write,) = self.chance.choices(list(weights), list(weights.values()))
            if write in compound:
                inside = self.chance.randint(1, count - 1)
                lines += write(inside)
                count -= inside
            else:
                lines += write()
            # These take as long to compile as two.
            count -= 2 if write in (self._aggregate, self._form) else 1
        return lines

    def ids(self) -> list[str]:
        ids = self.kernel.ids
        if self.e.maybe(0.3):
            return [f"{', '.join(ids)},{' _, _' * self.kernel.by_blocks} = pm.global_ids()"]
        return [f"{name} = pm.global_id({axis})" for axis, name in enumerate(ids)]

    def bind(self, x: Number) -> list[str]:
        return [f"{self.declare(x.type)} = {x}"]

    def observe(self) -> list[str]:
        """Store the last variables. A wider array shows if one has more digits than its type."""
        lines = []
        for name in self.scope.assignable[-4:]:
            type = self.scope.variables[name]
            wide = FLOAT if dtypes.is_float(type.dtype) else INT
            array = self.kernel.output(self.e.pick(type, wide))
            lines.append(f"{array.name}[{', '.join(array.own)}] = {name}")
        return lines

    def declare(self, type: Scalar) -> str:
        name = self.kernel.name("v")
        self.scope.variables[name] = type
        self.scope.assignable.append(name)
        return name

    def inner(self, **changes) -> "Statements":
        return Statements(self.kernel, self.scope.inner(**changes))

    def absorbed(self, type: Scalar) -> Number:
        """A number, perhaps of a lesser type, that has this type once control flow has met."""
        x = self.e.literal(type) if self.e.maybe(0.4) else self.e.number(1)
        x = self.e.fitted(x, type, risk=0)
        return x if self.kernel.promote(x.type, type) == type else cast(x, type)

    def function_body(self, is_closure: bool, parameters: dict[str, Scalar], **changes):
        """The block of a function, at module level or here, which may assign its parameters."""
        scope = self.scope
        outer = scope if is_closure else Scope(in_kernel=False, is_plain=scope.is_plain)
        fresh = {"assignable": list(parameters), "aggregates": {}, "depth": scope.depth + 1}
        fresh |= {"yields": None, "may_break": False}
        body = Statements(self.kernel, outer.inner(**fresh | changes))
        body.scope.variables |= parameters
        return body

    def _forms(self):
        if self.scope.depth >= MAX_DEPTH:
            return []
        return [found for topic in self.kernel.topics if (found := topic(self).forms())]

    def _form(self):
        forms = self.e.pick(*self._forms())
        return self.chance.choices(list(forms), list(forms.values()))[0]()

    def _yield(self):
        return [f"yield {self.absorbed(self.scope.yields)}"]

    def _bind(self):
        return self.bind(self.e.number(self.e.pick(1, 2, 2)))

    def _assign(self):
        name = self.e.pick(*self.scope.assignable)
        old = Number(name, self.scope.variables[name])
        if self.e.maybe(0.15):
            return [f"if {self.e.condition(0)}:", f"    {name} = {self.absorbed(old.type)}"]
        if self.scope.is_plain:
            return [f"{name} {self.e.pick('+=', '-=', '^=')} {self.e.number(1)}"]
        rule, symbol = self.e.pick(*ARITHMETIC, *BITWISE * (not old.is_float))
        other = self.e.fitted(self.e.number(1), old.type)
        new = self.e.apply(rule, symbol, self.e.fitted(old, other.type), other)
        if new == Number(f"({name} {symbol} {other})", old.type):
            return [f"{name} {symbol}= {other}"]
        return [f"{name} = {cast(new, old.type)}"]

    def _unpack(self):
        if len(self.scope.assignable) > 1 and self.e.maybe(0.6):
            names = self.chance.sample(self.scope.assignable, 2)
            a, b = (Number(name, self.scope.variables[name]) for name in names)
            return [f"{a}, {b} = {cast(b, a.type)}, {cast(a, b.type)}"]
        a, b = self.e.pair(self.e.integer(1), self.e.integer, 0)
        type = self.kernel.promote(a.type, b.type)
        return [f"{self.declare(type)}, {self.declare(type)} = divmod({a}, {b})"]

    def _assert(self):
        return [f"assert {self.e.condition(0)} or {self.e.number(0)} != {self.e.pick(1, 11, 77)}"]

    def jump(self):
        jumps = ["break", "continue"] * 2 * self.scope.may_break
        if self.scope.results is not None:
            results = ", ".join(str(self.absorbed(type)) for type in self.scope.results)
            jumps.append(f"return {results}".strip())
        return [f"if {self.e.condition()}:", f"    {self.e.pick(*jumps)}"]

    def _branch(self, count):
        head = f"if {self.e.condition()}:"
        if self.e.maybe(0.4):
            return [head, *indented(self.inner().sequence(count))]
        then, otherwise = self.inner(), self.inner()
        first, second = then.sequence(count - count // 2), otherwise.sequence(count // 2)
        x = then.e.number(1)
        y = otherwise.absorbed(x.type)
        name = self.declare(x.type)
        first, second = [*first, f"{name} = {x}"], [*second, f"{name} = {y}"]
        return [head, *indented(first), "else:", *indented(second)]

    def _loop(self, count):
        is_uniform = self.scope.is_uniform and self.e.maybe(0.6)
        body = self.inner(is_uniform=is_uniform, may_break=not is_uniform)
        lines = self.loop_head(body.scope)
        total = self.kernel.name("v") if self.e.maybe(0.5) else None
        if total:
            # It starts as a Python number, and takes its type from what is added.
            x = body.e.number(1)
            x = x if x.type.dtype.itemsize >= 4 else cast(x, Scalar(dtypes.FLOAT32))
            lines = [f"{total} = {'0.0' if x.is_float else 0}", *lines, f"    {total} += {x}"]
            for scope in (self.scope, body.scope):
                scope.variables[total] = x.type
                scope.assignable.append(total)
        lines += indented(body.sequence(count))
        if self.e.maybe(0.25):
            lines += ["else:", *indented(self.inner().sequence(1))]
        return lines

    def loop_head(self, body: Scope) -> list[str]:
        """The start of a loop of a few trips. Its variables join the scope of the body."""
        e, k = self.e, self.kernel.name("k")
        if not body.is_uniform and e.maybe(0.1):
            x = e.number(0)
            body.variables[k] = x.type
            return [f"for {k} in ({x}, {cast(e.number(0), x.type)}):"]
        body.variables[k] = INT
        body.counters.append(k)
        if body.is_uniform:
            return [f"for {k} in range({e.pick('2', '3', 'pm.block_idx.x + 1', 'pm.grid_dim.x')}):"]
        few = f"int({e.number(0)}) % {e.pick(3, 5)}"
        match self.chance.randrange(8):
            case 0:
                return [f"{k} = 0", f"while {k} < 4 and {e.condition(0)}:", f"    {k} += 1"]
            case 1:
                return [f"{k} = {few}", "while True:", f"    {k} -= 1", f"    if {k} < 0: break"]
            case 2:
                step = f"({few} - 1{'' if e.risks(4 * RISK) else ' or -2'})"
                return [f"for {k} in range({e.pick('0, 5', '4, -1', '-2, 2')}, {step}):"]
            case 3 if self.scope.in_kernel:
                array = self.kernel.output(e.pick(*self.kernel.types), has_rows=True)
                return [f"for {k} in range({array.name}.shape[-1]):"]
            case 4:
                return [f"for {k} in reversed(range({e.pick('1', '0', '-3')}, {few}, 2)):"]
            case _:
                bounds = e.pick("2", "3", "-1, 2", "9, 0, -4", few, f"{few}, 4", f"{few}, -1, -2")
                return [f"for {k} in range({bounds}):"]

    def _function(self, count):
        """Define a function, at module level or as a closure, and call it."""
        kernel, is_closure = self.kernel, self.e.maybe(0.4)
        parameters = {kernel.name("p"): self.e.any_type() for _ in range(self.e.pick(1, 2))}
        results = tuple(self.e.any_type() for _ in range(self.e.pick(1, 1, 2)))
        body = self.function_body(is_closure, parameters, results=results)
        lines = body.sequence(count)
        lines.append("return " + ", ".join(str(cast(body.e.number(1), x)) for x in results))
        function = Function(kernel.name("f"), tuple(parameters.values()), results)
        lines = [f"def {function.name}({', '.join(parameters)}, *, lowest):", *indented(lines)]
        if not is_closure:
            kernel.preamble += lines
        call = self.e.call(function, 0)
        self.scope.functions.append(function)
        return [*lines * is_closure, f"{', '.join(map(self.declare, results))} = {call}"]

    def _store(self):
        arrays = [x for x in self.kernel.arrays + self.scope.arrays if x.is_written]
        if not arrays or self.e.maybe(0.3):
            arrays = [self.kernel.output(self.e.pick(*self.kernel.types), self.e.maybe(0.4))]
        array, x, operator = self.e.pick(*arrays), self.e.number(self.e.pick(1, 2)), "="
        if self.e.maybe(0.4):
            x, operator = self.e.fitted(x, array.type), "+="
        key, guard = self.e.element(array, 0)
        return self.guarded(guard, f"{array.name}[{key}] {operator} {x}")

    def guarded(self, guard, line):
        return [f"if {guard}:", f"    {line}"] if guard else [line]

    def _atomic(self):
        type, x = self.e.pick(*WORDS), self.e.number(1)
        kinds = ["add", "add", "sub", "min", "max", "and_", "or_", "xor"]
        if self.e.maybe(0.5):
            # Others update this table too. They all do so in one way, whose order does not matter.
            table = Array(
                self.kernel.view("table", (self.e.pick(1, 5),), type.dtype), type, (None,)
            )
            key, guard = self.e.element(table, 0)
            update = f"pm.atomic.{self.e.pick(*kinds)}({table.name}, {key}, {x})"
            return self.guarded(guard, update)
        array = self.kernel.output(type)
        kind = self.e.pick(*kinds, "exchange", "compare_exchange")
        operands = f"{self.e.pick(0, 1, 2)}, {x}" if kind == "compare_exchange" else x
        update = f"pm.atomic.{kind}({array.name}, ({', '.join(array.own)}), {operands})"
        return self.bind(Number(update, type))

    def _float_atomic(self):
        type, kind = self.e.pick(*ATOMIC_FLOATS), self.e.pick("min", "max")
        x = self.e.number(1)
        if self.e.maybe(0.5):
            array = self.kernel.output(type)
            update = f"pm.atomic.{kind}({array.name}, ({', '.join(array.own)}), {x})"
            return self.bind(Number(update, type))
        # A NaN never wins, so the order could only show in a zero's sign, which adding 0 hides.
        table = self.kernel.view("table", (3,), type.dtype)
        index = f"{self.e.pick(*self.scope.counters)} % 3"
        return [f"pm.atomic.{kind}({table}, {index}, {cast(x, type)} + 0)"]

    def _aggregate(self):
        """A kernel keeps mostly to one kind, so that its statements build on each other."""
        writer = Aggregates(self.kernel, self.scope)
        kind = self.kernel.aggregate_kind if self.e.maybe(0.8) else self.chance.randrange(3)
        if kind == 2 and self.scope.in_kernel and self.e.maybe(0.2):
            if view := writer.field_view():
                return self.use(view)
        lines, x = (writer.complex_statement, writer.vector_statement, writer.record_statement)[
            kind
        ]()
        return lines + self.bind(x)

    def _new_array(self):
        type, name = self.e.pick(*self.kernel.types), self.kernel.name("t")
        if self.e.maybe(0.25):
            codes = b"".join(draw(self.chance, type.dtype).tobytes() for _ in range(4)).hex()
            contents = f"np.frombuffer(bytes.fromhex({codes!r}), {spell(type)})"
            self.kernel.preamble.append(f"{name} = pm.constant({contents})")
            return self.use(Array(name, type, (None,)))
        shape = self.e.pick((4,), (5,), (4, 4))
        array = Array(name, type, (None,) * len(shape), is_written=True)
        return [f"{name} = pm.local({shape}, {spell(type)})", *self.use(array)]

    def _view(self):
        """A row or a slice. Only a view of a view can be empty."""
        arrays = self.kernel.arrays + self.scope.arrays
        arrays = [x for x in arrays if None in x.own or not x.is_written]
        array = self.e.pick(*arrays) if arrays else self.kernel.input()
        start = f"{self.e.pick(*self.scope.counters)} % 3"
        slices = [":", "1:", ":-1", "::2", "::-1", "-2::-2", "1:99", f"{start}:", f":{start} + 1"]
        parts = [own if own and array.is_written else self.e.pick(*slices) for own in array.own]
        if len(parts) == 2 and all(":" in part for part in parts) and self.e.maybe(0.6):
            parts[self.e.pick(0, 1)] = self.e.pick(start, "-1")
        rank = sum(":" in part for part in parts)
        view = replace(array, name=self.kernel.name("w"), own=(None,) * rank)
        return [f"{view.name} = {array.name}[{', '.join(parts)}]", *self.use(view)]

    def use(self, array: Array) -> list[str]:
        """Bring an array into scope, and access it at once, since later code may pass it by."""
        lines = []
        if array.is_written:
            key, guard = self.e.element(array, 0)
            lines += self.guarded(guard, f"{array.name}[{key}] = {self.e.number(1)}")
        self.scope.arrays.append(array)
        return lines + self.bind(self.e.load(0, array))

    def _exchange(self):
        """Pass a number to another thread. The last barrier lets a loop do so again."""
        type, name = self.e.pick(*self.kernel.types), self.kernel.name("shared")
        threads = self.kernel.sizes[1]
        source = self.e.pick("pm.thread_idx.x + 1", "-pm.thread_idx.x", f"int({self.e.number(0)})")
        return [
            f"{name} = pm.shared({threads}, {spell(type)})",
            f"{name}[pm.thread_idx.x] = {self.e.number(1)}",
            "pm.barrier()",
            *self.bind(Number(f"{name}[({source}) % pm.block_dim.x]", type)),
            "pm.barrier()",
        ]

    def _collective(self):
        """On integers, whose sums are the same in any order."""
        x = cast(self.e.number(1), self.e.pick(*WORDS))
        forms = [
            f"{group}.{op}({x})" for group in ("warp", "block") for op in ("sum", "min", "max")
        ]
        forms += [f"warp.shuffle{way}({x}, {self.e.pick(1, 5)})" for way in ("", "_xor", "_up")]
        forms += [f"warp.shuffle_down({x}, 2)", f"block.scan({x}, lambda p, q: p ^ q)"]
        return self.bind(Number(f"pm.{self.e.pick(*forms)}", x.type))
