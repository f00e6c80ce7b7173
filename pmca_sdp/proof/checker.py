"""Check a pmca-sdp proof in exact rational arithmetic:  python check.py PROOF.json

The exit status is 0 if the printed statement is proved, 1 if the proof is rejected, and 2 if it
could not be checked. Read the statement: nothing else ties the proof to your problem.
docs/proofs.md describes the format.
"""

import sys

if sys.hexversion < 0x030B0000:
    print("The checker needs Python 3.11 or later.")
    sys.exit(2)

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from decimal import Context, Decimal
from fractions import Fraction
from itertools import product, zip_longest
from math import gcd, lcm, prod
from operator import mul
from typing import Any, NamedTuple

FORMAT = 1
BYTES = 100_000_000  # in a proof
DIGITS = 2_000  # in a number; a common denominator may have 20 times as many
DEPTH = 100  # of a tree of cases
DEGREE = 16  # of a polynomial
PAIRS = 30_000_000  # of terms in one product, or of vertices in one cut
VERTICES = 300_000  # of a polytope
LONG = "a number or a common denominator has too many digits"

SIGNS = {"lower": 1, "upper": -1}
#: The sorted indices of a product's variables.
Monomial = tuple[int, ...]


class RejectedError(Exception):
    """The proof does not prove its claim."""


def need(condition: object, reason: str) -> None:
    if not condition:
        raise RejectedError(reason)


def parse(text: str | bytes) -> Any:
    """JSON, with each number exact."""

    def literal(digits: str) -> int | Decimal:
        need(len(digits) <= DIGITS and abs((value := Decimal(digits)).adjusted()) <= DIGITS, LONG)
        return int(digits) if digits.lstrip("-").isdigit() else value

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        need(len(dict(pairs)) == len(pairs), "a key is given twice")
        return dict(pairs)

    need(len(text) <= BYTES, f"the proof has more than {BYTES} bytes")
    return json.loads(text, parse_int=literal, parse_float=literal, object_pairs_hook=table)


def keys(table: Any, required: str, optional: str = "") -> None:
    """A key that the checker would pass over could mislead a reader of the file."""
    odd = (table.keys() ^ required.split()) - set(optional.split())
    need(not odd, f"missing or unknown keys: {sorted(odd)!a}")


def number(value: Any) -> Fraction:
    if type(value) in (int, Decimal):
        return Fraction(*value.as_integer_ratio())
    need(len(value) <= DIGITS and re.fullmatch("-?[0-9]+/[0-9]+", value), "a number is malformed")
    return Fraction(value)


def numbers(values: Any, length: int) -> list[Fraction]:
    need(type(values) is list and len(values) == length, "a list has the wrong length")
    return list(map(number, values))


def index(value: Any, length: int) -> int:
    need(type(value) is int and 0 <= value < length, "an index is out of range")
    return int(value)


def monomial(indices: Any, dim: int) -> Monomial:
    need(type(indices) is list and len(indices) <= DEGREE, "a product is not a short list")
    return tuple(sorted(index(i, dim) for i in indices))


def dot(left: Iterable[Any], right: Iterable[Any]) -> Any:
    """Missing entries at the end of either count as zeros."""
    return sum(map(mul, left, right))


def common(denominators: Iterable[int]) -> int:
    result = 1
    for each in set(denominators):
        result = lcm(result, each)
        need(result.bit_length() <= 67 * DIGITS, LONG)
    return result


class Matrix(NamedTuple):
    """Rows of integers over one positive denominator. A short row ends in zeros."""

    rows: list[list[int]]
    over: int

    @staticmethod
    def read(table: Any, width: int) -> "Matrix":
        rows, over = list(map(list, table["rows"])), table["over"]
        need(type(over) is int and over > 0, "a denominator is not a positive integer")
        need(all(len(r) <= width and {*map(type, r)} <= {int} for r in rows), "a row is malformed")
        return Matrix(rows, over)

    @staticmethod
    def of(*rows: Sequence[Fraction | Decimal | int]) -> "Matrix":
        ratios = [[a.as_integer_ratio() for a in row] for row in rows]
        over = common({below for row in ratios for _, below in row})
        return Matrix([[above * (over // below) for above, below in row] for row in ratios], over)


def squares(rows: list[list[int]]) -> list[list[int]]:
    """The triangle T with Σ (row·z)² = Σ T[i][j]·z[i]·z[j] over j ≤ i."""
    rows = sorted(rows, key=len, reverse=True)
    columns = [[a for a in column if a is not None] for column in zip_longest(*rows)]
    return [[2 * dot(a, b) for b in columns[:i]] + [dot(a, a)] for i, a in enumerate(columns)]


class Polynomial:
    """Integer coefficients, none of them zero, over one positive denominator."""

    def __init__(self, pairs: Iterable[tuple[Monomial, int]], over: int = 1) -> None:
        sums: dict[Monomial, int] = {}
        for m, c in pairs:
            sums[m] = sums.get(m, 0) + c
        self.terms, self.over = {m: c for m, c in sums.items() if c}, over
        self.degree = max(map(len, self.terms), default=0)
        need(self.degree <= DEGREE, f"a degree is above {DEGREE}")

    @staticmethod
    def read(terms: Any, dim: int) -> "Polynomial":
        (row,), over = Matrix.of([number(c) for c, _ in terms])
        return Polynomial(zip((monomial(m, dim) for _, m in terms), row, strict=True), over)

    @staticmethod
    def form(triangle: list[list[int]], basis: list[Monomial], over: int) -> "Polynomial":
        rows = ((basis[i], zip(basis, row, strict=False)) for i, row in enumerate(triangle))
        return Polynomial(((tuple(sorted(m + k)), c) for m, row in rows for k, c in row if c), over)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        need(len(self.terms) * len(other.terms) <= PAIRS, "a product has too many terms")
        pairs = product(self.terms.items(), other.terms.items())
        terms = ((tuple(sorted(m + k)), a * b) for (m, a), (k, b) in pairs)
        return Polynomial(terms, common([self.over * other.over]))

    def substituted(self, values: dict[int, "Polynomial"]) -> "Polynomial":
        groups: dict[Monomial, list[tuple[Monomial, int]]] = {}
        for m, c in self.terms.items() if values else ():
            rest = tuple(i for i in m if i not in values)
            groups.setdefault(tuple(i for i in m if i in values), []).append((rest, c))
        parts = ((map(values.__getitem__, m), Polynomial(g, self.over)) for m, g in groups.items())
        return total((1, prod(each, start=rest)) for each, rest in parts) if values else self


def total(parts: Iterable[tuple[Fraction | int, Polynomial]]) -> Polynomial:
    """The sum of each number times its polynomial."""
    scaled = [(w.numerator, w.denominator * p.over, p.terms) for w, p in parts]
    over = common(below for _, below, _ in scaled)
    lifted = ((above * (over // below), terms) for above, below, terms in scaled)
    return Polynomial(((m, w * c) for w, terms in lifted for m, c in terms.items()), over)


def term(*indices: int) -> Polynomial:
    return Polynomial([(indices, 1)])


class Cell(NamedTuple):
    """Each entry of some vector is within radii/over of centre/over."""

    centre: list[int]
    radii: list[int]
    over: int

    def lifted(self, basis: list[Monomial]) -> "Cell":
        """The same for the products in `basis`."""
        top = max(map(len, basis))
        scales = [self.over**k for k in range(top, -1, -1)]

        def products(x: list[int]) -> list[int]:
            return [prod(map(x.__getitem__, m), start=scales[len(m)]) for m in basis]

        centre, radii = products(self.centre), [0] * len(basis)
        if any(self.radii):
            far = products([abs(c) + r for c, r in zip(self.centre, self.radii, strict=True)])
            radii = [a - abs(c) for a, c in zip(far, centre, strict=True)]
        return Cell(centre, radii, scales[0])

    def least(self, row: Sequence[Any]) -> Fraction:
        return Fraction(dot(row, self.centre) - dot(map(abs, row), self.radii), self.over)


def scan(claim: Matrix, zs: list[list[int]]) -> None:
    """Every claim on a set has a first row g and other rows F, and says that ‖F·z‖ ≤ g·z there.

    z holds the products of a point's variables that are in some basis, the first being 1.
    """
    line, triangle = claim.rows[0], squares(claim.rows[1:])
    for z in zs:
        height, square = dot(line, z), dot(z, [sum(map(mul, row, z)) for row in triangle])
        need(height >= 0 and height * height >= square, "it fails at a point")


class Points:
    """A finite set, on which a claim needs no evidence."""

    def __init__(self, table: Any, dim: int, basis: list[Monomial]) -> None:
        keys(table, "points")
        plain = all(len(x) == dim and {*map(type, x)} <= {int, Decimal} for x in table["points"])
        exact = (Matrix.of(x if plain else numbers(x, dim)) for x in table["points"])
        self.points = [Cell(x, [0] * dim, over) for (x,), over in exact]
        self.zs = [point.lifted(basis).centre for point in self.points]

    def cell(self, entry: Any) -> Cell:
        return self.points[index(entry["index"], len(self.points))]

    def prove(self, claim: Matrix, node: Any) -> None:
        scan(claim, self.zs)


class Region:
    """The points at which each of `sides` is nonnegative and each of `equalities` is zero.

    Each variable in `solved` is an affine function of the others, which alone appear in those
    lists. Once `reach` is known, it bounds the length of the vector of those others.
    """

    def __init__(self, table: Any, dim: int, basis: list[Monomial]) -> None:
        keys(table, "constraints")
        self.dim, self.basis, self.reach = dim, basis, 0
        self.sides: list[Polynomial] = []
        self.equalities: list[Polynomial] = []
        self.solved: dict[int, Polynomial] = {}
        self.stated: list[tuple[bool, list[tuple[int, int, int]]]] = []
        for constraint in table["constraints"]:
            keys(constraint, "function", "lower upper")
            function = Polynomial.read(constraint["function"], dim)
            need(function.degree <= 2, "a constraint is not quadratic")
            ends = [(s, number(constraint[key])) for key, s in SIGNS.items() if key in constraint]
            equal = len(ends) == 2 and ends[0][1] == ends[1][1]
            for sign, end in ends[: 2 - equal]:
                p = total([(sign, function), (-sign * end, term())])
                pairs = [((*m, -1, -1), c) for m, c in p.terms.items()]
                self.stated.append((equal, [(m[0], m[1], c) for m, c in pairs]))
                self.assume(p, equal)

    def assume(self, p: Polynomial, equal: bool = False) -> "Region":
        """Add p ≥ 0 or p = 0. A linear equality is solved for its last variable."""
        p = p.substituted(self.solved)
        if not equal:
            self.sides = [*self.sides, p]
        elif p.degree != 1:
            self.equalities = [*self.equalities, p]
        else:
            (i,) = max(p.terms)
            value = {i: total([(Fraction(-p.over, p.terms[i,]), p), (1, term(i))])}
            self.sides = [each.substituted(value) for each in self.sides]
            self.equalities = [each.substituted(value) for each in self.equalities]
            self.solved = {j: each.substituted(value) for j, each in self.solved.items()} | value
        return self

    def cell(self, entry: Any) -> Cell:
        """Show that x(t) = at + Σ t[j]·span[j] is in the set for some t with every |t[j]| ≤ 1.

        Each inequality holds for all such t. The j-th equality that moves with t has opposite
        signs where t[j] = ±1, so those share a root, by the Poincaré–Miranda theorem.
        """
        ((at, *span), over), moving = Matrix.read(entry, self.dim), 0
        need(all(len(row) == self.dim for row in (at, *span)), "a point has the wrong length")
        radii = [sum(abs(row[i]) for row in span) for i in range(self.dim)]
        z, steps, r = [*at, over], [[*row, 0] for row in span], [*radii, 0]
        for equal, terms in self.stated:
            value = sum(c * z[i] * z[j] for i, j, c in terms)
            slopes = [abs(sum(c * (z[i] * d[j] + d[i] * z[j]) for i, j, c in terms)) for d in steps]
            spread = sum(slopes) + (sum(abs(c) * r[i] * r[j] for i, j, c in terms) if span else 0)
            if not equal:
                need(value >= spread, "a point may break an inequality")
            elif value or spread:
                crosses = moving < len(span) and 2 * slopes[moving] >= abs(value) + spread
                need(crosses, "a point may break an equality")
                moving += 1
        return Cell(at, radii, over)

    def remainder(self, p: Polynomial, leaf: Any) -> Polynomial:
        """p, less terms that are nonnegative on the set."""
        parts = [(1, p)]
        for entry in leaf["squares"]:
            basis = [monomial(m, self.dim) for m in entry["basis"]]
            rows, over = Matrix.read(entry, len(basis))
            sides = (self.sides[index(i, len(self.sides))] for i in entry["sides"])
            parts.append((-1, prod(sides, start=Polynomial.form(squares(rows), basis, over))))
        for i, factor in leaf["multiples"]:
            equality = self.equalities[index(i, len(self.equalities))]
            parts.append((-1, equality * Polynomial.read(factor, self.dim)))
        return total(parts).substituted(self.solved)

    def covered(self, p: Polynomial) -> Fraction:
        """The most that p's other terms add up to within `reach`, which its constant must cover."""
        need(self.reach or not p.degree, "no bound on the variables has been proved")
        rest = sum(abs(c) * self.reach ** len(m) for m, c in p.terms.items() if m)
        need(p.terms.get((), 0) >= rest, "a remainder may be negative")
        return Fraction(rest, p.over)

    def nonnegative(self, p: Polynomial, node: Any, depth: int = 0) -> None:
        """Show that p ≥ 0 on the set, by a tree of cases."""
        need(depth <= DEPTH, f"a tree is deeper than {DEPTH}")
        if "split" in node:
            split = Polynomial.read(node["split"], self.dim)
            for sign, key in ((1, "above"), (-1, "below")):
                copy(self).assume(total([(sign, split)])).nonnegative(p, node[key], depth + 1)
        else:
            region = copy(self)
            for step in node.get("facts", ()):
                region.learn(step, depth + 1)
            region.covered(region.remainder(p, node))

    def learn(self, step: Any, depth: int = 0) -> None:
        """Prove a fact about the set, which later steps and claims may use."""
        if "reach" in step:
            self.reach = 10 ** index(step["reach"], 200)
            free = [((i, i), -1) for i in range(self.dim) if i not in self.solved]
            r = self.remainder(Polynomial([((), self.reach**2), *free]), step["node"])
            # At ρ > 1 times the reach, reach²·(1 − ρ²) ≥ r ≥ covered·(1 − ρ²), which is false.
            need(r.degree <= 2 and self.covered(r) < self.reach**2, "a reach is not proved")
        else:
            p, equal = Polynomial.read(step["polynomial"], self.dim), step["is"] == "zero"
            self.nonnegative(total([(-1, p * p)]) if equal else p, step["node"], depth)
            self.assume(p, equal)

    def vertices(self, size: Any = None) -> list[Cell]:
        """The vertices of the sides' box or, given `size`, polytope. z must be in their hull."""
        planes = [total([(1, term(i)), (-1, value)]) for i, value in self.solved.items()]
        cuts = [total([(sign, p)]) for p in planes for sign in (1, -1)] + self.sides
        keyed = [*((i,) for i in range(self.dim)), ()]
        rows = [[p.terms.get(m, 0) for m in keyed] for p in cuts if p.degree == 1]
        found = corners(rows, self.dim) if size is None else polytope(rows, self.dim, size)
        moves = [len({Fraction(x[i], x[-1]) for x in found}) > 1 for i in range(self.dim)]
        for used in ([i for i in m if moves[i]] for m in self.basis):
            need(len(used) <= 1 or (size is None and len(set(used)) == len(used)), "z is curved")
        return [Cell(x[:-1], [0] * self.dim, x[-1]) for x in found]

    def polynomial(self, claim: Matrix) -> Polynomial:
        """g·z if there is no F, and otherwise (g·z)² − ‖F·z‖²."""
        if len(claim.rows) == 1:
            return Polynomial(zip(self.basis, claim.rows[0], strict=False), claim.over)
        parts = ((1, claim.rows[:1]), (-1, claim.rows[1:]))
        return total((s, Polynomial.form(squares(r), self.basis, claim.over**2)) for s, r in parts)

    def prove(self, claim: Matrix, node: Any) -> None:
        """If there is an F, then g·z ≥ 0 must be known already. A claim is convex in z."""
        if "vertices" in node:
            scan(claim, [x.lifted(self.basis).centre for x in self.vertices(node["vertices"])])
        else:
            self.nonnegative(self.polynomial(claim), node)


def corners(cuts: list[list[int]], dim: int) -> list[list[int]]:
    """The corners of the box of those cuts in one variable. Cuts and points end in a constant."""
    ends: list[list[list[Fraction]]] = [[[], []] for _ in range(dim)]
    for *slope, constant in cuts:
        if len(used := [i for i, a in enumerate(slope) if a]) == 1:
            ends[used[0]][slope[used[0]] < 0].append(Fraction(-constant, slope[used[0]]))
    need(all(lowers and uppers for lowers, uppers in ends), "a box lacks a side")
    rows, over = Matrix.of(*(sorted({max(lowers), min(uppers)}) for lowers, uppers in ends))
    need(prod(map(len, rows)) <= VERTICES, f"a box has more than {VERTICES} corners")
    return [[*x, over] for x in product(*rows)]


def polytope(cuts: list[list[int]], dim: int, size: int) -> list[list[int]]:
    """Cut a simplex down, by the double description method. Bits mark a vertex's tight sides."""
    s, walls = 10 ** index(size, 200), (2 << dim) - 1
    tips = [[2 * dim * s * (i == k) - s for i in range(dim)] + [1] for k in range(dim + 1)]
    found = [(x, walls ^ 1 << k) for k, x in enumerate(tips)]
    for k, cut in enumerate(cuts):
        bit, rated = 2 << dim + k, [(x, tight, dot(cut, x)) for x, tight in found]
        inside, outside = ([v for v in rated if sign * v[2] > 0] for sign in (1, -1))
        need(len(inside) * len(outside) <= PAIRS and len(rated) <= VERTICES, "too many vertices")
        found = [(x, tight | bit * (a == 0)) for x, tight, a in rated if a >= 0]
        for (x, first, a), (y, second, b) in product(inside, outside):
            both = first & second  # They share an edge if no third vertex is tight on all of these.
            if both.bit_count() >= dim - 1 and sum(t & both == both for _, t, _ in rated) == 2:
                crossing = [a * j - b * i for i, j in zip(x, y, strict=True)]
                divisor = gcd(*crossing)
                found.append(([c // divisor for c in crossing], both | bit))
    # A convex set that meets the simplex, and none of its walls, lies inside it.
    need(found and not any(tight & walls for _, tight in found), "the simplex is too small")
    return [x for x, _ in found]


class Union:
    """A set, as the union of its pieces. `facts` has a list of steps for each."""

    def __init__(self, tables: Any, facts: Any, dim: int, basis: list[Monomial]) -> None:
        self.pieces = [(Points if "points" in t else Region)(t, dim, basis) for t in tables]
        for piece, steps in zip(self.pieces, facts, strict=True):
            for step in steps:
                piece.learn(step)  # type: ignore[union-attr]

    def cell(self, entry: Any) -> Cell:
        return self.pieces[index(entry["piece"], len(self.pieces))].cell(entry)

    def stated_point(self, entry: Any, point: Any, radius: Any) -> Cell:
        """A cell, all of which is within `radius` of `point` in each variable."""
        cell = self.cell(entry)
        for a, c, r in zip(numbers(point, len(cell.centre)), cell.centre, cell.radii, strict=True):
            need(abs(a * cell.over - c) + r <= number(radius) * cell.over, "the point is too far")
        return cell

    def prove(self, name: str, claim: Matrix, nodes: Any) -> None:
        try:
            for piece, node in zip(self.pieces, nodes, strict=True):
                piece.prove(claim, node)
        except RejectedError as error:
            raise RejectedError(f"{name} is not proved: {error}") from None


class Gaps:
    """δ = φ(ζ) − φ(ξ) and D = ε + θ·δ, for the centre of ζ's cell. Here z = (1, φ)."""

    def __init__(self, problem: Any, zeta: Cell) -> None:
        self.zeta, self.epsilon = zeta, number(problem["epsilon"])
        sign = {"maximize": 1, "minimize": -1}[problem["goal"]]
        self.theta = Matrix.of([sign * a for a in numbers(problem["theta"], len(zeta.centre))])

    def rows(self, matrix: Matrix) -> Iterator[list[Fraction]]:
        """Each row·δ, as a row that acts on z."""
        for row in matrix.rows:
            level = Fraction(dot(row, self.zeta.centre), self.zeta.over * matrix.over)
            yield [level, *(Fraction(-a, matrix.over) for a in row)]

    def blur(self, matrix: Matrix) -> Fraction:
        """How far ‖matrix·δ‖ can move with ζ in its cell."""
        moves = sum(dot(map(abs, row), self.zeta.radii) for row in matrix.rows)
        return Fraction(moves, self.zeta.over * matrix.over)

    def margin(self, least: Fraction) -> Matrix:
        """The claim that D ≥ least."""
        ((level, *slope),) = self.rows(self.theta)
        return Matrix.of([level + self.epsilon - least, *slope])

    def score(self, R: Matrix, u: Fraction) -> Matrix:
        """The claim that ‖R·δ‖ ≤ u·D."""
        (line,), over = self.margin(Fraction(0))
        return Matrix.of([u * a / over for a in line], *self.rows(R))

    def upper(self, R: Matrix, u: Fraction, least: Fraction, arms: list[Cell], shares: Any) -> Any:
        """A bound on Γ*(V), given both claims. Gershgorin's theorem gives R·V·Rᵀ ⪰ floor·I."""
        reach = [sum(map(abs, column)) for column in zip_longest(*R.rows, fillvalue=0)]
        roots = numbers(shares, len(arms))  # The shares of the runs go as their squares.
        (scales,), over = Matrix.of([a / x.over for a, x in zip(roots, arms, strict=True)])
        images, errors = [], 0
        for scale, x in zip(scales, arms, strict=True):
            images.append([scale * dot(row, x.centre) for row in R.rows])
            errors += 2 * sum(map(abs, images[-1])) * abs(scale) * dot(reach, x.radii)
        T = [list(map(abs, row)) for row in squares(images)]
        twice = min(4 * r[i] - sum(r) - sum(s[i] for s in T[i:]) for i, r in enumerate(T))
        floor = Fraction(twice - 2 * errors, 2 * (over * R.over) ** 2) / dot(roots, roots)
        need(floor > 0, "R does not whiten the design")
        if any(self.zeta.radii):
            u = (u * least + self.blur(R)) / (least - self.blur(self.theta))
        return u * u / floor

    def lower(self, H: Matrix, s: Fraction, challengers: list[Cell], weights: Any) -> Any:
        """τ* ≥ (Σ b·H·δ)² / (s²·Σ b²·D²) by Cauchy–Schwarz, given that ‖H·φ‖ ≤ s on the arms."""
        top, bottom, zeta = Fraction(0), Fraction(0), self.zeta
        for b, row, x in zip(numbers(weights, len(H.rows)), H.rows, challengers, strict=True):
            centre = [x.over * i - zeta.over * j for i, j in zip(zeta[0], x[0], strict=True)]
            radii = [x.over * i + zeta.over * j for i, j in zip(zeta[1], x[1], strict=True)]
            delta = Cell(centre, radii, x.over * zeta.over)
            top += delta.least([b.numerator * a for a in row]) / (b.denominator * H.over)
            fall = delta.least([-a for a in self.theta.rows[0]]) / self.theta.over
            bottom += (b * (self.epsilon - fall)) ** 2
            common([bottom.denominator, top.denominator])
        return max(top, Fraction(0)) ** 2 / (s * s * bottom)


def check_allocation(problem: Any, claim: Any, evidence: Any, dim: int) -> None:
    keys(problem, "variables features theta epsilon goal arms", "targets")
    keys(claim, "lower upper zeta radius")
    phi = [monomial(m, dim) for m in problem["features"]]
    arms = targets = Union(problem["arms"], evidence["arms"], dim, [(), *phi])
    if "targets" in problem:
        targets = Union(problem["targets"], evidence["targets"], dim, [(), *phi])
    zeta = targets.stated_point(evidence["zeta"], claim["zeta"], claim["radius"])
    gaps, least = Gaps(problem, zeta.lifted(phi)), number(evidence["margin"]["least"])
    need(least > gaps.blur(gaps.theta) or (least >= 0 and not any(zeta.radii)), "no margin")
    targets.prove("the margin", gaps.margin(least), evidence["margin"]["nodes"])

    # Each relation is constant on the targets, and zero on the arms. R covers all other directions.
    part = evidence["upper"]
    R, N = Matrix.read(part["R"], len(phi)), Matrix.read(part["relations"], len(phi) + 1)
    independent = {len(row) for row in N.rows if len(row) > 1 and row[-1]}
    need(len(R.rows) + len(independent) == len(phi), "R and the relations are not a basis")
    if N.rows:
        targets.prove("a relation", Matrix([[], *N.rows], 1), part["on targets"])
        arms.prove("a relation", Matrix([[], *([0, *r[1:]] for r in N.rows)], 1), part["on arms"])
    need((u := number(part["u"])) >= 0, "u is negative")
    targets.prove("the bound on the scores", gaps.score(R, u), part["nodes"])
    design = [arms.cell(entry).lifted(phi) for entry in part["points"]]
    upper = gaps.upper(R, u, least, design, part["weights"])
    need(number(claim["upper"]) >= upper, "the evidence does not reach the upper bound")

    if number(claim["lower"]) > 0:
        part = evidence["lower"]
        H, s = Matrix.read(part["H"], len(phi)), number(part["s"])
        need(s > 0, "s is not positive")
        prices = Matrix.of([s * H.over], *([0, *row] for row in H.rows))
        arms.prove("the bound on the prices", prices, part["nodes"])
        challengers = [targets.cell(entry).lifted(phi) for entry in part["points"]]
        lower = gaps.lower(H, s, challengers, part["weights"])
        need(number(claim["lower"]) <= lower, "the evidence does not reach the lower bound")


def check_maximum(problem: Any, claim: Any, evidence: Any, dim: int) -> None:
    keys(problem, "variables objective arms")
    keys(claim, "lower upper point radius")
    basis = [(), *(monomial(m, dim) for _, m in problem["objective"])]
    row = [Fraction(0), *(number(c) for c, _ in problem["objective"])]
    arms = Union(problem["arms"], evidence["arms"], dim, basis)
    z = arms.stated_point(evidence["point"], claim["point"], claim["radius"]).lifted(basis)
    need(number(claim["lower"]) <= z.least(row), "the point does not reach the lower bound")
    ceiling = Matrix.of([number(claim["upper"]), *(-c for c in row[1:])])
    arms.prove("the upper bound", ceiling, evidence["nodes"])


def shown(value: Any) -> str:
    decimal = Context(prec=60).divide(*(exact := number(value)).as_integer_ratio())
    return f"{decimal:g}" if decimal == exact else str(exact)


def statement(problem: Any, claim: Any) -> Iterator[str]:
    names = [name if name.isidentifier() else repr(name) for name in problem["variables"]]
    need(type(problem["variables"]) is list and len(set(names)) == len(names), "names repeat")

    def vector(values: Any) -> str:
        return f"({', '.join(map(shown, values))})"

    def formula(terms: Any) -> str:
        parts = ("*".join([shown(c), *(names[i] for i in m)]) for c, m in terms)
        first, *rest = [re.sub(r"^(-?)1\*", r"\1", part) for part in parts] or ["0"]
        return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)

    yield f"Variables: {', '.join(names)}"
    for key in sorted(problem.keys() & {"arms", "targets"}):
        for k, piece in enumerate(problem[key]):
            points = piece.get("points", [])
            which = f"these {len(points)} points" if "points" in piece else "the points with"
            yield f"{'and also' if k else f'The {key} are'} {which}:"
            yield from (f"  {vector(point)}" for point in points[:50])
            yield from [f"  and the rest of problem.{key}[{k}].points"] * (len(points) > 50)
            for c in piece.get("constraints", []):
                lower, upper = ([shown(c[end])] if end in c else [] for end in SIGNS)
                chain = [*lower * (lower != upper), formula(c["function"]), *upper]
                yield "  " + (" = " if lower == upper else " <= ").join(chain)
    low, high, radius = (shown(claim[key]) for key in ("lower", "upper", "radius"))
    if "objective" in problem:
        yield f"On the arms, {low} <= max f <= {high}, for f = {formula(problem['objective'])}."
        yield f"An arm within {radius} of {vector(claim['point'])} reaches the lower bound."
        return
    yield f"Features: {', '.join(formula([(1, m)]) for m in problem['features'])}"
    yield f"theta = {vector(problem['theta'])}, and the goal is to {problem['goal']} the response"
    yield f"epsilon = {shown(problem['epsilon'])}"
    yield f"Some {key[:-1]} zeta, within {radius} of {vector(claim['zeta'])},"
    yield f"is epsilon-optimal and has {low} <= tau*(zeta) <= {high}."


def check(text: str | bytes) -> str:
    """The statement that a proof proves. Raises `RejectedError` if it does not."""
    try:
        proof = parse(text)
        need(type(proof) is dict and "evidence" in proof, "this is not a proof")
        keys(proof, "format problem claim evidence")
        need(number(proof["format"]) == FORMAT, f"this checker reads format {FORMAT} only")
        problem, claim = proof["problem"], proof["claim"]
        theorem = check_maximum if "objective" in problem else check_allocation
        theorem(problem, claim, proof["evidence"], len(problem["variables"]))
        return "\n".join(statement(problem, claim))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise RejectedError(f"it is malformed: {type(error).__name__}: {error!s:.200}") from None
    except (MemoryError, RecursionError):
        raise RejectedError("it is too large, or nested too deeply") from None


if __name__ == "__main__":
    try:
        (path,) = sys.argv[1:]
        with open(path, "rb") as file:
            status, verdict = 0, "Proved.\n" + check(file.read(BYTES + 1))
    except RejectedError as error:
        status, verdict = 1, f"Rejected: {error}"
    except (OSError, ValueError) as error:
        status, verdict = 2, f"Usage: python check.py PROOF.json ({error})"
    print(verdict.encode("ascii", "backslashreplace").decode())
    sys.exit(status)
