"""Usage: python -m bench.wide.chart DETAILS.csv CHART.svg

Draws each case of a run as a dot in its group's row, with the group's geometric mean and its goal.
"""

from __future__ import annotations

import csv
import math
import statistics
import sys
from pathlib import Path

from .groups import GROUPS

LEFT, TOP, WIDTH, ROW = 310, 62, 520, 26
TICKS = [1 / 64, 1 / 16, 1 / 4, 1, 4, 16, 64]
# Told apart without colour vision too.
CASE, MEAN, GOAL = "#0072b2", "#000", "#d55e00"


def place(speed_up: float) -> float:
    share = math.log(speed_up / TICKS[0], TICKS[-1] / TICKS[0])
    return LEFT + WIDTH * min(max(share, 0), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, top: float, height: float, colour: str, width: float) -> str:
    return f'<path d="M{x:.1f} {top:.0f}v{height:.0f}" stroke="{colour}" stroke-width="{width}"/>'


def dots(points: list[tuple[float, float]]) -> str:
    circles = "".join(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.2"/>' for x, y in points)
    return f'<g fill="{CASE}" fill-opacity="0.45">{circles}</g>'


def goal_mark(x: float, y: float) -> str:
    return f'<path d="M{x:.1f} {y - 6:.0f}l6 6l-6 6l-6 -6z" fill="none" stroke="{GOAL}" stroke-width="2"/>'


def draw(groups: dict[str, list[float]]) -> str:
    bottom = TOP + ROW * len(groups)
    parts = [text(10, 16, "Speed-up over the fastest peer"), text(LEFT + WIDTH + 50, TOP - 14, "mean", "end")]
    parts += [dots([(LEFT, 16)]), text(LEFT + 10, 16, "a case")]
    parts += [bar(LEFT + 90, 7, 18, MEAN, 2.5), text(LEFT + 100, 16, "geometric mean")]
    parts += [goal_mark(LEFT + 230, 16), text(LEFT + 242, 16, "goal for the mean")]
    for tick in TICKS:
        parts.append(bar(place(tick), TOP - 4, bottom - TOP + 4, "#666" if tick == 1 else "#ddd", 1))
        parts.append(text(place(tick), TOP - 14, f"{tick:g}" if tick >= 1 else f"1/{1 / tick:g}", "middle"))
    for row, (name, speed_ups) in enumerate(groups.items()):
        y, mean = TOP + ROW * (row + 0.5), statistics.geometric_mean(speed_ups)
        parts += [
            text(LEFT - 14, y, GROUPS[name].title, "end"),
            dots([(place(one), y + 5 * i % 13 - 6) for i, one in enumerate(speed_ups)]),
            goal_mark(place(GROUPS[name].mean), y),
            bar(place(mean), y - 9, 18, MEAN, 2.5),
            text(LEFT + WIDTH + 50, y, f"{mean:.2f}", "end"),
        ]
    size = f'width="{LEFT + WIDTH + 60}" height="{bottom + 10}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    found: dict[str, list[float]] = {}
    with open(sys.argv[1], newline="") as details:
        for line in csv.DictReader(details):
            found.setdefault(line["group"], []).append(float(line["speed_up"]))
    Path(sys.argv[2]).write_text(draw(found))
