"""The keys that are functions of a setting: `features`, responses, `cost` and `noise_scale`."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from pmca_sdp.formats import labels, limits, values
from pmca_sdp.formats.problem import formulas
from pmca_sdp.formats.wording import listing, shorten, suggest, within
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.functions import Formula, PerPoint, formula_of
from pmca_sdp.problem.algebra.quadratic import Monomial, as_typed, declared_bounds
from pmca_sdp.problem.algebra.terms import PRESETS, Terms, preset_size
from pmca_sdp.problem.arrays import LARGEST, Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors, Tabulated
from pmca_sdp.problem.lookup import Lookup
from pmca_sdp.problem.sets import ArmSet


def is_tabulated(given: Any) -> bool:
    """Whether `features` is a function or its values, and not terms."""
    if callable(given) or not values.is_list(given) or not len(given):
        return callable(given)
    return getattr(given, "ndim", 0) > 1 or values.is_list(next(iter(given)))


def build_terms(
    given: Any, factors: Factors, key: str, counts: Mapping[int, int] | None = None
) -> tuple[str, Terms]:
    """The name of a model, and its terms: a preset, or a list of presets, terms and `-term`s.

    `counts` gives the number of levels of some variables. Presets leave out their idle powers.
    """
    dim = len(factors.columns)
    if isinstance(given, str) and given in PRESETS:
        terms = _preset(given, factors, key)
        return given, Terms.of(_needed(terms.monomials, counts, set()), dim) if counts else terms
    if isinstance(given, str) or not values.is_list(given):
        advice = suggest(str(given), PRESETS, "presets")
        raise InputError(
            f"{key}: expected a preset or a list of terms, got {reprlib.repr(given)}; {advice}"
        )
    limits.check(len(given), limits.FEATURES, key, "entries")
    chosen: dict[Monomial, None] = {}
    asked: set[Monomial] = set()
    for index, entry in enumerate(given):
        text = values.name("1" if entry == 1 else entry, f"{key}[{index}]").strip()
        removes = text.startswith(("-", "−", "–"))
        with within(f"{key}[{index}] ({shorten(text)})"):
            named = _entry(text[removes:].strip(), factors)
            if removes and not chosen.keys() & named:
                raise InputError("it is not among the terms before it, so it cannot be taken out")
        chosen = {m: None for m in chosen if m not in named} if removes else chosen | named
        if not removes and text not in PRESETS:
            asked |= named.keys()
    if not any(chosen):
        raise InputError(f"{key}: has no term that varies")
    terms = Terms.of(_needed(list(chosen), counts or {}, asked), dim)
    every = f"products of degree {terms.degree} or less in {dim:,} variables"
    limits.check(math.comb(dim + terms.degree, dim), limits.FEATURES, key, every)
    return "listed", terms


def _needed(
    monomials: list[Monomial], counts: Mapping[int, int], asked: set[Monomial]
) -> list[Monomial]:
    """The terms that were `asked` for by name, and those that the others do not imply.

    On k levels, xᵏ is a combination of 1, x, …, xᵏ⁻¹. So a term with that power adds nothing, as
    long as the same term with each lower power is there.
    """
    present = set(monomials)

    def implied(monomial: Monomial, variable: int) -> bool:
        rest = [i for i in monomial if i != variable]
        lower = (tuple(sorted(rest + [variable] * power)) for power in range(counts[variable]))
        return monomial.count(variable) >= counts[variable] and present.issuperset(lower)

    return [
        monomial
        for monomial in monomials
        if monomial in asked or not any(implied(monomial, i) for i in monomial if i in counts)
    ]


def _preset(name: str, factors: Factors, key: str) -> Terms:
    dim = len(factors.columns)
    limits.check(preset_size(name, dim), limits.FEATURES, key, f"features in {dim:,} variables")
    return Terms.preset(name, dim, factors.choices)


def _entry(text: str, factors: Factors) -> dict[Monomial, None]:
    if text in PRESETS:
        return dict.fromkeys(_preset(text, factors, "too many").monomials)
    try:
        return dict.fromkeys(formulas.parse_term(text, factors))
    except InputError:
        if text.isalpha() and (near := suggest(text, PRESETS, "")).endswith("?"):
            raise InputError(f"it is neither a preset nor a variable; {near}") from None
        raise


def tabulate(given: Any, points: Array, key: str) -> Array:
    """One row of features for each point, from a function of a point or as they are listed."""
    if callable(given):
        given = [np.atleast_1d(given(point.copy())).tolist() for point in points]
    rows = values.array(given, key, (None, None))
    if len(rows) != len(points):
        raise InputError(
            f"{key}: has {len(rows):,} rows, but needs one for each of {len(points):,} points"
        )
    if rows.shape[1] == 0:
        raise InputError(f"{key}: has no columns")
    limits.check(rows.shape[1], limits.DIMENSION, key, "features")
    return rows


def response(
    theta: Any, reward: str | None, arms: ArmSet, prefix: str = ""
) -> tuple[Array | None, Formula | None]:
    """θ and the mean response, from whichever of these two keys is given."""
    if reward is not None:
        if theta is not None:
            raise InputError(f"{prefix}reward: give `theta` or `reward`, not both")
        return parse_reward(reward, arms, f"{prefix}reward")
    if theta is None:
        return None, None
    numbers = per_term(theta, f"{prefix}theta", arms)
    return numbers, of_theta(numbers, arms)


def per_term(vector: Any, key: str, arms: ArmSet) -> Array:
    """A number for each term, in their order or by their names."""
    if labels.entries_of(vector) is not None:
        vector = labels.in_order(vector, arms.terms.names(arms.factors.columns), key)
    numbers = values.array(vector, key, (None,))
    check_length(numbers, key, arms)
    return numbers


def check_length(vector: Array, key: str, arms: ArmSet, terms: bool = True) -> None:
    """Refuse a vector without one number for each of the terms, or else of the variables."""
    names = arms.terms.names(arms.factors.columns) if terms else arms.variables
    if len(vector) != len(names):
        raise InputError(
            f"{key}: has length {len(vector)}, but needs {len(names)}, one number for each "
            f"{f'{arms.features} feature' if terms else 'variable'}: {listing(names)}"
        )


def of_theta(theta: Array, arms: ArmSet) -> Formula:
    """The function x ↦ θ·φ(x)."""
    if arms.terms.degree > 2:
        pairs = zip(arms.terms.monomials, theta.tolist(), strict=True)
        return formula_of({m: as_typed(value) for m, value in pairs if value}, middle_of(arms))
    reward = arms.terms.as_quadratic(theta)
    for part in (reward.A, reward.b, reward.origin):
        if part is not None:
            frozen(part)
    return reward


def parse_reward(text: str, arms: ArmSet, key: str = "reward") -> tuple[Array, Formula]:
    """θ for a formula within the features' span, and the function, centred to keep its digits."""
    if not arms.factors.separable:
        raise InputError(f"{key}: features from a function have no formula; give `theta`")
    with within(f"{key} ({shorten(text)})"):
        polynomial, span = formulas.expression(text, arms.factors), arms.terms.monomials
        if outside := polynomial.keys() - span:
            worst = max(outside, key=lambda m: (len(m), m))
            (term,) = Terms.of([worst], arms.terms.dim).names(arms.factors.columns)
            enough = [name for name in PRESETS if all(_holds(name, m) for m in polynomial)]
            advice = f'add "{term}" to a list of `features`'
            if enough and arms.features in PRESETS:
                advice = f'set features = "{enough[0]}"'
            raise InputError(
                f"{f'the term {term}' if worst else 'a constant term'} is not among the "
                f"{arms.features} features; {advice} in [arms]"
            )
        exact = (polynomial.get(term, polynomials.ZERO) for term in span)
        theta = frozen(np.array(list(map(polynomials.to_float, exact))))
        return theta, formula_of(polynomial, middle_of(arms))


def _holds(features: str, monomial: Monomial) -> bool:
    """Whether `features` have terms of this shape, which three variables are enough to show."""
    distinct = sorted(set(monomial))
    return tuple(distinct.index(index) for index in monomial) in Terms.preset(features, 3).monomials


def positive(given: Any, arms: ArmSet, key: str) -> Formula | PerPoint:
    """A cost or a scale of noise. That a formula is positive is proved once the set is prepared."""
    if not isinstance(given, str) and not values.is_list(given):
        given = repr(values.number(given, key))
    factors, points = arms.factors, arms.points
    if isinstance(given, str):
        plain = factors.given if isinstance(factors, Tabulated) else factors
        with within(f"{key} ({shorten(given)})"):
            polynomial = formulas.expression(given, plain)
            for value in polynomial.values():
                polynomials.to_float(value)
        if plain is factors or points is None:
            return formula_of(polynomial, middle_of(arms))
        encoded = plain.encode(points)
        listed = formula_of(polynomial, encoded.mean(axis=0))(encoded)
    elif points is None:
        raise InputError(f"{key}: a list needs a finite set of arms; give a formula")
    else:
        listed, count = values.array(given, key, (None,)), len(arms._table["points"])
        if len(listed) != count:
            raise InputError(
                f"{key}: has length {len(listed):,}, but the arms list {count:,} points"
            )
        if listed.min() <= 0:
            raise InputError(f"{key}[{listed.argmin()}]: must be positive, got {listed.min():g}")
        listed = listed if arms._rows is None else listed[arms._rows]
    encoded = factors.encode(points)
    function = PerPoint(Lookup(encoded), listed)
    if (differs := function(encoded) != listed).any():
        raise InputError(
            f"{key}: {factors.text(points[differs.argmax()])} has the same features as an "
            "earlier point, but another value; keep the better of the two"
        )
    return function


def middle_of(arms: ArmSet) -> Array:
    """A point near the set, as far as its declaration shows one."""
    if arms.pieces:
        return middle_of(arms.pieces[0])
    if arms.points is not None:
        return np.asarray(arms.factors.encode(arms.points).mean(axis=0))
    middle = np.zeros(arms.terms.dim) if arms._vertices is None else arms._vertices.mean(axis=0)
    for function in (constraint.function for constraint in arms.constraints):
        middle = np.where(function.origin != 0, function.origin, middle)
    ends = np.array(declared_bounds(arms.constraints, arms.terms.dim))
    return np.where(
        np.isfinite(ends).all(axis=0), ends.clip(-LARGEST, LARGEST).mean(axis=0), middle
    )
