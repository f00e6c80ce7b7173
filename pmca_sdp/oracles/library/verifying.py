"""`verify` for a maximum: the point and its value are checked, and the bound is certified anew."""

import math

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.library.result import maximand_of
from pmca_sdp.oracles.library.unbounded import geometry_near, maximum_anywhere
from pmca_sdp.problem.options import Options
from pmca_sdp.results.maxima import PlainMaximum
from pmca_sdp.results.records import Verdict, Verification

# Claims are checked to this share of `tol`.
_CLOSELY = 1e-3


def verify_maximum(claim: PlainMaximum, options: Options) -> Verification:
    """Check a result from what was posed and its point alone."""
    posed, factors = claim._posed, claim._posed.arms.factors
    value, bound, point = posed.sign * claim.value, posed.sign * claim.bound, claim.point

    def verdict(word: Verdict, reason: str, *ends: float) -> Verification:
        lower, upper = sorted(posed.sign * end for end in ends or (-math.inf, math.inf))
        return Verification(word, reason, lower, upper)

    if np.shape(point) != (posed.arms.dim,) or not np.isfinite(point).all() or not value <= bound:
        return verdict("refuted", "the point is malformed, or its value is better than the bound")
    if factors.fault(point[None]) is None:
        geometry = geometry_near(posed.arms, point := factors.encode(point), options)
    if (
        factors.fault(claim.point[None])
        or not geometry.locate(point[None])[1][0] <= geometry.tolerance
    ):
        return verdict("refuted", f"the point {factors.text(claim.point)} is outside the set")

    maximand = maximand_of(posed, options)
    found = maximum_anywhere(posed.arms, maximand, options.share(0.1).within(0.5), point)[0]
    scale = max(abs(value), found.size)
    room, reached = _CLOSELY * options.tol * scale, float(maximand(point[None])[0])
    terms = maximand.top.magnitude(point) / (
        1.0 if maximand.bottom is None else maximand.bottom(point)
    )
    if not abs(reached - value) <= room + rounding_bound(len(point)) * terms:
        reason = f"the point's value is {posed.sign * reached:.10g}, not {claim.value:.10g}"
        return verdict("refuted", reason)
    if claim.status == "optimal" and bound - value > claim.tol * scale * 1.001:
        reason = f"the status is optimal, but the interval is wider than {claim.tol:g}"
        return verdict("refuted", reason)

    # Each better point that is found leaves less of a gap to the claim.
    for _ in range(4):
        if found.bound <= bound + room or found.value > bound + room or options.expired:
            break
        tol = min(0.5, max(bound + room - found.value, room / 10) / (found.scale or 1.0))
        again = maximum_anywhere(posed.arms, maximand, options.within(tol), found.point)[0]
        found = again._replace(bound=min(found.bound, again.bound))
    if found.value > bound + room:
        reason = f"{factors.describe(found.point)} has the value {posed.sign * found.value:.10g}"
        return verdict("refuted", f"{reason}, which is beyond the bound")
    if found.bound <= bound + room:
        reason = "the point has its value, and the bound was certified to a thousandth of tol"
        return verdict("confirmed", reason, found.value, found.bound)
    reason = "the bound was neither certified nor refuted: time ran out, or it is too close"
    return verdict("inconclusive", reason, found.value, found.bound)
