"""One PMCA step (Algorithm 1), with its Frank–Wolfe projection (Algorithm 2).

A distribution is `Atoms`: settings, their features in the step's coordinates, weights, and the V of
row 0. That row stands for the exploration distribution, where the iterate starts. These functions
run compiled on a `QuickSet`, and as plain Python on a `Route`.
"""

import math

import numpy as np

from pmca_sdp.inference.posterior import covariance_root
from pmca_sdp.numerics import dense
from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import add_outer, add_to, apply, combine, dot, scaled
from pmca_sdp.oracles.quick import QuickSet, Route, argmax_quadratic, argmax_score
from pmca_sdp.problem.arrays import Array

Atoms = tuple[Array, Array, Array, Array]


@compiled
def subgradient_step(
    targets: QuickSet | Route,
    change: Array,
    current: Array,
    mixed: Array,
    belief: tuple[Array, Array, float],
    rates: tuple[float, float, float, float],
) -> Array:
    """W = Ṽ − η·c·g, for the subgradient g of equation 6 at the `mixed` matrix Vₜ.

    The matrices are in the coordinates change·ψ. `belief` is ζ's features, the mean and ε. `rates`
    are η, the mixture's share 1 − t^−α, λ_V, and the c of cₜ = 1/max(c, ‖g‖); NaN gives cₜ = 1.
    """
    zeta, mean, epsilon = belief
    step, share, regularization, least = rates
    root = covariance_root(dense.cholesky(mixed), len(mixed))
    rows = dense.inner_product(root.T.copy(), change)
    difference = scaled(-1.0, argmax_score(targets, rows, zeta, mean, epsilon)[1])
    add_to(difference, 1.0, zeta)
    v = combine(apply(rows, difference), root)
    gradient = np.zeros(mixed.shape)
    add_outer(gradient, -1 / max(epsilon + dot(mean, difference), 1e-50) ** 2, v, v)
    add_to(gradient.ravel(), 2 * regularization, mixed.ravel())

    size = math.sqrt(dot(gradient.ravel(), gradient.ravel()))
    if math.isnan(least):
        step *= share
    elif share * size >= least:
        # This also gives a direction in round 1, where the share, and so g itself, is zero.
        step /= max(size, 1e-300)
    else:
        step *= share / least
    target = current.copy()
    add_to(target.ravel(), -step, gradient.ravel())
    return target


@compiled
def project(
    arms: QuickSet | Route,
    change: Array,
    target: Array,
    current: Array,
    atoms: Atoms,
    count: int,
    steps: tuple[int, int],
    tol: float,
    least_move: float = 0.0,
) -> tuple[int, int]:
    """Move `current` and its `count` atoms towards the projection of `target`, in place.

    Takes Frank–Wolfe steps from the first of `steps` to the second, or until the gap is `tol`, a
    step is shorter than `least_move`, or the atoms are full. Each step adds the oracle's atom, and
    then moves weight between pairs of atoms, since plain steps zigzag near a face. A negative `tol`
    asks for the paper's fixed steps 2/(i + 1). Returns the new count, and the steps done, which are
    all of them if it converged.
    """
    settings, features, weights, explored = atoms
    pull = target.copy()
    add_to(pull.ravel(), -1.0, current.ravel())
    scores = np.zeros(len(weights))
    scores[0] = dot(pull.ravel(), explored.ravel())
    pulled = np.dot(features[:count], pull)
    for k in range(1, count):
        scores[k] = dot(pulled[k], features[k])
    for i in range(steps[0], steps[1]):
        if count == len(weights):
            return count, i
        setting, point = argmax_quadratic(arms, dense.congruence(pull, change))
        point = apply(change, point)
        score = dense.form(pull, point)
        gap = score - dot(pull.ravel(), current.ravel())
        if tol >= 0 and gap <= tol:
            break
        slot = _slot(settings, weights, count, setting)
        settings[slot], features[slot], scores[slot] = setting, point, score
        count, before = max(count, slot + 1), current.copy()
        if tol < 0:
            length = 2 / (i + 2)
            add_to(weights, -length, weights)
            add_to(current.ravel(), -length, current.ravel())
            add_outer(current, length, point, point)
            weights[slot] += length
        else:
            _exchange(atoms, count, scores, current, max(tol, gap / 4))
        add_to(before.ravel(), -1.0, current.ravel())
        add_to(pull.ravel(), 1.0, before.ravel())
        if dot(before.ravel(), before.ravel()) < least_move**2:
            break
    return count, steps[1]


@compiled
def _exchange(atoms: Atoms, count: int, scores: Array, current: Array, tol: float) -> None:
    """Move weight from the atom of least score to that of most, until they are within `tol`.

    An atom's score is the inner product of its V with the target less `current`.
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
        crosses, across = np.zeros(count), dense.form(explored, new) if weights[0] > 0 else 0.0
        for k in range(1, count):
            away = dot(old, features[k]) ** 2 if worst else dense.form(explored, features[k])
            crosses[k] = dot(new, features[k]) ** 2 - away
        if weights[0] > 0:
            away = dense.form(explored, old) if worst else dot(explored.ravel(), explored.ravel())
            crosses[0] = across - away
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
