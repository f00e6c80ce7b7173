"""The features at which a run counts, for learners and studies alike.

The arms say nothing of the response off their equalities. So a run that just misses one, as the
mixture 0.33, 0.33, 0.33 does, is moved onto it. Otherwise the response's level, which may dwarf its
changes, would leak into the slopes, and the miss would pass for information about them.
"""

import math

import numpy as np

from pmca_sdp.numerics.compiled import compiled
from pmca_sdp.numerics.dense import apply, dot
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import SAME_SETTING
from pmca_sdp.sets.monomials import monomials

# In coded units, a run is on an equality up to the first of these, and near it up to the second.
_ON, _NEAR = 1e-12, 0.1
# Features this many times their size on the arms would leave the other runs no digits in the fit.
_FURTHEST = 1e8
_STEPS = 40


class Placement:
    """The equalities of the arms, in the coded variables z = (1, x̂) and the coded features φ̂."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self._space, coding, geometry = space, space.coding, space.arms.geometry
        frame = geometry.frame
        normals = _complement(frame.axes / coding.scale[:, None])
        #: Rows with plane·z = 0 on the arms, which measure the distance from their plane.
        self._plane = np.column_stack([normals @ -self._coded(frame.origin)[1:], normals])
        #: Orthonormal rows with outside·φ̂ = 0 on the arms.
        self._outside = _complement(space.coded_whiten.T)
        self._terms, self._show = coding.terms, problem.arms.factors.describe
        #: The equality total·z = 0 that linear features cannot see, such as a mixture's sum.
        self._total = np.zeros(len(coding.scale) + 1)
        #: The arms as z, if they are independent. Any such arms lie in a plane, by no design.
        self._independent: Array | None = None
        if coding.terms.degree == 1 and not coding.terms.has_constant and space.rank > frame.dim:
            listed = None if problem.arms.points is None else geometry.corners(1)
            if listed is not None and len(listed) == space.rank:
                self._independent = self._coded(geometry.to_user(listed))
            else:
                self._total = self._plane[:, 0] @ self._plane
        arrays = (coding.center, coding.scale, space.coded_whiten, self._outside, self._plane)
        self._arrays = tuple(np.array(array, order="C") for array in arrays)

    def features(self, settings: Array) -> Array:
        """ψ for each run."""
        coded = self._expanded(self._onto_curves(self._onto_plane(self._coded(settings))))
        if self._space.arms.degree > 1 and self._terms.has_constant:
            # Whatever is left of a miss must not change the constant.
            constant = self._terms.monomials.index(())
            coded /= 1 - coded @ self._outside.T @ self._outside[:, [constant]]
        return coded @ self._space.coded_whiten.T

    def settled(self, settings: Array) -> Array:
        """Each run where it counts, which is on the arms' equalities."""
        z, coding = self._onto_curves(self._onto_plane(self._coded(settings))), self._space.coding
        return np.asarray(coding.center + z[:, 1:] * coding.scale)

    def of_run(self, setting: Array) -> Array:
        """ψ for one run, quickly if it meets the equalities. Raises if it is unusable."""
        point, miss = _whitened(setting, self._terms.indices, *self._arrays)
        if miss <= _ON:
            return point
        if (unusable := self.unusable(setting[None])) is not None:
            raise InputError(f"x: cannot use a run at {self._show(setting)}: {unusable[1]}")
        return np.array(self.features(setting[None])[0])

    def unusable(self, settings: Array) -> tuple[int, str] | None:
        """The first run about which the model can say nothing, and why."""
        z = self._coded(settings)
        sizes = np.abs(z).max(axis=1)
        if (far := ~(sizes <= _FURTHEST ** (1 / self._space.arms.degree))).any():
            return int(far.argmax()), "it is too far outside the arms to fit; check its units"
        terms = np.maximum(np.abs(z[:, 1:] * self._total[1:]).sum(axis=1), self._total[0])
        off = (self._misses(z) > _NEAR) | (np.abs(z @ self._total) > _NEAR * terms)
        if self._space.arms.degree > 1 and not off.any():
            moved = self._onto_curves(z := self._onto_plane(z))
            off = (np.abs(moved - z).max(axis=1) > _NEAR) | (self._misses(moved) > math.sqrt(_ON))
        if off.any():
            return int(off.argmax()), (
                "it is off the plane or surface that the arms lie in, where the model says "
                "nothing; a mixture's shares must sum to its total, and a factor with few levels "
                "must be at one"
            )
        return None

    def _coded(self, settings: Array) -> Array:
        coding = self._space.coding
        return monomials((settings - coding.center) / coding.scale, 1)

    def _expanded(self, z: Array) -> Array:
        return self._terms(z[:, 1:])

    def _misses(self, z: Array) -> Array:
        return _lengths(self._expanded(z) @ self._outside.T)

    def _onto_plane(self, z: Array) -> Array:
        """Each variable moves in proportion to its size.

        For a mixture, that divides the shares by their sum, so an absent ingredient stays absent.
        """
        coding, normals, z = self._space.coding, self._plane[:, 1:], z.copy()
        for k in np.flatnonzero(_lengths(z @ self._plane.T) > _ON):
            # Among independent arms, a run that is not one of them mistyped counts as it is.
            if (arms := self._independent) is not None and _lengths(
                arms - z[k]
            ).min() > SAME_SETTING:
                continue
            miss = self._plane @ z[k]
            weighted = normals * np.abs(z[k, 1:] + coding.center / coding.scale) / coding.scale
            move = np.linalg.lstsq(weighted @ normals.T, miss)[0] @ weighted
            # Variables at zero cannot move so. The shortest move takes up what they leave, or all
            # of it if the others would have to go far, in coded units and in the user's.
            moves = np.array([move, miss @ normals])
            both = _lengths(moves), _lengths(moves * coding.scale)
            if any(this <= 2 * math.sqrt(len(move)) * shortest for this, shortest in both):
                z[k, 1:] -= move
            z[k, 1:] -= self._plane @ z[k] @ normals
        return z

    def _onto_curves(self, z: Array) -> Array:
        """Damped Gauss–Newton steps, within the plane, to where φ̂ lies in the arms' span."""
        if self._space.arms.degree == 1 or not len(rows := np.flatnonzero(self._misses(z) > _ON)):
            return z
        z = z.copy()
        along = monomials(_complement(self._plane[:, 1:].T), 1)
        along[:, 0] = 0.0
        for _ in range(_STEPS):
            for k in rows:
                miss = self._outside @ self._terms(z[k, 1:])
                slopes = along[:, 1:] @ self._terms.slopes(z[k, 1:]).T @ self._outside.T
                damping = (miss @ miss + 1e-8) * np.eye(len(along))
                z[k] -= np.linalg.solve(slopes @ slopes.T + damping, slopes @ miss) @ along
            if not len(rows := rows[self._misses(z[rows]) > _ON]):
                break
        return z


def _complement(columns: Array) -> Array:
    """Orthonormal rows that span what these independent columns do not."""
    size, rank = columns.shape
    if rank == size:
        return np.empty((0, size))
    return np.asarray(np.linalg.qr(columns, mode="complete")[0][:, rank:].T)


def _lengths(rows: Array) -> Array:
    return np.asarray(np.linalg.norm(rows, axis=1))


@compiled
def _whitened(
    setting: Array,
    indices: Indices,
    center: Array,
    scale: Array,
    whiten: Array,
    outside: Array,
    plane: Array,
) -> tuple[Array, float]:
    """ψ of a setting as it is, and how far it misses the equalities; NaN if it is far out."""
    z = np.ones(len(setting) + 1)
    for i in range(len(setting)):
        z[i + 1] = (setting[i] - center[i]) / scale[i]
    coded = np.ones(len(indices))
    for a in range(len(indices)):
        for i in indices[a]:
            coded[a] *= z[i]
    curved, flat = apply(outside, coded), apply(plane, z)
    miss = math.sqrt(dot(curved, curved) + dot(flat, flat))
    return apply(whiten, coded), miss if dot(z, z) < _FURTHEST else math.nan
