"""The lines and the summary of a run. A ratio is the best peer's time over ours."""

from dataclasses import dataclass
from statistics import geometric_mean

HEAD = f"{'ratio':>6} {'ours µs':>8} {'peer µs':>8} {'peer':5} size, case (w: waits for the device)"


@dataclass(frozen=True)
class Row:
    family: str
    name: str
    size: str
    waits: bool
    microseconds: dict[str, float]
    """By contender."""

    @property
    def ours(self):
        return self.microseconds["Pumice"]

    @property
    def peer(self):
        return min(self.microseconds.keys() - {"Pumice"}, key=self.microseconds.get)

    @property
    def ratio(self):
        return self.microseconds[self.peer] / self.ours

    @property
    def title(self):
        mark = {"views": "view", "products": f"{self.size} product"}.get(self.family, self.size)
        return f"{mark} {self.name}"

    def line(self):
        times = f"{self.ours:8.1f} {self.microseconds[self.peer]:8.1f}"
        return f"{self.ratio:6.3f} {times} {self.peer:5} {self.title}{' w' * self.waits}"


def _ratios(title, rows, floor=None):
    if not rows:
        return
    worst = min(rows, key=lambda x: x.ratio)
    mean = geometric_mean(x.ratio for x in rows)
    text = f"{title} ({len(rows)}): mean {mean:.2f}x, worst {worst.ratio:.2f}x ({worst.title})"
    yield text + (f", {sum(x.ratio < floor for x in rows)} under {floor}x" if floor else "")


def _costs(title, rows, cost, ceiling, unit):
    if rows:
        worst, over = max(rows, key=cost), sum(cost(x) > ceiling for x in rows)
        yield (
            f"{title} ({len(rows)}): worst {cost(worst):.1f}{unit} ({worst.title}), "
            f"{over} over {ceiling}{unit}"
        )


def _on_cuda(rows):
    waiting = [x for x in rows if x.size == "small" and x.waits]
    others = [x for x in rows if x not in waiting]
    yield from _ratios("all", rows)
    yield from _ratios("small cases that wait", waiting, 0.4)
    yield from _ratios("the others", others, 0.8)
    yield from _ratios("the others, views aside", [x for x in others if x.family != "views"], 0.8)


def _on_vulkan(rows):
    yield from _ratios("all, products aside", [x for x in rows if x.family != "products"])


def _on_cpu(rows):
    def against_numpy(row):
        return row.ours / row.microseconds["NumPy"]

    views = [x for x in rows if x.family == "views"]
    small = [x for x in rows if x.size == "small" and x not in views]
    large = [x for x in rows if x.size in ("large", "lopsided")]
    yield from _ratios("large and lopsided", large, 0.8)
    yield from _ratios("middling", [x for x in rows if x.size == "middling"])
    yield from _costs("small, cost against NumPy", small, against_numpy, 5, "x")
    yield from _costs("views", views, lambda x: x.ours, 2, " µs")


_SUMMARIES = {"cuda": _on_cuda, "vulkan": _on_vulkan, "cpu": _on_cpu}


def lines(rows, kind):
    """A line for each case, worst first, and then the geometric means."""
    yield HEAD
    yield from (x.line() for x in sorted(rows, key=lambda x: x.ratio))
    means = {
        family: geometric_mean(x.ratio for x in rows if x.family == family)
        for family in dict.fromkeys(x.family for x in rows)
    }
    yield "\n" + ", ".join(f"{family} {mean:.2f}x" for family, mean in means.items())
    yield from _SUMMARIES[kind](rows)
