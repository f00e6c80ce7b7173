"""A range for each factor, such that every limit holds at any setting within them all.

A box grows from the best setting, one side after another, on a grid of round values. It goes as far
as some test points in it stay in the confident region of `bands.py`, and within the problem's own
constraints. That is a heuristic, and the box need not be the largest. Each end of each limit is
then certified on the whole box. A point that breaks one joins the tests, and the box grows anew.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from pmca_sdp.formats.wording import percent
from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.distances.distance import Polynomials
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.mixtures import within_limits
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run
from pmca_sdp.study.warnings import notice

# Test points must have this margin, which leaves the certificate some room.
_MARGIN = 1.005
_MOST_TRIES, _TESTS = 40, 500
# A side first moves by this share of its range.
_STRIDE = 1 / 30
# A box with a narrower share of some range gives way to a wider one beside the best setting.
_SLIVER = 0.01
# A move must raise the volume times the spare margin to these powers, one after another.
_WEIGHTS = (4.0, 1.0, 0.25, 0.0)


@dataclass(frozen=True, eq=False)
class DesignSpace:
    """The `lower` and `upper` settings of a box in the confident region of some `bands`."""

    lower: Array
    upper: Array
    #: The setting that it grew from.
    seed: Array
    bands: Bands
    #: The study's best setting, if it has one, and its runs.
    best: Array | None
    runs: tuple[Run, ...]
    doubts: tuple[str, ...]

    @property
    def ranges(self) -> dict[str, tuple[Any, Any]]:
        """Each factor's ends, with a text level by its name."""
        arms = self.bands.surface.problem.arms
        ends = zip(arms.factors.shown(self.lower), arms.factors.shown(self.upper), strict=True)
        return dict(zip(arms.variables, ends, strict=True))

    @property
    def holds_best(self) -> bool:
        """Whether the best setting is in the box, but for rounding."""
        room, best = 1e-6 * self.bands.surface.shown_ranges, self.best
        return best is not None and bool(
            np.all((self.lower - room <= best) & (best <= self.upper + room))
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """What its user should hear."""
        beside = self.best is not None and not self.holds_best
        return (*[notice("best outside the ranges")] * beside, *self.doubts)

    @property
    def promise(self) -> str:
        """What is certified, or else estimated, in words."""
        caveat = ". That is an estimate, under a smooth surface" * bool(self.bands.estimated)
        if any(limit._link.counts for limit in self.bands.surface.problem.limits.values()):
            caveat = caveat or ". That is an estimate, by the Gaussian approximation for counts"
        return (
            f"with {_confidence(self.bands)}, the means keep every limit at all settings of the "
            f"region within these ranges; single runs scatter around them{caveat}"
        )


def _confidence(bands: Bands) -> str:
    return f"{percent(1 - bands.delta, most=12)} confidence"


def ranges_of(
    joint: Joint, bands: Bands, runs: Sequence[Run], doubts: Sequence[str]
) -> DesignSpace:
    """Raises if no box can be certified. `doubts` are the warnings on the fits."""
    problem, best = joint.surface.problem, joint.certified
    _check(joint)
    growth = _Growth(joint, bands)
    box = None
    for found in filter(None, map(growth.certified, _seeds(joint, bands))):
        box = box or found
        if growth.has_room(*found[:2]):
            box = found
            break
    if box is None:
        raise InputError(
            f"ranges: no setting is yet known to keep every limit with {_confidence(bands)}; "
            "`status` says whether one may, and `ask` gives more runs"
        )
    setting = None if best is None else problem.arms.factors.decode(best)
    return DesignSpace(*box, bands, setting, tuple(runs), tuple(doubts))


def _check(joint: Joint) -> None:
    targets = joint.surface.problem.targets
    constraints = (each for piece in targets.pieces or [targets] for each in piece.constraints)
    if not targets.factors.separable:
        raise InputError("ranges: features from a function say nothing between the listed settings")
    if any(each.is_equality and each.function.A is not None for each in constraints):
        raise InputError("ranges: the region is a curved surface, where no factor can move alone")


def _seeds(joint: Joint, bands: Bands) -> Iterator[Array]:
    """Encoded settings to grow from: the best, and else ones near it that are further inside."""
    settings = joint.surface.space.targets.geometry.to_user(joint.pool)
    margins, best = bands.margins(settings), joint.certified
    if best is not None:
        yield best
    if (most := margins.max()) > _MARGIN:
        if best is not None:
            inside = settings[margins >= min(1.5, (_MARGIN + most) / 2)]
            yield inside[np.linalg.norm((inside - best) / joint.surface.ranges, axis=1).argmin()]
        yield settings[margins.argmax()]


class _Growth:
    """A box is two rows of indices into the factors' grids: the lower ends, and the upper."""

    def __init__(self, joint: Joint, bands: Bands) -> None:
        self._surface, self._bands, self._options = (surface := joint.surface), bands, joint.options
        self._targets, self._geometry = surface.problem.targets, surface.space.targets.geometry
        self._factors = factors = self._targets.factors
        self._listed = None
        if (listed := self._geometry.listed) is not None and self._targets.points is not None:
            self._listed = self._geometry.to_user(listed)
            self._grids = [np.unique(column) for column in factors.decode(self._listed).T]
        else:
            self._grids = [
                _grid(*each) for each in zip(factors, *surface.shown_extent, strict=True)
            ]
        self._sizes = np.array([len(grid) for grid in self._grids])
        rng, dim = np.random.default_rng(0), self._targets.terms.dim
        corners = rng.integers(2, size=(_TESTS, dim))
        if 2**dim <= 2 * _TESTS:
            corners = np.array(list(product((0, 1), repeat=dim)))
        faces = np.unique(rng.integers(3, size=(_TESTS, dim)), axis=0) / 2
        edges = rng.uniform(-0.5, 1.5, (_TESTS // 2, dim)).clip(0, 1)
        #: Test points, as shares of the way across the box.
        self._shares = np.vstack([corners, faces, edges])
        self._margin = _MARGIN

    def certified(self, seed: Array) -> tuple[Array, Array, Array] | None:
        """The lower and the upper settings of a box around this one, and itself decoded."""
        for _ in range(_MOST_TRIES):
            if (box := self._grown(seed)) is None:
                return None
            if self._holds(box):
                return *self._ends(box), self._factors.decode(seed)
        return None

    def has_room(self, lower: Array, upper: Array) -> bool:
        """Whether no factor that takes any value is all but held still."""
        free = [f.levels is None and self._listed is None for f in self._factors] & (
            self._sizes > 1
        )
        return bool(np.all((upper - lower)[free] > _SLIVER * self._surface.shown_ranges[free]))

    def _grown(self, seed: Array) -> Indices | None:
        """Sides that use up little of the margin move first, since the others would block them."""
        if (spare := self._spare(box := self._around(seed[None]))) <= 0:
            return None
        numbers = [factor.is_number for factor in self._factors]
        for weight in _WEIGHTS:
            strides = np.tile(np.ceil(_STRIDE * self._sizes).astype(np.intp) * numbers, (2, 1))
            while strides.any():
                for k, side in zip(*np.nonzero(strides.T), strict=True):
                    trial = box.copy()
                    trial[side, k] += strides[side, k] * (2 * side - 1)
                    left = self._spare(trial) if 0 <= trial[side, k] < self._sizes[k] else 0.0
                    wider = 1 + strides[side, k] / (box[1, k] - box[0, k] + 1)
                    if left > 0 and wider * (left / spare) ** weight > 1:
                        box, spare = trial, left
                    else:
                        strides[side, k] = (strides[side, k] + 1) // 3
        # An equality or a list may keep a factor from the ends of its range.
        reached = self._around(self._tests(box))
        return np.array([np.maximum(box[0], reached[0]), np.minimum(box[1], reached[1])])

    def _around(self, points: Array) -> Indices:
        """The least box that holds some encoded settings, but for rounding."""
        settings, room = self._factors.decode(points), 1e-6 * self._surface.shown_ranges
        low, high = settings.min(axis=0) + room, settings.max(axis=0) - room
        box = [
            (np.searchsorted(grid, a, "right") - 1, np.searchsorted(grid, b))
            for grid, a, b in zip(self._grids, low, high, strict=True)
        ]
        return np.asarray(np.sort(np.transpose(box).clip(0, self._sizes - 1), axis=0))

    def _ends(self, box: Indices) -> tuple[Array, Array]:
        low, high = np.transpose(
            [grid[pair] for grid, pair in zip(self._grids, box.T, strict=True)]
        )
        return low, high

    def _spare(self, box: Indices) -> float:
        """How much more margin the test points have than they need, if they are all targets."""
        if self._options.expired:
            raise InputError("time_limit: ran out before any ranges were certified; raise it")
        tests = self._tests(box)
        inside = (
            self._listed is not None or within_limits(self._surface, tests, self._targets).all()
        )
        return (
            float(self._bands.margins(tests).min()) - self._margin if len(tests) and inside else 0.0
        )

    def _tests(self, box: Indices) -> Array:
        """Encoded settings in the box that meet the equalities."""
        low, high = map(self._factors.encode, self._ends(box))
        if self._listed is not None:
            return self._listed[np.all((low <= self._listed) & (self._listed <= high), axis=1)]
        points, met = low + self._shares * (high - low), np.ones(len(self._shares), dtype=bool)
        pieces = self._targets.pieces or [self._targets]
        equalities = [each for each in pieces[0].constraints if each.is_equality]
        for each in equalities * len(low) * len(equalities):
            # The variables that are still free to move share the miss, by their widths.
            normal, miss = each.function.b, (each.lower - each.function(points))[:, None]
            moves = (high - low) * np.sign(normal)
            moves = moves * np.where(miss * normal > 0, points < high, points > low)
            points = (points + miss * moves / np.maximum(moves @ normal, 1e-100)[:, None]).clip(
                low, high
            )
        for each in equalities:
            size = np.abs(each.function.b) @ self._surface.ranges
            met &= np.abs(each.function(points) - each.lower) <= 1e-11 * size
        return np.asarray(points[met])

    def _holds(self, box: Indices) -> bool:
        """Whether every band is certified to keep its limit. If not, the tests become harder."""
        low, high = map(self._factors.encode, self._ends(box))
        if self._bands.estimated and not self._holds_inside(box):
            return False
        for event, rows in self._bands.crossings(self._sides(box)):
            found = event.bound(rows, Goal(below=1.0, above=1.0), self._options.share(0.5), None)
            if found.upper > 1:
                worst = self._geometry.to_user(found.point[None])[0]
                shares = (worst - low) / np.where(high > low, high - low, 1.0)
                self._shares = np.vstack([self._shares, shares.clip(0, 1)])
                self._margin *= 1.002 if found.lower > 1 else 1.03
                return False
        return True

    def _holds_inside(self, box: Indices) -> bool:
        """The same for bands that are estimates, at many fresh points."""
        shares, rng = self._shares, np.random.default_rng(len(self._shares))
        self._shares = rng.uniform(-0.3, 1.3, (10 * _TESTS, shares.shape[1])).clip(0, 1)
        tests = self._tests(box)
        low, high = map(self._factors.encode, self._ends(box))
        broken = tests[self._bands.margins(tests) < 1][:20] if len(tests) else tests
        self._shares = np.vstack([shares, (broken - low) / np.where(high > low, high - low, 1.0)])
        return not len(broken)

    def _sides(self, box: Indices) -> Polynomials:
        """The box in the targets' coordinates u. Between levels, a side has half a step of room."""
        frame, (low, high) = self._geometry.frame, map(self._factors.encode, self._ends(box))
        room = 1e-9 * self._surface.ranges
        for dial in self._factors.dials:
            room[dial.columns] = np.diff(np.unique(dial.table)).min(initial=1.0) / 2
        chart = np.column_stack([frame.origin, frame.axes])
        vectors = np.vstack([chart, -chart])
        vectors[:, 0] -= np.concatenate([low - room, -high - room])
        sizes = np.abs(frame.origin) + np.abs(frame.axes).sum(axis=1) * self._geometry.radius
        errors = np.tile(rounding_bound(frame.dim) * (sizes + np.abs(low) + np.abs(high)), 2)
        moves = np.tile(frame.axes.any(axis=1), 2)
        return Polynomials(vectors[moves], errors[moves], 1)


def _grid(factor: Factor, low: float, high: float) -> Array:
    """The values at which a range may end: the levels, or some hundreds of round ones."""
    if factor.levels is not None:
        room = 1e-9 * (high - low)
        return factor.levels[(low - room <= factor.levels) & (factor.levels <= high + room)]
    if high <= low:
        return np.array([low])
    if factor.scale == "log" and high > 3 * low:
        values = np.array([float(f"{x:.3g}") for x in np.geomspace(low, high, 1000)])
    else:
        step = 10.0 ** math.floor(math.log10((high - low) / 200))
        multiples = np.arange(math.floor(low / step), math.ceil(high / step) + 1)
        values = np.array([float(f"{k * step:.14g}") for k in multiples])
    room = 1e-6 * (high - low)
    return np.unique(values[(low - room <= values) & (values <= high + room)])
