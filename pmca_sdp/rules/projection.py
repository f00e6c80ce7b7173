"""One round of PMCA: the subgradient step of Algorithm 1, and the projection of Algorithm 2.

Problem
    Minimise Γ*(V) = max over challengers ξ of ‖ζ − ξ‖² in V⁻¹, over (ε + μ·(ζ − ξ))², for V in the
    convex set 𝒱 of the matrices V(π) = E[xxᵀ] of distributions π over the arms.

Method
    Γ* is convex, and its worst challenger gives a subgradient g. A step goes to W = Ṽ − η·c·g. The
    Frank–Wolfe method then projects W onto 𝒱 in the Frobenius norm. Each of its steps calls the
    quadratic oracle, and adds that arm to π, so it yields a distribution to sample from as well.

Guarantee
    After n steps of length 2/(i + 1), the projection's error is O(1/n) (Lemma F.4).

Source
    Takemori, Umeda and Gopalan, section 5.1. tests/online/paper.py is the same in plain NumPy.

Matrices here are in the coordinates change·ψ, where ψ are the whitened features. `project` is a
kernel on a `QuickSet`, and `project_on_route` is the same source in plain Python on a `Route`.
"""

import math
from typing import NamedTuple

import numpy as np

from pmca_sdp.models.posterior import covariance_root
from pmca_sdp.numerics import dense
from pmca_sdp.numerics.blas import product
from pmca_sdp.numerics.compiled import compiled, rebound
from pmca_sdp.numerics.dense import add_outer, add_to, apply, combine, dot
from pmca_sdp.oracles.quick import QuickSet, argmax_quadratic
from pmca_sdp.problem.arrays import Array


class Atoms(NamedTuple):
    """A distribution π̃, in the first rows of arrays that have room for more.

    Row 0 stands for the exploration distribution, where π̃ starts, and whose V is `explored`. Each
    other row is an arm.
    """

    settings: Array
    features: Array
    weights: Array
    explored: Array

    @staticmethod
    def start(room: int, dim: int, explored: Array) -> "Atoms":
        """The exploration distribution alone, with `room` rows for settings of `dim` variables."""
        weights = np.zeros(room)
        weights[0] = 1.0
        return Atoms(np.zeros((room, dim)), np.zeros((room, len(explored))), weights, explored)


@compiled
def inverse_roots(mixed: Array, change: Array) -> tuple[Array, Array]:
    """Rows B with BᵀB = V⁻¹ for V = `mixed`, and the rows B·change, which act on ψ."""
    root = covariance_root(dense.cholesky(mixed), len(mixed))
    return root, dense.inner_product(root.T.copy(), change)


@compiled
def subgradient(
    mixed: Array, root: Array, rows: Array, direction: Array, regularization: float
) -> Array:
    """A subgradient of Γ*(V) + λ_V·‖V‖² at V = `mixed`: line 10 of Algorithm 1.

    With the worst challenger's `direction` y, in ψ, and v = V⁻¹y, it is −v·vᵀ + 2λ_V·V. The paper's
    gₜ, in equation 6, is 1 − t^−α times this. `root` and `rows` are from `inverse_roots`.
    """
    v = combine(apply(rows, direction), root)
    gradient = np.zeros(mixed.shape)
    add_outer(gradient, -1.0, v, v)
    add_to(gradient.ravel(), 2 * regularization, mixed.ravel())
    return gradient


@compiled
def step_down(
    current: Array, gradient: Array, step: float, share: float, normalized: bool, least_norm: float
) -> Array:
    """W = Ṽ − η·c·g, for g = share·gradient: line 12 of Algorithm 1.

    c is 1/max(least_norm, ‖g‖) if the step is `normalized`, as in Proposition D.3, and otherwise 1.
    """
    norm = math.sqrt(dot(gradient.ravel(), gradient.ravel()))
    if not normalized:
        length = step * share
    elif share * norm >= least_norm:
        # This also gives a direction in round 1, where the share, and so g itself, is zero.
        length = step / max(norm, 1e-300)
    else:
        length = step * (share / least_norm)
    target = current.copy()
    add_to(target.ravel(), -length, gradient.ravel())
    return target


@compiled
def project(
    arms: QuickSet,
    change: Array,
    target: Array,
    current: Array,
    atoms: Atoms,
    count: int,
    first_step: int,
    last_step: int,
    fixed_steps: bool,
    least_gap: float,
    least_move: float,
) -> tuple[int, int]:
    """Move the first `count` atoms and their V, `current`, towards the projection of `target`.

    Each step of Algorithm 2 adds the arm with the largest xᵀ(W − V)x. With `fixed_steps`, the i-th
    gives it the weight 2/(i + 1), as in the paper. Those steps zigzag near a face of 𝒱. So
    otherwise weight moves between pairs of atoms by line search, and the steps end early at a
    Frank–Wolfe gap of `least_gap`, or after a move shorter than `least_move`.

    The arrays change in place. Returns the new count and the number of the next step. That is less
    than `last_step` only if the atoms are full.
    """
    settings, features, weights, explored = atoms
    residual = target.copy()
    add_to(residual.ravel(), -1.0, current.ravel())
    # An atom's score is the inner product of its V with the residual W − V.
    scores = _inner_products(atoms, count, residual)
    # Its overlap is that with the exploration distribution's V, and matters while that has weight.
    overlaps = _inner_products(atoms, count if weights[0] > 0 else 0, explored)

    for i in range(first_step, last_step):
        if count == len(weights):
            return count, i
        setting, point = argmax_quadratic(arms, dense.congruence(residual, change))
        point = apply(change, point)
        score = dense.form(residual, point)
        gap = score - dot(residual.ravel(), current.ravel())
        if not fixed_steps and gap <= least_gap:
            break
        slot = _slot(settings, weights, count, setting)
        settings[slot], features[slot], scores[slot] = setting, point, score
        overlaps[slot] = dense.form(explored, point) if weights[0] > 0 else 0.0
        count = max(count, slot + 1)

        move = current.copy()
        if fixed_steps:
            length = 2 / (i + 2)  # i counts from 0 here.
            add_to(weights, -length, weights)
            add_to(current.ravel(), -length, current.ravel())
            add_outer(current, length, point, point)
            weights[slot] += length
        else:
            _exchange(atoms, count, scores, overlaps, current, max(least_gap, gap / 4))
        add_to(move.ravel(), -1.0, current.ravel())
        add_to(residual.ravel(), 1.0, move.ravel())
        if dot(move.ravel(), move.ravel()) < least_move * least_move:
            break
    return count, last_step


@compiled
def _inner_products(atoms: Atoms, count: int, matrix: Array) -> Array:
    """Those of the first `count` atoms' V with a symmetric matrix, and zero for the other rows."""
    found = np.zeros(len(atoms.weights))
    if count:
        found[0] = dot(matrix.ravel(), atoms.explored.ravel())
        images = product(atoms.features[:count], matrix)
        for k in range(1, count):
            found[k] = dot(images[k], atoms.features[k])
    return found


@compiled
def _exchange(
    atoms: Atoms, count: int, scores: Array, overlaps: Array, current: Array, tol: float
) -> None:
    """Move weight from the atom of least score to that of most, until they are within `tol`.

    A move of length γ adds γ·Δ to V, where Δ is the best atom's V less the worst's. It lowers each
    score by γ times that atom's `crosses`, its inner product with Δ. The line search's γ is the gap
    between the two scores over ‖Δ‖², if the worst atom has that much weight.
    """
    _, features, weights, explored = atoms
    for _ in range(10 + len(current)):
        # Each move leaves two scores equal, and rounding must not choose between them.
        best, worst, tie = 1, -1, tol / 1000
        for k in range(count):
            best = k if k > 0 and scores[k] > scores[best] + tie else best
            if weights[k] > 0 and (worst < 0 or scores[k] < scores[worst] - tie):
                worst = k
        gap, new, old = scores[best] - scores[worst], features[best], features[worst]
        if gap <= tol:
            return
        crosses = np.empty(count)
        crosses[0] = overlaps[best] - overlaps[worst]
        for k in range(1, count):
            away = np.square(dot(old, features[k])) if worst else overlaps[k]
            crosses[k] = np.square(dot(new, features[k])) - away
        length = min(weights[worst], gap / max(crosses[best] - crosses[worst], 1e-300))
        weights[best] += length
        weights[worst] -= length
        add_to(scores[:count], -length, crosses)
        add_outer(current, length, new, new)
        if worst:
            add_outer(current, -length, old, old)
        else:
            add_to(current.ravel(), -length, explored.ravel())


@compiled
def _slot(settings: Array, weights: Array, count: int, setting: Array) -> int:
    """The row that holds this setting, or else one that is free."""
    free = count
    for k in range(1, count):
        if _same(settings[k], setting):
            return k
        free = k if weights[k] == 0 and free == count else free
    return free


@compiled
def _same(first: Array, second: Array) -> bool:
    for i in range(len(first)):  # noqa: SIM110
        if first[i] != second[i]:
            return False
    return True


@compiled
def draw(weights: Array, count: int, uniform: float) -> int:
    """The atom on which a uniform random number falls."""
    for k in range(count - 1):
        uniform -= weights[k]
        if uniform < 0:
            return k
    return count - 1


@compiled
def mix(first: Array, share: float, second: Array) -> Array:
    """share·first + (1 − share)·second."""
    result = np.zeros(first.shape)
    add_to(result.ravel(), share, first.ravel())
    add_to(result.ravel(), 1 - share, second.ravel())
    return result


project_on_route = rebound(
    project, argmax_quadratic=lambda route, prices: route.argmax_quadratic(prices)
)
