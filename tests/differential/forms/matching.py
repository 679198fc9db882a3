"""`match` on numbers, sequences and instances."""

from passing import indented

from forms.writer import Writer, form
from pumice.language.signature import INT


def match_statement(writer: Writer, subject: str, patterns: list[str]) -> list[str]:
    """A `match` with some of the patterns. In one of them, `{}` captures a Python integer."""
    type, result = writer.any_type(), writer.kernel.name("matched")
    chosen = writer.chance.sample(patterns, min(len(patterns), writer.pick(2, 3, 4)))
    is_total = writer.maybe(0.6)
    lines = [f"{result} = {writer.exactly(type)}"] * (not is_total) + [f"match {subject}:"]
    for pattern in chosen + ["_"] * is_total:
        captured = [writer.kernel.name("c") for _ in range(pattern.count("{}"))]
        arm = writer.inner(dict.fromkeys(captured, INT))
        is_guarded = pattern == "{}" or (pattern != "_" and writer.maybe(0.3))
        head = f"case {pattern.format(*captured)}" + f" if {arm.condition(0)}" * is_guarded
        body = [*arm.statements(), f"{result} = {arm.like(type)}"]
        lines += indented([f"{head}:", *indented(body)])
    return lines + writer.result(result)


class Matching(Writer):
    @form(2)
    def number_patterns(self):
        if self.maybe(0.5):
            return match_statement(self, self.ordered(self.any_type()), ["0", "1 | 2", "3", "1.0"])
        patterns = ["0", "-1", "1 | 3", "(2 | 0) as {}", "{}", "2.0", "None", "int({})"]
        return match_statement(self, f"{self.below(5)} - 1", patterns)

    @form(0.5)
    def truth_patterns(self):
        return match_statement(self, f"bool({self.condition(0)})", ["True", "False", "1", "None"])

    @form(2)
    def sequence_patterns(self):
        a, b, c = (self.below(3) for _ in range(3))
        patterns = ["(0, _, {})", "({}, 1 | 2, _)", "(1, *_)", "[*_, 0, {}]", "(_, _)", "(2, 2, 2)"]
        patterns += ["(0, {}, *_)", "(_, (1 | 0) as {}, 1)", "[]"]
        if self.maybe(0.3):
            patterns = ["(0, ({}, _))", "(_, (1, {}))", "({}, [*_, 2])", "(_, _, _)", "(1, _)"]
            return match_statement(self, f"{a}, ({b}, {c})", patterns)
        return match_statement(self, self.pick(f"{a}, {b}, {c}", f"[{a}, {b}, {c}]"), patterns)

    @form()
    def class_patterns(self):
        header = self.pick("class {}(typing.NamedTuple):", "@dataclasses.dataclass\nclass {}:")
        name = self.define(
            header, lambda name: [header.format(name), "    x: int", "    y: int"], "P"
        )
        patterns = ["(0, {})", "(x=1)", "({}, y=1 | 2)", "(y={}, x=2)", "(1, 1)"]
        subject = f"{name}({self.below(3)}, {self.below(3)})"
        return match_statement(self, subject, [name + x for x in patterns] + ["(0, _)"])
