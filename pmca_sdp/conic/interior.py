"""A primal-dual interior-point method for programs with a large moment matrix.

Such a matrix has several times more entries than there are moments. Clarabel factors a system in
the entries, and SCS needs thousands of steps. This factors one in the moments alone. Like those
two, it only proposes.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from pmca_sdp.conic.cones import Matrices, Numbers
from pmca_sdp.conic.program import Program, Proves, Solution
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

_ACCURACY, _NEAR, _MOST_STEPS = 1e-10, 1e-3, 80
# Memory grows as the square of this.
_MOST_VARIABLES = 4000

_Solver = Callable[[Array, Array], tuple[Array, Array]]


def solve_interior(
    program: Program, wanted: float, options: Options, proves: Proves | None = None
) -> Solution | None:
    """The best iterate, if its relative gap and residuals are within `wanted`, or time ran out.

    The last steps trade the multipliers' residual for a smaller gap, which can cost a bound more
    than it gains. So `proves` judges the iterates near the end.

    It declines a program that is too large or has second-order cones.
    """
    cones = {block.cone for block in program.blocks}
    if "second-order" in cones or len(program.objective) > _MOST_VARIABLES:
        return None
    best, least, lowest, stale = None, math.inf, math.inf, 0
    with one_thread(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        path = _Path(program)
        for _ in range(_MOST_STEPS):
            error = path.error()
            stale = 0 if error < 0.8 * least else stale + 1
            bound = proves(path.solution()) if proves and error < _NEAR else math.inf
            if (bound, error) < (lowest, least):
                best, lowest = path.solution(), bound
            least = min(least, error)
            if error <= _ACCURACY or options.expired or stale > (1 if least < 1e-7 else 12):
                break
            path.step()
    return best if least <= wanted or (options.expired and least < 1) else None


class _Path:
    """The iterate: a point v, multipliers y of the equalities E·v = e, and each cone's S and Z."""

    def __init__(self, program: Program) -> None:
        self.program = program
        zeros = [block.rows for block in program.blocks if block.cone == "zero"]
        rows = sp.vstack([sp.csr_array(program.normal[None]), *zeros]).toarray()
        # Equalities often repeat each other, so an orthonormal basis stands in for them.
        left, sizes, right = np.linalg.svd(rows, full_matrices=False)
        keep = sizes > 1e-11 * sizes[0]
        self.equal, self._back = right[keep], left[:, keep] / sizes[keep]
        self.point, self.levels = np.zeros(len(program.normal)), np.zeros(len(self.equal))
        samples = np.random.default_rng(0).standard_normal((4, len(self.point)))
        samples += (self._back[0] - samples @ self.equal.T) @ self.equal
        self.cones = [
            Numbers(block) if block.cone == "nonnegative" else Matrices(block, samples)
            for block in program.blocks
            if block.cone != "zero"
        ]
        self.degree = sum(float(cone.identity.sum()) for cone in self.cones)

    def solution(self) -> Solution:
        level, *rest = self._back @ self.levels
        cones, duals = iter(self.cones), []
        for block in self.program.blocks:
            if block.cone == "zero":
                duals.append(-np.array(rest[: block.shape[0]]))
                del rest[: block.shape[0]]
            else:
                cone = next(cones)
                duals.append(cone.multipliers(cone.dual))
        return Solution(self.point, float(level), tuple(duals))

    def error(self) -> float:
        """Work out the residuals, which `step` needs, and return the worst in relative terms."""
        objective, cones = self.program.objective, self.cones
        self._outside = [cone.of(self.point) - cone.slack for cone in cones]
        self._unequal = self._back[0] - self.equal @ self.point
        self._unpaid = objective + sum(c.pulled(c.dual) for c in cones) - self.levels @ self.equal
        self._gap = sum(float(np.vdot(cone.slack, cone.dual)) for cone in cones)
        level = float(self._back[0] @ self.levels)
        primal = max(np.abs(part).max() for part in (*self._outside, self._unequal))
        dual = max(np.abs(self._unpaid).max(), self._gap, abs(level - objective @ self.point))
        return float(np.max([primal / max(1, np.abs(self.point).max()), dual / max(1, abs(level))]))

    def step(self) -> None:
        """Mehrotra's predictor and corrector."""
        cones, matrix = self.cones, np.zeros((len(self.point),) * 2)
        for cone in cones:
            cone.rescale()
            cone.add_curvature(matrix)
        solve = _factored(matrix, self.equal)
        _, _, slacks, duals = self._moves(solve, [-cone.centre for cone in cones], 0)
        forward, backward = self._room(slacks), self._room(duals)
        reached = sum(
            float(np.vdot(cone.centre + forward * slack, cone.centre + backward * dual))
            for cone, slack, dual in zip(cones, slacks, duals, strict=True)
        )
        shortest = min(forward, backward)
        share = min(1.0, max(reached, 0.0) / self._gap) ** max(1.0, 3 * shortest**2)
        target = share * self._gap / self.degree
        sums = [c.centring(target, *pair) for c, *pair in zip(cones, slacks, duals, strict=True)]
        move, levels, slacks, duals = self._moves(solve, sums, 2)
        forward, backward = (self._room(each, 0.9 + 0.09 * shortest) for each in (slacks, duals))
        self.point, self.levels = self.point + forward * move, self.levels + backward * levels
        for cone, outside, dual in zip(cones, self._outside, duals, strict=True):
            cone.slack = cone.slack + forward * (cone.of(move) + outside)
            cone.dual = cone.dual + backward * cone.unscaled(dual)

    def _moves(
        self, solve: _Solver, sums: list[Array], refinements: int
    ) -> tuple[Array, Array, list[Array], list[Array]]:
        """The moves of v and y, and the scaled moves of each S and Z, which add up to `sums`."""
        cones, move, levels = self.cones, np.zeros_like(self.point), np.zeros_like(self.levels)
        slacks = [cone.scaled(part) for cone, part in zip(cones, self._outside, strict=True)]
        duals = [total - slack for total, slack in zip(sums, slacks, strict=True)]
        for _ in range(1 + refinements):
            paid = sum(c.pulled(c.unscaled(dual)) for c, dual in zip(cones, duals, strict=True))
            more, raised = solve(
                self._unpaid + paid - levels @ self.equal, self._unequal - self.equal @ move
            )
            move, levels = move + more, levels + raised
            for cone, slack, dual in zip(cones, slacks, duals, strict=True):
                change = cone.scaled(cone.of(more))
                slack += change
                dual -= change
        return move, levels, slacks, duals

    def _room(self, moves: list[Array], share: float = 1.0) -> float:
        """This share of the way to the cones' boundary, or a whole step if that is shorter."""
        return share / max(share, *(c.shrinkage(m) for c, m in zip(self.cones, moves, strict=True)))


def _factored(lower: Array, equal: Array) -> _Solver:
    """The solver of H·x + Eᵀ·y = a and E·x = b, given H's lower triangle."""
    # On a face H is singular, but not H + weight·EᵀE, which has the same x.
    weight = float(np.median(np.diagonal(lower))) * (len(equal) > 1)
    if weight:
        lower += weight * equal.T @ equal
    diagonal = np.diagonal(lower).copy()
    for shift in (1e-14, 1e-12, 1e-9):
        np.fill_diagonal(lower, diagonal * (1 + shift))
        try:
            root = cho_factor(lower.T, check_finite=False)
            break
        except np.linalg.LinAlgError:
            continue
    else:
        raise np.linalg.LinAlgError
    across = cho_solve(root, equal.T, check_finite=False)
    corner = equal @ across

    def solve(first: Array, second: Array) -> tuple[Array, Array]:
        free = cho_solve(root, first + weight * second @ equal, check_finite=False)
        levels = np.linalg.solve(corner, equal @ free - second).astype(np.float64)
        return free - across @ levels, levels

    return solve
