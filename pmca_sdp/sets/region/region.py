"""Any compact set of quadratic constraints, inside the unit box."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.problem.algebra.quadratic import Constraint, declared_bounds
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.lookup import Lookup
from pmca_sdp.problem.tolerances import ROUNDINGS, SAME_VERTEX
from pmca_sdp.sets.averages import Quadrature, in_simplices
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.nearest import LARGEST_NEWTON, feasible_near, restored
from pmca_sdp.sets.region import polytope
from pmca_sdp.sets.region.sampling import exits, sample_system
from pmca_sdp.sets.region.triangulation import Triangulation
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import System
from pmca_sdp.sets.typed import membership
from pmca_sdp.sets.typed.membership import CLOSE, NEARBY, clear_point

# The most values of a monomial at a node of a quadrature.
_MOST_VALUES = 2e8
_MOST_JOINED, _MOST_MIDPOINTS = 1000, 5000
# Above this dimension, projecting a cloud of points takes seconds.
_LARGEST_PROJECTED = 60
# The most entries of curved sides for a walk, which reads each at every step.
_MOST_WALKED = 3000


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
        return self.vertices if self._multilinear and upright and self.box is not None else None

    def spanning(self, degree: int) -> Array:
        rng = np.random.default_rng(0)
        if self._center is not None and (degree == 1 or self.dim > LARGEST_NEWTON):
            return self.outline(self.dim + 100, rng)
        if degree == 1 and self._is_dear_to_sample:
            return self.placed(self.outline(4 * self.dim + 50, rng))
        return self.placed(super().spanning(degree))

    @property
    def _is_dear_to_sample(self) -> bool:
        """Whether a random walk through the set would take over some tenths of a second."""
        return self.dim**2 * len(self.system.grams) > _MOST_WALKED

    @cached_property
    def _center(self) -> Array | None:
        """A point well inside, where the dimension is so high that projections are too dear."""
        for margin in (1e-2, 1e-6) if self.dim > _LARGEST_PROJECTED else ():
            found = feasible_near(self.system.tightened(margin), np.zeros((1, self.dim)))
            if len(found):
                return np.asarray(found[0])
        return None

    def placed(self, points: Array) -> Array:
        """The points, moved into the set where rounding lets them stray, or left out."""
        if self._sensitivity <= CLOSE * self.set_error or self.is_polytope:
            return points
        points = distinct(points, 1e-7)
        settings, known = self.members(points)
        return distinct(self.frame.from_user(settings[known])[0], 1e-9) if known.any() else points

    @cached_property
    def box(self) -> tuple[Array, Array] | None:
        """The lowest and the highest corner, if the set is a box."""
        return polytope.box_ends(self.system.rows) if self.is_polytope else None

    @cached_property
    def cloud(self) -> Array:
        """Points all over the set, in random order, for searches to start from."""
        rng = np.random.default_rng(0)
        count = 1000 if self.dim <= _LARGEST_PROJECTED else 50
        points = np.vstack([self.anchors, self.outline(count, rng)])
        if self._center is None and not self._is_dear_to_sample:
            points = np.vstack([points, self.sample(count // 2, rng)])
        return rng.permutation(distinct(points, 1e-7))

    @cached_property
    def midpoints(self) -> Array:
        """Those of a polytope's edges and least faces, near which curved scores peak."""
        vertices = self.vertices
        if vertices is None or len(vertices) > _MOST_JOINED:
            return np.empty((0, self.dim))
        on = np.unique(monomials(vertices, 1) @ self.system.rows.T < 1e-9, axis=1).astype(float)
        first, second = np.triu_indices(len(vertices), 1)
        nearest = np.argsort(-(on @ on.T)[first, second], kind="stable")[:_MOST_MIDPOINTS]
        return distinct((vertices[first[nearest]] + vertices[second[nearest]]) / 2, 1e-7)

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

    def quadrature(self, degree: int) -> Quadrature | None:
        mesh, dim = self.mesh, self.dim
        nodes = math.comb(dim + 1 + degree // 2, dim + 1)
        if mesh is None or len(mesh.corners) * nodes * math.comb(dim + degree, dim) > _MOST_VALUES:
            return None
        # Moving every side by e changes the volume by a share of about dim·e/inradius.
        share = 4 * (dim * self.set_error / mesh.inradius + mesh.position_error)
        return in_simplices(mesh.corners, degree, share)

    @cached_property
    def mesh(self) -> Triangulation | None:
        """A polytope as simplices, while they are few."""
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
