"""`solve`: the optimal constant τ* and a design that reaches it, with their proof."""

from __future__ import annotations

from pmca_sdp.designs.certify import certify
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.recommendation import best_recommendation
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.formats.results import Result, converted
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import as_choice, frozen
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import Problem, recommends
from pmca_sdp.problem.results import Status

METHODS = ("auto", "sdp", "exchange")


def solve(
    problem: ProblemSource,
    *,
    method: str = "auto",
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Result:
    """Find the design that best tells the recommendation ζ from its challengers.

    τ* is the least, over designs π, of the largest yᵀV(π)⁻¹y, where y = (ζ − ξ)/(ε + θ·(ζ − ξ))
    runs over the challengers ξ (equation 4 of the paper). The result proves lower ≤ τ* ≤ upper,
    and is "optimal" if those agree to the relative tolerance `tol`. At `time_limit` it is the best
    valid interval so far.

    `method` picks how designs are proposed, and has no part in the proof: "sdp" is the single SDP
    on curved sets and exchange over SDPs elsewhere; "exchange" is exchange with Newton's method;
    "auto" takes the quicker of the single SDP and "exchange" first, and then the other.

    >>> round(solve("arc").tau, 3)
    71.979
    """
    method = as_choice(method, "method", METHODS)
    options = Options.start(tol, time_limit, solver, sdp=method == "sdp")
    return solve_with(load_problem(problem), method, options)


def solve_with(problem: Problem, method: str, options: Options) -> Result:
    """`solve`, on checked arguments."""
    # A solver overruns its own limit by up to an iteration, so a little time is held back.
    options = options.share(0.96)
    with one_thread_if_small(problem.arms):
        checker = Checker.of(problem, options)
        if recommends(problem, "best"):
            found, others = best_recommendation(checker, method, options)
        else:
            found, others = certify(checker, frozen(checker.recommended()), method, options), []
    status: Status = "optimal" if found.closed(options.tol) else "bounded"
    interval, design = (found.upper, found.lower, found.upper), (found.points, found.weights)
    witnesses = found.witness, *others
    result = Result(problem, status, *interval, found.witness.zeta, *design, witnesses, options.tol)
    return converted(result, problem.arms.factors.decode)
