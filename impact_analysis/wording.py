"""Numbers as people read them, in the terminal and in findings."""

import math


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "unbounded"
    if abs(value) >= 10 ** (digits - 1) and abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if abs(value) >= 1e-4 else f"{value + 0:.2g}"


def percent(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"


def points(change: float) -> str:
    """A change of a share, in percentage points."""
    return "-" if math.isnan(change) else f"{round(100 * change, 1) + 0:+.1f}"


def interval(low: float, high: float, digits: int = 4) -> str:
    return "-" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"
