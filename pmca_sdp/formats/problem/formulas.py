"""Formulas, as constraints, expressions and terms. They are parsed, never run."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import accumulate, pairwise
from typing import Any

from pmca_sdp.formats import limits
from pmca_sdp.formats.problem import syntax
from pmca_sdp.formats.problem.vocabulary import Vocabulary
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.polynomials import ONE, ZERO, combined, product
from pmca_sdp.problem.algebra.quadratic import Constraint, Monomial, Polynomial
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Factors

NEVER_TRUE = "no point satisfies it, so the set is empty"


def parse_constraints(text: str, factors: Factors, key: str) -> list[Constraint]:
    """The constraints that a chain of comparisons states; one that always holds states none.

    >>> (shell,) = parse_constraints("0.25 <= x^2 + y^2 <= 1", Factors(map(Factor, "xy")), "shell")
    >>> shell.lower, shell.upper
    (0.25, 1.0)
    """
    label = f"{key} ({shorten(text)})"
    with within(label):
        sides, comparisons = _parse(text, _Expansion(_vocabulary(tuple(factors)), 2))
        if not comparisons:
            raise InputError("a constraint needs a comparison: `<=`, `>=` or `==`")
        intervals: list[_Interval] = []
        for (left, right), comparison in zip(pairwise(sides), comparisons, strict=True):
            interval = _Interval.of(left, comparison, right)
            if intervals and intervals[-1].function == interval.function:
                interval = intervals.pop().meet(interval)
            intervals.append(interval)
        if any(interval.is_empty() for interval in intervals):
            raise InputError(NEVER_TRUE)
        dim, stated = len(factors.columns), (each for each in intervals if each.function)
        return [polynomials.to_constraint(i.function, i.lower, i.upper, dim, label) for i in stated]


def expression(text: str, factors: Factors) -> Polynomial:
    """A formula multiplied out, exactly."""
    return _one_side(text, _Expansion(_vocabulary(tuple(factors)), limits.DEGREE))


def quotient(text: str, factors: Factors) -> tuple[Polynomial, Polynomial | None]:
    """A formula over a common denominator, which is None if it divides by no variable.

    >>> top, bottom = quotient("x + 1/y", Factors(map(Factor, "xy")))
    >>> sorted(top), sorted(bottom)
    ([(), (0, 1)], [(1,)])
    """
    divisors: list[Polynomial] = []
    expansion = _Expansion(_vocabulary(tuple(factors)), limits.DEGREE, divisors=divisors)
    one = polynomials.constant(ONE)
    top, bottom = _one_side(text, expansion), one
    for k, divisor in enumerate(divisors, len(factors.columns)):
        most = max((monomial.count(k) for monomial in top), default=0)
        powers = list(accumulate([divisor] * most, expansion.times, initial=one))
        top = combined(
            (
                value,
                expansion.times({tuple(i for i in m if i != k): ONE}, powers[most - m.count(k)]),
            )
            for m, value in top.items()
        )
        bottom = expansion.times(bottom, powers[most])
    if not polynomials.degree(bottom):
        return top, None
    if max(polynomials.degree(top), polynomials.degree(bottom)) > 2:
        raise InputError("as one fraction, its numerator or its denominator has a degree above two")
    return top, bottom


def _one_side(text: str, expansion: "_Expansion") -> Polynomial:
    (polynomial, *others), _ = _parse(text, expansion)
    if others:
        raise InputError("it must be an expression, with no comparison")
    return polynomial


def parse_term(text: str, factors: Factors) -> list[Monomial]:
    """The terms that a product stands for: several, if a factor in it has text levels."""
    expansion = _Expansion(Vocabulary(factors, term=True), limits.DEGREE)
    (polynomial, *others), _ = _parse(text, expansion)
    if others or expansion.adds or set(polynomial.values()) != {ONE}:
        raise InputError(
            "a term is 1, or a product of variables with no coefficient, as in `a*b^2`"
        )
    return sorted(polynomial)


@dataclass(frozen=True)
class _Interval:
    """lower ≤ function ≤ upper, exactly. The function has no constant term."""

    function: Polynomial
    lower: Fraction | None
    upper: Fraction | None

    @staticmethod
    def of(left: Polynomial, comparison: str, right: Polynomial) -> "_Interval":
        at_most, at_least = comparison not in (">=", "≥"), comparison not in ("<=", "≤")
        if polynomials.degree(left) == 0:
            left, right, at_most, at_least = right, left, at_least, at_most
        function = combined([(ONE, left), (-ONE, right)])
        level = -function.pop((), ZERO)
        return _Interval(function, level if at_least else None, level if at_most else None)

    def meet(self, other: "_Interval") -> "_Interval":
        lowers = [side for side in (self.lower, other.lower) if side is not None]
        uppers = [side for side in (self.upper, other.upper) if side is not None]
        return replace(self, lower=max(lowers, default=None), upper=min(uppers, default=None))

    def is_empty(self) -> bool:
        if not self.function:
            return (self.lower or 0) > 0 or (self.upper or 0) < 0
        return self.lower is not None and self.upper is not None and self.lower > self.upper


@dataclass
class _Expansion:
    """Multiplies out the parts of one formula, within one allowance of work."""

    vocabulary: Vocabulary
    most_degree: int
    products: int = 0
    adds: bool = False
    #: If it may divide by variables, what it has divided by. Each reciprocal is a new variable.
    divisors: list[Polynomial] | None = None

    def of(self, node: Any, depth: int = 0) -> Polynomial:
        if depth > limits.FORMULA_DEPTH:
            raise InputError(
                f"it is nested more deeply than the limit of {limits.FORMULA_DEPTH} levels"
            )
        if isinstance(node, str):
            return self._atom(node)
        parts = node.children
        if node.data in ("sum", "signed"):
            self.adds = True
            parts = ["+", *parts] if node.data == "sum" else parts
            signs = (ONE if sign == "+" else -ONE for sign in parts[::2])
            terms = (self.of(term, depth + 1) for term in parts[1::2])
            return _bounded(combined(zip(signs, terms, strict=True)))
        left, right = self.of(parts[0], depth + 1), self.of(parts[-1], depth + 1)
        if node.data == "power":
            return self._power(left, right)
        if parts[1] != "/":
            return self.times(left, right)
        if polynomials.degree(right):
            return self.times(left, self._reciprocal(right))
        if not right:
            raise InputError("it divides by zero")
        return self.times(left, polynomials.constant(1 / right[()]))

    def _reciprocal(self, divisor: Polynomial) -> Polynomial:
        if self.divisors is None:
            raise InputError("it divides by a variable; multiply both sides out instead")
        first = len(self.vocabulary.factors.columns)
        if any(i >= first for monomial in divisor for i in monomial):
            raise InputError("it divides by a fraction; write it as one ratio")
        scale = 1 / divisor[max(divisor)]
        if (divisor := combined([(scale, divisor)])) not in self.divisors:
            self.divisors.append(divisor)
        return {(first + self.divisors.index(divisor),): scale}

    def _atom(self, token: Any) -> Polynomial:
        if token.type == "NAME":
            return self.vocabulary.meaning(token)
        if len(token) > 400 or abs(int(token.lower().partition("e")[2] or 0)) > limits.EXPONENT:
            raise InputError(f"the number {shorten(token)} is too long, too large or too small")
        return polynomials.constant(Fraction(token))

    def times(self, left: Polynomial, right: Polynomial) -> Polynomial:
        """The product, if the limits allow it."""
        if not self.vocabulary.factors.choices:
            self._check(polynomials.degree(left) + polynomials.degree(right))
        self.products += len(left) * len(right)
        if self.products > limits.FORMULA_PRODUCTS:
            raise InputError(
                f"multiplying it out takes more than the limit of {limits.FORMULA_PRODUCTS:,} "
                "products; give its coefficients as numbers instead"
            )
        result = self.vocabulary.simplified(product(left, right))
        self._check(polynomials.degree(result))
        return _bounded(result)

    def _check(self, degree: int | Fraction) -> None:
        if degree > self.most_degree:
            raise InputError(f"its degree is above {'two' if self.most_degree == 2 else 'four'}")

    def _power(self, base: Polynomial, exponent: Polynomial) -> Polynomial:
        if polynomials.degree(exponent):
            raise InputError("an exponent must be a number, not a variable")
        times = exponent.get((), ZERO)
        if abs(times) > limits.EXPONENT:
            raise InputError(f"an exponent is beyond the limit of {limits.EXPONENT:,}")
        if polynomials.degree(base) == 0 or times == 0:
            return polynomials.constant(polynomials.power(base.get((), ZERO), times))
        self._check(times)
        if times < 0 or times.denominator > 1:
            allowed = ", ".join(map(str, range(self.most_degree)))
            raise InputError(f"a variable's exponent must be {allowed} or {self.most_degree}")
        return reduce(self.times, [base] * int(times))


def _bounded(polynomial: Polynomial) -> Polynomial:
    return {monomial: polynomials.bounded(value) for monomial, value in polynomial.items()}


def _parse(text: str, expansion: _Expansion) -> tuple[list[Polynomial], list[str]]:
    """A formula's sides, multiplied out, and the comparisons between them."""
    limits.check(len(text), limits.FORMULA_LENGTH, "too long", "characters")
    parts = syntax.parse(text, expansion.vocabulary.meaning)
    limits.check(len(parts) // 2, limits.FORMULA_COMPARISONS, "too long a chain", "comparisons")
    return [expansion.of(side) for side in parts[::2]], parts[1::2]


@lru_cache(maxsize=4)
def _vocabulary(factors: tuple[Factor, ...]) -> Vocabulary:
    return Vocabulary(Factors(factors))
