"""Bounds, settings and designs as people read them. Rounding never strengthens a claim."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR
from typing import TYPE_CHECKING

from pmca_sdp.cli import output
from pmca_sdp.formats.wording import counted, rounded

if TYPE_CHECKING:
    import pmca_sdp as pm
    from pmca_sdp.problem.arrays import Array
    from pmca_sdp.problem.sets import ArmSet

_MOST_ROWS = 30
_MOST_VARIABLES = 12
_LONGEST_NAME = 24


def at_least(share: float) -> str:
    """A proved lower bound on a share, as a percentage rounded down."""
    return f"at least {100 * rounded(share, 4, ROUND_FLOOR):g}%"


def status(result: "pm.Result | pm.Plan | pm.RobustPlan | pm.Maximum") -> list[tuple[str, str]]:
    """A result's status with what it means, and its route, as labelled fields."""
    meaning = f"optimal, to a relative tolerance of {result.tol:g}"
    if result.status == "bounded":
        meaning = f"bounded: the interval is valid, but wider than the tolerance of {result.tol:g}"
    return [("Status", meaning), *why_open(result.reason), ("Route", result.route)]


def why_open(reason: str | None) -> list[tuple[str, str]]:
    """The field that says why an interval is not `optimal`, if it is not."""
    return [] if reason is None else [("Reason", reason.replace("time_limit", "--time-limit"))]


def setting(arms: "ArmSet", point: "Array") -> str:
    """A point, by the names of its variables."""
    cells = _cells(arms, point[None])[0]
    named = zip(_names(arms), cells, arms.factors, strict=False)
    pairs = [f"{name} = {cell} {factor.unit}".strip() for name, cell, factor in named]
    hidden = arms.dim - len(pairs)
    return ", ".join(pairs) + (f", and {counted(hidden, 'more variable')}" if hidden else "")


def print_design(
    arms: "ArmSet", points: "Array", heading: str, amounts: Sequence[str], whole: str = "--json"
) -> None:
    """Print a table of settings with the amount of each. `whole` is the way to see a long one."""
    cells = _cells(arms, points[:_MOST_ROWS])
    rows = [[amount, *row] for amount, row in zip(amounts, cells, strict=False)]
    names = zip(_names(arms), arms.factors, strict=False)
    output.print_table([heading, *(replace(f, name=name).label for name, f in names)], rows)
    hidden = {"more point": len(points) - _MOST_ROWS, "more variable": arms.dim - _MOST_VARIABLES}
    if parts := [counted(count, noun) for noun, count in hidden.items() if count > 0]:
        output.say(f"  … and {' and '.join(parts)}; {whole} gives them all")


def _names(arms: "ArmSet") -> list[str]:
    """The variables shown. Long names lose their middle, unless that makes two alike."""
    names = [" ".join(name.split()) for name in arms.variables[:_MOST_VARIABLES]]
    half = _LONGEST_NAME // 2
    cut = [n if len(n) <= _LONGEST_NAME else f"{n[:half]}…{n[1 - half :]}" for n in names]
    return cut if len(set(cut)) == len(cut) else names


def _cells(arms: "ArmSet", points: "Array") -> list[list[str]]:
    """Each value to about a millionth of its variable's range, which hides a solver's noise."""
    from pmca_sdp.oracles.prepare.preparation import EndlessError, prepare

    factors = arms.factors
    try:
        widths = prepare(arms).frame.widths.tolist()
    except EndlessError:
        widths = abs(factors.encode(points)).max(axis=0).clip(1e-3, None).tolist()

    def cell(value: float, k: int) -> str:
        factor = factors[k]
        if isinstance(shown := factor.shown(value), str):
            return shown
        width = (
            widths[factors.places[k].start] if arms.points is None and factor.levels is None else 0
        )
        if width > 0:
            width *= value if factor.scale == "log" else 1
            decimals = 5 - math.floor(math.log10(width / 1.5))
            value = round(value, decimals)
            if 0 < decimals <= 10:
                return f"{value + 0.0:.{decimals}f}".rstrip("0").rstrip(".")
        return f"{value + 0.0:.12g}"

    return [
        list(map(cell, point, range(arms.dim))) for point in points[:, :_MOST_VARIABLES].tolist()
    ]
