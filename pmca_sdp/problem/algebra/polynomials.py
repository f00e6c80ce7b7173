"""Exact arithmetic on polynomials, and their one rounding to floats."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from pmca_sdp.problem.algebra.quadratic import Constraint, Polynomial, Quadratic, Typed, as_typed
from pmca_sdp.problem.arrays import LARGEST, Array, frozen
from pmca_sdp.problem.errors import InputError

ZERO, ONE = Fraction(0), Fraction(1)
#: A coefficient is exact until it needs this many bits. Then it keeps a quarter of them, which is
#: still far more than any cancellation between floats can use up.
_BITS = 8192


def constant(value: Fraction) -> Polynomial:
    """The polynomial that equals `value` everywhere."""
    return {(): bounded(value)} if value else {}


def degree(polynomial: Polynomial) -> int:
    """The highest degree of any term."""
    return max(map(len, polynomial), default=0)


def combined(parts: Iterable[tuple[Fraction, Polynomial]]) -> Polynomial:
    """The sum of each factor times its polynomial."""
    total: Polynomial = {}
    for factor, polynomial in parts:
        for monomial, value in polynomial.items():
            term = value if factor == 1 else factor * value
            total[monomial] = total[monomial] + term if monomial in total else term
    return {monomial: value for monomial, value in total.items() if value}


def product(left: Polynomial, right: Polynomial) -> Polynomial:
    """The product, of any degree."""
    return combined(
        (a, {tuple(sorted(first + second)): b for second, b in right.items()})
        for first, a in left.items()
    )


def substituted(polynomial: Polynomial, values: Mapping[int, Polynomial]) -> Polynomial:
    """The polynomial with each variable in `values` replaced by its entry, all at once."""
    parts = []
    for monomial, value in polynomial.items():
        term = {tuple(i for i in monomial if i not in values): ONE}
        for i in monomial:
            term = product(term, values[i]) if i in values else term
        parts.append((value, term))
    return combined(parts)


def value_at(polynomial: Polynomial, point: Sequence[Fraction]) -> Fraction:
    """The polynomial's value."""
    terms = (math.prod((point[i] for i in m), start=value) for m, value in polynomial.items())
    return sum(terms, Fraction(0))


def power(base: Fraction, exponent: Fraction) -> Fraction:
    """A power of a number: exact for a whole exponent, and rounded to a float otherwise."""
    if base == 0 and exponent < 0:
        raise InputError("it divides by zero")
    if exponent.denominator > 1:
        if base < 0:
            raise InputError("a negative number has no real fractional power")
        try:
            return Fraction(float(base) ** float(exponent))
        except ArithmeticError:
            raise InputError("a number in it is too large or too small") from None
    result = Fraction(1)
    for bit in f"{abs(exponent.numerator):b}":
        result = bounded(result * result * (base if bit == "1" else 1))
    return result if exponent >= 0 else 1 / result


def to_float(value: Fraction) -> float:
    """The nearest float, which must be of a size that the solvers can square."""
    if abs(value) > LARGEST:
        raise InputError(f"a coefficient is beyond the limit of {LARGEST:g}")
    if value and not float(value):
        raise InputError("a coefficient is too small to tell from zero")
    return float(value)


def of_matrix(square: Array | None, linear: Array, level: float) -> Polynomial:
    """xᵀ·square·x + linear·x + level, with each float read as typed."""
    terms: Polynomial = {(): as_typed(level)}
    terms |= {(i,): as_typed(linear[i]) for i in np.flatnonzero(linear).tolist()}
    if square is not None:
        for i, j in np.argwhere(np.triu((square != 0) | (square.T != 0))).tolist():
            above, below = as_typed(square[i, j]), square[j, i]
            terms[i, j] = above + (i != j) * (above if below == square[i, j] else as_typed(below))
    return {monomial: value for monomial, value in terms.items() if value}


def to_quadratic(polynomial: Polynomial, origin: Array) -> Quadratic:
    """Round a polynomial in x − origin."""
    dim = len(origin)
    square = np.zeros((dim, dim)) if degree(polynomial) == 2 else None
    linear = np.zeros(dim)
    for monomial, value in polynomial.items():
        if len(monomial) == 1:
            linear[monomial] = to_float(value)
        elif monomial and square is not None:
            i, j = monomial
            square[i, j] = square[j, i] = to_float(value if i == j else value / 2)
    return Quadratic(
        None if square is None else frozen(square),
        frozen(linear),
        to_float(polynomial.get((), ZERO)),
        frozen(origin),
    )


def to_constraint(
    function: Polynomial, lower: Fraction | None, upper: Fraction | None, dim: int, label: str
) -> Constraint:
    """lower ≤ function ≤ upper in floats, with its exact form. The function has no constant."""
    centred, origin = centre(function, dim, [end for end in (lower, upper) if end is not None])
    offset = centred.get((), ZERO)
    return Constraint(
        to_quadratic({m: value for m, value in centred.items() if m}, origin),
        -math.inf if lower is None else to_float(lower - offset),
        math.inf if upper is None else to_float(upper - offset),
        label,
        Typed(function, lower, upper),
    )


def shifted(polynomial: Polynomial, origin: Array) -> Polynomial:
    """The same function as a polynomial in x − origin."""
    shifts = {i: {(i,): ONE, (): Fraction(x)} for i, x in enumerate(origin.tolist()) if x}
    return substituted(polynomial, shifts)


def centre(
    polynomial: Polynomial, dim: int, levels: Iterable[Fraction] = (ZERO,)
) -> tuple[Polynomial, Array]:
    """The same function as a polynomial in x − origin, and that origin.

    `levels` are the values that the function is compared with. The origin is a float point near
    the stationary point if that shrinks the linear part, and leaves the constant's distance from
    the levels about as small as it was. Otherwise it is zero: x + 1e-12·x² is stationary at
    −5e11, and expanding it there would lose the digits that matter near zero.
    """
    origin = _stationary_point(polynomial, dim)
    if origin.any() and np.abs(origin).max() <= LARGEST:
        moved = shifted(polynomial, origin)
        constants = polynomial.get((), ZERO), moved.get((), ZERO)
        distances = [[abs(c - level) for c in constants] for level in levels]
        before, after = map(max, zip(*distances, strict=True))
        if after <= 2 * before and _slope(moved) < _slope(polynomial):
            return moved, origin
    return polynomial, np.zeros(dim)


def _stationary_point(polynomial: Polynomial, dim: int) -> Array:
    """Where the gradient is least, over the variables that the quadratic part holds."""
    origin = np.zeros(dim)
    pairs = [monomial for monomial in polynomial if len(monomial) == 2]
    coupled = {index for pair in pairs if pair[0] != pair[1] for index in pair}
    for pair in pairs:
        if pair[0] not in coupled:
            exact = -polynomial.get(pair[:1], ZERO) / (2 * polynomial[pair])
            origin[pair[0]] = float(exact) if abs(exact) <= LARGEST else 0.0
    if any((index,) in polynomial for index in coupled):
        place = {index: k for k, index in enumerate(sorted(coupled))}
        hessian = np.zeros((len(place), len(place)))
        for i, j in pairs:
            if i in coupled:
                hessian[place[i], place[j]] = to_float(polynomial[i, j])
        hessian += hessian.T
        slope = np.array([_clip(polynomial.get((i,), ZERO)) for i in place])
        # Equilibrate, so that variables in very different units do not look like a lost rank.
        scale = np.sqrt(np.abs(hessian).max(axis=0))
        with np.errstate(all="ignore"):
            step = np.linalg.lstsq(hessian / scale / scale[:, None], -slope / scale)[0]
            origin[list(place)] = step / scale
    return origin


def _slope(polynomial: Polynomial) -> float:
    return sum(_clip(abs(value)) for term, value in polynomial.items() if len(term) == 1)


def _clip(value: Fraction) -> float:
    """The nearest float of a size that cannot overflow."""
    largest = Fraction(LARGEST**2)
    return float(max(-largest, min(value, largest)))


def bounded(value: Fraction) -> Fraction:
    """`value`, in a number of bits that keeps each operation on it quick."""
    top, bottom = value.numerator.bit_length(), value.denominator.bit_length()
    if max(top, bottom) <= _BITS:
        return value
    if abs(top - bottom) > _BITS // 2:
        raise InputError("a number in it is too large or too small")
    scale = Fraction(2) ** (_BITS // 4 - top + bottom)
    return round(value * scale) / scale
