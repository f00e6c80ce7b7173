"""What a region's constraints imply, as the steps that tell the checker so."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

from pmca_sdp.designs.proving.leaves import written
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.polynomials import ONE
from pmca_sdp.problem.algebra.quadratic import Polynomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.proof import checker
from pmca_sdp.sets.typed.deduction import MOST_MULTIPLES
from pmca_sdp.sets.typed.rational import cancelling, kernel, negated_squares, variables
from pmca_sdp.sets.typed.tangency import touching_sums


def as_fractions(p: checker.Polynomial) -> Polynomial:
    """The checker's polynomial as the model's."""
    return {monomial: Fraction(c, p.over) for monomial, c in p.terms.items()}


def as_integers(p: Polynomial) -> checker.Polynomial:
    """The model's polynomial as the checker's."""
    (row,), over = checker.Matrix.of(list(p.values()))
    return checker.Polynomial(zip(p, row, strict=True), over)


def implied_plane(
    region: checker.Region, point: Array, widths: Array, options: Options
) -> Json | None:
    """A step that shows a linear function to vanish: where sides oppose each other or touch,
    or where equalities imply it.
    """
    sides = list(map(as_fractions, region.sides))
    linear = [k for k, p in enumerate(region.sides) if p.degree == 1]
    if weights := cancelling([sides[k] for k in linear], options):
        first, weight = weights.popitem()
        terms = [_term(w / weight, {(): ONE}, linear[first], linear[k]) for k, w in weights.items()]
        return _step(sides[linear[first]], "zero", terms, [])

    zeros = list(map(as_fractions, region.equalities))
    signed = sides + [polynomials.combined([(s, p)]) for p in zeros for s in (ONE, -ONE)]
    used = [k for k, p in enumerate(signed) if polynomials.degree(p)]
    sums = touching_sums([signed[k] for k in used], point, widths)
    for each in (*({k: ONE} for k in range(len(used))), *sums):
        weights = {used[k]: w for k, w in each.items() if w}
        found = negated_squares(polynomials.combined((w, signed[k]) for k, w in weights.items()))
        if found and found[0] and not found[1]:
            (weight, root), *others = found[0]
            terms, multiples = [_term(d / weight, other) for d, other in others], []
            for k, w in weights.items():
                if k < len(sides):
                    terms.append(_term(w / weight, {(): ONE}, k))
                else:
                    i, negated = divmod(k - len(sides), 2)
                    multiples.append([i, written(as_integers({(): (-1) ** negated * w / weight}))])
            return _step(root, "zero", terms, multiples)
    return _by_multiples(zeros)


def _by_multiples(zeros: list[Polynomial]) -> Json | None:
    """Multiples of equalities may add up to a linear ℓ: x² = 1 and x·y = 1 give x = y.

    Those multiples times −ℓ then add up to −ℓ².
    """
    used = sorted(set().union(*map(variables, zeros)))
    if len(zeros) * len(used) > MOST_MULTIPLES:
        return None
    factors: list[Polynomial] = [{(): ONE}]
    factors += [{(i,): ONE} for i in used]
    pairs = list(product(range(len(zeros)), factors))
    images = [polynomials.product(zeros[k], factor) for k, factor in pairs]
    curved = [{m: value for m, value in image.items() if len(m) > 1} for image in images]
    for weights in kernel([{(j,): ONE} for j in range(len(pairs))], curved):
        plane = polynomials.combined((w, images[j]) for (j,), w in weights.items())
        if polynomials.degree(plane) == 1:
            multiples = [
                [pairs[j][0], written(as_integers(polynomials.combined([(-w, factor)])))]
                for (j,), w in weights.items()
                for factor in [polynomials.product(pairs[j][1], plane)]
            ]
            return _step(plane, "zero", [], multiples)
    return None


def hidden_sides(region: checker.Region) -> Iterator[Json]:
    """The linear sides of paraboloids: y ≥ x² gives y ≥ 0, which no product of degree two does."""
    for k, p in enumerate(region.sides):
        if p.degree == 2 and (found := negated_squares(as_fractions(p))):
            squares, rest = found
            if polynomials.degree(rest) == 1:
                terms = [_term(ONE, {(): ONE}, k), *(_term(*each) for each in squares)]
                yield _step(rest, "nonnegative", terms, [])


def _term(weight: Fraction, root: Polynomial, *sides: int) -> Json:
    """weight·root² times those sides."""
    exact, (top, bottom) = as_integers(root), weight.as_integer_ratio()
    return {
        "sides": list(sides),
        "basis": list(map(list, exact.terms)),
        "rows": [[top * c for c in exact.terms.values()]],
        "over": top * bottom * exact.over**2,
    }


def _step(p: Polynomial, kind: str, squares: list[Json], multiples: list[Any]) -> Json:
    node = {"squares": squares, "multiples": multiples}
    return {"polynomial": written(as_integers(p)), "is": kind, "node": node}
