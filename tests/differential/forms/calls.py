"""Wrappers, `nonlocal`, `raise`, and kernels and methods that a kernel calls."""

from expressions import Number
from passing import PARAMETERS, indented
from scopes import Function, Kernel

from forms.writer import Needs, Writer, form
from pumice.language.signature import INT


def decorator(kernel: Kernel, body: list[str]) -> str:
    """Define a decorator whose wrapper has this body, and return the line that applies it."""
    name = kernel.name("decorator")
    wrapper = ["@functools.wraps(function)", "def wrapper(*args, **kwargs):", *indented(body)]
    kernel.preamble += [f"def {name}(function):", *indented([*wrapper, "return wrapper"])]
    return f"@{name}"


def forwarding_decorator(kernel: Kernel) -> str:
    return decorator(kernel, ["return function(*args, **kwargs)"])


class Calls(Writer):
    def _function(self, is_closure: bool, nonlocals=()) -> tuple[Function, list[str]]:
        """A function, and the lines that define it."""
        parameters = {self.kernel.name("p"): self.any_type() for _ in range(self.pick(1, 2))}
        type = self.any_type()
        body = Calls(self.block.function_body(is_closure, parameters, results=(type,)))
        body.scope.assignable += nonlocals
        lines = [f"nonlocal {', '.join(nonlocals)}"] * bool(nonlocals) + body.statements()
        for name in nonlocals:
            lines += body.under_control(lambda inner, name=name: inner._update(name))
        lines.append(f"return {body.exactly(type, 1)}")
        function = Function(self.kernel.name("f"), tuple(parameters.values()), (type,))
        return function, [
            f"def {function.name}({', '.join(parameters)}, *, lowest):",
            *indented(lines),
        ]

    def _update(self, name: str) -> list[str]:
        type = self.scope.variables[name]
        return [f"{name} {self.pick('=', self._plus(type))} {self.exactly(type, 1)}"]

    @staticmethod
    def _plus(type) -> str:
        return "^=" if type.dtype.kind == "b" else "+="

    def _called(self, function: Function) -> list[str]:
        """Let later expressions call a function, and call it now."""
        self.scope.functions.append(function)
        return self.block.bind(Number(self.call(function, 0), function.results[0]))

    @form(2)
    def wrapper(self):
        function, lines = self._function(is_closure := self.maybe(0.3))
        bodies = [
            ["return function(*args, **kwargs)"],
            ["first, *rest = args", "return function(first, *rest, lowest=kwargs['lowest'])"],
            ["x = function(*args, **kwargs)", "return x if args[0] > 1 else max(x, x)"],
            ["kwargs = dict(kwargs)", "return function(*args[:1], *args[1:], **kwargs)"],
            [
                "for k in range(len(args) + len(kwargs)):",
                "    if args[-1] < k:",
                "        return function(*args, **kwargs)",
                "return function(*args, lowest=kwargs.get('lowest', 0))",
            ],
        ]
        for _ in range(self.pick(1, 1, 2)):
            lines.insert(0, decorator(self.kernel, self.pick(*bodies)))
        self.kernel.preamble += lines * (not is_closure)
        return lines * is_closure + self._called(function)

    @form(4)
    def nonlocal_function(self):
        lines = self.block.bind(self.number(0))
        names = self.scope.assignable[-4:]
        names = self.chance.sample(names, min(len(names), self.pick(1, 2)))
        function, definition = self._function(True, names)
        self.scope.functions.append(function)
        lines += definition + self.under_control(lambda inner: inner._calling(function, names[0]))
        return lines + self.result(*names)

    def _calling(self, function: Function, name: str) -> list[str]:
        """A call beside a use of a variable that it assigns, so that their order shows."""
        call, type = self.call(function, 0), self.scope.variables[name]
        return self.pick(
            [call],
            [f"{name} = ({name}, {call}, {name})[{self.pick(0, 2)}]"],
            [f"{name} {self._plus(type)} ({call}, {self.exactly(type)})[1]"],
            [f"{self.condition(0)} and {call}"],
            [f"{name} = max({name}, ({call}, {name})[1])"],
            [f"any({call} > k for k in range({self.below(3)}))"],
        )

    @form(2, Needs.TYPES)
    def raising(self):
        x = self.number(0)
        error = self.pick("ValueError", "KeyError('lost')", f'ArithmeticError(f"{{{x}}} is bad")')
        rare = f"{self.below(997)} == {self.pick(2, 41, 500, 600)}"
        match self.chance.randrange(3):
            case 0:
                return [f"if {rare}:", f"    raise {error}"]
            case 1:
                name = self.block.declare(x.type)
                return [f"if not {rare}:", f"    {name} = {x}", "else:", f"    raise {error}"]
            case _:
                k, name = self.kernel.name("k"), self.block.declare(x.type)
                found = [f"if {k} > 0 and not {rare}:", f"    {name} = {x}", "    break"]
                return [f"for {k} in range(3):", *indented(found), "else:", f"    raise {error}"]

    def _sharing_arguments(self, result) -> tuple[str, "Calls", list[str]]:
        """The parameter, the writer and the first lines of a function that gets every argument."""
        ids, parameter = self.kernel.ids, self.kernel.name("p")
        variables = dict.fromkeys(ids, INT)
        changes = {"in_kernel": True, "variables": variables, "counters": list(ids)}
        block = self.block.function_body(False, {parameter: INT}, results=result, **changes)
        body = Calls(block)
        return parameter, body, block.ids() + body.statements()

    @form(3, Needs.ARGUMENTS)
    def kernel_call(self):
        passing, name = self.kernel.passing, self.kernel.name("inner")
        parameter, body, lines = self._sharing_arguments(())
        lines += body.block.observe()
        header = f"def {name}({'self, ' * passing.is_method}{parameter}, {PARAMETERS}):"
        home = passing.methods if passing.is_method else self.kernel.preamble
        home += ["@pm.kernel", header, *indented(lines)]
        callee = "self." * passing.is_method + name
        return self.under_control(lambda inner: [f"{callee}({inner.exactly(INT)}, {PARAMETERS})"])

    @form(3, Needs.ARGUMENTS)
    def method_call(self):
        """A method of the kernel's own class, which overrides one of its base."""
        passing, name, type = self.kernel.passing, self.kernel.name("method"), self.any_type()
        if not passing.is_method:
            return self.kernel_call()
        for home in (passing.base_methods, passing.methods):
            parameter, body, lines = self._sharing_arguments((type,))
            if home is passing.methods:
                lines += body.block.bind(Number(f"super().{name}({parameter}, {PARAMETERS})", type))
            lines.append(f"return {body.exactly(type, 1)}")
            home += [f"def {name}(self, {parameter}, {PARAMETERS}):", *indented(lines)]
        return self.block.bind(Number(f"self.{name}({self.exactly(INT)}, {PARAMETERS})", type))
