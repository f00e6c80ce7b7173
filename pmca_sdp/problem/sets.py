"""Sets of arms, as the user declared them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from pmca_sdp.problem.algebra.quadratic import Constraint, declared_bounds
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, Indices, Mask, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.lookup import Lookup
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.tolerances import LISTED_ROUNDING


@dataclass(frozen=True, eq=False, repr=False)
class ArmSet:
    """A set of settings x, with the features that the response is linear in.

    Make one with `arm_set`. It has the `kind` and the `features` of its table, and any `notes`
    from reading a file. A finite set lists its `points`, one per row, which its declared
    constraints have already filtered. `setting in arms` tests one setting, to rounding.
    """

    kind: str
    factors: Factors
    features: str
    terms: Terms
    #: Those declared, and those that its `kind` stands for. A finite set and a union have none.
    constraints: tuple[Constraint, ...]
    points: Array | None
    #: The table that declares this set, checked and self-contained.
    _table: Mapping[str, Any]
    #: "arms" or "targets": the key that messages name.
    _key: str = "arms"
    #: What was left out or assumed in reading its files, such as a column of text.
    notes: tuple[str, ...] = ()
    pieces: "tuple[ArmSet, ...]" = ()
    #: Points whose hull is the set. With too many facets to list, it then has no `constraints`.
    _vertices: Array | None = None
    #: The row that each of `points` had before constraints filtered them, if any did.
    _rows: Indices | None = None

    @property
    def variables(self) -> tuple[str, ...]:
        """The factors' names."""
        return tuple(factor.name for factor in self.factors)

    @property
    def dim(self) -> int:
        """The number of variables."""
        return len(self.factors)

    def to_dict(self) -> dict[str, Any]:
        """The table that declares this set, with no reference to another file."""
        table: dict[str, Any] = plain(self._table)
        return table

    def sample(self, count: int, seed: int = 0) -> Array:
        """Random settings, one in each row: uniform if the set has an interior or is finite."""
        settings: Array = _points().sample(self, count, seed)
        return settings

    def __contains__(self, setting: Any) -> bool:
        """Whether a setting lies in the set, to rounding."""
        return bool(_points().contains(self, setting))

    def __repr__(self) -> str:
        size = "" if self.points is None else f", {len(self.points)} points"
        notes = f", notes={self.notes!r}" if self.notes else ""
        return f"ArmSet({self.kind}, dim={self.dim}{size}, {self.features} features{notes})"


def _points() -> Any:
    """Points need a prepared set. This is the one place where a layer calls on a later one."""
    return import_module("pmca_sdp.oracles.library.points")


def cut(arms: ArmSet, constraints: Sequence[Constraint]) -> ArmSet:
    """The part of a set that meets more constraints. Raises if a list or every piece is lost."""
    if not constraints:
        return arms
    if arms.pieces:
        pieces = []
        for piece in arms.pieces:
            with suppress(EmptiedError):
                pieces.append(cut(piece, constraints))
        return replace(arms, pieces=tuple(pieces or [cut(arms.pieces[0], constraints)]))
    if arms.points is None:
        if not arms.constraints and arms._vertices is not None:
            raise InputError(f"{constraints[0].label}: the polytope has too many facets to be cut")
        return replace(arms, constraints=(*arms.constraints, *constraints), _vertices=None)
    points, keep = arms.factors.encode(arms.points), np.ones(len(arms.points), dtype=bool)
    for constraint in constraints:
        if not (keep := keep & satisfied(constraint, points)).any():
            raise EmptiedError(
                f"{constraint.label}: leaves none of the points, so the set is empty"
            )
    rows = np.flatnonzero(keep) if arms._rows is None else arms._rows[keep]
    return arms if keep.all() else replace(arms, points=frozen(arms.points[keep]), _rows=rows)


class EmptiedError(InputError):
    """Constraints leave none of a list's points."""


def satisfied(constraint: Constraint, points: Array, usual: Array | None = None) -> Mask:
    """Which encoded points meet a constraint, to rounding."""
    # A coordinate such as cos(π/2) carries the rounding of its column's usual size, not its own.
    sizes = np.maximum(
        np.abs(points), np.median(np.abs(points), axis=0) if usual is None else usual
    )
    function = constraint.function
    gradient = function.b
    if function.A is not None:
        gradient = gradient + 2 * (points - function.origin) @ function.A
    slack = LISTED_ROUNDING * (function.magnitude(points) + (np.abs(gradient) * sizes).sum(axis=1))
    value = function(points)
    return np.asarray((value >= constraint.lower - slack) & (value <= constraint.upper + slack))


def rows_of(arms: ArmSet, settings: Array) -> Indices | None:
    """The row of a finite set, as it was given, that each setting is."""
    if arms.points is None:
        return None
    found = Lookup(arms.points).nearest(settings)
    return found if arms._rows is None else arms._rows[found]


def declared_range(arms: ArmSet) -> tuple[Array, Array]:
    """Each variable's least and greatest value as declared, which may be infinite."""
    if arms.pieces:
        low, high = np.swapaxes([declared_range(piece) for piece in arms.pieces], 0, 1)
        return low.min(axis=0), high.max(axis=0)
    if arms.points is None:
        return declared_bounds(arms.constraints, arms.terms.dim)
    points = arms.factors.encode(arms.points)
    return points.min(axis=0), points.max(axis=0)
