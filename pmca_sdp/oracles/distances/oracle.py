"""The nearest alternative over a set of any kind: by local search, and with a certified bound.

A union is taken part by part, and a set with levels by branching on those. What is left is a list,
which is scanned, or one system. `boxes.py` bounds that in few dimensions, and `wedges.py` in many
if the features are linear or quadratic.
"""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.numerics.selection import distinct, reached
from pmca_sdp.oracles.branching import BranchAndBound
from pmca_sdp.oracles.distances.boxes import Boxes
from pmca_sdp.oracles.distances.cells import Finder, Piece, bound_among, highest_of, search_of
from pmca_sdp.oracles.distances.descent import descended, on_system
from pmca_sdp.oracles.distances.distance import HUGE, Distance
from pmca_sdp.oracles.distances.wedges import Wedge
from pmca_sdp.oracles.lagrange.slabs import has_all_sides
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.pieces.over_levels import Choices
from pmca_sdp.oracles.region.over_boxes import LARGEST_MOMENTS
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR
from pmca_sdp.problem.trail import TOO_LARGE
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.hull import Hull
from pmca_sdp.sets.pieces.lattice import Lattice
from pmca_sdp.sets.pieces.part import Inset, Part
from pmca_sdp.sets.pieces.union import Union
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import EmptyError, System, box_rows

# Up to these dimensions boxes are quicker than wedges: with linear features on a curved set and
# on a polytope, and with quadratic ones.
_LARGEST_CURVED, _LARGEST_FLAT, _LARGEST_QUADRATIC = 2, 7, 4
# The most work, in hundreds of boxes, which keeps the open ones within memory.
_MOST_NODES = 100_000
# The most coefficients of a polynomial on one box.
_MOST_COEFFICIENTS = 200_000

_clouds: WeakKeyDictionary[Geometry, Array] = WeakKeyDictionary()


def cloud_of(geometry: Geometry) -> Array:
    """Points all over a set, in random order, for searches to start from."""
    if isinstance(geometry, Region | Lattice):
        return geometry.cloud
    if (cloud := _clouds.get(geometry)) is None:
        rng, count = np.random.default_rng(0), 600 if geometry.dim <= 60 else 50
        points = np.vstack([geometry.outline(count, rng), geometry.sample(count, rng)])
        cloud = _clouds[geometry] = rng.permutation(points)
    return cloud


def peaks(
    geometry: Geometry, distance: Distance, cloud: Array, starts: Array, options: Options
) -> Array:
    """Local maxima of the score, from `starts` and from a `cloud` of points within the sides."""
    count, scores = min(12 + 4 * geometry.dim, 60), distance(cloud)
    # The best of the cloud crowd round one peak. The others vary with the scores, by no generator.
    others = np.roll(cloud, abs(hash(float(scores[:8].sum()))) % max(len(cloud), 1), axis=0)
    starts = starts[np.argsort(-distance(starts))[: 3 * count]]
    starts = np.vstack([starts, cloud[np.argsort(-scores)[:count]], others[:count]])
    found = descended(geometry, distance, starts, options)
    if not isinstance(geometry, Smooth) and len(found):
        # Newton's method keeps to one piece, so the best points also try others nearby.
        best, rng = found[np.argsort(-distance(found))[:count]], np.random.default_rng(0)
        near = geometry.around(np.repeat(best, 4, axis=0), 2, 4 * len(best), rng)
        near = near[np.argsort(-distance(near) * distance.admits(near, 0.0))[:count]]
        found = np.vstack([found, descended(geometry, distance, near, options)])
    return distinct(found, max(1e-7, math.sqrt(options.rough)))


def maximize(
    geometry: Geometry, distance: Distance, known: Array, goal: Goal, options: Options
) -> Optimum:
    """The certified maximum of the score, given some `known` points within the sides.

    If no point is found the value is −∞, and so is the bound if there is provably none.
    """

    def find(points: Array) -> Peak:
        near = reached(geometry.project(points))
        return highest_of(distance, descended(geometry, distance, near, options))

    best = highest_of(distance, known)
    if math.isinf(goal.above) and 0 < best.value < HUGE / 2:
        goal = replace(
            goal, relative=goal.relative + _rounding_gap(geometry, distance, best, options)
        )
    goal = replace(goal, above=min(goal.above, HUGE / 2), nodes=min(goal.nodes, _MOST_NODES))
    root = _Set(distance=distance, find=find, geometry=geometry)
    search = search_of(root, best, goal, options)
    found = search.run()
    if search.solved >= _MOST_NODES:
        options.trail.obstacle = TOO_LARGE
    return found


def _rounding_gap(geometry: Geometry, distance: Distance, best: Peak, options: Options) -> float:
    """About the relative gap that rounding alone leaves at a peak. No search can close it."""
    points = best.point[None]
    if len(distance.sides):
        # A point must be surely within the sides, but a bound must cover all that may be.
        room = (CLEAR + 1) * distance.sides.blurred(geometry, geometry.tolerance).errors
        loose = replace(distance, sides=distance.sides.plus(room))
        points = np.vstack([points, descended(geometry, loose, points, options)])
    return min(1.0, 3 * (float(distance(points, 1.0).max()) / best.value - 1))


def _of_system(system: System, radius: float, distance: Distance, find: Finder) -> Piece:
    dim, degrees = system.dim, (distance.degree, distance.sides.degree)
    if dim == 0:
        return _List(distance=distance, find=find, points=np.empty((1, 0)))
    large = dim > (_LARGEST_CURVED if len(system.grams) or distance.thin else _LARGEST_FLAT)
    if large and degrees <= (1, 2) and has_all_sides(system):
        return Wedge.whole(system, radius, distance, find)
    if (
        dim > _LARGEST_QUADRATIC
        and degrees[0] == 2 >= degrees[1]
        and math.comb(dim + 2, 2) <= LARGEST_MOMENTS
    ):
        return Wedge.whole(system, radius, distance, find)
    if math.comb(dim + max(2 * degrees[0], degrees[1]), dim) > _MOST_COEFFICIENTS:
        return _TooLarge(distance=distance, find=find)
    return Boxes.whole(system, distance, find)


def _of_part(part: Part, whole: Piece) -> Piece:
    return _Set(
        distance=whole.distance.within(part.inset),
        find=lambda points: whole.find(part.inset(points)),
        geometry=part.geometry,
    )


class _TooLarge(Piece):
    def examine(self, search: BranchAndBound[Piece]) -> float:
        search.options.trail.obstacle = TOO_LARGE
        return math.inf


@dataclass(eq=False, kw_only=True)
class _List(Piece):
    points: Array

    def examine(self, search: BranchAndBound[Piece]) -> float:
        search.options.trail.took("scan")
        bound, best = bound_among(self.distance, self.points)
        if bound > search.best.value:
            search.note(self.find(best))
        return bound


@dataclass(eq=False, kw_only=True)
class _Set(Piece):
    """A prepared set, which is taken apart by its kind."""

    geometry: Geometry

    def examine(self, search: BranchAndBound[Piece]) -> float:
        self.children = self._pieces()
        return math.inf

    def _pieces(self) -> tuple[Piece, ...]:
        geometry, distance, find = self.geometry, self.distance, self.find
        if geometry.listed is not None:
            return (_List(distance=distance, find=find, points=geometry.listed),)
        if isinstance(geometry, Smooth):
            return (_of_system(geometry.system, geometry.radius, distance, find),)
        if isinstance(geometry, Union):
            return tuple(_of_part(part, self) for part in geometry.parts)
        if isinstance(geometry, Lattice):
            choices = Choices(geometry.levels, geometry.frame)
            return (_Levels(distance=distance, find=find, lattice=geometry, choices=choices),)
        if isinstance(geometry, Hull) and geometry.mixtures is not None:
            return (_of_part(geometry.mixtures, self),)
        return (_TooLarge(distance=distance, find=find),)


@dataclass(eq=False, kw_only=True)
class _Levels(Piece):
    """Some of each dial's levels. They are scanned, taken as one slice, or relaxed and split."""

    lattice: Lattice
    choices: Choices

    def examine(self, search: BranchAndBound[Piece]) -> float:
        choices, bound = self.choices, math.inf
        if (points := choices.listed()) is not None:
            self.children = (_List(distance=self.distance, find=self.find, points=points),)
            return bound
        try:
            if choices.levels.count == 1:
                part = self.lattice.slices.at(choices.levels.first)
                self.children = () if part is None else (_of_part(part, self),)
                return -math.inf if part is None else bound
            if all(dial.ordered or len(dial.table) == 1 for dial in choices.levels.dials):
                bound = self._relaxed(search)
        except EmptyError:
            return -math.inf
        except InputError:
            # Rounding leaves the slice in doubt, so its relaxation must do.
            return self._relaxed(search)
        self.children = tuple(replace(self, choices=half) for half in choices.split())
        return bound

    def _relaxed(self, search: BranchAndBound[Piece]) -> float:
        """The bound with the dials free, unless a point between levels shows it to be too high."""
        frame, system = self.choices.relaxed()
        inset = Inset.of(frame, self.lattice.frame, math.sqrt(frame.dim))
        distance, options = self.distance.within(inset), search.options
        boxed = system.with_rows(box_rows(frame.dim))

        def find(points: Array) -> Peak:
            return highest_of(distance, on_system(boxed, distance, points, options))

        starts = search.rng.uniform(-1, 1, (4 + 2 * frame.dim, frame.dim))
        best = find(starts) if frame.dim else Peak.none(0)
        if best.value > search.best.value:
            search.note(self.find(inset(best.point[None])))
        enough = search.goal.enough(search.best.value)
        root = _of_system(boxed, inset.radius, distance, find)
        inner = search_of(root, best, Goal(below=enough, above=enough, nodes=2000), options)
        found = inner.run()
        search.solved += 1 + inner.solved
        self.choices.peak = frame.to_user(found.point) if found.value > enough else None
        return found.bound
