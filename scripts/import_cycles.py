"""Refuses any import cycle between folders, and any cycle of more than five files inside one.

Every import counts, even one that is inside a function or only for the type checker.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator

MAX_FILES = 5

Edges = dict[str, set[str]]


def reachable(edges: Edges, start: str) -> set[str]:
    found, waiting = set[str](), [start]
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def cycles(edges: Edges) -> set[frozenset[str]]:
    """Return each largest group of nodes that all lead to one another."""
    reach = {node: reachable(edges, node) for node in edges}
    groups = (frozenset(x for x in reach[node] if node in reach.get(x, ())) for node in edges)
    return {group for group in groups if len(group) > 1}


def by_folder(imports: Iterable[tuple[str, str]]) -> dict[str, Edges]:
    """Return, for each folder, the imports among its files and subfolders.

    An import belongs to the innermost folder that holds both of its ends. There a subfolder is one
    node, whose name ends in a slash.
    """
    folders: dict[str, Edges] = defaultdict(lambda: defaultdict(set))
    for importer, imported in imports:
        first, second = importer.split("/"), imported.split("/")
        depth = next(n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
        source, target = (x[depth] + "/" * (len(x) > depth + 1) for x in (first, second))
        folders["/".join(first[:depth])][source].add(target)
    return folders


def complaints(imports: Iterable[tuple[str, str]]) -> Iterator[str]:
    """`imports` are pairs of paths: a file, and another that it imports."""
    for folder, edges in sorted(by_folder(imports).items()):
        for group in sorted(cycles(edges), key=sorted):
            if len(group) > MAX_FILES or any(name.endswith("/") for name in group):
                yield f"in {folder}/, these import one another:"
                for name in sorted(group):
                    yield f"  {name} -> {' '.join(sorted(edges[name] & group))}"


def imports_of(package: str) -> list[tuple[str, str]]:
    import grimp  # which comes with import-linter

    graph = grimp.build_graph(package, cache_dir=None)

    def path(module: str) -> str:
        return module.replace(".", "/") + ("/__init__.py" if graph.find_children(module) else ".py")

    pairs = ((a, b) for a in graph.modules for b in graph.find_modules_directly_imported_by(a))
    return [(path(a), path(b)) for a, b in pairs if a != b]


if __name__ == "__main__":
    sys.exit("\n".join(complaints(imports_of("pumice"))) or None)
