"""The model's space: whitened features ψ, of full rank on the arms, and the way back to φ."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from pmca_sdp.formats.problem.kernels import clear_rank
from pmca_sdp.numerics.rounding import (
    EPS,
    norm2,
    power_of_two,
    rounding_bound,
    split_gain,
    split_product,
)
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.oracles.distances.distance import Polynomials
from pmca_sdp.oracles.effort import EVEN, Effort, UnevenEffort
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.local_effort import LocalEffort, SlabOracle
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.oracles.prepare.preparation import LEAST_SECONDS, prepare
from pmca_sdp.oracles.rank import DoubtfulRankError, principal_directions
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, links_of
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.results.records import Witness
from pmca_sdp.sets.frame import Frame, homogeneous
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials, pulled, reach

_LARGEST_WHITENED = 100
_MOST_CANCELLED = 1e6


@dataclass(frozen=True, eq=False)
class Embedding:
    """A set with its features ψ(u) = matrix·m(u). `feature_error` bounds the matrix's error."""

    geometry: Geometry
    degree: int
    matrix: Array
    feature_error: float
    #: Whether its oracle must also take the prices of counts.
    local: bool = False

    def __call__(self, points: Array) -> Array:
        """ψ for a point, or for each row."""
        return self.of_monomials(monomials(points, self.degree))

    @cached_property
    def oracle(self) -> Oracle:
        """The maxima over the set."""
        return SlabOracle(self.geometry) if self.local else oracle_of(self.geometry)

    def of_monomials(self, rows: Array) -> Array:
        """ψ for m, or for a difference of two. A large set's own coordinates need no product."""
        if self._shifts:
            return rows[..., :1] * self.matrix[:, 0] + rows[..., 1:]
        return rows @ self.matrix.T

    def forms(self, rows: Array) -> Array:
        """The rows that do to m what these do to ψ."""
        if self._shifts:
            return np.column_stack([rows @ self.matrix[:, 0], rows])
        return rows @ self.matrix

    @cached_property
    def _shifts(self) -> bool:
        rank = len(self.matrix)
        return rank > _LARGEST_WHITENED and np.array_equal(self.matrix[:, 1:], np.eye(rank))

    @property
    def is_constant(self) -> bool:
        """Whether all points have the same features, so that none has a challenger."""
        return not self.matrix[:, 1:].any()

    def basis(self) -> Array:
        """As few points u as span the features."""
        points = self.geometry.spanning(self.degree)
        return points[pivots(self(points))]

    @cached_property
    def size(self) -> float:
        """A bound on ‖m(u)‖."""
        return reach(self.geometry.dim, self.degree, self.geometry.radius)[0]

    def monomial_error(self, distance: float) -> float:
        """How far m can be off, for a point within `distance` of the prepared set."""
        geometry = self.geometry
        lipschitz = reach(geometry.dim, self.degree, geometry.radius)[1]
        return (
            lipschitz * (distance + geometry.set_error)
            + rounding_bound(self.matrix.shape[1]) * self.size
        )

    def unit_error(self, distance: float) -> float:
        """How far ψ can be off, for a point within `distance` of the prepared set."""
        # The constant monomial never moves, so a far-off centre adds only its own rounding.
        centre = rounding_bound(self.matrix.shape[1]) * float(np.linalg.norm(self.matrix[:, 0]))
        return (
            self._stretch * self.monomial_error(distance) + centre + self.feature_error * self.size
        )

    def error(self, rows: Array, distance: float) -> float:
        """How far rows·ψ can be off, for a point within `distance` of the prepared set."""
        return norm2(rows) * self.unit_error(distance)

    @cached_property
    def _stretch(self) -> float:
        return norm2(self.matrix[:, 1:])


@dataclass(frozen=True, eq=False)
class Space:
    """The arms and targets in one feature space. On the arms, ψ = whiten·φ and φ = colour·ψ.

    The targets' own features may lie outside that space, but their differences do not.
    """

    arms: Embedding
    targets: Embedding
    whiten: Array
    colour: Array
    coding: "Coding"
    #: ψ = coded_whiten·φ̂, which keeps more digits than `whiten` does.
    coded_whiten: Array
    effort: Effort = EVEN

    @property
    def rank(self) -> int:
        """The length of ψ."""
        return len(self.whiten)

    def in_witness(self, rows: Array, witness: Witness, with_rest: bool) -> Witness:
        """A witness whose h does to φ what these rows do to ψ. `with_rest` doubles its digits."""
        coding, h = self.coding, frozen(rows @ self.whiten)
        if coding.terms.degree > 1 and coding.cancellation > _MOST_CANCELLED:
            centred = frozen(rows @ self.coded_whiten / coding.terms(coding.scale))
            return replace(witness, h=h, origin=frozen(coding.center.copy()), h_origin=centred)
        if not with_rest:
            return replace(witness, h=h)
        head, small = split_product(rows, self.whiten)
        return replace(witness, h=h, h_rest=frozen((head - h) + small))

    def of_witness(self, witness: Witness) -> Array:
        """The rows that do to ψ what a witness's h does to φ, with all the digits that it keeps."""
        if witness.origin is not None and witness.h_origin is not None:
            back = replace(self.coding, center=self.coding.center - witness.origin)
            coded = witness.h_origin @ back.conversion(inverse=True)
            sizes = np.linalg.norm(self.coded_whiten, axis=1)
            return np.asarray(coded @ np.linalg.pinv(self.coded_whiten / sizes[:, None]) / sizes)
        h, rest = witness.h, witness.h_rest
        rows = h @ self.colour
        for _ in range(0 if rest is None else 3):
            head, small = split_product(rows, self.whiten)
            rows = rows + (((h - head) - small) + np.asarray(rest)) @ self.colour
        return rows

    def of_settings(self, settings: Array) -> Array:
        """ψ for each row x, whether or not it lies in the arms."""
        return self.coding.features(settings) @ self.coded_whiten.T


@dataclass(frozen=True, eq=False)
class Coding:
    """Features φ̂ of x̂ = (x − center)/scale. They span what φ does, and are of order one."""

    terms: Terms
    center: Array
    scale: Array

    @staticmethod
    def of(terms: Terms, frame: Frame) -> "Coding":
        """The coding for a set."""
        center = np.where(terms.shiftable, frame.origin, 0.0)
        sizes = np.abs(frame.origin - center) + frame.widths
        fixed = np.maximum(np.abs(frame.origin), frame.plane_error / EPS)
        return Coding(
            terms, center, power_of_two(np.where(sizes > 4 * frame.plane_error, sizes, fixed))
        )

    @property
    def cancellation(self) -> float:
        """About the factor by which φ's terms can exceed a sum of them on the set."""
        return float(self.terms(1 + np.abs(self.center) / self.scale).max())

    def features(self, settings: Array) -> Array:
        """φ̂ for each row x."""
        return self.terms((settings - self.center) / self.scale)

    def of_monomials(self, frame: Frame) -> Array:
        """The matrix F with φ̂ = F·m(u)."""
        shift = (frame.origin - self.center) / self.scale
        return self.terms.substitution(homogeneous(shift, frame.axes / self.scale[:, None]))

    def conversion(self, inverse: bool = False) -> Array:
        """The matrix that takes φ to φ̂, or back."""
        shift, scale = (self.center, self.scale)
        if not inverse:
            shift, scale = -shift / scale, 1 / scale
        return self.terms.substitution(homogeneous(shift, np.diag(scale)))[:, self.terms.positions]

    def noise(self, frame: Frame) -> float:
        """The size of the singular values that rounding alone can give φ̂ on a frame's plane."""
        moved = (EPS * (np.abs(frame.origin) + frame.widths) + frame.plane_error) / self.scale
        return 8 * (rounding_bound(len(moved)) + float(np.linalg.norm(moved)))


_spaces: WeakKeyDictionary[ArmSet, Space] = WeakKeyDictionary()
_efforts: WeakKeyDictionary[Problem, UnevenEffort] = WeakKeyDictionary()


def space_of(problem: Problem, options: Options | None = None) -> Space:
    """The problem's space. The work on the arms is done once for each time they are prepared."""
    geometry, space = prepare(problem.arms, options), _spaces.get(problem.arms)
    patient = (options or Options.start()).at_least(LEAST_SECONDS)
    if space is None or space.arms.geometry is not geometry:
        with _explained(problem.arms):
            space = _spaces[problem.arms] = _arms_space(geometry, problem.arms.terms, patient)
    if problem.targets is not problem.arms:
        space = _with_targets(space, prepare(problem.targets, options), patient)
    if problem._estimate is not None:
        linear = Polynomials(
            problem._estimate.mean[None] @ space.arms.matrix, np.zeros(1), space.arms.degree
        )
        plain = UnevenEffort.of(problem, geometry, patient)
        return _localised(
            space, LocalEffort.planned(plain, problem._link, problem._estimate.trials, linear)
        )
    if problem._cost is None and problem._noise_scale is None:
        return space
    effort = _efforts.get(problem)
    if effort is None or effort.cost.geometry is not geometry:
        effort = _efforts[problem] = UnevenEffort.of(problem, geometry, patient)
    return replace(space, effort=effort)


def true_space(problem: Problem, options: Options) -> Space:
    """The same for designs. For counts, each run's information is local to the problem's θ."""
    space, counted = space_of(problem, options), [link for link in links_of(problem) if link.counts]
    if not counted:
        return space
    if problem.limits:
        raise InputError(
            f"limits: under {counted[0].declared} the responses differ in their information, which "
            "only a study allows for; leave the limits out for a design"
        )
    if isinstance(trials := (link := problem._link).trials, str):
        raise InputError(
            f"trials: a design needs their number in each run, in place of the column `{trials}`"
        )
    if problem._reward is None:
        raise InputError(
            f"theta: under {link.declared} the best design depends on it; give a guess as `theta` "
            "or `reward`, or let a study find it"
        )
    geometry, degree = space.arms.geometry, space.arms.degree
    vector, own, error = pulled(problem._reward, geometry.frame, geometry.radius)
    error += rounding_bound(len(vector)) * float(problem._reward.magnitude(geometry.frame.origin))
    linear = Polynomials(vector[None], np.array([error]), own).of_degree(degree, geometry.dim)
    patient = options.at_least(LEAST_SECONDS)
    plain = UnevenEffort.of(problem, geometry, patient)
    return _localised(space, LocalEffort.proved(plain, link, trials, linear, patient))


def _localised(space: Space, effort: LocalEffort) -> Space:
    arms = replace(space.arms, local=space.arms.geometry.listed is None)
    return replace(
        space,
        arms=arms,
        targets=arms if space.targets is space.arms else space.targets,
        effort=effort,
    )


@contextmanager
def _explained(arms: ArmSet) -> Iterator[None]:
    """Where a function's features are in doubt, the set's width is not what a user can change."""
    try:
        yield
    except DoubtfulRankError:
        if arms.features != "tabulated" or arms.points is None:
            raise
        rank = clear_rank(arms.factors.encode(arms.points))
        raise InputError(
            f"arms.features: their rank is in doubt: these {len(arms.terms)} are dependent to "
            f"rounding, which would then decide τ*. {rank} directions are clear; keep those with "
            f"rank = {rank} in [arms], or give a `prior` that bounds θ"
        ) from None


def _arms_space(geometry: Geometry, terms: Terms, options: Options) -> Space:
    degree, frame = terms.degree, geometry.frame
    # Too high a rank can only widen an interval, so a frame that is white enough needs no check.
    large = frame.dim > _LARGEST_WHITENED and geometry.constraints
    white = geometry.sphere(1) or geometry.roomy or large
    if terms.are_variables and white and frame.dim == len(frame.origin) and not geometry.in_doubt:
        return _own_space(geometry, terms)
    coding = Coding.of(terms, frame)
    coded = coding.of_monomials(frame)
    directions, spreads = principal_directions(geometry, terms, coded, coding.noise(frame), options)
    whiten = directions.T / spreads[:, None]
    matrix, feature_error = _product(whiten, coded)
    if degree > 1 and len(terms) < len(Terms.complete(terms.dim, degree)):
        # Complete terms span every monomial, so rounding in `coded` cannot move their span.
        feature_error += 4 * EPS * norm2(whiten) * norm2(coded)
    arms = Embedding(geometry, degree, matrix, feature_error)
    colour = coding.conversion(inverse=True) @ (directions * spreads)
    return Space(arms, arms, whiten @ coding.conversion(), colour, coding, whiten)


def _own_space(geometry: Geometry, terms: Terms) -> Space:
    """The set's own coordinates as its features, which spares a large one a decomposition."""
    frame, n = geometry.frame, geometry.dim
    coding = Coding.of(terms, frame)
    if terms.has_constant:
        matrix, feature_error, colour = np.eye(n + 1), 0.0, frame.chart
        whiten = homogeneous(-frame.inverse @ frame.origin, frame.inverse)
        coded = homogeneous(np.zeros(n), frame.inverse * coding.scale)
    else:
        zero, _, error = frame.from_user(np.zeros((1, n)))
        matrix, feature_error = (
            np.column_stack([-zero[0], np.eye(n)]),
            error * float(np.linalg.norm(zero)),
        )
        whiten, colour, coded = frame.inverse, frame.axes, frame.inverse * coding.scale
    arms = Embedding(geometry, 1, matrix, feature_error)
    return Space(arms, arms, whiten, colour, coding, coded)


def _product(whiten: Array, coded: Array) -> tuple[Array, float]:
    head, rest = split_product(whiten, coded)
    matrix, size = head + rest, len(coded)
    lost = rounding_bound(size) * split_gain(size) * norm2(whiten) * norm2(coded)
    return matrix, EPS * float(np.linalg.norm(matrix)) + lost


def _with_targets(space: Space, geometry: Geometry, options: Options) -> Space:
    coding, degree = space.coding, space.arms.degree
    coded = coding.of_monomials(geometry.frame)
    scale = norm2(coded)
    basis = np.linalg.qr(space.coded_whiten.T, mode="complete")[0]
    outside = basis[:, space.rank :].T @ coded
    if outside.size:
        # A direction of theirs too thin to see could be one that no run measures.
        own = Coding.of(coding.terms, geometry.frame)
        known = own.of_monomials(geometry.frame), own.noise(geometry.frame)
        principal_directions(geometry, coding.terms, *known, options, "targets")
        # Only differences of targets need be estimable, so each form is taken from one target.
        anchor = monomials(geometry.spanning(degree)[0], degree)
        outside[:, 0] -= outside @ anchor
        _, sizes, forms = np.linalg.svd(outside, full_matrices=False)
        noise = scale * (coding.noise(geometry.frame) + coding.noise(space.arms.geometry.frame))
        for form in forms[sizes > noise]:
            if oracle_of(geometry).spans(form, degree, options) is not None:
                raise InputError(
                    "targets: they differ in a direction that no run on the arms can measure, "
                    "so no design can compare them"
                )
    matrix, feature_error = _product(space.coded_whiten, coded)
    arms_frame = space.arms.geometry.frame
    feature_error += (
        rounding_bound(space.rank) * (norm2(space.coded_whiten) + arms_frame.condition) * scale
    )
    targets = Embedding(geometry, degree, matrix, feature_error)
    return Space(space.arms, targets, space.whiten, space.colour, coding, space.coded_whiten)
