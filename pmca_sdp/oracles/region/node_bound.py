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
from pmca_sdp.oracles.objectives.objective import Moved
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options

# A dense change of basis costs the fourth power of the moment matrix's order. Between these orders
# it is made only where a bound fails for want of accuracy.
_ALWAYS_PRECONDITIONED, _LARGEST_PRECONDITIONED = 36, 66


def relaxed_bounds(
    relaxation: Relaxation,
    local: Moved,
    trace: float,
    guess: float,
    options: Options,
    enough: Callable[[float], bool] = lambda _: False,
) -> Iterator[tuple[float, Array]]:
    """Yield a proved bound and the relaxed moments for each solver in turn.

    `trace` bounds ‖m‖² on the set, `guess` is the best value known, and `enough` judges a bound.
    """
    top, bottom, floor = local.objective.quotient
    if math.isinf(local.added) or not top.any():
        return
    moments = relaxation.moments
    normal, objective = moments.T @ bottom.ravel(), moments.T @ top.ravel()
    finer: Iterator[tuple[float, Array]] = iter(())
    fraction = local.objective.homogeneous
    if fraction is not None and guess > 0 and relaxation.size <= _LARGEST_PRECONDITIONED:
        finer = _preconditioned_bounds(relaxation, local, fraction, trace, guess, options)
        if relaxation.size <= _ALWAYS_PRECONDITIONED:
            yield from finer
            return
    unit, size = float(np.linalg.norm(normal)), float(np.linalg.norm(objective))
    if np.abs(bottom).sum() > floor:
        unit = floor
    program = Program(objective / size, normal / unit, tuple(relaxation.blocks))

    def proves(solution: Solution) -> float:
        over = excess(program, solution) * trace / floor
        return local.widen(size * (solution.level / unit + over))

    for solution in proposals(program, options, proves):
        found = proves(solution), relaxation.moment_matrix(solution.point)
        if not enough(found[0]) and enough(float(objective @ solution.point) / unit):
            found = min(found, next(finer, found), key=lambda pair: pair[0])
        yield found


def _preconditioned_bounds(
    relaxation: Relaxation,
    local: Moved,
    fraction: tuple[Array, Array],
    trace: float,
    guess: float,
    options: Options,
) -> Iterator[tuple[float, Array]]:
    """Bounds on a ratio ρ, in the basis where a small ε costs the solver no accuracy.

    With K stacking ℓ, N/√guess and a small multiple of the identity, the moments K·M·Kᵀ under
    ℓᵀMℓ = 1 have a trace of at most 2 + ρ/guess. So ρ/guess ≤ level + η·(2 + ρ/guess), which
    bounds ρ with no division by the smallest denominator.
    """
    (rows, ell), floor = fraction, local.objective.quotient.floor
    size, moments = relaxation.size, relaxation.moments
    rows = rows / math.sqrt(guess)
    padding = math.sqrt(floor / trace) * np.eye(size)
    whitening = np.linalg.qr(np.vstack([ell, rows, padding]), mode="r")
    stretched = np.kron(whitening, whitening) @ moments
    basis = np.linalg.inv(np.linalg.qr(stretched, mode="r"))
    lengths = np.linalg.norm(basis, axis=1)
    rounding = rounding_bound(size)

    def moved(block: Block) -> Block:
        # A row's own rounding is relative to each entry. Only an equality has an absolute error,
        # and that multiplies monomials, which are at most 1/floor under ℓᵀMℓ = 1.
        error = 2 * rounding * (abs(block.rows) @ lengths)
        if block.cone == "zero":
            error = error + block.error / floor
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
    (objective, objective_error), (normal, normal_error) = pulled(rows), pulled(ell[None])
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
