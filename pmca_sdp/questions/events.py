"""One way for an answer to be wrong, at any of some targets.

At a challenger ξ, one or more responses must each move by a *gap*, in units of their noise. A part
gathers the gaps g that share a direction d: either φ(ξ), φ(ζ), or φ(ζ) − φ(ξ). Its y is d/‖g₊‖.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles.distances import oracle
from pmca_sdp.oracles.distances.cells import bound_among
from pmca_sdp.oracles.distances.descent import descended
from pmca_sdp.oracles.distances.distance import HUGE, Distance, Polynomials, Ratios
from pmca_sdp.oracles.optimum import Goal, Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLEAR, PLAINLY, ROUNDINGS
from pmca_sdp.questions.alternatives import Alternatives, Scoring, Unseen
from pmca_sdp.sets.monomials import monomials, raised


class Move(NamedTuple):
    """Gaps with the direction d = φ(ζ) − φ(ξ). A ζ of None, or a ξ that `stays`, is left out.

    Each gap belongs to one of the measured `responses`, and grows by its sign times that θ·d. A
    response with other runs than the rest has a `stretch` T, and its θ·d varies as their θ·Td does.
    """

    gaps: Polynomials
    zeta: Array | None = None
    stays: bool = False
    responses: tuple[int, ...] = (0,)
    signs: tuple[int, ...] = (1,)
    stretch: Array | None = None

    def of_response(self, response: int, stretch: Array) -> "Move":
        """The part of it that one response must make, under that response's stretch."""
        own = [k for k, each in enumerate(self.responses) if each == response]
        gaps = replace(self.gaps, vectors=self.gaps.vectors[own], errors=self.gaps.errors[own])
        signs = tuple(self.signs[k] for k in own)
        return Move(gaps, self.zeta, self.stays, (response,) * len(own), signs, stretch)


class Conditions(NamedTuple):
    """For each challenger and gap: the gap in standard deviations, and its error's direction.

    The event happens if gap + normal·e ≤ 0 for all its gaps, where e is the whitened error of that
    gap's response.
    """

    gaps: Array
    normals: Array
    responses: Indices

    def by_response(self, count: int) -> Array:
        """For each challenger, the squared distance that each of `count` responses must move."""
        return np.asarray(np.maximum(self.gaps, 0.0) ** 2 @ np.eye(count)[self.responses])


@dataclass(frozen=True, eq=False)
class Event(Alternatives):
    """Its challengers are `points` if those are given, and else the targets within the `sides`."""

    embedding: Embedding
    moves: tuple[Move, ...]
    sides: Polynomials | None = None
    points: Array | None = None
    #: How far ζ may be from the setting that it stands for.
    distance: float = 0.0
    floor = 1.0

    @property
    def targets(self) -> Embedding:
        return self.embedding

    @property
    def parts(self) -> int:
        return len(self.moves)

    @property
    def empty(self) -> bool:
        return self.listed is not None and not len(self.listed)

    @property
    def anchors(self) -> Array:
        return self.points if self.points is not None and self.is_fixed else super().anchors

    @property
    def is_fixed(self) -> bool:
        """Whether it happens at ζ, and so has that one challenger."""
        return all(part.stays for part in self.moves)

    @property
    def listed(self) -> Array | None:
        """Every challenger, if they are finitely many."""
        return self.targets.geometry.listed if self.points is None else self.points

    @property
    def responses(self) -> list[int]:
        """Those that may have to move."""
        return sorted({response for part in self.moves for response in part.responses})

    def among(self, points: Array) -> "Event":
        """The event at some targets alone, unless it has a list already."""
        if self.listed is not None:
            return self
        inside = np.all(self.sides(points) >= 0, axis=1) if self.sides else slice(None)
        return replace(self, points=points[inside], sides=None)

    def on(self, targets: Embedding) -> "Event":
        return replace(self, embedding=targets)

    def stretched(self, stretches: Sequence[Array]) -> "Event":
        """The event if each response has its own runs, and so its own stretch."""
        moves = (
            part.of_response(response, stretches[response])
            for part in self.moves
            for response in dict.fromkeys(part.responses)
        )
        return replace(self, moves=tuple(moves))

    def weighted(self, shares: Array) -> "Event":
        """The event whose squared distance counts only a share of each response's."""

        def scaled(part: Move) -> Move:
            roots, gaps = np.sqrt(shares[list(part.responses)]), part.gaps
            vectors, errors = gaps.vectors * roots[:, None], gaps.errors * roots
            errors = (
                errors + rounding_bound(0) * np.linalg.norm(vectors, axis=1) * self.targets.size
            )
            return part._replace(gaps=replace(gaps, vectors=vectors, errors=errors))

        return replace(self, moves=tuple(map(scaled, self.moves)))

    def conditions(self, rows: Array, challengers: Array) -> Conditions:
        """What each challenger needs of the responses, if V⁻¹ = rowsᵀ·rows."""
        gaps, normals = [], []
        for part in self.moves:
            images = self._differences(part, challengers) @ rows.T
            lengths = np.maximum(np.linalg.norm(images, axis=1, keepdims=True), 1e-100)
            gaps.append(part.gaps(challengers) / lengths)
            normals += [sign * images / lengths for sign in part.signs]
        responses = np.array([response for part in self.moves for response in part.responses])
        return Conditions(np.hstack(gaps), np.stack(normals, axis=1), responses)

    def drawn(self, rows: Array, errors: Array) -> Array:
        """For each draw, polynomials on m(ξ) that are all at most zero where the event happens.

        A draw has a row of whitened `errors` for each response. The gaps come first, and then any
        sides. All have the degree of the features, or that of the sides if it is higher.
        """
        targets, dim, each = self.targets, self.targets.geometry.dim, []
        degree = max(targets.degree, self.sides.degree if self.sides else 1)
        for part in self.moves:
            moves = errors[:, list(part.responses)] @ self._forms(part, rows)
            gaps = part.gaps.vectors + np.array(part.signs)[:, None] * moves
            each.append(
                raised(gaps.reshape(-1, gaps.shape[2]), dim, degree).reshape(*gaps.shape[:2], -1)
            )
        if self.sides:
            each.append(np.tile(-self.sides.of_degree(degree, dim).vectors, (len(errors), 1, 1)))
        return np.concatenate(each, axis=1)

    def _forms(self, part: Move, rows: Array) -> Array:
        """The matrix that takes m(ξ) to rows·d."""
        forms = self.targets.forms(rows if part.stretch is None else rows @ part.stretch)
        own = np.ascontiguousarray(-forms * (not part.stays))
        if part.zeta is not None:
            own[:, 0] += forms @ monomials(part.zeta, self.targets.degree)
        return own

    def _differences(self, part: Move, points: Array) -> Array:
        degree = self.targets.degree
        m = monomials(points, degree) * (not part.stays)
        d = self.targets.of_monomials(
            (0 if part.zeta is None else monomials(part.zeta, degree)) - m
        )
        return d if part.stretch is None else d @ part.stretch.T

    def _distance(self, rows: Array, certified: bool = False) -> Distance:
        targets, ratios = self.targets, []
        for part in self.moves:
            root = rows if part.stretch is None else rows @ part.stretch
            error = targets.error(root, self.distance) if certified else 0.0
            ratios.append(Ratios(self._forms(part, rows), 2 * error, part.gaps))
        return Distance(tuple(ratios), self.sides or Polynomials.none(targets.geometry.dim))

    # By search

    def directions(self, challengers: Array) -> Array:
        geometry, ys, out_of_reach = self.targets.geometry, [], np.zeros(len(challengers), bool)
        met = ~out_of_reach
        for part in self.moves:
            # A gap that rounding may hide must count, or a witness could not prove its distance.
            room = CLEAR * part.gaps.blurred(geometry, geometry.tolerance).errors
            gaps = np.linalg.norm(np.maximum(part.gaps(challengers) + room, 0.0), axis=1)
            d = self._differences(part, challengers)
            ys.append(d / np.where(gaps > 0, gaps, math.inf)[:, None])
            out_of_reach |= (gaps > 0) & ~d.any(axis=1)
            met &= gaps == 0
        if met.any():
            # A wrong answer has an alternative at no distance. A search still needs its direction.
            ys[0][met] = 1e30 * self._differences(self.moves[0], challengers[met])
        return np.hstack(ys) * ~out_of_reach[:, None]

    def under(self, rows: Array) -> Scoring:
        distance, geometry = self._distance(rows), self.targets.geometry

        def peaks(starts: Array, options: Options) -> Array:
            if (points := self.listed) is not None:
                return points[np.argsort(-distance(points))[: 20 + 2 * geometry.dim]]
            return oracle.peaks(geometry, distance, self._cloud, starts, options)

        return Scoring(distance, peaks)

    def at(self, rows: Array, points: Array) -> Array:
        distance = self._distance(rows)
        if self.is_fixed:
            there = np.linalg.norm(points - self.anchors, axis=1) < 1e-9
            return np.asarray(distance(points) * there)
        return np.asarray(distance(points) * (distance.admits(points, 1.0) & self._among(points)))

    def followed(self, rows: Array, challengers: Array, options: Options) -> Array:
        if not self.sides or self.listed is not None:
            return challengers
        geometry, distance = self.targets.geometry, self._distance(rows)
        moved = (descended(geometry, distance, point[None], options) for point in challengers)
        pairs = zip(moved, challengers, strict=True)
        return np.array([new[0] if len(new) else old for new, old in pairs]).reshape(
            -1, geometry.dim
        )

    def spread(self) -> Array:
        points = self._cloud if self.listed is None else self.listed
        if len(points) <= 200:
            return points
        some = points[np.linspace(0, len(points) - 1, 200).astype(np.intp)]
        return np.vstack([points[pivots(self.directions(points))], some])

    @cached_property
    def _cloud(self) -> Array:
        """Challengers all over the targets, and at every scale around ζ."""
        geometry, rng = self.targets.geometry, np.random.default_rng(0)
        near = (geometry.around(p.zeta, 2, 100, rng) for p in self.moves if p.zeta is not None)
        points = rng.permutation(np.vstack([oracle.cloud_of(geometry), *near]))
        flat = self._distance(np.eye(1, len(self.targets.matrix)))
        return descended(geometry, flat, points, Options(), stay=True)

    def _among(self, points: Array) -> Mask:
        """Which of these points of a list are among this event's own."""
        if self.points is None or self.is_fixed:
            return np.ones(len(points), dtype=bool)
        listed = self.targets.geometry.project(points)
        # Few points share a first coordinate with these, which spares hashing a long list.
        own = {p.tobytes() for p in self.points[np.isin(self.points[:, :1], listed[:, :1]).all(1)]}
        return np.array([point.tobytes() in own for point in listed], dtype=bool)

    # Certified

    def bound(self, rows: Array, goal: Goal, options: Options, hints: Array | None) -> Interval:
        return self._bound(self._distance(rows, certified=True), goal, options, hints)

    def _bound(
        self, distance: Distance, goal: Goal, options: Options, hints: Array | None
    ) -> Interval:
        geometry = self.targets.geometry
        if self.listed is not None:
            options.trail.took("scan")
            bound, best = bound_among(distance, self.listed)
        else:
            starts = np.empty((0, geometry.dim)) if hints is None else hints
            known = oracle.peaks(geometry, distance, self._cloud, starts, options.share(0.2))
            found = oracle.maximize(geometry, distance, known, goal, options)
            bound, best = found.bound, found.point[None][: int(found.value > -math.inf)]
        if not len(best):
            return Interval(0.0, max(bound, 0.0), self.nowhere)
        least = float(distance(best[:1], -1.0)[0])
        return Interval(least, max(bound, least), best[0])

    def unseen(self, null: Array, options: Options) -> Unseen | None:
        if not len(null):
            return None
        distance, targets = self._distance(null, certified=True), self.targets
        error, dim = targets.unit_error(self.distance), targets.geometry.dim
        one = Polynomials.constant(1.0, dim).of_degree(targets.degree, dim)
        tiny = (ROUNDINGS * error) ** 2
        for part in distance.parts:
            length = replace(distance, parts=(Ratios(part.rows, 0.0, one),))
            found = self._bound(length, Goal(below=tiny, above=tiny, nodes=200), options, None)
            if found.upper > tiny:
                worst = self._bound(distance, Goal(relative=1.0, above=0.0, nodes=1), options, None)
                sizes = (
                    np.linalg.norm(p.rows @ monomials(worst.point, targets.degree))
                    for p in distance.parts
                )
                plain = min(sizes) > PLAINLY * error and worst.lower < HUGE / 2
                return Unseen(worst.point, math.sqrt(worst.lower) * plain)
        return None

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        geometry, rows = self.targets.geometry, h.reshape(len(nu), self.parts, -1)
        miss = 2 * self.targets.unit_error(self.distance + distance)
        sides = (self.sides or Polynomials.none(geometry.dim)).blurred(geometry, distance)

        def total(doubt: float) -> float:
            """Σ νⱼκⱼ, where θ − hⱼ/κⱼ is an alternative. A point that is no challenger has none."""
            kappa = np.full(len(nu), math.inf)
            for k, part in enumerate(self.moves):
                errors = part.gaps.blurred(geometry, distance).errors
                gaps = np.linalg.norm(
                    np.maximum(part.gaps(challengers) - doubt * errors, 0), axis=1
                )
                tops = np.abs(np.sum(rows[:, k] * self._differences(part, challengers), axis=1))
                tops = np.maximum(tops + doubt * miss * np.linalg.norm(rows[:, k], axis=1), 0.0)
                kappa = np.where(
                    gaps > 0, np.minimum(kappa, tops / np.maximum(gaps, 1e-150)), kappa
                )
            inside = np.all(sides(challengers) + doubt * sides.errors >= 0, axis=1)
            kappa = np.where(inside & self._among(challengers), np.minimum(kappa, 1e100), 0.0)
            return float(nu @ kappa) * (1 + doubt * 2 * rounding_bound(len(nu) + h.shape[1]))

        mass = float(nu.sum()) * (1 + 2 * rounding_bound(len(nu)))
        return total(-1.0) ** 2 / mass, total(1.0) ** 2
