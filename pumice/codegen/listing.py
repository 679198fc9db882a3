"""Generated source, and what a toolchain makes of it."""

from dataclasses import dataclass, field

from pumice.language.errors import CompileError, Diagnostic, Location, Note


@dataclass
class Listing:
    """Lines of code, each with the Python that it came from."""

    symbol: str
    fastmath: bool = False
    lines: list[tuple[str, Location | None]] = field(default_factory=list)
    lineinfo: bool = False
    """Whether the binary should say which line of Python each instruction serves."""
    contracts: bool = True
    """Whether the toolchain may join a product and a sum."""

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line, _ in self.lines)

    def add_text(self, text: str) -> None:
        self.lines += ((line, None) for line in text.splitlines())

    def failure(
        self, tool: str, errors: list[tuple[int, str]], options: tuple[str, ...], log: str
    ) -> CompileError:
        """Return the error for a toolchain that refused this listing.

        `errors` pairs a line number of this listing, or 0, with the toolchain's message.
        """

        def diagnostic(number: int, message: str) -> Diagnostic:
            line, location = self.lines[number - 1] if 0 < number <= len(self.lines) else ("", None)
            notes = (Note(f"in generated line {number}: {line.strip()}"),) if line else ()
            help = "this error's `source`, `options` and `log` hold all that it was given and said"
            return Diagnostic(
                "toolchain", f"{tool} refused the generated code: {message}", location, help, notes
            )

        error = CompileError(diagnostic(*found) for found in errors or [(0, log.strip())])
        error.source, error.options, error.log = self.text, options, log
        return error


@dataclass(frozen=True)
class Binary:
    code: bytes
    assembly: str
    log: str
    options: tuple[str, ...]
