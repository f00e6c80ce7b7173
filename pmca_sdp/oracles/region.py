"""Any compact set of quadratic constraints, inside the unit box."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.quadratic import Constraint
from pmca_sdp.model.rounding import gamma
from pmca_sdp.model.settings import Settings
from pmca_sdp.oracles import polytope
from pmca_sdp.oracles.finite import highest, maximize_among
from pmca_sdp.oracles.frame import Frame
from pmca_sdp.oracles.geometry import Geometry
from pmca_sdp.oracles.membership import meets_exactly, sensitivity, side_errors
from pmca_sdp.oracles.monomials import as_gram, coefficients
from pmca_sdp.oracles.nearest import restore_all
from pmca_sdp.oracles.objectives import Goal, Objective, Optimum, Score, best_of
from pmca_sdp.oracles.sampling import sample_system
from pmca_sdp.oracles.search import distinct, feasible_near, local_maxima
from pmca_sdp.oracles.system import System
from pmca_sdp.oracles.units import declared_bounds


class Region(Geometry):
    """The points of `system`, which is `constraints` in the frame. `anchors` are some of them."""

    def __init__(
        self,
        frame: Frame,
        system: System,
        anchors: Array,
        slack: float = 0.0,
        constraints: Sequence[Constraint] = (),
        multilinear: bool = False,
    ) -> None:
        """`multilinear` promises that no score will have the square of a variable x."""
        self._multilinear = multilinear
        self.frame, self.system, self.anchors = frame, system, anchors
        self._constraints = constraints
        self._bounds = declared_bounds(constraints, len(frame.origin))
        self.radius = math.sqrt(frame.dim)
        self._sensitivity = max(sensitivity(system, point) for point in anchors[:60])
        self.slack = max(slack, float(side_errors(system).max()))
        if self.is_polytope:
            # Relaxations allow for the sides' errors themselves. A list of vertices does not.
            self.slack = max(self.slack, self._sensitivity)

    @property
    def tolerance(self) -> float:
        return super().tolerance + 16 * max(0.0, self._sensitivity - self.slack)

    def uncertainty(self, points: Array, settings: Array) -> float:
        worst = 0.0
        for point, setting in zip(points, settings, strict=True):
            more = sensitivity(self.system, point) - self.slack
            if more > worst and (
                more < 100 * self.slack or not meets_exactly(self._constraints, setting)
            ):
                worst = more
        return worst

    @property
    def is_polytope(self) -> bool:
        """Whether every side is linear."""
        return len(self.system.grams) == 0

    @cached_property
    def vertices(self) -> Array | None:
        """A polytope's vertices, while they are few."""
        if not self.is_polytope:
            return None
        found = polytope.vertices(self.system.rows, self.anchors.mean(axis=0))
        if found is None:
            return None
        # Points that pass for vertices only by the tolerance move onto the set.
        found = self.project(found)
        return None if np.isnan(found).any() else distinct(found, 1e-11)

    def corners(self, degree: int) -> Array | None:
        if degree == 1:
            return self.vertices
        # On a box such a score is quasi-convex along each axis, which is enough.
        upright = np.count_nonzero(self.frame.axes, axis=1).max() <= 1
        upright = upright and np.count_nonzero(self.frame.axes, axis=0).max() <= 1
        return self.vertices if self._multilinear and upright and self._box is not None else None

    def maximize(
        self, objective: Objective, goal: Goal, settings: Settings, hints: Array | None = None
    ) -> Optimum:
        if not settings.sdp and (exact := self._short_cut(objective)) is not None:
            return exact
        from pmca_sdp.oracles.branching import branch_and_bound

        starts = np.empty((0, self.dim)) if hints is None else hints
        best = best_of(objective, self.peaks(objective, starts, settings))
        if not settings.sdp and self.is_polytope and _is_linear(objective):
            from pmca_sdp.oracles.bounding import linear_bound

            assert not isinstance(objective, Score)
            bound = objective[0, 0] + linear_bound(self.system, 2 * objective[0, 1:])
            if goal.met(best.value, bound):
                return best.bounded_by(bound + gamma(1) * abs(objective[0, 0]))
        return branch_and_bound(self.system, objective, best, goal, settings)

    def _short_cut(self, objective: Objective) -> Optimum | None:
        if not self.is_polytope:
            return None
        if isinstance(objective, Score):
            corners = self.corners(objective.degree)
            return None if corners is None else maximize_among(objective, corners, self.radius)
        # On a box, convexity along each axis is enough.
        square = objective[1:, 1:]
        curvatures = np.linalg.eigvalsh(square) if self._box is None else np.diag(square)
        curvature = float(curvatures.min())
        margin = polytope.face_margin(objective)
        if curvature >= -margin and self.vertices is not None:
            found = maximize_among(objective, self.vertices, self.radius)
            return found.bounded_by(found.bound + 4 * self.dim * max(0.0, -curvature))
        candidates = polytope.face_maxima(self.system.rows, objective)
        if candidates is None or len(points := feasible_near(self.system, candidates)) == 0:
            return None
        bound = maximize_among(objective, candidates, self.radius).bound + 4 * self.dim * margin
        return best_of(objective, points).bounded_by(bound)

    def peaks(self, objective: Objective, starts: Array, settings: Settings) -> Array:
        count = 20 + 2 * self.dim
        if isinstance(objective, Score) and (corners := self.corners(objective.degree)) is not None:
            return highest(objective, corners, count)
        cloud = self._cloud
        if isinstance(objective, Score) and objective.is_convex and self._box is not None:
            starts = np.vstack([highest(objective, starts, 4 * count), cloud[: 4 * count]])
            corners = distinct(polytope.climb_corners(objective, *self._box, starts), 1e-7)
            return highest(objective, corners, count)
        # The best of the cloud crowd round one peak, so some of the rest start a climb too.
        turn = int(abs(hash(best_of(objective, cloud[:8]).value))) % len(cloud)
        others = np.roll(cloud, turn, axis=0)[:count]
        starts = np.vstack(
            [highest(objective, starts, 4 * count), highest(objective, cloud, count)]
        )
        found = local_maxima(self.system, objective, np.vstack([starts, others]), settings)
        return distinct(found, 1e-7)

    @cached_property
    def _box(self) -> tuple[Array, Array] | None:
        return polytope.box_ends(self.system.rows) if self.is_polytope else None

    @cached_property
    def _cloud(self) -> Array:
        rng = np.random.default_rng(0)
        count = 1000 if self.dim <= 60 else 50
        points = np.vstack([self.anchors, self.outline(count, rng), self.sample(count // 2, rng)])
        return rng.permutation(distinct(points, 1e-7))

    def project(self, points: Array) -> Array:
        system = self.system
        moved, reached = restore_all(system.rows, system.grams, np.array(points, order="C"))
        return np.where(reached[:, None] > 0, moved, np.nan)

    def to_user(self, points: Array) -> Array:
        settings = self.frame.to_user(points)
        for end in self._bounds:
            # A point on a declared bound should print as that bound, and never fall outside it.
            near = self.frame.widths * (self.slack + gamma(self.dim)) * 4 + self.frame.drift
            near = near + 2 * np.spacing(np.abs(self.frame.origin))
            settings = np.where(np.abs(settings - end) <= near, end, settings)
        if self._constraints and self._sensitivity > 100 * self.slack:
            for point, setting in zip(np.atleast_2d(points), np.atleast_2d(settings), strict=True):
                self._sharpen(point, setting)
        return settings

    def _sharpen(self, point: Array, setting: Array) -> None:
        """Round a setting at a cusp or an apex, in place, if that puts it exactly in the set."""
        doubt = sensitivity(self.system, point)
        if doubt > 100 * self.slack:
            widths = np.where(self.frame.widths > 0, self.frame.widths, 1e-20)
            digits = -np.ceil(np.log10(4 * doubt * widths)).astype(int)
            rounded = np.array(list(map(round, setting.tolist(), digits.tolist())))
            if meets_exactly(self._constraints, rounded):
                setting[:] = rounded

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return sample_system(self.system, self.anchors, count, rng)

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        # Seen from far away the nearest point is a corner, and from nearby it is on a face.
        reach = np.exp(rng.uniform(0.0, 2.0, (count, 1)))
        starts = rng.uniform(-1, 1, (count, self.dim))
        starts *= reach / np.abs(starts).max(axis=1, keepdims=True)
        corners = self.vertices if 2**self.dim <= 4 * count else None
        known = self.anchors if corners is None or len(corners) > count else corners
        return np.vstack([known, feasible_near(self.system, starts)])

    def spans(self, form: Array, degree: int, settings: Settings) -> Array | None:
        size = float(np.linalg.norm(form))
        if degree == 2 and self.system.equalities:
            known = coefficients(self.system.grams[[i for i, _ in self.system.equalities]], 2).T
            left_over = form - known @ np.linalg.lstsq(known, form, rcond=1e-10)[0]
            if np.linalg.norm(left_over) <= 10 * size * self.tolerance:
                return None
        limit = 1e-9 * size
        gram, goal = as_gram(form, self.dim, degree), Goal(below=limit, above=limit, nodes=200)
        ends = [self.maximize(sign * gram, goal, settings) for sign in (1.0, -1.0)]
        if all(end.bound <= limit and end.value <= limit / 1000 for end in ends):
            return None
        return np.array([end.point for end in ends])


def _is_linear(objective: Objective) -> bool:
    return not isinstance(objective, Score) and not objective[1:, 1:].any()
