"""Any compact set of quadratic constraints, inside the unit box."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pmca_sdp.conic.program import Block
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.oracles.dinkelbach import through_quadratics
from pmca_sdp.oracles.finite import maximize_among
from pmca_sdp.oracles.local.smooth import Smooth
from pmca_sdp.oracles.objectives import (
    Goal,
    Objective,
    Optimum,
    Peak,
    Ratio,
    Score,
    best_of,
    highest,
)
from pmca_sdp.oracles.region import polytope
from pmca_sdp.oracles.region.bounding_box import linear_bound
from pmca_sdp.oracles.region.branching import LARGEST_SECOND, branch_and_bound
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.oracles.region.subdivision import MOST_COEFFICIENTS, subdivided
from pmca_sdp.problem.algebra.quadratic import Constraint, declared_bounds
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.lookup import Lookup
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import ROUNDINGS, SAME_VERTEX
from pmca_sdp.sets.averages import Means, in_simplices
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.monomials import coefficients, times
from pmca_sdp.sets.nearest import LARGEST_NEWTON, feasible_near, restored
from pmca_sdp.sets.region.sampling import exits, sample_system
from pmca_sdp.sets.region.triangulation import Triangulation
from pmca_sdp.sets.system import System
from pmca_sdp.sets.typed import membership
from pmca_sdp.sets.typed.membership import CLOSE, NEARBY, clear_point

# The most values of a monomial at a node of a quadrature.
_MOST_VALUES = 2e8


class Region(Smooth):
    """The points of `system`, which is `constraints` in the frame. `anchors` are some of them."""

    def __init__(
        self,
        frame: Frame,
        system: System,
        anchors: Array,
        set_error: float = 0.0,
        constraints: Sequence[Constraint] = (),
        multilinear: bool = False,
    ) -> None:
        """`multilinear` promises that no score will have the square of a variable x."""
        self._multilinear = multilinear
        self._given: Lookup | None = None
        self.frame, self.system, self.anchors = frame, system, anchors
        self.constraints = tuple(constraints)
        self._bounds = declared_bounds(constraints, len(frame.origin))
        self.radius = math.sqrt(frame.dim)
        some = anchors[: 60 if frame.dim <= LARGEST_NEWTON else 2]
        self._sensitivity = max(membership.sensitivity(system, point) for point in some)
        self.set_error = max(set_error, float(membership.side_errors(system).max()))
        if self.is_polytope:
            # Relaxations allow for the sides' errors themselves. A list of vertices does not.
            self.set_error = max(self.set_error, self._sensitivity)

    @property
    def tolerance(self) -> float:
        return super().tolerance + ROUNDINGS * max(0.0, self._sensitivity - self.set_error)

    def uncertainty(self, points: Array, settings: Array) -> float:
        if self.is_polytope or self.in_doubt:
            return 0.0
        worst = 0.0
        for point, setting in zip(points, settings, strict=True):
            distance = clear_point(self.system, point)[1]
            if distance > CLOSE * self.set_error and self.constraints:
                if membership.meets_exactly(self.constraints, setting):
                    continue
                if (
                    found := membership.member_on_face(self.constraints, self.frame, setting)
                ) is not None:
                    apart = np.linalg.norm(self.frame.inverse @ (found[0] - setting))
                    distance = min(distance, found[1] + float(apart))
            worst = max(worst, distance - self.set_error)
        return float(worst)

    def members(self, points: Array) -> tuple[Array, Mask]:
        settings, known = super().members(points)
        for k, fine in enumerate(membership.too_fine(self.constraints, self.frame, settings)):
            if not self.constraints or (self.is_polytope and not fine and not self.in_doubt):
                continue
            moved, distance = clear_point(self.system, points[k])
            # Where rounding hid a side, the system is wider than the set.
            distance = math.inf if self.in_doubt else distance
            plain = distance <= CLOSE * self.set_error and not fine
            if plain or membership.meets_exactly(self.constraints, settings[k]):
                continue
            found = (
                None
                if fine
                else membership.member_on_face(self.constraints, self.frame, settings[k])
            )
            settings[k] = self.frame.to_user(moved) if found is None else found[0]
            known[k] = found is not None or math.isfinite(distance)
        return settings, known

    def locate(self, settings: Array) -> tuple[Array, Array]:
        points, distances = super().locate(settings)
        if not self.is_polytope and self.constraints:
            # Where sides only touch, Newton's method may leave a point that is exactly in the set.
            for k in np.flatnonzero((distances > super().tolerance) & (distances < NEARBY)):
                if membership.meets_exactly(self.constraints, settings[k]):
                    given, _, distances[k] = self.frame.from_user(settings[k : k + 1])
                    points[k] = given[0]
        return points, distances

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
        return None if np.isnan(found).any() else distinct(found, SAME_VERTEX)

    def know_vertices(self, settings: Array) -> None:
        """Take the word of a declaration that the set is the hull of these settings."""
        points = self.locate(settings)[0]
        if not np.isnan(points).any():
            self.vertices, self._given = distinct(points, SAME_VERTEX), Lookup(settings)

    def corners(self, degree: int) -> Array | None:
        if degree == 1:
            return self.vertices
        # On a box such a score is quasi-convex along each axis, which is enough.
        upright = np.count_nonzero(self.frame.axes, axis=1).max() <= 1
        upright = upright and np.count_nonzero(self.frame.axes, axis=0).max() <= 1
        return self.vertices if self._multilinear and upright and self._box is not None else None

    def cone(self, degree: int) -> list[Block] | None:
        small = math.comb(self.dim + degree, degree) <= LARGEST_SECOND
        return Relaxation(self.system, degree).blocks if small and not self.is_polytope else None

    def maximize(
        self, objective: Objective, goal: Goal, options: Options, hints: Array | None = None
    ) -> Optimum:
        if not options.sdp and (exact := self._short_cut(objective)) is not None:
            return exact
        starts = np.empty((0, self.dim)) if hints is None else hints
        if isinstance(objective, Ratio) and objective.degree == 1 and self.vertices is not None:
            return through_quadratics(
                self, objective, goal, options, np.vstack([starts, self.vertices])
            )
        if not options.sdp and self.is_polytope and _is_linear(objective):
            assert isinstance(objective, np.ndarray)
            bound, proposed = linear_bound(self.system, 2 * objective[0, 1:])
            starts = np.vstack([feasible_near(self.system, proposed), starts, self.anchors[:1]])
            best, bound = best_of(objective, starts), objective[0, 0] + bound
            if goal.met(best.value, bound):
                return best.bounded_by(bound + rounding_bound(1) * abs(objective[0, 0]))
        best = best_of(objective, self.peaks(objective, starts, options))
        if not isinstance(objective, np.ndarray) and objective.degree > 1 and not options.sdp:
            small = math.comb(self.dim + 2 * objective.degree, self.dim) <= MOST_COEFFICIENTS
            if small and self._mesh is not None:
                return self._on_mesh(self._mesh, objective, best, goal, options)
        return branch_and_bound(self.system, objective, best, goal, options)

    def _on_mesh(
        self,
        mesh: Triangulation,
        objective: Score | Ratio,
        best: Peak,
        goal: Goal,
        options: Options,
    ) -> Optimum:
        """Halving is quick on separate peaks, and a relaxation on ridges, so they take turns."""
        bound = math.inf
        for work, nodes in ((3e7, 1.0), (1e9 * min(1.0, goal.nodes / 200), goal.nodes)):
            best, halved = subdivided(self, mesh, objective, best, goal, work, options.share(0.5))
            if goal.met(best.value, bound := min(bound, halved)):
                break
            best = found = branch_and_bound(
                self.system, objective, best, replace(goal, nodes=nodes), options
            )
            if goal.met(best.value, bound := min(bound, found.bound)):
                break
        return best.bounded_by(bound)

    def _short_cut(self, objective: Objective) -> Optimum | None:
        if not self.is_polytope or isinstance(objective, Ratio):
            return None
        if isinstance(objective, Score):
            corners = self.corners(objective.degree)
            return None if corners is None else maximize_among(objective, corners, self.radius)
        if self._box is not None and _is_linear(objective):
            corner = np.where(objective[0, 1:] > 0, self._box[1], self._box[0])
            return maximize_among(objective, corner[None], self.radius)
        # On a box, convexity along each axis is enough.
        square = objective[1:, 1:]
        flat = self._box is not None or not square.any()
        curvatures = np.diag(square) if flat else np.linalg.eigvalsh(square)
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

    def peaks(self, objective: Objective, starts: Array, options: Options) -> Array:
        count = min(20 + 2 * self.dim, 140)
        if isinstance(objective, Score) and (corners := self.corners(objective.degree)) is not None:
            return highest(objective, corners, count)
        cloud = self._cloud
        if options.expired and self.dim > LARGEST_NEWTON:
            return highest(objective, np.vstack([starts[:count], cloud[:count]]), count)
        if isinstance(objective, Score) and objective.is_convex and self._box is not None:
            starts = np.vstack([highest(objective, starts, 4 * count), cloud[: 4 * count]])
            corners = distinct(polytope.climb_corners(objective, *self._box, starts, options), 1e-7)
            return highest(objective, corners, count)
        # The best of the cloud crowd round one peak, so some of the rest start a climb too.
        turn = int(abs(hash(best_of(objective, cloud[:8]).value))) % len(cloud)
        others = np.roll(cloud, turn, axis=0)[:count]
        starts = np.vstack(
            [highest(objective, starts, 4 * count), highest(objective, cloud, count)]
        )
        found = self.climb(objective, np.vstack([starts, others]), options)
        return self._placed(distinct(found, max(1e-7, math.sqrt(options.rough))))

    def spanning(self, degree: int) -> Array:
        if self._center is not None:
            return self.outline(self.dim + 100, np.random.default_rng(0))
        return self._placed(super().spanning(degree))

    @cached_property
    def _center(self) -> Array | None:
        """A point well inside, where the dimension is so high that projections are too dear."""
        for margin in (1e-2, 1e-6) if self.dim > LARGEST_NEWTON else ():
            found = feasible_near(self.system.tightened(margin), np.zeros((1, self.dim)))
            if len(found):
                return np.asarray(found[0])
        return None

    def _placed(self, points: Array) -> Array:
        """The points, moved into the set where rounding lets them stray, or left out."""
        if self._sensitivity <= CLOSE * self.set_error or self.is_polytope:
            return points
        points = distinct(points, 1e-7)
        settings, known = self.members(points)
        return distinct(self.frame.from_user(settings[known])[0], 1e-9) if known.any() else points

    @cached_property
    def _box(self) -> tuple[Array, Array] | None:
        return polytope.box_ends(self.system.rows) if self.is_polytope else None

    @cached_property
    def _cloud(self) -> Array:
        rng = np.random.default_rng(0)
        count = 1000 if self.dim <= 60 else 50
        points = np.vstack([self.anchors, self.outline(count, rng)])
        if self._center is None:
            points = np.vstack([points, self.sample(count // 2, rng)])
        return rng.permutation(distinct(points, 1e-7))

    def project(self, points: Array) -> Array:
        return restored(self.system, points)

    def to_user(self, points: Array) -> Array:
        settings = self.frame.to_user(points)
        ends = list(self._bounds)
        if self._given is not None:
            ends.append(self._given.rows[self._given.nearest(np.nan_to_num(settings))])
        near = (
            self.frame.widths * (self.set_error + rounding_bound(self.dim)) * 4
            + self.frame.plane_error
        )
        near = near + 2 * np.spacing(np.abs(self.frame.origin))
        for end in ends:
            # A point on a declared bound or vertex should print as that, and never fall outside.
            settings = np.where(np.abs(settings - end) <= near, end, settings)
        return settings

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return sample_system(self.system, self.anchors, count, rng)

    def means(self, degree: int) -> Means | None:
        mesh, dim = self._mesh, self.dim
        nodes = math.comb(dim + 1 + degree // 2, dim + 1)
        if mesh is None or len(mesh.corners) * nodes * math.comb(dim + degree, dim) > _MOST_VALUES:
            return None
        means = in_simplices(mesh.corners, degree)
        # Moving every side by e changes the volume by a share of about dim·e/inradius.
        return replace(
            means,
            error=means.error + 4 * (dim * self.set_error / mesh.inradius + mesh.position_error),
        )

    @cached_property
    def _mesh(self) -> Triangulation | None:
        if self.vertices is None or self.in_doubt:
            return None
        return Triangulation.of(self.system.rows, self.vertices)

    def outline(self, count: int, rng: np.random.Generator) -> Array:
        if self._center is not None:
            directions = rng.choice([-1.0, 1.0], (count, self.dim))
            return np.vstack([self.anchors, exits(self.system, self._center, directions)])
        # Seen from far away the nearest point is a corner, and from nearby it is on a face.
        reach = np.exp(rng.uniform(0.0, 2.0, (count, 1)))
        starts = rng.uniform(-1, 1, (count, self.dim))
        starts *= reach / np.abs(starts).max(axis=1, keepdims=True)
        corners = self.vertices if 2**self.dim <= 4 * count else None
        known = self.anchors if corners is None or len(corners) > count else corners
        return np.vstack([known, reached(self.project(starts))])

    def _interior(self, size: int, rng: np.random.Generator) -> Array:
        if (levels := int((0.7 * size) ** (1 / self.dim))) < 3:
            return super()._interior(size, rng)
        # An odd number of levels has the centre and the middles of the edges.
        axis = np.linspace(-1, 1, levels - 1 + levels % 2)
        lattice = np.stack(np.meshgrid(*[axis] * self.dim), axis=-1).reshape(-1, self.dim)
        return reached(self.project(lattice))

    def spans(self, form: Array, degree: int, options: Options) -> Array | None:
        size = float(np.linalg.norm(form))
        if degree > 1 and self.system.equalities:
            known = coefficients(self.system.grams[[i for i, _ in self.system.equalities]], 2)
            if degree > 2:
                units, both = np.eye(math.comb(self.dim + degree - 2, self.dim)), (2, degree - 2)
                known = np.array([times(g, unit, self.dim, both) for g in known for unit in units])
            known = known.T
            left_over = form - known @ np.linalg.lstsq(known, form, rcond=1e-10)[0]
            if np.linalg.norm(left_over) <= 10 * size * self.tolerance:
                return None
        return super().spans(form, degree, options)


def _is_linear(objective: Objective) -> bool:
    return isinstance(objective, np.ndarray) and not objective[1:, 1:].any()
