"""A proved bound on an objective, from one relaxation of a set inside the unit box."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.dual_bound import excess, proves_empty
from pmca_sdp.conic.program import Block, Program, Solution, row_norms
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives import Objective, Ratio, Score, order_of
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

# A dense change of basis costs the fourth power of the moment matrix's order. Between these orders
# it is made only where a bound fails for want of accuracy.
_ALWAYS_PRECONDITIONED, _LARGEST_PRECONDITIONED = 36, 66


class LocalObjective:
    """An objective as mᵀ·gram·m / mᵀ·bottom·m + constant, in the coordinates of one box.

    `chart` maps the unit box onto that box. `widen` turns a bound on this form into a bound on
    the objective, by the rounding that the change of coordinates brought. The bottom is at least
    `floor`², and for a score it is (ℓ·m)².
    """

    def __init__(self, objective: Objective, chart: Array) -> None:
        self.rows: Array | None = None
        self._share = 0.0
        change = Terms.complete(len(chart) - 1, order_of(objective)).substitution(chart)
        if isinstance(objective, Score):
            rows, ell = objective.homogeneous
            rounding = rounding_bound(len(ell))
            self.rows, self.ell = rows @ change, ell @ change
            self.gram, self.constant = self.rows.T @ self.rows, 0.0
            self._rows_error = rounding * float(np.linalg.norm(np.abs(rows).sum(axis=1)))
            self._ell_error = rounding * float(np.abs(ell).sum())
            on_box = self.ell[0] - np.abs(self.ell[1:]).sum()
            self.floor = float(max(objective.floor, on_box) - 2 * self._ell_error)
            self.bottom = np.outer(self.ell, self.ell)
        elif isinstance(objective, Ratio):
            top, self.bottom = (change.T @ g @ change for g in (objective.top, objective.bottom))
            errors = [
                2 * rounding_bound(len(top)) * np.abs(g).sum()
                for g in (objective.top, objective.bottom)
            ]
            on_box = 2 * self.bottom[0, 0] - np.abs(self.bottom).sum()
            least = float(max(objective.floor, on_box) - 2 * errors[1])
            self.constant = float(top[0, 0] / max(self.bottom[0, 0], objective.floor))
            self.gram, self.floor = top - self.constant * self.bottom, math.sqrt(max(least, 0.0))
            if least > 0:
                self._error = float(errors[0] + abs(self.constant) * errors[1]) * 2 / least
                self._share = float(errors[1]) / least
        else:
            self.gram = chart.T @ objective @ chart
            self.constant, self.gram[0, 0] = float(self.gram[0, 0]), 0.0
            self.bottom, self.floor = np.diag(np.eye(1, len(self.gram))[0]), 1.0
            self._error = rounding_bound(len(objective)) * float(np.abs(objective).sum())

    def widen(self, bound: float) -> float:
        """The bound on the objective that a bound on the form gives."""
        if self.floor <= 0:
            return math.inf
        if self.rows is None:
            return bound + self._share * abs(bound) + self.constant + self._error
        root = math.sqrt(max(bound, 0.0)) + self._rows_error / self.floor
        return (root * (1 + self._ell_error / self.floor)) ** 2

    def crude_bound(self) -> float:
        """A bound from the coefficients alone, since every monomial lies in [−1, 1]."""
        if self.floor <= 0:
            return math.inf
        if self.rows is None:
            concave = np.minimum(np.diag(self.gram), 0.0).sum()
            return self.widen(float(np.abs(self.gram).sum() + concave) / self.floor**2)
        reach = float(np.linalg.norm(np.abs(self.rows).sum(axis=1)))
        return self.widen((reach / self.floor) ** 2)


def relaxed_bounds(
    relaxation: Relaxation,
    local: LocalObjective,
    trace: float,
    guess: float,
    options: Options,
    enough: Callable[[float], bool] = lambda _: False,
) -> Iterator[tuple[float, Array]]:
    """Yield a proved bound and the relaxed moments for each solver in turn.

    `trace` bounds ‖m‖² on the set, `guess` is the best value known, and `enough` judges a bound.
    """
    if local.floor <= 0 or not local.gram.any():
        return
    moments = relaxation.moments
    normal = moments.T @ local.bottom.ravel()
    objective = moments.T @ local.gram.ravel()
    spread = np.abs(local.bottom).sum() / local.floor**2
    finer: Iterator[tuple[float, Array]] = iter(())
    if local.rows is not None and guess > 0 and relaxation.size <= _LARGEST_PRECONDITIONED:
        finer = _preconditioned_bounds(relaxation, local, trace, guess, options)
        if relaxation.size <= _ALWAYS_PRECONDITIONED:
            yield from finer
            return
    unit, size = float(np.linalg.norm(normal)), float(np.linalg.norm(objective))
    if spread > 1:
        unit = local.floor**2
    program = Program(objective / size, normal / unit, tuple(relaxation.blocks))

    def proves(solution: Solution) -> float:
        over = excess(program, solution) * trace / local.floor**2
        return local.widen(size * (solution.level / unit + over))

    for solution in proposals(program, options, proves):
        found = proves(solution), relaxation.moment_matrix(solution.point)
        if not enough(found[0]) and enough(float(objective @ solution.point) / unit):
            found = min(found, next(finer, found), key=lambda pair: pair[0])
        yield found


def _preconditioned_bounds(
    relaxation: Relaxation, local: LocalObjective, trace: float, guess: float, options: Options
) -> Iterator[tuple[float, Array]]:
    """Bounds on a ratio ρ, in the basis where a small ε costs the solver no accuracy.

    With K stacking ℓ, N/√guess and a small multiple of the identity, the moments K·M·Kᵀ under
    ℓᵀMℓ = 1 have a trace of at most 2 + ρ/guess. So ρ/guess ≤ level + η·(2 + ρ/guess), which
    bounds ρ with no division by the smallest denominator.
    """
    assert local.rows is not None
    size, moments = relaxation.size, relaxation.moments
    rows = local.rows / math.sqrt(guess)
    padding = local.floor / math.sqrt(trace) * np.eye(size)
    whitening = np.linalg.qr(np.vstack([local.ell, rows, padding]), mode="r")
    stretched = np.kron(whitening, whitening) @ moments
    basis = np.linalg.inv(np.linalg.qr(stretched, mode="r"))
    lengths = np.linalg.norm(basis, axis=1)
    rounding = rounding_bound(size)

    def moved(block: Block) -> Block:
        # A row's own rounding is relative to each entry. Only an equality has an absolute error,
        # and that multiplies monomials, which are at most 1/floor² under ℓᵀMℓ = 1.
        error = 2 * rounding * (abs(block.rows) @ lengths)
        if block.cone == "zero":
            error = error + block.error / local.floor**2
        return replace(block, rows=sp.csr_array(block.rows @ basis), error=error).balanced()

    def pulled(factors: Array) -> tuple[Array, float]:
        vector = basis.T @ (moments.T @ (factors.T @ factors).ravel())
        sizes = moments.T @ (np.abs(factors).T @ np.abs(factors)).ravel()
        return vector, rounding * float(sizes @ lengths)

    error = rounding * (np.kron(np.abs(whitening), np.abs(whitening)) @ (moments @ lengths))
    first = Block("semidefinite", sp.csr_array(stretched @ basis), size, error)
    # ‖v‖ may exceed the trace by as much as the first block's columns fail to be orthonormal.
    basis_error = float(
        np.linalg.norm(error) + np.abs(row_norms(sp.csr_array(first.rows.T)) - 1).max()
    )
    if basis_error > 0.1:
        return
    (objective, objective_error), (normal, normal_error) = pulled(rows), pulled(local.ell[None])
    program = Program(objective, normal, (first, *map(moved, relaxation.blocks[1:])))

    def proves(solution: Solution) -> float:
        eta = 1.25 * (
            excess(program, solution) + objective_error + abs(solution.level) * normal_error
        )
        return local.widen(guess * (solution.level + 2 * eta) / (1 - eta)) if eta < 1 else math.inf

    for solution in proposals(program, options, proves):
        yield proves(solution), relaxation.moment_matrix(basis @ solution.point)


def is_empty(relaxation: Relaxation, trace: float, options: Options) -> bool:
    """Whether the relaxation proves that its set has no point."""
    corner = relaxation.moments[[0]].toarray()[0]
    program = Program(np.zeros_like(corner), corner, tuple(relaxation.blocks))
    return proves_empty(program, trace, options)
