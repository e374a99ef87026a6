"""Usage: chart.py DETAILS.csv CHART.svg

Draws the speed-up by matrix order from the details of `linalgd_bench --only cpu.small --details DETAILS.csv`.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path

GROUP = "cpu.small."
LAST_ORDER = 32
COLUMNS = 3
WIDTH, HEIGHT = 250, 140  # of a panel's plot
LEFT, TOP, GAP_X, GAP_Y = 44, 84, 44, 56
# Told apart without colour vision too.
COLOURS = {"f32": "#d55e00", "f64": "#0072b2"}

Curve = dict[int, float]


def read(details: Path) -> dict[str, dict[str, Curve]]:
    """For each op, a curve for each precision."""
    panels: dict[str, dict[str, Curve]] = defaultdict(lambda: defaultdict(dict))
    with details.open(newline="") as file:
        for line in csv.DictReader(file):
            if line["row"].startswith(GROUP):
                op, dtype = line["row"].removeprefix(GROUP).split(".")
                panels[op][dtype][int(line["n"])] = 1 / float(line["ratio"])
    return panels


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def stroke(name: str, points: list[tuple[float, float]]) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{COLOURS[name]}" stroke-width="1.8"/>'


def title(op: str) -> str:
    name, _, columns = op.partition("-")
    if not name.endswith("solve"):
        return name
    return f"{name}, {columns} columns" if columns else f"{name}, 1 column"


def panel(op: str, curves: dict[str, Curve], octaves: range) -> list[str]:
    def x(order: float) -> float:
        return (order - 1) / (LAST_ORDER - 1) * WIDTH

    def y(speed_up: float) -> float:
        return (octaves[-1] - math.log2(speed_up)) / (octaves[-1] - octaves[0]) * HEIGHT

    parts = [text(0, -8, title(op), 'font-weight="bold"')]
    for tick in (2.0**octave for octave in octaves):
        colour = "#222222" if tick == 1 else "#e2e2e2"
        parts.append(f'<path d="M0 {y(tick):.1f}H{WIDTH}" stroke="{colour}"/>')
        parts.append(text(-6, y(tick) + 4, f"{tick:g}&#215;", 'text-anchor="end"'))
    parts += [text(x(n), HEIGHT + 16, str(n), 'text-anchor="middle"') for n in (1, 4, 8, 16, 24, LAST_ORDER)]
    for name, curve in curves.items():
        parts.append(stroke(name, [(x(n), y(curve[n])) for n in sorted(curve)]))
    return parts


def chart(panels: dict[str, dict[str, Curve]]) -> str:
    values = [value for curves in panels.values() for curve in curves.values() for value in curve.values()]
    octaves = range(min(0, math.floor(math.log2(min(values)))), math.ceil(math.log2(max(values))) + 1)
    width = LEFT + COLUMNS * (WIDTH + GAP_X) - GAP_X // 2
    height = TOP + math.ceil(len(panels) / COLUMNS) * (HEIGHT + GAP_Y) - 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="sans-serif" font-size="12" fill="#222222">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(LEFT, 24, "Speed-up over a loop of OpenBLAS calls: kept batches, one thread", 'font-size="16"'),
        text(width / 2, height - 8, "matrix order", 'text-anchor="middle"'),
    ]
    for place, name in enumerate(COLOURS):
        left = LEFT + 80 * place
        parts += [stroke(name, [(left, 44), (left + 24, 44)]), text(left + 30, 48, name)]
    for place, (op, curves) in enumerate(panels.items()):
        row, column = divmod(place, COLUMNS)
        corner = f"{LEFT + column * (WIDTH + GAP_X)} {TOP + row * (HEIGHT + GAP_Y)}"
        parts += [f'<g transform="translate({corner})">', *panel(op, curves, octaves), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        sys.exit(__doc__)
    panels = read(Path(arguments[0]))
    if not panels:
        sys.exit(f"chart.py: {arguments[0]} has no rows of {GROUP}*")
    Path(arguments[1]).write_text(chart(panels))


if __name__ == "__main__":
    main(sys.argv[1:])
