"""What the results of the solving calls share, in memory and in their files."""

import math
from abc import ABC, abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pmca_sdp.formats import files, values
from pmca_sdp.formats.keys import Keys, Number, Text, Vector, checked
from pmca_sdp.problem.arrays import Array, Indices, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import TOL
from pmca_sdp.problem.plain import as_json
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.sets import rows_of
from pmca_sdp.problem.trail import Account
from pmca_sdp.results.records import Status, Witness
from pmca_sdp.results.showing import Row, Tabular, setting_rows

#: The newest format of a result's file.
FORMAT = 3
_ROWS_SHOWN = 10
_UNKNOWN = "not recorded"


class Saved(Tabular, ABC):
    """A result that has a file."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as `load_result` takes it, in JSON's types. An infinite bound is None."""

    def save(self, path: files.PathLike) -> None:
        """Write the result as JSON, atomically, with one key on each line."""
        files.write_atomically(path, as_json(self.to_dict(), for_file=True))


class Solved(Saved):
    """A design of `points` and `weights` for a problem."""

    problem: Problem
    points: Array
    weights: Array

    @property
    def indices(self) -> Indices | None:
        """Where each of `points` stands in a finite set of arms, as that was given; else None."""
        return rows_of(self.problem.arms, self.points)

    def to_rows(self) -> list[Row]:
        """Each setting of the design, with its `weight`."""
        return setting_rows(self.problem.arms.factors, self.points, weight=self.weights.tolist())

    def _shown(self, heading: str) -> str:
        arms = self.problem.arms
        lines = [heading, f"    weight  ({', '.join(arms.variables[:8])}{', …' * (arms.dim > 8)})"]
        for weight, point in zip(self.weights[:_ROWS_SHOWN], self.points, strict=False):
            lines.append(f"  {weight:8.6f}  {arms.factors.text(point)}")
        if len(self.points) > _ROWS_SHOWN:
            lines.append(f"  … and {len(self.points) - _ROWS_SHOWN} more points")
        return "\n".join(lines)


def _rows(value: Any, key: str) -> Array:
    """A matrix that may have no rows, in which case JSON does not keep its width."""
    empty = values.is_list(value) and not len(value)
    return np.empty((0, 0)) if empty else values.array(value, key, (None, None))


Rows = Annotated[Array, checked(_rows)]
#: A result is never squared, so it may be larger than other numbers.
Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
#: None is infinite.
Bound = Annotated[Finite, Field(default=math.inf)]


class WitnessTable(Keys, extra="ignore"):
    """A stored witness, apart from its ζ."""

    challengers: Rows
    nu: Vector
    h: Rows
    h_rest: Rows | None = None
    origin: Vector | None = None
    h_origin: Rows | None = None
    events: list[Text] | None = None

    def built(self, key: str, problem: Problem, zeta: Array, count: int) -> Witness:
        """The witness, which has `count` weights. An event may have two rows of h for each."""
        size, rows = len(problem.arms.terms), count
        if self.events is not None and len(self.h) == 2 * count:
            rows = 2 * count
        if (self.origin is None) != (self.h_origin is None):
            raise InputError(f"{key}: `origin` and `h_origin` go together")
        optional = (
            (self.h_rest, "h_rest", (rows, size)),
            (self.origin, "origin", (problem.arms.terms.dim,)),
            (self.h_origin, "h_origin", (rows, size)),
        )
        return Witness(
            zeta,
            settings(self.challengers, f"{key}.challengers", problem, len(self.challengers)),
            shaped(self.nu, f"{key}.nu", count),
            shaped(self.h, f"{key}.h", rows, size),
            events=None if self.events is None else tuple(self.events),
            **{
                name: None if a is None else shaped(a, f"{key}.{name}", *shape)
                for a, name, shape in optional
            },
        )


class StatusTable(Keys, extra="ignore"):
    """The keys of every stored result."""

    status: Status
    tol: Number = TOL
    route: str = _UNKNOWN
    reason: str | None = None

    @property
    def account(self) -> Account:
        """A file of an earlier release has no route and no reason."""
        reason = self.reason or (_UNKNOWN if self.status == "bounded" else None)
        return Account(tol=self.tol, route=self.route, reason=reason)


class SolvedTable(StatusTable):
    """The keys of every stored design."""

    problem: dict[str, Any]
    lower: Bound
    upper: Bound
    points: Rows
    weights: Vector

    def design(self, problem: Problem) -> tuple[Array, Array]:
        """The points and their weights."""
        count = len(self.points)
        return settings(self.points, "points", problem, count), shaped(
            self.weights, "weights", count
        )


def shaped(array: Array, key: str, *shape: int) -> Array:
    """A stored array, which must have this shape."""
    return values.array(array if array.size else np.empty((0, *shape[1:])), key, shape)


def settings(array: Array, key: str, problem: Problem, *count: int) -> Array:
    """So many stored settings, or just one."""
    given = shaped(array, key, *count, problem.arms.dim)
    return frozen(values.settings(given, key, problem.arms.factors, bool(count)))
