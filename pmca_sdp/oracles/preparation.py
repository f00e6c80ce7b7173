"""From a declared set to a prepared one: non-empty, bounded, free of linear equalities, scaled."""

import time
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.model.arrays import Array, Indices
from pmca_sdp.model.errors import InputError
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import EPS, gamma
from pmca_sdp.model.sets import ArmSet
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles.bounding import Box, outer_box, tight_box
from pmca_sdp.oracles.equalities import (
    branched_equalities,
    combined_equalities,
    eliminate,
    squared_equalities,
    stated_equalities,
    tangent_equalities,
)
from pmca_sdp.oracles.finite import Finite
from pmca_sdp.oracles.geometry import Geometry
from pmca_sdp.oracles.monomials import as_gram
from pmca_sdp.oracles.objectives import Goal, best_of
from pmca_sdp.oracles.recognition import as_ball
from pmca_sdp.oracles.region import Region
from pmca_sdp.oracles.search import distinct, feasible_near, local_maxima
from pmca_sdp.oracles.system import EmptyError, System, pull_system
from pmca_sdp.oracles.units import declared_bounds, first_frame

# Preparation has its own clock: without it there is no interval to return at the time limit.
_SECONDS = 60.0
_DIAGNOSIS_SECONDS = 10.0
# A direction narrower than this share of the variables' scales counts as an equality.
_FLAT = 1e-13
_THIN = 0.02

_prepared: WeakKeyDictionary[ArmSet, Geometry] = WeakKeyDictionary()


class _UnboundedError(Exception):
    """No bound was proved for the variables `moving`."""

    def __init__(self, moving: Indices) -> None:
        self.moving = moving


class _UndecidedError(Exception):
    """No point was found, and no proof that there is none."""


def prepare(arms: ArmSet) -> Geometry:
    """The set with its oracles. The work is done once for each set."""
    geometry = _prepared.get(arms)
    if geometry is None:
        geometry = _prepared[arms] = _prepare(arms)
    return geometry


def _prepare(arms: ArmSet) -> Geometry:
    if arms.points is not None:
        return Finite(arms.points)
    try:
        return _Preparation(arms.constraints, arms.dim, _SECONDS).run(
            multilinear=arms.features == "interactions"
        )
    except EmptyError:
        labels = [constraint.label for constraint in _conflict(arms.constraints, arms.dim)]
        cause = f"no point meets {labels[0]}"
        if len(labels) > 1:
            cause = "these constraints conflict: " + "; ".join(labels)
        raise InputError(f"{arms._key}: the set is empty; {cause}") from None
    except _UnboundedError as error:
        names = ", ".join(np.array(arms.variables)[error.moving][:10])
        raise InputError(
            f"{arms._key}: the set is unbounded in {names}, or no bound there could be proved; "
            "add a lower and an upper bound to the constraints"
        ) from None
    except _UndecidedError:
        raise InputError(
            f"{arms._key}: the set is empty, or so degenerate that rounding decides which points "
            "meet all the constraints; state any implied equality as one, or widen the set"
        ) from None


def _conflict(constraints: Sequence[Constraint], dim: int) -> list[Constraint]:
    """Drop each constraint in turn, and leave it out if the rest still conflict."""
    kept, deadline = list(constraints), time.monotonic() + _DIAGNOSIS_SECONDS
    for constraint in constraints:
        rest = [other for other in kept if other is not constraint]
        seconds = deadline - time.monotonic()
        if not rest or seconds <= 0:
            break
        try:
            _Preparation(rest, dim, seconds / 3).run(until_found=True)
        except EmptyError:
            kept = rest
        except (_UnboundedError, _UndecidedError):
            pass
    return kept


class _Preparation:
    """Refine a frame until the set fills its unit box in every direction."""

    def __init__(self, constraints: Sequence[Constraint], dim: int, seconds: float) -> None:
        self.constraints, self.settings = constraints, Settings.start(time_limit=seconds)
        self.frame = first_frame(constraints, dim)
        self.scale = self.frame.widths
        self.box: Box = (np.full(dim, -np.inf), np.full(dim, np.inf))
        self.known = np.empty((0, dim))
        self.rng = np.random.default_rng(0)

    def run(self, until_found: bool = False, multilinear: bool = False) -> Geometry:
        tried_ball, turns = -1, 0
        for _ in range(40):
            radius = np.sqrt(max(self.frame.dim, 1)) if np.isfinite(self.box).all() else 1.0
            system = pull_system(self.constraints, self.frame, radius)
            if self.frame.dim == 0:
                return self._single_point()
            if self._eliminate(stated_equalities(system)):
                continue
            if self._eliminate(*combined_equalities(system)):
                continue
            if tried_ball != self.frame.dim:
                tried_ball = self.frame.dim
                if (ball := as_ball(self.constraints, self.frame, system)) is not None:
                    return ball
            if self._eliminate(*tangent_equalities(system, self.settings)):
                continue
            if self._fit(self._bounded(system)):
                continue
            anchors = self._anchors(system)
            if not until_found:
                suspects = _flat_rows(anchors)
                if self._eliminate(*squared_equalities(system, suspects)):
                    continue
                if self._eliminate(*branched_equalities(system, suspects, self.settings)):
                    continue
                if self._fit(tight_box(system, anchors, self.settings, nodes=8 * turns + 1)):
                    continue
                if turns < 3 and self._turn(anchors):
                    turns += 1
                    continue
            region = Region(self.frame, system, anchors, 0.0, self.constraints, multilinear)
            return _roots(region) if region.dim == 1 and system.equalities else region
        raise _UndecidedError

    def _single_point(self) -> Finite:
        point = self.frame.origin
        for end in declared_bounds(self.constraints, len(point)):
            near = 4 * self.frame.drift + _FLAT * self.scale
            point = np.where(np.abs(point - end) <= near, end, point)
        return Finite(point[None])

    def _bounded(self, system: System) -> Box:
        box = outer_box(system, self.box, self.settings)
        endless = ~np.isfinite(box).all(axis=0)
        if endless.any():
            raise _UnboundedError(np.flatnonzero(self.frame.axes[:, endless].any(axis=1)))
        return box

    def _eliminate(self, rows: Array, error: float = 0.0) -> bool:
        """Drop a variable for each of these equalities. True if there were any."""
        if len(rows):
            self.frame, free = eliminate(self.frame, rows, error)
            self.box = (self.box[0][free], self.box[1][free])
        return len(rows) > 0

    def _fit(self, box: Box) -> bool:
        """Move the frame so that `box` is the unit box, unless it nearly is. True if it moved."""
        center, half = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
        frame, n = self.frame, self.frame.dim
        negligible = _FLAT * self.scale + 16 * EPS * np.abs(frame.to_user(center))
        flat = np.all(np.abs(frame.axes) * half <= negligible[:, None], axis=0)
        if flat.any():
            self.box = box
            self.frame = replace(
                frame, drift=frame.drift + np.abs(frame.axes[:, flat]) @ half[flat]
            )
            self._eliminate(np.column_stack([-center, np.eye(n)])[flat])
            return True
        if np.abs(box).max() <= 1 and half.min() > 0.8:
            return False
        self._move(center, np.eye(n), half)
        return True

    def _move(self, center: Array, rotation: Array, half: Array) -> None:
        """Take as the unit box the one with these half-widths along the rotation's columns."""
        moved = self.frame.then(center, rotation * half, rotation.T / half[:, None])
        # Rounding shifts the new frame a little, and the box must still hold the set.
        half = half * (1 + 2 * moved.resolution + gamma(len(half)) * moved.condition)
        self.frame = self.frame.then(center, rotation * half, rotation.T / half[:, None])
        self.box = (-np.ones(len(half)), np.ones(len(half)))

    def _anchors(self, system: System) -> Array:
        """Points of the set, including the furthest found along each principal axis."""
        n = system.dim
        starts = self.rng.uniform(-1, 1, (min(40 + 8 * n, 2 * n + 100), n))
        remembered = self.frame.from_user(self.known)[0]
        points = feasible_near(
            system, np.vstack([remembered, np.zeros(n), starts, np.sign(starts)])
        )
        if len(points) == 0:
            points = self._search(system)
        if np.any(np.count_nonzero(system.rows[:, 1:], axis=1) > 1) or len(system.grams):
            for directions in (np.eye(n), None):
                axes = _principal_axes(points)[1] if directions is None else directions
                for axis in np.vstack([axes, -axes])[:200]:
                    gram = as_gram(np.append(0.0, axis), n, 1)
                    start = best_of(gram, points).point[None]
                    points = np.vstack([local_maxima(system, gram, start, self.settings), points])
        mentioned = system.rows[:, 1:].any(axis=0) | system.grams[:, 1:].any(axis=(0, 2))
        if not mentioned.all() or np.abs(points).max() > 1.01:
            # The sides that proved the unit box have since been lost in rounding.
            raise _UndecidedError
        points = distinct(points, 1e-9)
        self.known = self.frame.to_user(points[:20])
        return points

    def _search(self, system: System) -> Array:
        """One point by branch and bound, which otherwise proves that there is none."""
        from pmca_sdp.oracles.branching import branch_and_bound

        tight_box(system, np.empty((0, system.dim)), self.settings.share(0.3))
        gram = as_gram(np.append(0.0, np.ones(system.dim)), system.dim, 1)
        found = branch_and_bound(system, gram, None, Goal(above=-1e300), self.settings.share(0.5))
        if found.bound == -np.inf:
            raise EmptyError
        if found.value == -np.inf:
            raise _UndecidedError
        return found.point[None]

    def _turn(self, anchors: Array) -> bool:
        """Turn to the anchors' principal axes if the set is thin along one. True if it turned."""
        spreads, axes = _principal_axes(anchors)
        if spreads.min() > _THIN:
            return False
        # The margin keeps the old box within the new one through the rounding of the rotation.
        self._move(np.zeros(len(axes)), axes.T, np.abs(axes).sum(axis=1) * (1 + 1e-9))
        return True


def _roots(region: Region) -> Geometry:
    """A quadratic equality in one variable leaves at most two points, which are then listed."""
    gram = region.system.grams[region.system.equalities[0][0]]
    roots = np.roots([gram[1, 1], 2 * gram[0, 1], gram[0, 0]]).real.astype(np.float64)
    points = distinct(feasible_near(region.system, roots[:, None]), 1e-9)
    if len(points) < 2:
        return region
    settings = region.to_user(points)
    doubt = region.slack + region.uncertainty(points, settings) + region.frame.resolution
    return Finite(settings, doubt * float(np.linalg.norm(region.frame.axes)))


def _flat_rows(points: Array) -> Array:
    """Rows r with r·(1, u) ≈ 0 at every point."""
    spreads, axes = _principal_axes(points)
    axes = axes[spreads < 1e-6]
    return np.column_stack([-axes @ points.mean(axis=0), axes])


def _principal_axes(points: Array) -> tuple[Array, Array]:
    """The half-width of the points along each principal axis, and those axes as rows."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=len(points) < points.shape[1])[2]
    return np.ptp(centred @ axes.T, axis=0) / 2, axes
