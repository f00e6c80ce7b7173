"""A set as the checker holds it, with the means to place points in it and prove claims on it."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from pmca_sdp.designs.proving import facts, precise, statement
from pmca_sdp.designs.proving.cells import Placer
from pmca_sdp.designs.proving.charts import Chart
from pmca_sdp.designs.proving.leaves import LARGEST_ORDER, Search
from pmca_sdp.designs.proving.precise import Decimals
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError, ProofError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.problem.tolerances import TYPED_SETTING
from pmca_sdp.proof import checker
from pmca_sdp.proof.checker import Box, Matrix, Monomial, Polynomial, RejectedError
from pmca_sdp.sets.geometry import Geometry

# Beyond these, listing a polytope's vertices exactly would outlast any time limit.
_MOST_SIDES, _MOST_VERTICES = 2_000, 3_000


@dataclass(frozen=True, eq=False)
class Focus:
    """Points at which a claim is nearly tight, and the size of its terms at each."""

    points: Decimals
    sizes: Array


class Listed:
    """A finite set."""

    def __init__(self, exact: checker.Points, points: Array) -> None:
        self.exact, self.points = exact, points
        self.steps: list[Json] = []

    def cell(self, setting: Array) -> Json | None:
        """The point's place in the list."""
        gaps = np.abs(self.points - setting) - 1e-12 * np.abs(self.points).max(axis=0)
        nearest = int(np.argmin(gaps.sum(axis=1)))
        return {"index": nearest} if np.all(gaps[nearest] <= 0) else None

    def node(self, claim: Matrix, focus: Focus | None, options: Options) -> Json | None:
        """The evidence for a claim, which is none but its truth."""
        with suppress(RejectedError):
            self.exact.prove(claim, {})
            return {}
        return None


class Continuous:
    """A set of constraints. The prepared set only suggests its coordinates."""

    def __init__(
        self, exact: checker.Region, geometry: Geometry, options: Options, among_others: bool
    ) -> None:
        self.among_others = among_others
        self.exact, self.geometry, self.options = exact, geometry, options
        self.steps: list[Json] = []
        frame = geometry.frame
        while exact.dim - len(exact.solved) > frame.dim:
            point = geometry.members(geometry.sample(1, np.random.default_rng(0)))[0][0]
            if not (step := facts.implied_plane(exact, point, frame.widths, options)):
                break
            self._learn(step)
        if len(exact.sides) + len(exact.equalities) > 1:
            for step in list(facts.hidden_sides(exact)):
                self._learn(step)
        self.chart = Chart.of(exact, frame)
        self.placer = Placer(exact, self.chart, max(map(len, exact.basis)))

    def cell(self, setting: Array) -> Json | None:
        """A cell at the setting. One that is a vertex to rounding is that vertex exactly."""
        geometry = self.geometry
        if (
            self.among_others
            and geometry.locate(setting[None])[1][0] > TYPED_SETTING + geometry.tolerance
        ):
            return None
        if self._polytope is not None:
            _, vertices, located = self._polytope
            gaps = np.abs(located - self.chart.locate(precise.decimals(setting[None]))).max(axis=1)
            if gaps.min() <= self.geometry.tolerance:
                nearest = vertices[int(np.argmin(gaps))]
                return {"rows": [nearest.centre], "over": nearest.over}
        return self.placer.cell(setting)

    def node(self, claim: Matrix, focus: Focus | None, options: Options) -> Json | None:
        """The evidence for a claim, if any is found."""
        if self._polytope is not None:
            with suppress(RejectedError):
                checker.check_at(claim, self._lifted)
                return self._polytope[0]
            return None
        p, chart = self.exact.polynomial(claim).substituted(self.exact.solved), self.chart
        half = max(1, (p.degree + 1) // 2)
        if chart.size(half) > LARGEST_ORDER and (half > 1 or not self._is_round):
            raise ProofError(
                "too large",
                f"it would take sums of squares of {chart.size(half):,} monomials, and the limit "
                f"is {LARGEST_ORDER}",
            )
        if p.degree and not self.exact.reach:
            self._learn(self._reach())
        if focus is not None and p.degree:
            weights = (focus.sizes / focus.sizes.max()) ** (-1 / (2 * half))
            rows = chart.locate(focus.points) * weights[:, None]
            chart = chart.zoomed(np.vstack([rows, 0.3 * np.eye(chart.dim + 1)]))
        return Search(p, chart, options).tree(self.exact)

    @property
    def _is_round(self) -> bool:
        return len(self.exact.sides) + len(self.exact.equalities) == 1

    @cached_property
    def _polytope(self) -> tuple[Json, list[Box], Array] | None:
        """Where the vertex rule is exact: its node, the vertices, and those in the chart."""
        exact, corners = self.exact, self.geometry.corners(1)
        if any(p.degree > 1 for p in exact.sides + exact.equalities):
            return None
        box = all(sum(map(len, p.terms)) <= 1 for p in exact.sides)
        sizes: list[int | None] = [None] * box
        if (
            len(exact.sides) <= _MOST_SIDES
            and corners is not None
            and len(corners) <= _MOST_VERTICES
        ):
            far = np.abs(self.geometry.to_user(corners)).max()
            sizes.append(Decimal(2 * far + 1).adjusted() + 1)
        for size in sizes:
            with suppress(RejectedError):
                vertices = exact.vertices(size)
                return {"vertices": size}, vertices, self.chart.locate(precise.centres(vertices))
        return None

    @cached_property
    def _lifted(self) -> list[list[int]]:
        assert self._polytope is not None
        return [x.lifted(self.exact.basis).centre for x in self._polytope[1]]

    def _learn(self, step: Json) -> None:
        self.exact.learn(step)
        self.steps.append(step)

    def _reach(self) -> Json:
        """The step that bounds the variables, which lets a leaf leave a remainder."""
        size = np.abs(self.chart.matrix[1:]).sum() * self.chart.dim
        for widening in (1, 3, 6, 12):
            trial, digits = copy(self.exact), max(0, size.adjusted() + widening)
            trial.reach = 10**digits
            ball = Polynomial([((), trial.reach**2), *(((i, i), -1) for i in self.chart.free)])
            if node := Search(ball, self.chart, self.options).leaf(trial, 1, tangents=False)[0]:
                return {"reach": digits, "node": node}
        check_time(self.options, "bounding the variables")
        raise ProofError(
            "no bound",
            "no sum of the constraints bounds the variables; add both bounds on each",
        )


class Vacant(Continuous):
    """A piece that seems empty, so that any claim holds there. Its geometry is a box around it."""

    def cell(self, setting: Array) -> None:
        return None

    @cached_property
    def _polytope(self) -> None:
        return None


def _around(piece: ArmSet, whole: ArmSet, options: Options) -> Geometry:
    """The part of the whole set's box that meets a piece's linear equalities."""
    frame, zero = prepare(whole, options).frame, np.zeros(whole.terms.dim)
    sides = [c for c in piece.constraints if c.is_equality and c.function.A is None]
    for axis, middle, half in zip(
        np.eye(len(zero)), frame.origin, 10 * frame.reach + 1, strict=True
    ):
        sides.append(Constraint(Quadratic(None, axis, 0.0, zero), middle - half, middle + half, ""))
    try:
        return prepare(
            replace(piece, kind="region", constraints=tuple(sides), _vertices=None), options
        )
    except InputError:
        raise ProofError(
            "degenerate", "a piece's equalities conflict; leave that piece out"
        ) from None


class Exact:
    """A declared set, as the checker reads its statement."""

    def __init__(self, arms: ArmSet, stated: Json, basis: list[Monomial], options: Options) -> None:
        self.options, self.pieces = options, list[Listed | Continuous]()
        check_time(options, "reading the set")
        self.union = checker.Union(stated, [[] for _ in stated], arms.terms.dim, basis)
        self._show = arms.factors.describe
        for piece, declared in zip(self.union.pieces, statement.pieces(arms), strict=True):
            check_time(options, "reading the set")
            if isinstance(piece, checker.Points):
                self.pieces.append(
                    Listed(piece, declared.factors.encode(np.asarray(declared.points)))
                )
                continue
            try:
                self.pieces.append(
                    Continuous(piece, prepare(declared, options), options, len(stated) > 1)
                )
            except InputError:
                self.pieces.append(Vacant(piece, _around(declared, arms, options), options, True))

    @property
    def steps(self) -> list[list[Json]]:
        """The facts that the evidence so far has used."""
        return [piece.steps for piece in self.pieces]

    def entry(self, setting: Array, what: str) -> Json:
        """The evidence for a point at this setting."""
        check_time(self.options, f"placing {what}")
        for k, piece in enumerate(self.pieces):
            if (cell := piece.cell(setting)) is not None:
                return {"piece": k} | cell
        raise ProofError(
            "no exact point",
            f"no point of the set as typed was found at {what}, {self._show(setting)}; it lies "
            "outside, or where constraints only touch or repeat each other",
        )

    def nodes(self, claim: Matrix, focus: Focus | None = None) -> list[Json] | None:
        """The evidence for a claim on each piece, if all of it is found in half the time left."""
        nodes, options = [], self.options.share(0.5)
        for piece in self.pieces:
            if (node := piece.node(claim, focus, options)) is None:
                return None
            nodes.append(node)
        return nodes


def check_time(options: Options, stage: str) -> None:
    """Give up if the time is spent. Half a proof is of no use."""
    if options.interrupted:
        raise KeyboardInterrupt
    if options.expired:
        raise ProofError("time", f"time ran out while {stage}; raise time_limit")
