"""A compiled interior-point method for a semidefinite program with few constraints.

Problem
    maximise    ⟨C, Y⟩                              minimise    t
    subject to  Y ⪰ 0,  ⟨B, Y⟩ = 1,                 subject to  S = t·B − C − Σ yₖ·Aₖ ⪰ 0,
                ⟨Aₖ, Y⟩ ≥ 0, or = 0.                            yₖ ≥ 0, or free.

    Each Aₖ is a dense matrix, or the product (a·bᵀ + b·aᵀ)/2 of two linear forms.

Method
    Mehrotra's predictor and corrector, in the direction of Helmberg, Kojima and Monteiro. A step
    factors one system in the multipliers, with the entries tr(Aₖ·Y·Aⱼ·S⁻¹). For two products that
    is four products of numbers, so hundreds of those cost little. `interior.py` works in the
    moments, which suits many constraints on a small matrix.

Guarantee
    None: it proposes multipliers, from which a caller rebuilds a bound.
"""

import math

import numpy as np

from pmca_sdp.numerics.blas import least_eigenvalue, product
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_to, combine, dot, scaled, transposed
from pmca_sdp.problem.arrays import Array

#: −B and the dense Aₖ, flattened, the equalities first; each product's a; and each product's b.
Sides = tuple[Array, Array, Array]
#: Y, the slacks ⟨Aₖ, Y⟩, S, and the multipliers, of which t is the first.
Iterate = tuple[Array, Array, Array, Array]


@compiled
def first_iterate(objective: Array, sides: Sides, free: int, moments: Array) -> Iterate:
    """The point of the central path's shape at Y = `moments`, whatever the data's scales.

    The first `free` sides, −B among them, are equalities.
    """
    n = len(moments)
    weighted = product(objective, moments)
    gap = math.sqrt(abs(dot(weighted.ravel(), transposed(weighted).ravel()))) or 1.0
    root = _inverse_root(moments)
    curvature = _schur(sides, moments, moments)
    slacks, multipliers = np.zeros(len(curvature)), np.zeros(len(curvature))
    for k in range(free, len(curvature)):
        slacks[k] = math.sqrt(abs(curvature[k, k])) + 1e-100
        multipliers[k] = gap / slacks[k]
    return (
        moments.copy(),
        slacks,
        scaled(gap, product(root.T, root).ravel()).reshape(n, n),
        multipliers,
    )


@compiled
def step(
    objective: Array, sides: Sides, free: int, iterate: Iterate, least: float
) -> tuple[float, float, float]:
    """One step in place, towards the point of the central path whose μ is at least `least`.

    Return the primal and the dual step's length, and the gap. Lengths of 0 mean a breakdown.
    """
    moments, slacks, dual, multipliers = iterate
    n, count = len(moments), len(slacks)
    primal_root, dual_root = _inverse_root(moments), _inverse_root(dual)
    if len(primal_root) == 0 or len(dual_root) == 0:
        return 0.0, 0.0, math.inf
    inverse = product(dual_root.T, dual_root)
    system = _schur(sides, moments, inverse)
    for k in range(count):
        # Equalities may repeat each other.
        system[k, k] *= 1 + 1e-13
        if k >= free:
            system[k, k] += slacks[k] / multipliers[k]
    if not _factor(system):
        return 0.0, 0.0, math.inf

    residual = _combination(sides, scaled(-1.0, multipliers))
    add_to(residual.ravel(), -1.0, objective.ravel())
    add_to(residual.ravel(), -1.0, dual.ravel())
    carried = product(product(moments, residual), inverse)
    gap = _gap(iterate)
    # What Y·S and each slack times its multiplier should be after the step, over S and over that.
    target, targets = np.zeros((n, n)), np.zeros(count)
    for corrector in range(2):
        wanted = scaled(-1.0, carried.ravel())
        add_to(wanted, 1.0, target.ravel())
        right = scaled(-1.0, _values(sides, _symmetric(wanted.reshape(n, n))))
        add_to(right, 1.0, targets)
        right[0] -= 1.0
        raised = _solve(system, right)
        dual_move = _combination(sides, scaled(-1.0, raised))
        add_to(dual_move.ravel(), 1.0, residual.ravel())
        add_to(target.ravel(), -1.0, product(product(moments, dual_move), inverse).ravel())
        move, slack_moves = _symmetric(target), np.zeros(count)
        add_to(move.ravel(), -1.0, moments.ravel())
        for k in range(free, count):
            slack_moves[k] = targets[k] - slacks[k] - slacks[k] / multipliers[k] * raised[k]
        share = 0.97 if corrector else 1.0
        forward = _room(primal_root, move, slacks[free:], slack_moves[free:], share)
        backward = _room(dual_root, dual_move, multipliers[free:], raised[free:], share)
        after = iterate
        if not corrector:
            after = moments.copy(), slacks.copy(), dual.copy(), multipliers.copy()
        add_to(after[0].ravel(), forward, move.ravel())
        add_to(after[1], forward, slack_moves)
        add_to(after[2].ravel(), backward, dual_move.ravel())
        add_to(after[3], backward, raised)
        if not corrector:
            power = max(1.0, 3 * np.square(min(forward, backward)))
            fall = math.pow(min(1.0, max(_gap(after), 0.0) / gap), power)
            mu = max(least, fall * gap / (n + count - free))
            second = 0.0 if mu == least else 1.0
            target = product(product(move, dual_move), inverse)
            target = scaled(-second, target.ravel()).reshape(n, n)
            add_to(target.ravel(), mu, inverse.ravel())
            for k in range(free, count):
                targets[k] = (mu - second * slack_moves[k] * raised[k]) / multipliers[k]
    return forward, backward, _gap(iterate)


@compiled
def _gap(iterate: Iterate) -> float:
    return dot(iterate[0].ravel(), iterate[2].ravel()) + dot(iterate[1], iterate[3])


@compiled
def _symmetric(matrix: Array) -> Array:
    result = np.empty(matrix.shape)
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            result[i, j] = (matrix[i, j] + matrix[j, i]) / 2
    return result


@compiled
def _values(sides: Sides, matrix: Array) -> Array:
    """⟨Aₖ, matrix⟩ for each side, for a symmetric matrix."""
    dense, left, right = sides
    values = np.empty(len(dense) + len(left))
    whole, images = product(dense, matrix.reshape(-1, 1)), product(left, matrix)
    for k in range(len(dense)):
        values[k] = whole[k, 0]
    for k in range(len(left)):
        values[len(dense) + k] = dot(images[k], right[k])
    return values


@compiled
def _combination(sides: Sides, weights: Array) -> Array:
    """Σ weightₖ·Aₖ."""
    dense, left, right = sides
    n = left.shape[1]
    total = combine(weights[: len(dense)], dense).reshape(n, n)
    for k in range(len(left)):
        for i in range(n):
            add_to(total[i], weights[len(dense) + k] * left[k, i], right[k])
    return _symmetric(total)


@compiled
def _schur(sides: Sides, first: Array, second: Array) -> Array:
    """The lower triangle of the matrix tr(Aₖ·first·Aⱼ·second)."""
    dense, a, b = sides
    n, start, count = len(first), len(dense), len(dense) + len(a)
    system = np.zeros((count, count))
    for j in range(start):
        column = _values(sides, _symmetric(product(product(first, dense[j].reshape(n, n)), second)))
        for k in range(j, count):
            system[k, j] = column[k]
    if len(a):
        a_first, a_second = product(a, first), product(a, second)
        aa, ab, bb = product(a_first, a.T), product(a_first, b.T), product(product(b, first), b.T)
        cc, cd, dd = (
            product(a_second, a.T),
            product(a_second, b.T),
            product(product(b, second), b.T),
        )
        for k in range(len(a)):
            for j in range(k + 1):
                crossed = ab[j, k] * cd[k, j] + ab[k, j] * cd[j, k]
                system[start + k, start + j] = (
                    crossed + bb[k, j] * cc[k, j] + aa[k, j] * dd[k, j]
                ) / 4
    return system


@compiled
def _factor(matrix: Array) -> bool:
    """Put Cholesky's factor in the lower triangle, and say whether the matrix is definite."""
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row[:j], matrix[j, :j])) / matrix[j, j]
        pivot = row[i] - dot(row[:i], row[:i])
        if not 0 < pivot < math.inf:
            return False
        row[i] = math.sqrt(pivot)
    return True


@compiled
def _solve(lower: Array, right: Array) -> Array:
    """The x with L·Lᵀ·x = right."""
    x = right.copy()
    for i in range(len(x)):
        x[i] = (x[i] - dot(lower[i, :i], x[:i])) / lower[i, i]
    for i in range(len(x) - 1, -1, -1):
        x[i] /= lower[i, i]
        add_to(x[:i], -x[i], lower[i, :i])
    return x


@compiled
def _inverse_root(matrix: Array) -> Array:
    """L⁻¹ for Cholesky's factor L, or an empty array if the matrix is not definite."""
    lower, root = matrix.copy(), np.zeros(matrix.shape)
    if not _factor(lower):
        return np.zeros((0, 0))
    for i in range(len(root)):
        for j in range(i):
            add_to(root[i, : j + 1], -lower[i, j] / lower[i, i], root[j, : j + 1])
        root[i, i] = 1 / lower[i, i]
    return root


@compiled
def _room(root: Array, move: Array, numbers: Array, moves: Array, share: float) -> float:
    """This share of the way to the cones' boundary, or a whole step if that is shorter."""
    whitened = product(product(root, move), root.T)
    if not dot(whitened.ravel(), whitened.ravel()) < math.inf:
        return 0.0
    shrinkage = -least_eigenvalue(whitened)
    for k in range(len(numbers)):
        shrinkage = max(shrinkage, -moves[k] / numbers[k])
    return float(share / max(share, shrinkage))
