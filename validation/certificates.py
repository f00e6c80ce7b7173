"""Each interval that `solve` certifies in floats must meet the one that is proved exactly.

The search for a proof starts from the values that it sees at the result's points, and not from the
result's bounds. So a bound that is false leaves the two intervals apart.

Exact proofs stop at a few dimensions. Beyond them, an oracle's interval must hold the best value
that another search finds, and meet the one from the SDP in CVXPY.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from validation.support import drawing, random_problems, random_programs
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, reported

#: The time limits. An interval that is cut short must be valid too.
SOLVING, PROVING = 4.0, 20.0
TIGHT = 1e-5
#: The routes that the programs are there to reach.
ROUTES = ("Lagrange relaxation", "doubly nonnegative relaxation", "Dinkelbach's method")
# The other search's points may miss the constraints a little, which moves its values.
_SEARCH_ACCURACY = 1e-7


@dataclass(frozen=True)
class Outcome:
    """The two intervals of one problem, or the cause for which one is missing."""

    seed: int
    shape: str
    certified: tuple[float, float] | None = None
    proved: tuple[float, float] | None = None
    cause: str = ""

    @property
    def false(self) -> bool:
        """Whether the intervals have no point in common."""
        both = self.certified and self.proved and (self.certified, self.proved)
        return bool(both) and max(low for low, _ in both) > min(high for _, high in both)


def attempt(task: tuple[int, pm.Problem | None, Callable[..., Any]]) -> Outcome:
    """Solve and prove the problem, or else the random one with this seed."""
    seed, problem, solve = task
    _, shape, table = ("", "yours", problem) if problem else random_problems.problem(seed)
    try:
        best = solve(table, time_limit=SOLVING)
    except pm.InputError as error:
        return Outcome(
            seed, shape, cause=f"`solve` refuses: {str(error).split(':')[1].strip()[:40]}"
        )
    try:
        proof = pm.prove(best, time_limit=PROVING)
    except pm.ProofError as error:
        return Outcome(seed, shape, (best.lower, best.upper), cause=error.cause)
    return Outcome(seed, shape, (best.lower, best.upper), (proof.lower, proof.upper))


def attempt_program(task: tuple[int, Callable[..., Any]]) -> tuple[bool, bool, str]:
    """Whether any of a random program's intervals is false; whether it closed, and by what route.

    A bound that is cut short, or loose, cannot hide behind a point that happens to be the best.
    """
    seed, maximize = task
    program = random_programs.program(seed)
    options = {"time_limit": 0}, {"tol": 0.03}, {"time_limit": 0.5, "method": "sdp"}, {}
    tops = [maximize(*program.posed(), **{"time_limit": SOLVING} | each) for each in options]
    points = (np.array([top.point for top in tops]) - program.shift) / program.scale
    best = max(program.searched(), *program.value(points))
    room = _SEARCH_ACCURACY * max(1.0, abs(best))
    true = all(top.bound >= best - room for top in tops) and program.violation(points).max() < 1e-9
    true &= np.allclose(program.value(points), [top.value for top in tops], rtol=0, atol=room)
    return not true, tops[-1].status == "optimal", tops[-1].route


def program_checks(bench: Bench, maximize: Callable[..., Any] = pm.maximize) -> list[Check]:
    """The oracles on random programs of up to 18 variables."""
    seeds = bench.size(range(800), range(len(random_programs.KINDS)))
    false, closed, routes = zip(
        *bench.map(attempt_program, [(seed, maximize) for seed in seeds]), strict=True
    )
    checks = [
        at_most(f"false intervals among {len(seeds):,} programs", sum(false), 0, "d"),
        reported("share of those that is optimal", f"{np.mean(closed):.1%}"),
    ]
    checks += [reported("their seeds", str(np.flatnonzero(false)[:20].tolist()))] * any(false)
    for name in ROUTES:
        checks.append(at_least(f"route: {name}", sum(name in each for each in routes), 1, "d"))
    return checks


def gap(interval: tuple[float, float]) -> float:
    """The relative width."""
    return 1 - interval[0] / interval[1] if interval[1] else 0.0


def validate(
    bench: Bench, problem: pm.Problem | None = None, *, solve: Callable[..., Any] = pm.solve
) -> list[Check]:
    """Compare the intervals, by default on random problems of every kind and shape."""
    # This stride meets every kind and every shape in a short run.
    seeds = [0] if problem else bench.size(range(2000), range(0, 19 * 18, 19))
    outcomes = bench.map(attempt, [(seed, problem, solve) for seed in seeds])
    proved = [each for each in outcomes if each.proved]
    false = [each.seed for each in outcomes if each.false]
    tight = sum(gap(each.proved) <= TIGHT for each in proved)
    checks = [
        at_most(f"false intervals among {len(outcomes):,}", len(false), 0, "d"),
        at_least("share that is proved", len(proved) / len(outcomes), 0.9, ".1%"),
        reported(f"share that is proved to a gap of {TIGHT:g}", f"{tight / len(outcomes):.1%}"),
    ]
    checks += [reported("seeds of the false intervals", str(false[:20]))] * bool(false)
    for cause, count in Counter(each.cause for each in outcomes if each.cause).most_common():
        first = next(each.seed for each in outcomes if each.cause == cause)
        checks.append(reported(f"not proved: {cause}", f"{count}, as at seed {first}"))

    labels = [("certified interval's relative width", "proved interval's", "")]
    figure, (axes,) = drawing.panels("Exact proofs against floating-point certificates", labels)
    for shape, colour in zip(dict.fromkeys(o.shape for o in proved), drawing.COLOURS, strict=False):
        gaps = [(gap(o.certified), gap(o.proved)) for o in proved if o.shape == shape]
        axes.loglog(*np.maximum(gaps, 1e-9).T, ".", color=colour, alpha=0.6, label=shape)
    axes.axline((1e-6, 1e-6), (1e-5, 1e-5), label="equal widths", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, "certificates")
    return checks if problem else checks + program_checks(bench)


if __name__ == "__main__":
    sys.exit(main({"certificates": validate}))
