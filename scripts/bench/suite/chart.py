"""A bar for each ratio, on a logarithmic axis that starts from the fastest peer."""

import math
from html import escape

from .report import number
from .results import Result

WIDTH, LABEL_WIDTH, RIGHT_MARGIN, LINE_HEIGHT, TOP = 900, 370, 60, 24, 52
COLOURS = {True: "#2a7fb8", None: "#2a7fb8", False: "#d9822b"}


def ratios_svg(results: list[Result]) -> str:
    bars = [(result, result.ratio) for result in results if result.ratio and not result.key.endswith("-cold")]
    marks = [1.0, 2.0, *(ratio for _, ratio in bars), *(result.target.ratio or 1 for result, _ in bars)]
    low, high = math.floor(math.log2(min(marks))), math.ceil(math.log2(max(marks)))
    bottom = TOP + LINE_HEIGHT * len(bars)

    def x_of(ratio: float) -> float:
        return LABEL_WIDTH + (WIDTH - LABEL_WIDTH - RIGHT_MARGIN) * (math.log2(ratio) - low) / (high - low)

    def text(x: float, y: float, anchor: str, content: str) -> str:
        return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'

    def upright(x: float, top: float, end: float, colour: str, width: int = 1) -> str:
        return f'<path d="M{x:.1f} {top}V{end}" stroke="{colour}" stroke-width="{width}"/>'

    title = "How many times better shardwave is than the fastest peer. A tick is a target; orange misses it."
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(WIDTH / 2, 20, "middle", title)]
    for power in range(low, high + 1):
        x = x_of(2**power)
        parts += [
            upright(x, TOP, bottom, "#ddd" if power else "#666"),
            text(x, TOP - 6, "middle", f"{2**power:g}x"),
        ]
    for line, (result, ratio) in enumerate(bars):
        y = TOP + LINE_HEIGHT * line
        left, right = sorted((x_of(1), x_of(ratio)))
        colour = COLOURS[result.met]
        parts += [
            text(LABEL_WIDTH - 10, y + 16, "end", result.work.replace("`", "")),
            f'<rect x="{left:.1f}" y="{y + 5}" width="{right - left:.1f}" height="14" fill="{colour}"/>',
            text(WIDTH - 8, y + 16, "end", f"{number(ratio)}x"),
        ]
        if result.target.ratio:
            parts.append(upright(x_of(result.target.ratio), y + 2, y + 22, "black", 2))
    size = f'width="{WIDTH}" height="{bottom + 10}" viewBox="0 0 {WIDTH} {bottom + 10}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])
