# SPDX-License-Identifier: GPL-2.0
"""Turns samples into Markdown tables and an SVG chart."""
import re
from html import escape
from statistics import median

from fio import ROWS
from measure import Samples
from system import MIB, TOP, Failure
from tables import BRANCH_TARGET, Table

DOCUMENT = TOP / "docs/performance.md"
COLUMNS = ["rr32", "rw32", "rr1", "wsync", "r1M", "w1M", "r1M-aged", "burstw",
           "snapw", "clonew"]
COSTS = [("cpu", "rr32", "CPU µs, rr32"), ("cpu", "rw32", "CPU µs, rw32"),
         ("p99", "rr32", "p99 µs, rr32"), ("p99", "rw32", "p99 µs, rw32"),
         ("p99", "rr1", "p99 µs, rr1"),
         ("written", "rw32", "Bytes per byte, rw32"),
         ("written", "wsync", "Bytes per byte, wsync")]


def number(value: float) -> str:
    if value >= 10000:
        return f"{value / 1000:.3g}k" if value < 999500 else f"{value:.0f}"
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def with_spread(values: list[float]) -> str:
    if not values:
        return ""
    middle = median(values)
    if len(values) == 1:
        return number(middle)
    spread = (max(values) - min(values)) / 2 / middle
    return f"{number(middle)} ±{spread:.0%}"


def against_target(ratio: float, target: float | None) -> str:
    if target is None:
        return f"{ratio:.2f}x"
    verdict = "" if ratio >= target else ", **missed**"
    return f"{ratio:.2f}x ({target:g}x{verdict})"


def markdown(head: list[str], lines: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(head, *lines)]
    return "".join(
        "| " + " | ".join(map(str.ljust, line, widths)) + " |\n"
        for line in [head, ["-" * width for width in widths], *lines])


def values(samples: Samples, peer: str, row: str,
           key: str = "rate") -> list[float]:
    return [sample[key] for sample in samples[peer][row] if key in sample]


def columns(samples: Samples) -> list[str]:
    return [row for row in COLUMNS if row in next(iter(samples.values()))]


def rates(table: Table, samples: Samples) -> str:
    def best(peers: list[str], row: str) -> float:
        return max(median(values(samples, p, row) or [0]) for p in peers)

    def ratio(row: str, other: float, target: float | None,
              peer: str = "urbd") -> str:
        if not other:
            return ""
        return against_target(best([peer], row) / other, target)

    rows = columns(samples)
    lines = [[table.peers[peer].label,
              *(with_spread(values(samples, peer, row)) for row in rows)]
             for peer in samples]
    for goal in table.goals:
        others = [peer for peer in goal.against if peer in samples]
        if others and goal.of in samples:
            lines.append([f"{goal.of} against {goal.label}", *(
                ratio(row, best(others, row), goal.ratios.get(row), goal.of)
                for row in rows)])
    if "urbd" in samples and "burstw" in rows:
        lines.append(["urbd against its burstw", *(
            ratio(row, best(["urbd"], "burstw"), BRANCH_TARGET)
            if ROWS[row].branch else "" for row in rows)])
    return markdown(["", *rows], lines)


def costs(table: Table, samples: Samples) -> str:
    rows = columns(samples)
    shown = [cost for cost in COSTS if cost[1] in rows]
    lines = []
    for peer in samples:
        cells = [values(samples, peer, row, key) for key, row, _ in shown]
        memory = [m for row in rows
                  for m in values(samples, peer, row, "memory")]
        lines.append([table.peers[peer].label,
                      *(number(median(c)) if c else "" for c in cells),
                      number(max(memory) / MIB) if memory else ""])
    return markdown(["", *(title for *_, title in shown), "Peak MiB"], lines)


def chart(table: Table, samples: Samples) -> str:
    """A panel of bars for each row, scaled to its best peer."""
    def text(x: float, y: int, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y}"{style}>{escape(words)}</text>'

    # A peer without storage would flatten the others' bars.
    like_urbd = table.peers["urbd"].stores_data
    peers = [p for p in samples if table.peers[p].stores_data == like_urbd]
    rows = columns(samples)
    height = 18 * len(peers) + 36
    parts = []
    for index, row in enumerate(rows):
        x, y = 420 * (index % 2) + 170, height * (index // 2) + 22
        unit = "MB/s" if ROWS[row].sequential else "IOPS"
        parts.append(text(x, y, f"{row}, {unit}", ' font-weight="bold"'))
        medians = {peer: median(rates) for peer in peers
                   if (rates := values(samples, peer, row))}
        for peer, value in medians.items():
            y += 18
            width = 190 * value / max(medians.values())
            colour = "#0969da" if peer == "urbd" else "#afb8c1"
            parts += [
                text(x - 6, y, table.peers[peer].label, ' text-anchor="end"'),
                f'<rect x="{x}" y="{y - 11}" width="{width:.0f}" height="14" '
                f'fill="{colour}"/>',
                text(x + width + 4, y, number(value))]
    return "\n".join([
        '<svg xmlns="http://www.w3.org/2000/svg" width="840" '
        f'height="{height * ((len(rows) + 1) // 2) + 8}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def publish(name: str, text: str, picture: str) -> None:
    if picture:
        DOCUMENT.with_name(f"performance-{name}.svg").write_text(picture)
        text += f"\n![The {name} table as bars](performance-{name}.svg)\n"
    begin, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->"
    document, found = re.subn(f"{begin}.*?{end}", lambda _: begin + text + end,
                              DOCUMENT.read_text(), flags=re.S)
    if not found:
        raise Failure(f"{DOCUMENT} lacks {begin.strip()} or {end}")
    DOCUMENT.write_text(document)
