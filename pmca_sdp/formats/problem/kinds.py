"""The constraints that each kind of continuous set stands for."""

import math
from itertools import product

import numpy as np

from pmca_sdp.formats import limits, values
from pmca_sdp.formats.problem import hulls, schema
from pmca_sdp.problem.algebra.polynomials import ONE, to_constraint, value_at
from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, Quadratic, Typed, as_typed
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError


def implied(table: schema.SetTable, variables: tuple[str, ...], key: str) -> list[Constraint]:
    """The constraints of the kind alone. Every list in `table` has one entry per variable."""
    dim = len(variables)
    if isinstance(table, schema.BallTable) and table.norm != 2:
        return _flat_ball(table, dim, key)
    if isinstance(table, schema.PolytopeTable):
        return _polytope(table, key)
    if isinstance(table, schema.RoundTable):
        square = table.radius**2
        lower = square if table.kind == "sphere" else -math.inf
        form = _form(frozen(np.eye(dim)), table.center)
        exact = as_typed(table.radius) ** 2
        typed = Typed(None, exact if table.kind == "sphere" else None, exact)
        return [Constraint(form, lower, square, f"{key}.radius (the {table.kind})", typed)]
    if isinstance(table, schema.EllipsoidTable):
        return [_ellipsoid(table, key)]
    if isinstance(table, schema.ArcTable):
        return _arc(table, key)
    if isinstance(table, schema.BoxTable):
        return _box(table, variables, key)
    if table.kind == "simplex":
        signs = [
            Constraint(axis, 0.0, math.inf, f"{key}.kind (simplex: {name} >= 0)")
            for name, axis in zip(variables, axes(dim), strict=True)
        ]
        total = linear(np.ones(dim))
        return [*signs, Constraint(total, 1.0, 1.0, f"{key}.kind (simplex: the sum is 1)")]
    return []


def vertices(table: schema.SetTable, dim: int) -> Array | None:
    """Points whose hull the kind is, where its table gives them."""
    if isinstance(table, schema.BallTable) and table.norm == 1:
        return frozen(table.center + table.radius * np.vstack([np.eye(dim), -np.eye(dim)]))
    return table.vertices if isinstance(table, schema.PolytopeTable) else None


def _flat_ball(table: schema.BallTable, dim: int, key: str) -> list[Constraint]:
    center = list(map(as_typed, np.broadcast_to(table.center, dim).tolist()))
    slopes: list[Polynomial] = [{(i,): ONE} for i in range(dim)]
    if table.norm == 1:
        if 2**dim > hulls.MOST_FACETS:
            return []
        signs = product((ONE, -ONE), repeat=dim - 1)
        slopes = [{(i,): sign for i, sign in enumerate((ONE, *rest))} for rest in signs]
    radius, label = as_typed(table.radius), f"{key}.radius (the ball)"
    middles = ((slope, value_at(slope, center)) for slope in slopes)
    return [to_constraint(f, at - radius, at + radius, dim, label) for f, at in middles]


def _polytope(table: schema.PolytopeTable, key: str) -> list[Constraint]:
    if table.vertices is not None and table.A is None and table.b is None:
        if not len(table.vertices):
            raise InputError(f"{key}.vertices: has no rows, so the set is empty")
        return hulls.facets(table.vertices, f"{key}.vertices") or []
    if table.vertices is not None or table.A is None or table.b is None:
        raise InputError(f"{key}: a polytope needs either `A` and `b`, or `vertices`")
    if len(table.b) != len(table.A):
        raise InputError(f"{key}.b: has length {len(table.b)}, but A has {len(table.A)} rows")
    limits.check(len(table.A), limits.CONSTRAINTS, f"{key}.A", "rows")
    sides = []
    for index, (row, end) in enumerate(zip(table.A, table.b.tolist(), strict=True)):
        if row.any():
            sides.append(Constraint(linear(row), -math.inf, end, f"{key}.A[{index}]"))
        elif end < 0:
            raise InputError(f"{key}.A[{index}]: is zero, and b is negative, so the set is empty")
    return sides


def _ellipsoid(table: schema.EllipsoidTable, key: str) -> Constraint:
    rows, columns = table.matrix.shape
    if rows != columns:
        raise InputError(f"{key}.matrix: must be square, got {rows} × {columns}")
    matrix = values.symmetric(table.matrix)
    if not values.is_definite(matrix):
        raise InputError(
            f"{key}.matrix: is not positive definite, so the set is unbounded, not an ellipsoid"
        )
    label, typed = f"{key}.matrix (the ellipsoid)", Typed.between(-math.inf, 1.0, table.matrix)
    return Constraint(_form(matrix, table.center), -math.inf, 1.0, label, typed)


def _arc(table: schema.ArcTable, key: str) -> list[Constraint]:
    if table.stop < table.start:
        raise InputError(
            f"{key}.stop: {table.stop:g} is below start, {table.start:g}, so the arc is empty; "
            "an arc runs anticlockwise, and stop may pass 2π"
        )
    circle = Constraint(_form(frozen(np.eye(2)), 0.0), 1.0, 1.0, f"{key}.kind (the unit circle)")
    if table.stop - table.start >= math.tau:
        return [circle]
    if table.stop == table.start:
        point = (math.cos(table.start), math.sin(table.start))
        return [Constraint(x, at, at, f"{key}.start") for x, at in zip(axes(2), point, strict=True)]
    middle, half_width = (table.start + table.stop) / 2, (table.stop - table.start) / 2
    towards = linear(np.array([math.cos(middle), math.sin(middle)]))
    return [circle, Constraint(towards, math.cos(half_width), math.inf, f"{key}.start/stop")]


def _box(table: schema.BoxTable, variables: tuple[str, ...], key: str) -> list[Constraint]:
    dim = len(variables)
    lowers, uppers = (np.broadcast_to(side, dim).tolist() for side in (table.lower, table.upper))
    sides = []
    for name, axis, lower, upper in zip(variables, axes(dim), lowers, uppers, strict=True):
        label = f"{key}.lower/upper of {name}"
        if lower > upper:
            raise InputError(
                f"{label}: lower, {lower!r}, is above upper, {upper!r}, so the set is empty"
            )
        sides.append(Constraint(axis, lower, upper, label))
    return sides


def _form(matrix: Array, center: Array | float) -> Quadratic:
    zero = frozen(np.zeros(len(matrix)))
    return Quadratic(matrix, zero, 0.0, frozen(zero + center))


def linear(slope: Array) -> Quadratic:
    """The function slope·x."""
    return Quadratic(None, frozen(slope), 0.0, frozen(np.zeros(len(slope))))


def axes(dim: int) -> list[Quadratic]:
    """Each variable as a function."""
    zero = frozen(np.zeros(dim))
    return [Quadratic(None, row, 0.0, zero) for row in frozen(np.eye(dim))]
