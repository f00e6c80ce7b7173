"""The restricted problem by Newton's method, with the SDP behind it."""

from pmca_sdp.designs.weights.newton import solve_newton
from pmca_sdp.designs.weights.restricted import Restricted, Weighting
from pmca_sdp.designs.weights.semidefinite import solve_semidefinite
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

# Past this rank the SDP is too large to be worth trying when Newton's method stalls.
_LARGEST_FALLBACK = 25


def solve_minimax(
    problem: Restricted, tol: float, options: Options, start: tuple[Array, Array] | None
) -> Weighting:
    """The best weights found. `start` guesses at them, and at ν."""
    plan, gap = solve_newton(problem, tol, options, start)
    if start is not None and gap > 10 * tol and not options.expired:
        plan, gap = min((plan, gap), solve_newton(problem, tol, options), key=lambda pair: pair[1])
    stalled = gap > max(30 * tol, options.tol / 3) and len(problem.base) <= _LARGEST_FALLBACK
    other = (
        solve_semidefinite(problem, tol, options, plan.weights) if options.sdp or stalled else None
    )
    return other[0] if other and (other[1] < gap or (options.sdp and other[1] <= tol)) else plan
