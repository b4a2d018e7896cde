"""Where the marks of the report's charts go. The template draws them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 860, 52, 30, 22, 26
MOST_LABELS = 10


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    label: str
    value: float
    width: float = 0


class Chart(NamedTuple):
    height: int
    marks: list[Mark]
    across: list[Tick]
    up: list[Tick]
    width: int = WIDTH
    left: int = LEFT
    right: int = WIDTH - RIGHT

    @property
    def floor(self) -> int:
        return self.height - BOTTOM


def column_chart(labels: Sequence[str], counts: Sequence[int], height: int = 170) -> Chart:
    steps = _round_steps(max(counts, default=0), smallest=1)
    slot = (WIDTH - LEFT - RIGHT) / max(len(labels), 1)
    marks = [
        Mark(LEFT + slot * (number + 0.5), _y(count / steps[-1], height), label, count, min(slot * 0.78, 48))
        for number, (label, count) in enumerate(zip(labels, counts, strict=True))
    ]
    across = [Tick(mark.x, mark.label) for mark in marks[:: len(marks) // MOST_LABELS + 1]]
    return Chart(height, marks, across, [Tick(_y(step / steps[-1], height), f"{step:,.0f}") for step in steps])


def share_curve(labels: Sequence[str], costs: Sequence[float], shares: Sequence[float], height: int = 240) -> Chart:
    """Shares, from 0 to 100%, against what they cost."""
    steps = _round_steps(max(costs, default=0), smallest=0.1)

    def x(cost: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * cost / steps[-1]

    points = zip(labels, costs, shares, strict=True)
    return Chart(
        height,
        [Mark(x(cost), _y(share, height), label, share) for label, cost, share in points],
        [Tick(x(step), f"{step:,g}") for step in steps],
        [Tick(_y(quarter / 4, height), f"{quarter / 4:.0%}") for quarter in range(5)],
    )


def _y(share: float, height: int) -> float:
    return height - BOTTOM - (height - BOTTOM - TOP) * share


def _round_steps(largest: float, smallest: float) -> list[float]:
    """Up to five equal, round steps from 0 that reach `largest`."""
    rough = max(largest / 5, smallest)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
    return [step * number for number in range(max(math.ceil(largest / step), 1) + 1)]
