"""The optimal constant τ*, and a design that reaches it.

Problem
    A design π is a distribution over the arms, with the information V(π) = E[φφᵀ]. For the
    recommendation ζ and a challenger ξ, let y(ξ) = (φ(ζ) − φ(ξ)) / (ε + θ·(φ(ζ) − φ(ξ))). Then

        Γ*(V) = max over ξ of y(ξ)ᵀV⁻¹y(ξ),        τ* = min over π of Γ*(V(π)).

    That is convex in V, with one variable for each arm and one constraint for each challenger.
    The other questions have their own challengers and directions, in `questions/`.

Method
    One certified maximum of the response gives ζ, unless `recommendation.py` searches for a better
    one. `certify.py` then closes an interval around τ*.

Guarantee
    lower ≤ τ* ≤ upper for that ζ, whenever the search ends, and the design has Γ* ≤ upper.

Source
    Takemori, Umeda and Gopalan, equation 4.
"""

from pmca_sdp.designs.answers.clearing import clear_answer
from pmca_sdp.designs.answers.recommendation import best_recommendation
from pmca_sdp.designs.certify import certify
from pmca_sdp.designs.checking import Checker
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import frozen
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, recommends
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.results.allocations import PlainResult, converted
from pmca_sdp.results.records import Status, Witness

METHODS = ("auto", "sdp", "exchange")


def solve_with(problem: Problem, method: str, options: Options) -> PlainResult:
    """`solve`, on checked arguments."""
    # A solver overruns its own limit by up to an iteration, so a little time is held back.
    options = options.share(0.96)
    with one_thread_if_small(problem.arms):
        checker = Checker.of(problem, options)
        question, others = checker.question, list[Witness]()
        if recommends(problem, "best") and isinstance(question, Best):
            found, others = best_recommendation(checker, method, options)
            answer = found.witness.zeta
        else:
            searched = recommends(problem, "best") and isinstance(question, Feasible)
            answer = clear_answer(checker, options.share(0.4)) if searched else question.setting()
            found = certify(checker, frozen(answer), method, options)
    status: Status = "optimal" if found.closed(options.tol) else "bounded"
    interval, design = (found.upper, found.lower, found.upper), (found.points, found.weights)
    witnesses = found.witness, *others
    result = PlainResult(
        problem,
        status,
        *interval,
        answer if question.names_a_setting else None,
        *design,
        witnesses,
        _chosen=answer if answer.ndim == 2 and len(answer) else None,
        **options.account(status == "optimal"),
    )
    return converted(result, problem.arms.factors.decode)
