"""How much a proof claims: the tightest bounds that get evidence, in short decimals."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

from pmca_sdp.designs.proving.pieces import check_time
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.problem.algebra.quadratic import as_typed
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import ProofError
from pmca_sdp.problem.options import Options
from pmca_sdp.proof.checker import Box


def ceilings(seen: float, bound: float, size: float, tol: float) -> Iterator[float]:
    """Bounds to try for a maximum: just above the value `seen`, then above the certified `bound`.

    Starting from what was seen lets a proof contradict a certificate that is wrong.
    """
    slack = tol / 2 * size
    if bound > seen + 8 * slack:
        yield seen + slack
    start = max(seen, bound if math.isfinite(bound) else seen)
    for share in (1, 6, 100, 1e4, 1e6):
        yield start + min(share * slack, size)


def first_proved(
    name: str,
    bounds: Iterator[Fraction],
    nodes: Callable[[Fraction], list[Json] | None],
    options: Options,
) -> tuple[Fraction, list[Json]]:
    """The first of some bounds for which evidence is found, and that evidence."""
    options.report(f"proving {name}", math.nan)
    patience = options.share(0.45)
    for bound in bounds:
        if (found := nodes(bound)) is not None:
            return bound, found
        check_time(options, f"proving {name}")
    check_time(patience, f"proving {name}")
    raise ProofError(
        "no sum of squares",
        f"no sum of squares was found for {name}; the set may have a cusp, or sides that touch",
    )


def interval(lower: Fraction, upper: Fraction) -> Json:
    """Both ends rounded outwards, to a thousandth of the width, as floats and as decimals alike."""
    width = float(upper - lower)
    step = Fraction(10) ** (math.floor(math.log10(width)) - 3) if width > 0 else None
    return {"lower": -_above(-lower, step) + 0.0, "upper": _above(upper, step)}


def stated_point(key: str, setting: Array, cell: Box) -> Json:
    """A setting, and a radius around it that holds the cell."""
    exact = zip(setting.tolist(), cell.centre, cell.radii, strict=True)
    radius = max(abs(as_typed(x) * cell.over - c) + r for x, c, r in exact) / cell.over
    step = Fraction(10) ** math.floor(math.log10(radius)) if radius else None
    return {key: setting.tolist(), "radius": _above(radius, step)}


def _above(value: Fraction, step: Fraction | None) -> float:
    result = float((value // step + 1) * step if step and value else value)
    while min(Fraction(result), as_typed(result)) < value:
        result = math.nextafter(result, math.inf)
    return result
