"""Fitting a frame to any set of constraints, until the set fills its unit box in every direction.

The frame always holds the set. A direction is given up only for an equality that is stated or
proved exactly, or else because floats cannot resolve it, and then the result says so.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pmca_sdp.numerics.rounding import EPS, rounding_bound
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.lagrange.ellipsoid import enclosing_ellipsoid
from pmca_sdp.oracles.prepare.anchors import find_anchors, principal_axes, search_point, spread_out
from pmca_sdp.oracles.prepare.enclosure import Enclosure, common, everything
from pmca_sdp.oracles.prepare.recognition import as_ball
from pmca_sdp.oracles.region.bounding_box import tight_box
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import ROUNDINGS
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.frame import NARROWEST, Box, Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.nearest import feasible_near
from pmca_sdp.sets.region.propagation import contract
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.system import System, pull_system
from pmca_sdp.sets.typed.deduction import deduced, isolated
from pmca_sdp.sets.typed.equalities import frame_on
from pmca_sdp.sets.typed.relations import Relations
from pmca_sdp.sets.typed.units import guess_frame

_ROUNDS = 100
# Above this dimension no bound needs a tight box, so a set that is not thin keeps its first frame.
_LARGEST_TIGHTENED = 10
# An ellipsoid around a thin set is a better frame if an axis shrinks to this share.
_ROUNDED = 0.5
# Shares of the frame: a set this thin gets a turned frame, and one this flat a search for a proof.
_THIN, _FLAT = 0.02, 1e-4
# A frame that has narrowed this much is made anew, which sheds the rounding of the old one.
_NARROWED = 8.0
# The seconds for a proof while the frame can still improve, and for the last attempt.
_BRIEFLY, _AT_LENGTH = 0.5, 30.0


class UnboundedError(Exception):
    """No bound was proved for the variables `endless`."""

    def __init__(self, endless: Mask) -> None:
        self.endless = endless


class UndecidedError(Exception):
    """No point was found, and no proof that there is none."""


class Fitting:
    """The work on one set. Steps that only improve the frame end with `wanted`, others `needed`."""

    def __init__(
        self, constraints: Sequence[Constraint], dim: int, needed: Options, wanted: Options
    ) -> None:
        self.constraints, self.needed, self.wanted = list(constraints), needed, wanted
        self.box, self.known = everything(dim), np.empty((0, dim))
        self.rng = np.random.default_rng(0)
        self._relations: Relations | None = None
        self.fresh, self.flattened, self.searched, self.turns = True, False, False, 0
        self.roundings = 0
        self._begin()

    def run(self, until_found: bool = False, multilinear: bool = False) -> Geometry:
        """The prepared set. With `until_found`, the first one that has a point."""
        for _ in range(_ROUNDS):
            if self.needed.expired:
                break
            if (geometry := self._round(until_found, multilinear)) is not None:
                geometry.constraints = tuple(self.constraints)
                geometry.in_doubt |= self.flattened
                return geometry
        raise UndecidedError

    def _round(self, until_found: bool, multilinear: bool) -> Geometry | None:
        """Take one step. None if it changed the frame, or the constraints."""
        frame, n = self.frame, self.frame.dim
        system, blurred = pull_system(self.sides, frame, math.sqrt(n), typed=True).near()
        if n == 0:
            return None if blurred and self._deduce(_AT_LENGTH) else Finite(frame.origin[None])
        if (unresolved := self._unresolved()).any():
            if not self._deduce(_AT_LENGTH, thin=True):
                self._flatten(unresolved)
            return None
        if self.fresh and not self.flattened:
            self.fresh, ball = False, as_ball(self.sides, frame)
            # A ball keeps the rounding of the frame that it came from, where that has a plane.
            if ball is not None and np.all(
                frame.plane_error <= _NARROWED * self._rounding(ball.frame)
            ):
                return ball
        if self._fit(contract(system, -np.ones(n), np.ones(n))):
            return None
        anchors = find_anchors(system, frame.from_user(self.known)[0], self.rng, self.wanted)
        if n > _LARGEST_TIGHTENED and not blurred:
            if (
                len(anchors) > n
                and principal_axes(anchors)[0].min() > _THIN
                and not self._repeats(system)
            ):
                return self._region(anchors, multilinear)
            if self._round_off(system):
                return None
        if len(anchors):
            anchors = spread_out(system, anchors, self.wanted)
            self.known = frame.to_user(anchors)
        if not (until_found and len(anchors)):
            suspect = blurred or self._is_suspect(system, anchors)
            if suspect and self._deduce(_BRIEFLY):
                return None
            effort = self.wanted if len(anchors) else self.needed.share(0.3)
            if self._fit(tight_box(system, anchors, effort, nodes=8 * self.turns + 1)):
                return None
            if suspect and self._deduce(_AT_LENGTH):
                return None
            if len(anchors) == 0:
                self.known = frame.to_user(search_point(system, self.needed.share(0.5)))
                if len(self.known) == 0 or self.searched:
                    raise UndecidedError
                self.searched = True
                return None
            if self._turn(anchors):
                return None
        return self._region(anchors, multilinear)

    def _begin(self) -> None:
        """Make a frame for the box, from the constraints as they now stand."""
        enclosure = Enclosure(self.constraints, len(self.box[0]))
        self.box = enclosure.within(self.box, self.needed.share(0.7))
        if (endless := ~np.isfinite(self.box).all(axis=0)).any():
            self.frame, reached = guess_frame(self.constraints, self.box)
            if not self._deduce(_BRIEFLY if reached else _AT_LENGTH):
                raise UnboundedError(np.asarray(endless))
            return
        self.frame, self.sides = frame_on(self.box, self.constraints)
        self.fresh, self.flattened, self.searched, self.turns = True, False, False, 0

    def _deduce(self, seconds: float, thin: bool = False) -> bool:
        """Look for exact consequences of the constraints, and begin again on any. True if so."""
        frame, options = self.frame, self.needed.at_most(seconds)
        before = self._relations or Relations.of(self.constraints, frame.widths)
        within = np.all((self.box[0] <= self.known) & (self.known <= self.box[1]), axis=1)
        points = self.known[within] if within.any() else frame.origin[None]
        after = deduced(replace(before, widths=frame.widths), points, options)
        if thin and len(after.fixed) == len(before.fixed):
            after = isolated(after, frame.origin)
        changed = self._relations is None or after.progress > before.progress
        if changed:
            self._relations, self.constraints = after, after.constraints()
            self._begin()
        return changed

    def _is_suspect(self, system: System, anchors: Array) -> bool:
        """Whether the constraints may imply an equality, or repeat one."""
        if len(anchors) == 0 or self._repeats(system):
            return True
        return not self.wanted.expired and principal_axes(anchors)[0].min() < _FLAT

    def _repeats(self, system: System) -> bool:
        """Whether the curved equalities are several, or one that was not stated."""
        return len(system.equalities) > min(sum(c.is_equality for c in self.sides), 1)

    def _round_off(self, system: System) -> bool:
        """Move the frame onto an ellipsoid around the set, if it is far smaller. True if so."""
        found = None if self.roundings >= 3 else enclosing_ellipsoid(system, self.wanted)
        if found is None or found[2].min() > _ROUNDED:
            return False
        self.roundings += 1
        self._move(*found)
        return True

    @staticmethod
    def _rounding(frame: Frame) -> Array:
        return rounding_bound(frame.dim) * (np.abs(frame.origin) + frame.reach) + NARROWEST

    def _unresolved(self) -> Mask:
        frame = self.frame
        rounding = EPS * (np.abs(frame.origin) + frame.reach) + frame.plane_error + NARROWEST
        unresolved: Mask = np.all(np.abs(frame.axes) <= ROUNDINGS * rounding[:, None], axis=0)
        return unresolved

    def _flatten(self, axes: Mask) -> None:
        """Give up directions that floats cannot resolve. The drift keeps the set in the frame."""
        frame = self.frame
        plane_error = frame.plane_error + np.abs(frame.axes[:, axes]).sum(axis=1)
        self.frame = Frame(frame.origin, frame.axes[:, ~axes], frame.inverse[~axes], plane_error)
        self.flattened = True

    def _fit(self, box: Box) -> bool:
        """Move the frame so that `box` is the unit box, unless it nearly is. True if it moved."""
        center, half = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
        if (half + 2 * self.frame.resolution).min() > 0.8:
            return False
        hull = common(self.box, self.frame.hull(box))
        if np.any(_NARROWED * (hull[1] - hull[0]) < self.box[1] - self.box[0] - NARROWEST):
            self.box = hull
            self._begin()
        else:
            self._move(center, np.eye(len(half)), half)
        return True

    def _turn(self, anchors: Array) -> bool:
        """Turn to the anchors' principal axes if the set is thin along one. True if it turned."""
        spreads, axes = principal_axes(anchors)
        if spreads.min() > _THIN or self.turns >= 3 or self.wanted.expired:
            return False
        self.turns += 1
        self._move(np.zeros(len(axes)), axes.T, np.abs(axes).sum(axis=1))
        return True

    def _move(self, center: Array, rotation: Array, half: Array) -> None:
        """Take as the unit box the one with these half-widths along the rotation's columns."""
        frame = self.frame
        # Rounding shifts the new frame a little, and the box must still hold the set.
        slip = rounding_bound(frame.dim) * (
            np.abs(frame.origin) * 2 / (frame.dim + 16) + frame.reach
        )
        half = half + np.abs(rotation.T @ frame.inverse) @ slip
        self.frame = frame.then(center, rotation * half, rotation.T / half[:, None])

    def _region(self, anchors: Array, multilinear: bool) -> Geometry:
        """The set in the fitted frame, with the constraints' numbers now taken as floats."""
        frame = self.frame
        system, blurred = pull_system(self.sides, frame, math.sqrt(frame.dim)).near()
        points = feasible_near(system, anchors)
        if len(points) == 0 or np.abs(points).max() > 1.01:
            raise UndecidedError
        region = Region(frame, system, points, 0.0, self.constraints, multilinear)
        region.in_doubt = blurred
        return _roots(region) if frame.dim == 1 and not blurred else region


def _roots(region: Region) -> Geometry:
    """A quadratic equality in one variable leaves at most two points, which are then listed."""
    stated = any(c.is_equality and c.function.A is not None for c in region.constraints)
    if not stated or not region.system.equalities:
        return region
    gram = region.system.grams[region.system.equalities[0][0]]
    roots = np.roots([gram[1, 1], 2 * gram[0, 1], gram[0, 0]]).real.astype(np.float64)
    points = distinct(feasible_near(region.system, roots[:, None]), 1e-9)
    if len(points) < 2:
        return region
    settings = region.members(points)[0]
    doubt = region.set_error + region.uncertainty(points, settings) + region.frame.resolution
    if not math.isfinite(doubt):
        return region
    return Finite(settings, doubt * float(np.linalg.norm(region.frame.axes)))
