"""CVXPY constraints as the table of a region, and a CVXPY objective as a formula or coefficients.

Each constraint is an affine function of x and of its other atoms. An atom of affine arguments is
then a sum of products of rows, the largest of some rows, or the length of some. Rows act on (1, x).
"""

import math
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.pnorm import Pnorm
from cvxpy.atoms.quad_form import QuadForm

from pmca_sdp.conic.variables import Variables
from pmca_sdp.formats import limits, values
from pmca_sdp.formats.problem.sets import default_variables
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError

# A longer constraint is given by its numbers. A shorter one stays a formula, which is exact.
_MOST_TERMS = 2_000
_TAKEN = "use quadratics; or in a constraint, a norm, `abs`, `max` or `min` of affine expressions"


@dataclass
class _Value:
    """One entry: row·z + Σ weight·(left·z)(right·z) + Σ weight·max(rows·z) + Σ weight·‖rows·z‖."""

    row: Array
    products: list[tuple[float, Array, Array]] = field(default_factory=list)
    maxima: list[tuple[float, Array]] = field(default_factory=list)
    lengths: list[tuple[float, Array]] = field(default_factory=list)

    def add(self, weight: float, other: "_Value") -> None:
        self.row = self.row + weight * other.row
        self.products += [(weight * w, left, right) for w, left, right in other.products]
        self.maxima += [(weight * w, rows) for w, rows in other.maxima]
        self.lengths += [(weight * w, rows) for w, rows in other.lengths]


def as_table(x: Any, constraints: Any, variables: Sequence[str] | None) -> dict[str, Any]:
    """The table of the x that meet the constraints. No value of the user's is changed."""
    if not isinstance(x, cp.Variable) or x.ndim > 1:
        raise InputError(f"x: expected a CVXPY variable that is a vector, got {reprlib.repr(x)}")
    names = default_variables(x.size) if variables is None else values.names(variables, "variables")
    if len(names) != x.size:
        raise InputError(f"variables: has {len(names)} names, but x has {x.size} entries")
    constraints = _listed(constraints)
    for k, constraint in enumerate(constraints):
        with _naming(f"constraints[{k}]", constraint):
            if isinstance(constraint, cp.Constraint) and (parameters := constraint.parameters()):
                raise InputError(
                    f"cannot be taken: a set cannot follow the parameter {parameters[0].name()}; "
                    "give its `.value`"
                )
    return _region(Variables({"x": x}), constraints, names)


def as_program(objective: Any, constraints: Any, goal: str) -> tuple[Variables, Any, Any]:
    """The variables of a program, the table of its set, and its objective as `maximize` takes it.

    A parameter stands for its present value.
    """
    if isinstance(objective, cp.Maximize if goal == "maximize" else cp.Minimize):
        objective = objective.expr
    if not isinstance(objective, cp.Expression) or objective.size != 1:
        raise InputError(
            f"objective: expected one expression to {goal}, got {reprlib.repr(objective)}"
        )
    constraints = _listed([] if constraints is None else constraints)
    with _naming("objective", objective):
        parts = [objective, *(c for c in constraints if isinstance(c, cp.Constraint))]
        x = Variables.of(variable for part in parts for variable in part.variables())
        names = default_variables(x.size)
        if (
            isinstance(objective, DivExpression | cp.quad_over_lin)
            and objective.args[1].variables()
        ):
            top, bottom = objective.args
            top = top if isinstance(objective, DivExpression) else cp.sum_squares(top)
            stated: Any = {
                "numerator": _quadratic(top, x, names),
                "denominator": _quadratic(bottom, x, names),
            }
        else:
            stated = _quadratic(objective, x, names)
    return x, _region(x, constraints, names), stated


def _listed(constraints: Any) -> Sequence[Any]:
    if isinstance(constraints, cp.Constraint):
        return [constraints]
    if not values.is_list(constraints):
        raise InputError("constraints: expected a list of CVXPY constraints")
    return list(constraints)


def _region(x: Variables, constraints: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
    stated = [(f"constraints[{k}]", each) for k, each in enumerate(constraints)]
    entries: list[Any] = []
    for key, constraint in [*stated, *x.domain()]:
        with _naming(key, constraint):
            entries += (_entry(*side, names) for side in _sides(constraint, x))
            limits.check(len(entries), limits.CONSTRAINTS, "with it", "constraints")
    return {"kind": "region", "variables": list(names), "constraints": list(filter(None, entries))}


def _quadratic(expression: Any, x: Variables, names: Sequence[str]) -> Any:
    (value,) = _values(expression, x)
    if value.maxima or value.lengths:
        raise InputError(
            "cannot be taken: it must be quadratic; bound a norm, `abs`, `max` or `min` by a new "
            "variable in the constraints"
        )
    return _function(value, names)


@contextmanager
def _naming(key: str, constraint: Any) -> Iterator[None]:
    """Make any failure an InputError that names the constraint. CVXPY has no error of its own."""
    with suppress(RecursionError):
        key = f"{key} ({shorten(str(constraint))})"
    with within(key):
        try:
            yield
        except (InputError, MemoryError):
            raise
        except RecursionError:
            raise InputError(
                "cannot be taken: it is nested too deeply; write it with one matrix product"
            ) from None
        except Exception as error:
            cause = shorten(f"{type(error).__name__}: {error}", 100)
            raise InputError(f"cannot be taken: CVXPY cannot expand it ({cause})") from None


def _sides(constraint: Any, x: Variables) -> Iterator[tuple[_Value, bool]]:
    """Quadratics that are at most zero, or with True equal to it, where the constraint holds."""
    kinds = cp.constraints
    if isinstance(constraint, kinds.SOC) and constraint.args[1].ndim <= 1:
        constraint = cp.norm(constraint.args[1]) <= constraint.args[0]
    equal = isinstance(constraint, kinds.Equality | kinds.Zero)
    if not equal and not isinstance(constraint, kinds.Inequality | kinds.NonPos | kinds.NonNeg):
        raise InputError("cannot be taken: only CVXPY's `<=`, `>=` and `==` can")
    for value in _values(
        -constraint.expr if isinstance(constraint, kinds.NonNeg) else constraint.expr, x
    ):
        if value.lengths:
            yield from _squared(value, equal)
            continue
        if any(weight < 0 or equal for weight, _ in value.maxima):
            raise InputError("cannot be taken: it is a union of sets; declare it as one")
        count = math.prod(len(rows) for _, rows in value.maxima)
        limits.check(count, limits.CONSTRAINTS, "cannot be taken", "sides")
        for chosen in product(*(weight * rows for weight, rows in value.maxima)):
            yield _Value(value.row + sum(chosen), value.products), equal


def _squared(value: _Value, equal: bool) -> Iterator[tuple[_Value, bool]]:
    """weight·‖rows·z‖ + row·z against zero, by squaring both parts."""
    (weight, rows), zero = value.lengths[0], 0 * value.row
    radius, varies = -value.row / weight, value.row[1:].any()
    if (
        len(value.lengths) > 1
        or value.products
        or value.maxima
        or (weight < 0 and varies and not equal)
    ):
        raise InputError(
            "cannot be taken: a 2-norm must stand alone, below an affine expression or "
            "above a number"
        )
    sign = 1.0 if weight > 0 or equal else -1.0
    if sign > 0:
        yield _Value(-radius), False
    if sign > 0 or radius[0] > 0:
        yield _Value(zero, [*((sign, row, row) for row in rows), (-sign, radius, radius)]), equal


def _values(expression: Any, x: Variables) -> list[_Value]:
    """Each entry of an expression, in CVXPY's order, which runs down the columns."""
    stand_ins, atoms = {}, {}

    def swapped(node: Any) -> Any:
        if isinstance(node, cp.Variable):
            if node.id not in x.places:
                raise InputError(f"cannot be taken: it has another variable, {node.name()}")
            if node.id not in stand_ins:
                stand_ins[node.id] = cp.Variable(node.shape, value=np.zeros(node.shape))
            return stand_ins[node.id]
        if not node.variables():
            return cp.Constant(_constant(node))
        varying = [bool(part.variables()) for part in node.args]
        curved = (isinstance(node, MulExpression) and all(varying)) or (
            isinstance(node, DivExpression) and varying[1]
        )
        if isinstance(node, AffAtom) and not curved and node.is_atom_affine():
            return node.copy(list(map(swapped, node.args)))
        atom = cp.Variable(node.shape, value=np.zeros(node.shape))
        atoms[atom] = _atom(node, x)
        return atom

    affine = swapped(expression)
    slopes = {variable: _dense(slope, variable.size) for variable, slope in affine.grad.items()}
    own = np.zeros((x.size, affine.size))
    for key, stand_in in stand_ins.items():
        own[x.places[key]] = slopes[stand_in]
    offsets = _dense(affine.value, 1).reshape(affine.shape).ravel("F")
    found = list(map(_Value, np.column_stack([offsets, own.T])))
    for atom, entries in atoms.items():
        for i, k in np.argwhere(slopes[atom]).tolist():
            found[k].add(float(slopes[atom][i, k]), entries[i])
    return found


def _constant(node: Any) -> Any:
    if node.value is None or np.iscomplexobj(node.value):
        raise InputError(f"cannot be taken: {shorten(str(node))} has no real value")
    return node.value


def _dense(matrix: Any, rows: int) -> Array:
    return np.asarray(
        matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64
    ).reshape(rows, -1)


def _rows(expression: Any, x: Variables, shape: tuple[int, ...] | None = None) -> Array:
    """An affine expression's rows, with one leading axis for each of its own, or of `shape`."""
    found = _values(expression, x)
    if any(value.products or value.maxima or value.lengths for value in found):
        raise InputError(f"cannot be taken: {shorten(str(expression))} is not affine; {_TAKEN}")
    rows = np.array([value.row for value in found]).reshape((*expression.shape, -1), order="F")
    return rows if shape is None else np.broadcast_to(rows, (*shape, x.size + 1))


def _atom(node: Any, x: Variables) -> list[_Value]:
    """Each entry of an atom that is not affine."""
    # The classes of atoms move and change their case between versions of CVXPY.
    size, name = x.size + 1, type(node).__name__.lower().removesuffix("approx")
    zero, first = np.zeros(size), node.args[0]

    def flat(expression: Any, shape: tuple[int, ...] | None = None) -> Array:
        return _rows(expression, x, shape).reshape((-1, size), order="F")

    def products(weight: float, left: Array, right: Array) -> _Value:
        return _Value(zero, [(weight, a, b) for a, b in zip(left, right, strict=True)])

    if name == "power" and node.p.value == 1:
        return _values(first, x)
    if name == "power" and node.p.value == 2:
        if isinstance(first, Pnorm) and first.p == 2 and first.size == 1:
            return [products(1.0, rows := flat(first.args[0]), rows)]
        return [_Value(zero, [(1.0, row, row)]) for row in flat(first)]
    if isinstance(node, cp.multiply):
        pairs = zip(*(flat(part, node.shape) for part in node.args), strict=True)
        return [_Value(zero, [(1.0, a, b)]) for a, b in pairs]
    if name in ("abs", "maximum", "minimum"):
        sign, parts = -1.0 if name == "minimum" else 1.0, node.args + [-first] * (name == "abs")
        stacked = np.stack([flat(part, node.shape) for part in parts], axis=1)
        return [_Value(zero, maxima=[(sign, sign * rows)]) for rows in stacked]
    if node.size == 1:
        if isinstance(node, MulExpression):
            return [products(1.0, *map(flat, node.args))]
        if isinstance(node, QuadForm) and not node.args[1].variables():
            rows = flat(first)
            return [products(1.0, rows, _dense(_constant(node.args[1]), len(rows)) @ rows)]
        if isinstance(node, cp.quad_over_lin) and not node.args[1].variables():
            if not (divisor := float(flat(node.args[1])[0, 0])) > 0:
                raise InputError(f"cannot be taken: quad_over_lin divides by {divisor:g}")
            return [products(1 / divisor, rows := flat(first), rows)]
        if isinstance(node, Pnorm) and node.p == 2:
            return [_Value(zero, lengths=[(1.0, flat(first))])]
        if name == "norm1":
            return [_Value(zero, maxima=[(1.0, np.array([row, -row])) for row in flat(first)])]
        if name == "norm_inf":
            return [_Value(zero, maxima=[(1.0, np.vstack([rows := flat(first), -rows]))])]
        if name in ("max", "min"):
            sign = 1.0 if name == "max" else -1.0
            return [_Value(zero, maxima=[(sign, _largest_of(sign * first, x))])]
    raise InputError(f"cannot be taken, because of {shorten(str(node))}; {_TAKEN}")


def _largest_of(expression: Any, x: Variables) -> Array:
    """Rows whose largest is the largest entry, if each is affine or the largest of some rows."""
    rows = []
    for value in _values(expression, x):
        (weight, parts), *others = value.maxima or [(1.0, 0 * value.row[None])]
        if others or weight < 0 or value.products or value.lengths:
            raise InputError(f"cannot be taken: {shorten(str(expression))} is not affine; {_TAKEN}")
        rows.append(value.row + weight * parts)
    return np.vstack(rows)


def _entry(value: _Value, equal: bool, names: Sequence[str]) -> Any:
    """An entry of `constraints`; or None, for a side that an infinite bound leaves idle."""
    if value.row[0] == -math.inf and not equal:
        return None
    if isinstance(function := _function(value, names), str):
        return f"{function} {'==' if equal else '<='} 0"
    return function | {"lower": 0.0 if equal else None, "upper": 0.0}


def _function(value: _Value, names: Sequence[str]) -> str | dict[str, Any]:
    """A quadratic as a formula, or as A, b and c."""
    parts = [value.row, *(np.append(w, pair) for w, *pair in value.products)]
    if not all(np.isfinite(part).all() for part in parts):
        raise InputError("cannot be taken: it has a number that is not finite")
    terms = sum(
        np.count_nonzero(left) * np.count_nonzero(right) for _, left, right in value.products
    )
    if terms + np.count_nonzero(value.row) > _MOST_TERMS or any("`" in name for name in names):
        gram = np.zeros((len(value.row),) * 2)
        if value.products:
            weights, left, right = map(np.array, zip(*value.products, strict=True))
            gram = (left.T * weights) @ right
        return {
            "A": gram[1:, 1:] if value.products else None,
            "b": value.row[1:] + gram[0, 1:] + gram[1:, 0],
            "c": value.row[0] + gram[0, 0],
        }

    def text(row: Array) -> str:
        quoted = ["", *(f"*`{name}`" for name in names)]
        return (
            " + ".join(f"{a!r}{name}" for a, name in zip(row.tolist(), quoted, strict=True) if a)
            or "0"
        )

    sums = [f"{w!r}*({text(left)})*({text(right)})" for w, left, right in value.products]
    return " + ".join([*sums, text(value.row)]).replace("+ -", "- ")
