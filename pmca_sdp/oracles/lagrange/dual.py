"""The Lagrange relaxation of a few quadratic sides, and the bound that its multipliers prove.

Problem
    Maximise zᵀCz / zᵀBz over z = (1, u), where each side has zᵀAₖz ≥ 0, or = 0. For a quadratic,
    zᵀBz is 1.

Method
    Shor's relaxation puts a matrix Y ⪰ 0 in the place of zzᵀ/zᵀBz. Its dual is Lagrange's: the
    least t for which some multipliers y make S = t·B − C − Σ yₖ·Aₖ positive semidefinite.

Guarantee
    For any t and any y of the right signs, each point of the set has

        zᵀCz ≤ t·zᵀBz − zᵀSz ≤ t·zᵀBz + max(0, −λmin(S))·‖z‖².

    `proved` evaluates that, with a margin for rounding. So the bound holds whatever a solver did.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pmca_sdp.conic import few_sides
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.objectives.objective import Quotient
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.system import System

_MOST_STEPS, _ACCURACY = 60, 1e-10
# Where the relaxation cannot prune, its gap need only fall to this share of what it lacks.
_ROUGH = 0.02
# The most multiplications in one step of the solver, so that a time limit is heard.
_MOST_WORK = 4e9


def is_within_reach(dim: int, curved: int) -> bool:
    """Whether so many curved sides are few enough for the dimension."""
    size, count = dim + 1, curved + 4
    return count * size**2 * (size + count) <= _MOST_WORK


def proved(quotient: Quotient, level: float, added: Array, rounding: float, trace: float) -> float:
    """A bound on the quotient at every z with zᵀ·added·z ≥ 0 and ‖z‖² ≤ `trace`.

    `level` is t, and `rounding` bounds the norm of the error with which `added` was summed.
    """
    top, bottom, floor = quotient
    slack = level * bottom - top - added
    sizes = abs(level) * np.linalg.norm(bottom) + np.linalg.norm(top) + np.linalg.norm(added)
    if not sizes + rounding < math.inf:
        return math.inf
    lowest = np.linalg.eigvalsh(slack + slack.T)[0] / 2
    return level + max(0.0, rounding + rounding_bound(len(top)) * sizes - lowest) * trace / floor


class Relaxed(NamedTuple):
    """A proved `bound`, and the solver's Y and multipliers, which prove nothing themselves."""

    bound: float
    #: The solver's t.
    level: float
    moments: Array
    #: One for each of the dense sides, and then for each product.
    multipliers: Array


@dataclass(frozen=True, eq=False)
class Sides:
    """zᵀGz ≥ 0 for each of `grams`, and (a·z)(b·z) ≥ 0 for each row a of `left` and b of `right`.

    The first few grams are equalities instead, each to within its entry of `errors`.
    """

    grams: Array
    errors: Array
    left: Array
    right: Array
    #: A bound on ‖z‖² over the set.
    trace: float

    @staticmethod
    def curved(system: System, radius: float) -> "Sides":
        """A system's quadratic sides, loosened by their errors; and last, ‖u‖ ≤ `radius`."""
        equal = np.array(system.equalities, dtype=np.intp).reshape(-1, 2)
        loose = system.tightened(-np.append(system.row_errors, system.gram_errors)).grams
        square = radius**2 * (1 + 1e-9)
        ball = np.diag(np.append(square, -np.ones(system.dim)))
        grams = system.grams[equal[:, 0]], np.delete(loose, equal.ravel(), axis=0), ball[None]
        none = system.rows[:0]
        errors = system.gram_errors[equal[:, 0]]
        return Sides(np.concatenate(grams), errors, none, none, 1 + square)

    def with_products(self, left: Array, right: Array) -> "Sides":
        """The same dense sides, with these products."""
        return replace(self, left=left, right=right)

    def relax(
        self, quotient: Quotient, shape: Array, options: Options, enough: float = math.nan
    ) -> Relaxed:
        """Solve from Y = `shape`; less closely once it is plain whether the bound is `enough`."""
        top = np.array(quotient.top, order="C")
        sides, free = self._packed(quotient.bottom), 1 + len(self.errors)
        shape = np.ascontiguousarray(shape)
        iterate = moments, _, _, multipliers = few_sides.first_iterate(top, sides, free, shape)
        # The shares that are left of the first primal and dual residuals.
        primal = dual = 1.0
        scale = float(np.vdot(moments, iterate[2])) / len(top)
        for _ in range(_MOST_STEPS):
            forward, backward, gap = few_sides.step(top, sides, free, iterate, 0.0)
            primal, dual, level = primal * (1 - forward), dual * (1 - backward), multipliers[0]
            if dual < _ACCURACY and (
                level <= enough or (primal < 1e-3 and gap < _ROUGH * (level - enough))
            ):
                break
            done = max(primal, dual, gap / max(abs(level), scale / 100)) < _ACCURACY
            if done or max(forward, backward) < 1e-3 or options.expired:
                break
        return Relaxed(
            self._bound(quotient, multipliers), float(multipliers[0]), moments, multipliers[1:]
        )

    def centre(self, options: Options) -> Array | None:
        """The multipliers 1/⟨Gₖ, Y⟩ at the Y that maximises log det Y + Σ log ⟨Gₖ, Y⟩, if one does.

        The sides' sum with these weights is n + m + 1 − zᵀY⁻¹z, for m sides in n dimensions. So it
        is an ellipsoid around the set, of about its shape.
        """
        size = self.grams.shape[1]
        top, sides = np.zeros((size, size)), self._packed(np.diag(np.eye(1, size)[0]))
        free, whole = 1 + len(self.errors), 0
        iterate = few_sides.first_iterate(top, sides, free, np.eye(size))
        for _ in range(_MOST_STEPS):
            forward, backward, _ = few_sides.step(top, sides, free, iterate, 1.0)
            whole = whole + 1 if forward == backward == 1 else 0
            if whole == 3:
                return iterate[3][1:]
            if max(forward, backward) < 1e-3 or options.expired:
                break
        return None

    def _packed(self, bottom: Array) -> few_sides.Sides:
        dense = np.concatenate([-bottom[None], self.grams]).reshape(len(self.grams) + 1, -1)
        return dense, self.left, self.right

    def _bound(self, quotient: Quotient, multipliers: Array) -> float:
        level, weights = float(multipliers[0]), multipliers[1:]
        if not np.all(weights[len(self.errors) :] >= 0):
            return math.inf
        return proved(quotient, level, *self.summed(weights), self.trace)

    def summed(self, weights: Array) -> tuple[Array, float]:
        """The sides' weighted sum, which is nonnegative on the set, and its rounding."""
        free, count = len(self.errors), len(self.grams)
        flat, left = (
            self.grams.reshape(count, self.left.shape[1] ** 2),
            self.left.T * weights[count:],
        )
        added = (weights[:count] @ flat).reshape(self.grams.shape[1:]) + left @ self.right
        added[0, 0] += np.abs(weights[:free]) @ self.errors
        sizes = np.abs(weights[:count]) @ np.abs(flat) + (np.abs(left) @ np.abs(self.right)).ravel()
        return added, rounding_bound(len(weights)) * float(np.linalg.norm(sizes))
