"""C and C++ names that stay as near as they can to the user's."""

import re

_RESERVED_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class compl concept const consteval constexpr constinit const_cast continue
    co_await co_return co_yield decltype default delete do double dynamic_cast else enum
    explicit export extern false float for friend goto if inline int long mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename
    typeof union unsigned using virtual void volatile wchar_t while xor xor_eq assert offsetof
    va_arg va_copy va_end va_start linux unix
"""
_RESERVED = frozenset(_RESERVED_WORDS.split())
_MAY_BE_A_MACRO = r"[A-Z][A-Z\d_]{2,}"


class Identifiers:
    def __init__(self, reserved: str) -> None:
        """`reserved` is a pattern for more names to avoid."""
        self._reserved = re.compile(f"{_MAY_BE_A_MACRO}|{reserved}")
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def fresh(self, hint: str | None) -> str:
        stem = plain(hint) if hint else "t"
        stem += "_" if stem in _RESERVED or self._reserved.fullmatch(stem) else ""
        name = stem if hint else None
        while name is None or name in self._taken:
            self._counts[stem] = count = self._counts.get(stem, 0) + 1
            name = f"{stem}{count}" if not hint or stem.endswith("_") else f"{stem}_{count}"
        self._taken.add(name)
        return name


def plain(name: str) -> str:
    """Return ASCII words joined by single underscores, since C++ reserves their other uses."""
    joined = "_".join(re.findall(r"[A-Za-z\d]+", name, re.ASCII))
    return joined if joined[:1].isalpha() else f"v{joined}"
