"""What a user asks an oracle: a set, a goal, and an objective as it was given."""

import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pmca_sdp.formats import labels, values
from pmca_sdp.formats.problem import formulas
from pmca_sdp.formats.problem.features import middle_of
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.functions import Formula, formula_of
from pmca_sdp.problem.algebra.quadratic import Polynomial, Quadratic
from pmca_sdp.problem.arrays import Array, as_array, as_number
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.sets import ArmSet

#: A formula; or A, b and c of xᵀAx + bᵀx + c, where A need not be symmetric.
Given = str | tuple[Array | None, Array, float]
GOALS = ("maximize", "minimize")
_PARTS = ("numerator", "denominator")


class Posed(NamedTuple):
    """The objective is `top`, or `top` over `bottom`. One formula may hold both."""

    arms: ArmSet
    goal: str
    top: Given
    bottom: Given | None = None

    @staticmethod
    def of(objective: Any, arms: ArmSet, goal: str) -> "Posed":
        """Check a formula, coefficients, or a table of a `numerator` and a `denominator`."""
        if isinstance(objective, Mapping) and objective.keys() == set(_PARTS):
            return Posed(arms, goal, *(read_part(objective[k], arms, f"{k}.") for k in _PARTS))
        return Posed(arms, goal, read_part(objective, arms, "objective."))

    @property
    def sign(self) -> float:
        """The objective times this is to be maximised."""
        return 1.0 if self.goal == "maximize" else -1.0

    def exact(self) -> tuple[Polynomial, Polynomial | None]:
        """The numerator, and any denominator, with each number as it was typed."""
        if self.bottom is not None:
            top, bottom = map(self._quadratic, (self.top, self.bottom), _PARTS)
            return top, bottom
        if not isinstance(self.top, str):
            return polynomials.of_matrix(*self.top), None
        with within(f"objective ({shorten(self.top)})"):
            return formulas.quotient(self.top, self.arms.factors)

    def _quadratic(self, part: Given, key: str) -> Polynomial:
        if not isinstance(part, str):
            return polynomials.of_matrix(*part)
        with within(f"{key} ({shorten(part)})"):
            if polynomials.degree(exact := formulas.expression(part, self.arms.factors)) > 2:
                raise InputError("its degree is above two")
        return exact

    @property
    def is_rounded(self) -> bool:
        """Whether `functions` has to round its coefficients."""
        return isinstance(self.top, str) or isinstance(self.bottom, str)

    def functions(self) -> tuple[Formula, Quadratic | None]:
        """The numerator and any denominator in floats, with the sign that is to be maximised."""
        if not self.is_rounded:
            denominator = None if self.bottom is None else _in_floats(self.bottom, 1.0)
            return _in_floats(self.top, self.sign), denominator
        (top, bottom), middle = self.exact(), middle_of(self.arms)
        if self.sign < 0:
            top = {monomial: -value for monomial, value in top.items()}
        with within("objective"):
            below = None if bottom is None else formula_of(bottom, middle)
            assert below is None or isinstance(below, Quadratic)
            return formula_of(top, middle), below

    def to_dict(self) -> dict[str, Any]:
        """The keys of a stored result that say what was asked."""
        top, bottom = (
            dict(zip("Abc", plain(part), strict=True)) if isinstance(part, tuple) else part
            for part in (self.top, self.bottom)
        )
        objective = top if bottom is None else dict(zip(_PARTS, (top, bottom), strict=True))
        return {"goal": self.goal, "objective": objective, "arms": self.arms.to_dict()}


def read_part(given: Any, arms: ArmSet, prefix: str) -> Given:
    """A formula as it is, or checked coefficients. Errors name `prefix` and then the part."""
    if isinstance(given, str):
        return given
    if isinstance(given, Mapping) and given.keys() <= set("Abc"):
        given = [given.get(name) for name in "Abc"]
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise InputError(
            f"{prefix.rstrip('.')}: expected the three parts (A, b, c), or a formula; "
            f"got {reprlib.repr(given)}"
        )
    (A, b, c), dim, names = given, arms.terms.dim, arms.factors.columns
    A, b = labels.square_in_order(A, names, f"{prefix}A"), labels.in_order(b, names, f"{prefix}b")
    return (
        None if A is None else as_array(A, f"{prefix}A", (dim, dim)),
        np.zeros(dim) if b is None else as_array(b, f"{prefix}b", (dim,)),
        0.0 if c is None else as_number(c, f"{prefix}c"),
    )


def _in_floats(part: Any, sign: float) -> Quadratic:
    A, b, c = part
    square = None if A is None or not A.any() else sign * values.symmetric(A)
    return Quadratic(square, sign * b, sign * c, np.zeros(len(b)))
