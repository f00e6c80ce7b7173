"""The doubly nonnegative relaxation on one box, by the alternating direction method of multipliers.

Problem
    Relax s·sᵀ to Y, for the variables s = R·z of `lifting.py`. With P an orthonormal basis of the s
    that R and the fixed variables allow,

        maximise ⟨C, Y⟩   subject to   Y = P·W·Pᵀ,  W ⪰ 0,  Y₀₀ = s₀²,  and the cuts of `cuts.py`.

Method
    Keep one copy Y that meets the cuts, and one copy X that is semidefinite:

        Y ← the projection onto the cuts of X + (C − Z)/β,
        X ← P·Π₊(Pᵀ(Y + Z/β)P)·Pᵀ,
        Z ← Z + β·(Y − X).

    A step costs one eigendecomposition. The first projection is one sweep from the last one's
    multipliers, and violated cuts join as the steps go on.

Guarantee
    The objective plus the cuts, under any nonnegative multipliers, is a quadratic that lies above
    the objective on the box. Its maximum on the ball around the box is a bound at every step.
    The eigenvalue kernel proposes that, and `lagrange/dual.py` proves it.

Source
    Burer (2010), and Oliveira, Wolkowicz and Xu (2018) for the splitting.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, null_space

from pmca_sdp.numerics import secular
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.lagrange.dual import proved
from pmca_sdp.oracles.nonnegative.cuts import Box, sweep
from pmca_sdp.oracles.objectives.objective import Quotient
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.ball import NO_CUT

_OVER_RELAXED = 1.6
_STEPS = 20
# The most triangles to add at once, for each variable.
_NEW = 20
# β stays within this factor of its first value, since its balance can run away.
_LEEWAY = 1e3


@dataclass(frozen=True, eq=False)
class Start:
    """Where the steps stand: X, Z/β, β, the triangles in use, and each cut's multiplier over β."""

    moments: Array
    dual: Array
    penalty: float
    keys: Indices
    weights: Array


class Splitting:
    """The steps on one box, for a quotient whose bottom is constant."""

    def __init__(self, box: Box, quotient: Quotient, start: Start | None) -> None:
        self.box, self.quotient, rows = box, quotient, box.lifted.rows
        self.constant, fixed = float(rows[0, 0]), np.flatnonzero(~box.free)[1:]
        #: Forms of z that vanish on the box, each to within its error.
        self._equal, self._errors = self._centred()[fixed], box.half[fixed]
        self._back = np.linalg.pinv(rows)
        self._face = self._basis(
            null_space(self._equal, 1e-9) if len(fixed) else np.eye(rows.shape[1])
        )
        self.objective = self._back.T @ quotient.top @ self._back
        self.objective[0, 0] = 0.0
        self.scale = float(np.linalg.norm(self.objective)) or 1.0
        self.objective /= self.scale
        none = np.empty(0, dtype=np.intp)
        plain = len(box.cuts(none).constants)
        if start is None:
            zero = np.zeros((box.size, box.size))
            start = Start(zero, zero, 1 / box.size, none, np.zeros(plain))
        self._plain, self.state = plain, start
        self._restate(box.still_free(start.keys), none)

    def _centred(self) -> Array:
        """The rows of s less the middle of the box."""
        rows = self.box.lifted.rows.copy()
        rows[:, 0] -= self.box.middle
        return rows

    def _basis(self, allowed: Array) -> Array:
        """P, of which only the first column has a part along s₀."""
        basis = np.linalg.qr(self.box.lifted.rows @ allowed)[0]
        return np.asarray(basis @ np.linalg.qr(basis[:1].T, mode="complete")[0])

    def _restate(self, kept: Indices, new: Indices) -> None:
        """Go on with some of the triangles in use, and some new ones."""
        state, plain = self.state, self._plain
        weights = np.concatenate(
            [state.weights[:plain], state.weights[plain + kept], np.zeros(len(new))]
        )
        self.state = replace(state, keys=np.append(state.keys[kept], new), weights=weights)
        self._cuts = self.box.cuts(self.state.keys)

    @property
    def is_empty(self) -> bool:
        """Whether some sum of the fixed variables' equations provably says 1 = 0."""
        if not len(self._equal):
            return False
        one = np.eye(1, self._equal.shape[1])[0]
        weights = np.linalg.lstsq(self._equal.T, one, rcond=1e-9)[0]
        left = np.linalg.norm(weights @ self._equal - one) * math.sqrt(self.box.lifted.trace)
        sizes = self._errors + rounding_bound(len(weights)) * np.abs(self._equal).sum(axis=1)
        return bool(left + np.abs(weights) @ sizes < 0.5)

    def advance(self, options: Options) -> None:
        """Take some steps, and then adapt β and the cuts."""
        state, face = self.state, self._face
        x, dual, weights = state.moments, state.dual, state.weights.copy()
        pull, whole = self.objective / state.penalty, face.shape[1] == len(face)
        for _ in range(_STEPS):
            y = x + pull - dual
            sweep(y, *self._cuts, weights)
            y[0, 0] = self.constant**2
            before, dual = x, dual + x + _OVER_RELAXED * (y - x)
            values, vectors, _ = lapack.dsyevd(dual if whole else face.T @ dual @ face)
            root = vectors[:, values > 0] * np.sqrt(values[values > 0])
            root = root if whole else face @ root
            x = root @ root.T
            dual -= x
            if options.expired:
                break
        # β grows if the two copies differ by more than the steps move them.
        balance = np.linalg.norm(y - x) / (np.linalg.norm(x - before) + 1e-300)
        growth = float(np.clip(balance**0.25, 0.7, 1.4))
        growth = (
            float(np.clip(growth * state.penalty, 1 / _LEEWAY / len(x), _LEEWAY / len(x)))
            / state.penalty
        )
        self.state = Start(x, dual / growth, state.penalty * growth, state.keys, weights / growth)
        kept = np.flatnonzero(weights[self._plain :] > 0)
        self._restate(kept, self.box.violated(y, state.keys[kept], _NEW * len(y)))

    @property
    def moments(self) -> Array:
        """The relaxed zzᵀ."""
        return np.asarray(self._back @ self.state.moments @ self._back.T)

    @property
    def estimate(self) -> float:
        """The objective at X, which tends to the relaxation's value from either side."""
        top, bottom, _ = self.quotient
        moments = self.moments
        return float(np.vdot(top, moments) / max(float(np.vdot(bottom, moments)), 1e-300))

    def bound(self) -> float:
        """The proved bound that the multipliers give."""
        box, state, (top, bottom, _) = self.box, self.state, self.quotient
        rows, weights = box.lifted.rows, state.weights * state.penalty * self.scale
        summed, sizes = self._cuts.summed(weights, box.size, self.constant)
        added, sizes = rows.T @ summed @ rows, np.abs(rows).T @ sizes @ np.abs(rows)
        level, multiplier = self._on_the_ball(top + added)
        centred, square = self._centred()[1:], float(box.half[1:] @ box.half[1:])
        added -= multiplier * centred.T @ centred
        sizes += multiplier * np.abs(centred).T @ np.abs(centred)
        added[0, 0] += multiplier * square
        sizes[0, 0] += multiplier * square
        # No entry is a sum of more terms than there are cuts on it, and products with the rows.
        terms = int(np.bincount(self._cuts.entries[self._cuts.coefficients != 0]).max())
        rounding = rounding_bound(terms + 2 * box.size) * float(np.linalg.norm(sizes))
        rounding += rounding_bound(len(weights)) * sizes[0, 0] / box.lifted.trace
        if len(self._equal):
            added, more = self._with_equalities(level, added)
            rounding += more
        return proved(self.quotient, level / bottom[0, 0], added, rounding, box.lifted.trace)

    def _on_the_ball(self, lagrangian: Array) -> tuple[float, float]:
        """A quadratic's maximum where ‖s − middle‖ ≤ ‖half‖, and the multiplier of that side."""
        box, along = self.box, self._face[:, 1:]
        origin = self._face[:, 0] * self.constant / (self._face[0, 0] or 1e-100)
        centre = origin + along @ ((box.middle - origin) @ along)
        square = float(box.half[1:] @ box.half[1:])
        square = max(square - float(np.sum((centre - box.middle) ** 2)), 1e-9 * square)
        chart = self._back @ np.column_stack([centre, math.sqrt(square) * along])
        gram = chart.T @ lagrangian @ chart
        if len(gram) == 1 or not np.abs(gram).max() < 1e100:
            return float(gram[0, 0]), 0.0
        point, _, level = secular.maximize(
            (gram + gram.T) / 2, 0.0, np.eye(1, len(gram) - 1)[0], NO_CUT
        )
        return level, max(0.0, float((gram[0, 1:] + point @ gram[1:, 1:]) @ point)) / square

    def _with_equalities(self, level: float, added: Array) -> tuple[Array, float]:
        """Add multiples of the fixed variables' equations E·z = 0, so that S is zero off the face.

        With that comes the most that those terms can be off zero, per unit of the trace.
        """
        slack, inverse = -self.quotient.top - added, np.linalg.pinv(self._equal, 1e-9)
        slack[0, 0] += level
        forms = inverse.T @ slack @ (np.eye(len(slack)) - inverse @ self._equal / 2)
        half = self._equal.T @ forms
        sizes = self._errors + rounding_bound(len(forms)) * np.linalg.norm(self._equal, axis=1)
        return added + half + half.T, 2 * float(sizes @ np.linalg.norm(forms, axis=1))
