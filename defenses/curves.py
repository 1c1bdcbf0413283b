"""A line chart as SVG."""

from collections.abc import Mapping, Sequence
from html import escape

COLOURS = ("#0072b2", "#d55e00", "#009e73")  # told apart with any colour vision
LEFT, TOP, WIDTH, HEIGHT, TICKS = 70, 30, 540, 300, 5


def line_chart(lines: Mapping[str, Sequence[tuple[float, float]]], x_title: str, y_title: str) -> str:
    """Both axes start at 0, and the vertical one reaches at least 1."""
    lines = {name: points for name, points in lines.items() if points}
    x_most = max(x for points in lines.values() for x, _ in points) or 1
    y_most = max(1, *(y for points in lines.values() for _, y in points))
    parts = []
    for tick in range(TICKS + 1):
        x, y = LEFT + WIDTH * tick / TICKS, TOP + HEIGHT * (1 - tick / TICKS)
        parts.append(f'<path d="M{LEFT} {y}h{WIDTH}M{x} {TOP}v{HEIGHT}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{TOP + HEIGHT + 18}">{x_most * tick / TICKS:.3g}</text>')
        parts.append(f'<text x="{LEFT - 20}" y="{y + 4}">{y_most * tick / TICKS:.3g}</text>')
    for index, (name, points) in enumerate(lines.items()):
        colour = COLOURS[index % len(COLOURS)]
        path = " ".join(f"{LEFT + WIDTH * x / x_most:.1f},{TOP + HEIGHT * (1 - y / y_most):.1f}" for x, y in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="{LEFT + 50 + 100 * index}" y="{TOP - 10}" fill="{colour}">{escape(name)}</text>')
    parts.append(f'<text x="{LEFT + WIDTH / 2}" y="{TOP + HEIGHT + 40}">{escape(x_title)}</text>')
    parts.append(f'<text transform="translate(18 {TOP + HEIGHT / 2}) rotate(-90)">{escape(y_title)}</text>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380" font-family="sans-serif" font-size="13" '
        f'text-anchor="middle"><rect width="640" height="380" fill="white"/>{"".join(parts)}</svg>\n'
    )
