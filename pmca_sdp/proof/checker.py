"""Check a pmca-sdp proof in exact rational arithmetic:  python check.py PROOF.json

The exit status is 0 if the printed statement is proved, 1 if the proof is rejected, and 2 if it
could not be checked. Read the statement: nothing else ties the proof to your problem.
docs/proofs.md describes the format.

A proof bounds either the maximum of a polynomial or of a ratio on a set, or the optimal value τ* of
an allocation problem. Both theorems come down to two kinds of fact about a set.

    A point    Some point of the set lies in a given small box.
    A claim    ‖F·z‖ ≤ g·z at every point x of the set. Here z lists some products of x's
               variables, the first of which is 1. A claim is a matrix, whose first row is g.

The parts of this file are:

    1. Reading       JSON to exact numbers
    2. Algebra       matrices, polynomials and boxes, all in integers
    3. Vertices      of a box, and of a polytope
    4. Sets          the rules for points and for claims
    5. Theorems      from points and claims to the two bounds
    6. Statement     what has been proved, in words

Nothing here searches, and nothing is rounded. Every rule states the fact that it checks and why
that suffices. Input of the wrong shape raises one of Python's own errors, which is a rejection too.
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

# These limits keep a hostile file from using up time and memory. No theorem depends on them.
MAX_BYTES = 100_000_000  # in a proof
MAX_DIGITS = 2_000  # in a number
MAX_DENOMINATOR_BITS = 67 * MAX_DIGITS  # in a common denominator: 20 times as many digits
MAX_EXPONENT = 199  # of a bound 10ᵏ on the variables
MAX_DEPTH = 100  # of a tree of cases
MAX_DEGREE = 16  # of a polynomial
MAX_PAIRS = 30_000_000  # of terms in one product, or of vertices in one cut
MAX_VERTICES = 300_000  # of a polytope

TOO_LONG = "a number or a common denominator has too many digits"
#: The statement prints so many of a list's points.
POINTS_SHOWN = 50

#: A product of variables, as their sorted indices: (0, 0, 2) is x₀²x₂, and () is 1.
Monomial = tuple[int, ...]


class RejectedError(Exception):
    """The proof does not prove its claim."""


def require(condition: object, reason: str) -> None:
    """Reject the proof unless the condition holds."""
    if not condition:
        raise RejectedError(reason)


# 1. Reading


def parse(text: str | bytes) -> Any:
    """JSON, with each number an exact integer or decimal, and no key given twice."""

    def literal(digits: str) -> int | Decimal:
        require(len(digits) <= MAX_DIGITS, TOO_LONG)
        value = Decimal(digits)
        require(abs(value.adjusted()) <= MAX_DIGITS, TOO_LONG)
        return int(digits) if digits.lstrip("-").isdigit() else value

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        require(len(entries) == len(pairs), "a key is given twice")
        return entries

    require(len(text) <= MAX_BYTES, f"the proof has more than {MAX_BYTES} bytes")
    return json.loads(text, parse_int=literal, parse_float=literal, object_pairs_hook=table)


def check_keys(table: Any, required: set[str], optional: Iterable[str] = ()) -> None:
    """A table has just these keys. One that the checker passed over could mislead a reader."""
    wrong = (table.keys() ^ required) - set(optional)
    require(not wrong, f"missing or unknown keys: {sorted(wrong)!a}")


def number(value: Any) -> Fraction:
    """A JSON number, or a string "p/q"."""
    if type(value) in (int, Decimal):
        return Fraction(*value.as_integer_ratio())
    is_ratio = len(value) <= MAX_DIGITS and re.fullmatch("-?[0-9]+/[0-9]+", value)
    require(is_ratio, "a number is malformed")
    return Fraction(value)


def numbers(values: Any, length: int) -> list[Fraction]:
    """A list of so many numbers."""
    require(type(values) is list and len(values) == length, "a list has the wrong length")
    return [number(value) for value in values]


def index(value: Any, length: int) -> int:
    """An integer from 0 to `length` − 1. Python would also take a negative one, or a boolean."""
    require(type(value) is int and 0 <= value < length, "an index is out of range")
    return int(value)


def power_of_ten(exponent: Any) -> int:
    """10ᵏ for a given k ≥ 0."""
    return int(10 ** index(exponent, MAX_EXPONENT + 1))


def monomial(indices: Any, dim: int) -> Monomial:
    """A product of some of `dim` variables."""
    require(type(indices) is list and len(indices) <= MAX_DEGREE, "a product is not a short list")
    return tuple(sorted(index(i, dim) for i in indices))


# 2. Algebra
#
# Arrays are integers with one positive denominator, called `over`. That is much quicker than a
# fraction in each entry, and a sign can be read from the integers alone.


def dot(left: Iterable[Any], right: Iterable[Any]) -> Any:
    """The inner product. Entries that are missing at the end of either count as zeros."""
    return sum(map(mul, left, right))


def common_denominator(denominators: Iterable[int]) -> int:
    """Their least common multiple, which must not be too long."""
    result = 1
    for denominator in set(denominators):
        result = lcm(result, denominator)
        require(result.bit_length() <= MAX_DENOMINATOR_BITS, TOO_LONG)
    return result


class Matrix(NamedTuple):
    """The matrix rows/over. A short row ends in zeros."""

    rows: list[list[int]]
    over: int

    @staticmethod
    def read(table: Any, width: int) -> "Matrix":
        """A matrix of a proof, with at most `width` columns."""
        rows, over = [list(row) for row in table["rows"]], table["over"]
        require(type(over) is int and over > 0, "a denominator is not a positive integer")
        for row in rows:
            require(len(row) <= width and set(map(type, row)) <= {int}, "a row is malformed")
        return Matrix(rows, over)

    @staticmethod
    def of(*rows: Sequence[Fraction | Decimal | int]) -> "Matrix":
        """Rows of exact numbers, brought to one denominator."""
        ratios = [[entry.as_integer_ratio() for entry in row] for row in rows]
        over = common_denominator({below for row in ratios for _, below in row})
        return Matrix([[above * (over // below) for above, below in row] for row in ratios], over)


def sum_of_squares(rows: list[list[int]]) -> list[list[int]]:
    """The lower triangle T with Σ (row·z)² = Σ T[i][j]·z[i]·z[j], summed over j ≤ i.

    With G the Gram matrix of the columns, T[i][i] = G[i][i], and T[i][j] = 2·G[i][j] for j < i.
    """
    # With the longest rows first, a column's missing entries are at its end, as `dot` takes them.
    rows = sorted(rows, key=len, reverse=True)
    columns = [[entry for entry in column if entry is not None] for column in zip_longest(*rows)]
    return [
        [2 * dot(column, earlier) for earlier in columns[:i]] + [dot(column, column)]
        for i, column in enumerate(columns)
    ]


def is_combination(row: list[int], others: list[list[int]]) -> bool:
    """Whether a row is a linear combination of others, by Gauss's elimination."""
    rows = [*others, row]
    require(len(rows) ** 2 * len(row) <= MAX_PAIRS, "too many equalities")
    while len(rows) > 1:
        pivot = rows.pop(0)
        for k in [k for k, entry in enumerate(pivot) if entry][:1]:
            rows = [[pivot[k] * a - r[k] * b for a, b in zip(r, pivot, strict=True)] for r in rows]
            rows = [[a // divisor for a in r] for r in rows for divisor in [gcd(*r) or 1]]
    return not any(rows[0])


class Polynomial:
    """The polynomial Σ terms[m]·m / over. No coefficient in `terms` is zero."""

    def __init__(self, pairs: Iterable[tuple[Monomial, int]], over: int = 1) -> None:
        sums: dict[Monomial, int] = {}
        for m, coefficient in pairs:
            sums[m] = sums.get(m, 0) + coefficient
        self.terms = {m: coefficient for m, coefficient in sums.items() if coefficient}
        self.over = over
        self.degree = max(map(len, self.terms), default=0)
        require(self.degree <= MAX_DEGREE, f"a degree is above {MAX_DEGREE}")

    @staticmethod
    def read(terms: Any, dim: int) -> "Polynomial":
        """A polynomial of a proof: a list of [coefficient, product]."""
        (coefficients,), over = Matrix.of([number(coefficient) for coefficient, _ in terms])
        monomials = [monomial(indices, dim) for _, indices in terms]
        return Polynomial(zip(monomials, coefficients, strict=True), over)

    @staticmethod
    def of_squares(rows: list[list[int]], basis: list[Monomial], over: int) -> "Polynomial":
        """Σ (row·basis)² / over, which is nonnegative everywhere."""
        pairs = (
            (tuple(sorted(basis[i] + basis[j])), coefficient)
            for i, row in enumerate(sum_of_squares(rows))
            for j, coefficient in enumerate(row)
            if coefficient
        )
        return Polynomial(pairs, over)

    def __neg__(self) -> "Polynomial":
        return combination([(-1, self)])

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        require(len(self.terms) * len(other.terms) <= MAX_PAIRS, "a product has too many terms")
        pairs = (
            (tuple(sorted(left + right)), a * b)
            for (left, a), (right, b) in product(self.terms.items(), other.terms.items())
        )
        return Polynomial(pairs, common_denominator([self.over * other.over]))

    def substituted(self, values: dict[int, "Polynomial"]) -> "Polynomial":
        """The polynomial with each variable in `values` replaced by its value there."""
        if not values:
            return self
        # Terms that have the same replaced variables are multiplied out together.
        groups: dict[Monomial, list[tuple[Monomial, int]]] = {}
        for m, coefficient in self.terms.items():
            replaced = tuple(i for i in m if i in values)
            kept = tuple(i for i in m if i not in values)
            groups.setdefault(replaced, []).append((kept, coefficient))
        return combination(
            (1, prod((values[i] for i in replaced), start=Polynomial(rest, self.over)))
            for replaced, rest in groups.items()
        )


def combination(parts: Iterable[tuple[Fraction | int, Polynomial]]) -> Polynomial:
    """The sum of each weight times its polynomial."""
    parts = list(parts)
    over = common_denominator(weight.denominator * p.over for weight, p in parts)
    pairs: list[tuple[Monomial, int]] = []
    for weight, p in parts:
        factor = weight.numerator * (over // (weight.denominator * p.over))
        pairs += [(m, factor * coefficient) for m, coefficient in p.terms.items()]
    return Polynomial(pairs, over)


def term(*indices: int) -> Polynomial:
    """The product of these variables, as a polynomial."""
    return Polynomial([(indices, 1)])


class Box(NamedTuple):
    """A vector that is not known exactly. Each entry is within radii/over of centre/over."""

    centre: list[int]
    radii: list[int]
    over: int

    @staticmethod
    def exact(point: list[int], over: int) -> "Box":
        """The box that holds just point/over."""
        return Box(point, [0] * len(point), over)

    def lifted(self, basis: list[Monomial]) -> "Box":
        """A box that holds the vector of the products in `basis`.

        Multiplying out Π (cᵢ + eᵢ) with |eᵢ| ≤ rᵢ shows that it is within Π (|cᵢ| + rᵢ) − Π |cᵢ|
        of Π cᵢ.
        """
        degree = max(map(len, basis))
        # A product of k variables takes this factor to have the denominator of the longest.
        scales = [self.over ** (degree - k) for k in range(degree + 1)]

        def products(x: list[int]) -> list[int]:
            return [prod(map(x.__getitem__, m), start=scales[len(m)]) for m in basis]

        centre = products(self.centre)
        if not any(self.radii):
            return Box.exact(centre, scales[0])
        largest = products([abs(c) + r for c, r in zip(self.centre, self.radii, strict=True)])
        radii = [far - abs(c) for far, c in zip(largest, centre, strict=True)]
        return Box(centre, radii, scales[0])

    def minus(self, other: "Box") -> "Box":
        """A box that holds the difference of the two vectors."""
        centres = zip(self.centre, other.centre, strict=True)
        radii = zip(self.radii, other.radii, strict=True)
        return Box(
            [other.over * ours - self.over * theirs for ours, theirs in centres],
            [other.over * ours + self.over * theirs for ours, theirs in radii],
            self.over * other.over,
        )

    def least(self, row: Sequence[Any]) -> Fraction:
        """The least value of row·x in the box."""
        return Fraction(dot(row, self.centre) - dot(map(abs, row), self.radii), self.over)

    def greatest(self, row: Sequence[Any]) -> Fraction:
        """The greatest value of row·x in the box."""
        return -self.least([-entry for entry in row])

    def movement(self, matrix: Matrix) -> Fraction:
        """A bound on ‖matrix·(x − centre)‖ in the box, by the sum of its entries' sizes."""
        sizes = sum(dot(map(abs, row), self.radii) for row in matrix.rows)
        return Fraction(sizes, self.over * matrix.over)


# 3. Vertices
#
# A cut (a, b) is the half-space a·x + b ≥ 0. A vertex (v, w), with w > 0, is the point v/w. So the
# sign of their inner product says on which side the vertex lies.


def box_corners(cuts: list[list[int]], dim: int) -> list[list[int]]:
    """The corners of the box that the cuts in one variable make. It contains the whole polytope."""
    lowers: list[list[Fraction]] = [[] for _ in range(dim)]
    uppers: list[list[Fraction]] = [[] for _ in range(dim)]
    for *slope, constant in cuts:
        used = [i for i, entry in enumerate(slope) if entry]
        if len(used) == 1:
            (i,) = used
            ends = lowers[i] if slope[i] > 0 else uppers[i]
            ends.append(Fraction(-constant, slope[i]))
    require(all(lowers) and all(uppers), "a box lacks a side")
    ranges, over = Matrix.of(*(sorted({max(lowers[i]), min(uppers[i])}) for i in range(dim)))
    require(prod(map(len, ranges)) <= MAX_VERTICES, f"a box has more than {MAX_VERTICES} corners")
    return [[*corner, over] for corner in product(*ranges)]


class Vertex(NamedTuple):
    """A vertex, with a bit set in `tight` for each wall or cut on whose boundary it lies."""

    point: list[int]
    tight: int


def polytope_vertices(cuts: list[list[int]], dim: int, size: int) -> list[list[int]]:
    """The vertices of the cuts' polytope, by the double description method.

    That starts from the simplex xᵢ ≥ −size, Σ xᵢ ≤ dim·size, and cuts it down. If what is left is
    not empty and touches none of the simplex's walls, it is the whole polytope: a convex set with
    points inside and outside the simplex would have one on a wall.
    """
    walls = (1 << dim + 1) - 1
    vertices = []
    for wall in range(dim + 1):
        opposite = [(2 * dim - 1) * size if i == wall else -size for i in range(dim)]
        vertices.append(Vertex([*opposite, 1], walls ^ (1 << wall)))
    for k, cut in enumerate(cuts):
        vertices = cut_down(vertices, cut, 1 << dim + 1 + k, dim)
    touches_a_wall = any(vertex.tight & walls for vertex in vertices)
    require(vertices and not touches_a_wall, "the simplex is too small")
    return [vertex.point for vertex in vertices]


def cut_down(vertices: list[Vertex], cut: list[int], bit: int, dim: int) -> list[Vertex]:
    """The vertices after one more cut: those that it keeps, and one on each edge that it crosses.

    Two vertices span an edge just when no third is tight on all the sides that they share. An edge
    lies on at least dim − 1 sides, which rules out most pairs quickly.
    """
    rated = [(vertex, dot(cut, vertex.point)) for vertex in vertices]
    inside = [(vertex, value) for vertex, value in rated if value > 0]
    outside = [(vertex, value) for vertex, value in rated if value < 0]
    small = len(inside) * len(outside) <= MAX_PAIRS and len(vertices) <= MAX_VERTICES
    require(small, "too many vertices")

    kept = [
        vertex if value > 0 else Vertex(vertex.point, vertex.tight | bit)
        for vertex, value in rated
        if value >= 0
    ]
    sides = [vertex.tight for vertex in vertices]
    for ((first, first_tight), a), ((second, second_tight), b) in product(inside, outside):
        shared = first_tight & second_tight
        if shared.bit_count() >= dim - 1 and sum(tight & shared == shared for tight in sides) == 2:
            # With a > 0 > b this is a positive combination, on which the cut is a·b − b·a = 0.
            crossing = [a * y - b * x for x, y in zip(first, second, strict=True)]
            divisor = gcd(*crossing)
            kept.append(Vertex([entry // divisor for entry in crossing], shared | bit))
    return kept


# 4. Sets


def check_at(claim: Matrix, zs: list[list[int]]) -> None:
    """‖F·z‖ ≤ g·z for each of these z. A positive denominator of either would cancel."""
    g, squares = claim.rows[0], sum_of_squares(claim.rows[1:])
    for z in zs:
        height = dot(g, z)
        squared_norm = dot(z, [sum(map(mul, row, z)) for row in squares])
        require(height >= 0 and height * height >= squared_norm, "it fails at a point")


class Points:
    """A finite set. `zs` has each point's products in `basis`."""

    def __init__(self, table: Any, dim: int, basis: list[Monomial]) -> None:
        check_keys(table, {"points"})
        self.points = []
        for point in table["points"]:
            # Most points are plain JSON numbers, which are quicker to take as they are.
            plain = len(point) == dim and set(map(type, point)) <= {int, Decimal}
            (integers,), over = Matrix.of(point if plain else numbers(point, dim))
            self.points.append(Box.exact(integers, over))
        self.zs = [point.lifted(basis).centre for point in self.points]

    def point(self, entry: Any) -> Box:
        """A point that is named by its index is in the set."""
        return self.points[index(entry["index"], len(self.points))]

    def learn(self, fact: Any) -> None:
        """A list needs no facts, since every claim is tested at each of its points."""
        raise RejectedError("a list of points takes no facts")

    def prove(self, claim: Matrix, evidence: Any) -> None:
        """The claim holds at each point."""
        check_at(claim, self.zs)


class Constraint:
    """q(x) = 0 if `is_equality`, and otherwise q(x) ≥ 0, for a q of degree at most 2.

    With z = (x, 1), q is a positive multiple of Σ c·z[i]·z[j] over its `terms` (i, j, c).
    """

    def __init__(self, q: Polynomial, is_equality: bool, dim: int) -> None:
        self.is_equality = is_equality
        self.terms = [(*(*m, dim, dim)[:2], coefficient) for m, coefficient in q.terms.items()]

    def value(self, z: list[int]) -> int:
        """q at z."""
        return sum(c * z[i] * z[j] for i, j, c in self.terms)

    def slope(self, z: list[int], step: list[int]) -> int:
        """The coefficient of t in q(z + t·step)."""
        return sum(c * (z[i] * step[j] + step[i] * z[j]) for i, j, c in self.terms)

    def along(self, rows: list[list[int]]) -> list[int]:
        """The coefficients in t of q(Σ tⱼ·rowⱼ), with those of the squares doubled."""
        return [self.slope(row, earlier) for j, row in enumerate(rows) for earlier in rows[: j + 1]]

    def curvature(self, radii: list[int]) -> int:
        """A bound on the part of q(z + e) that is quadratic in e, for |e| ≤ radii."""
        return sum(abs(c) * radii[i] * radii[j] for i, j, c in self.terms) if any(radii) else 0


class Region:
    """A set given by constraints, and what is known to hold on it.

    `constraints` are as the problem states them. The rest grows as facts are proved:

        sides        polynomials that are nonnegative on the set
        equalities   polynomials that are zero on it
        solved       variables that are, on it, affine functions of the other, *free* ones
        reach        a bound on the length of the vector of free variables, or 0 if none is known

    Only free variables appear in the first three. Each is replaced when it grows, and never
    changed in place, so a shallow copy of a region can assume more than the original.
    """

    def __init__(self, table: Any, dim: int, basis: list[Monomial]) -> None:
        check_keys(table, {"constraints"})
        self.dim, self.basis = dim, basis
        self.constraints: list[Constraint] = []
        self.sides: list[Polynomial] = []
        self.equalities: list[Polynomial] = []
        self.solved: dict[int, Polynomial] = {}
        self.reach = 0
        for entry in table["constraints"]:
            check_keys(entry, {"function"}, {"lower", "upper"})
            function = Polynomial.read(entry["function"], dim)
            require(function.degree <= 2, "a constraint is not quadratic")
            lower = number(entry["lower"]) if "lower" in entry else None
            upper = number(entry["upper"]) if "upper" in entry else None
            if lower is not None:
                self._state(combination([(1, function), (-lower, term())]), lower == upper)
            if upper is not None and upper != lower:
                self._state(combination([(-1, function), (upper, term())]), False)

    def _state(self, q: Polynomial, is_equality: bool) -> None:
        self.constraints.append(Constraint(q, is_equality, self.dim))
        self.assume(q, is_equality)

    def assume(self, p: Polynomial, is_equality: bool = False) -> "Region":
        """Take p ≥ 0, or p = 0, as known. A linear equality is solved for its last variable."""
        p = p.substituted(self.solved)
        if not is_equality:
            self.sides = [*self.sides, p]
        elif p.degree != 1:
            self.equalities = [*self.equalities, p]
        else:
            # If p has the term a·xᵢ, then xᵢ − p/a has no xᵢ, and equals it where p = 0.
            (i,) = max(p.terms)
            value = {i: combination([(Fraction(-p.over, p.terms[i,]), p), (1, term(i))])}
            self.sides = [side.substituted(value) for side in self.sides]
            self.equalities = [equality.substituted(value) for equality in self.equalities]
            self.solved = {j: known.substituted(value) for j, known in self.solved.items()} | value
        return self

    def point(self, entry: Any) -> Box:
        """Some x(t) = a + Σ tⱼ·dⱼ, with every |tⱼ| ≤ 1, is in the set. The rows are a, d₁, d₂, ….

        A curved equality may have no rational point, which is why a point comes with room.

        Each constraint q(x(t)) is within `spread` of its value at t = 0. So an inequality holds for
        every t if that value is at least its spread. An equality with no value and no spread holds
        for every t too. The j-th of the other equalities must have a term in tⱼ that outweighs all
        its other terms. It then has opposite signs on the faces tⱼ = 1 and tⱼ = −1, and by the
        Poincaré–Miranda theorem those equalities have a common root. An equality may instead be,
        as a polynomial in t, a linear combination of those before it. It then shares that root.
        """
        (centre, *directions), over = Matrix.read(entry, self.dim)
        full = all(len(row) == self.dim for row in (centre, *directions))
        require(full, "a point has the wrong length")
        radii = [sum(abs(direction[i]) for direction in directions) for i in range(self.dim)]

        z, steps = [*centre, over], [[*direction, 0] for direction in directions]
        rooted: list[Constraint] = []
        for constraint in self.constraints:
            value, j = constraint.value(z), len(rooted)
            slopes = [abs(constraint.slope(z, step)) for step in steps]
            spread = sum(slopes) + constraint.curvature([*radii, 0])
            if not constraint.is_equality:
                require(value >= spread, "a point may break an inequality")
            elif not value and not spread:
                continue
            elif j < len(slopes) and slopes[j] >= abs(value) + (spread - slopes[j]):
                rooted.append(constraint)
            else:
                *others, own = (each.along([z, *steps]) for each in (*rooted, constraint))
                require(is_combination(own, others), "a point may break an equality")
        return Box(centre, radii, over)

    def prove(self, claim: Matrix, evidence: Any) -> None:
        """The claim holds on the set, by its vertices or by sums of squares.

        ‖F·z‖ − g·z is convex in z. So it is enough to test some z whose hull holds all the others.

        The other route squares the claim, which loses the sign of g·z. If the claim has an F, the
        caller must know already that g·z ≥ 0.
        """
        if "vertices" in evidence:
            vertices = self.vertices(evidence["vertices"])
            check_at(claim, [vertex.lifted(self.basis).centre for vertex in vertices])
        else:
            self.nonnegative(self.polynomial(claim), evidence)

    def vertices(self, exponent: Any = None) -> list[Box]:
        """Points whose z have every z of the set in their convex hull.

        The set lies in the polytope of its linear sides, which is sought within 10^exponent. It
        lies too in the box of its sides in one variable, which is taken if `exponent` is None.

        A point is a mean of the vertices. Its z is the same mean of theirs if each product is
        affine there, so has at most one variable that is not constant. On a box, it is enough for
        each product to be affine in each variable by itself.
        """
        linear = []
        for i, value in self.solved.items():
            equality = combination([(1, term(i)), (-1, value)])
            linear += [equality, -equality]
        columns = [*((i,) for i in range(self.dim)), ()]
        cuts = [[p.terms.get(m, 0) for m in columns] for p in linear + self.sides if p.degree == 1]
        if exponent is None:
            vertices = box_corners(cuts, self.dim)
        else:
            vertices = polytope_vertices(cuts, self.dim, power_of_ten(exponent))

        varies = [len({Fraction(v[i], v[-1]) for v in vertices}) > 1 for i in range(self.dim)]
        for m in self.basis:
            varying = [i for i in m if varies[i]]
            multilinear_on_a_box = exponent is None and len(set(varying)) == len(varying)
            require(len(varying) <= 1 or multilinear_on_a_box, "z is curved")
        return [Box.exact(vertex[:-1], vertex[-1]) for vertex in vertices]

    def polynomial(self, claim: Matrix) -> Polynomial:
        """The p with which a claim says p ≥ 0: g·z if it has no F, and else (g·z)² − ‖F·z‖²."""
        g, *F = claim.rows
        if not F:
            return Polynomial(zip(self.basis, g, strict=False), claim.over)
        height = Polynomial.of_squares([g], self.basis, claim.over**2)
        norm = Polynomial.of_squares(F, self.basis, claim.over**2)
        return combination([(1, height), (-1, norm)])

    def nonnegative(self, p: Polynomial, tree: Any, depth: int = 0) -> None:
        """p ≥ 0 on the set, by a tree of cases.

        Every point has s ≥ 0 or s ≤ 0, so a `split` on a polynomial s may assume each in turn. A
        leaf may first prove facts, which hold in its own case only. Then p is at least its
        remainder, and that is nonnegative.
        """
        require(depth <= MAX_DEPTH, f"a tree is deeper than {MAX_DEPTH}")
        if "split" in tree:
            split = Polynomial.read(tree["split"], self.dim)
            copy(self).assume(split).nonnegative(p, tree["above"], depth + 1)
            copy(self).assume(-split).nonnegative(p, tree["below"], depth + 1)
            return
        case = copy(self)
        for fact in tree.get("facts", ()):
            case.learn(fact, depth + 1)
        case.check_remainder(case.remainder(p, tree))

    def remainder(self, p: Polynomial, leaf: Any) -> Polynomial:
        """A polynomial in the free variables that is at most p on the set.

        It is p less sums of squares times sides, which are nonnegative there, and less multiples
        of equalities, which are zero.
        """
        parts = [(1, p)]
        for entry in leaf["squares"]:
            basis = [monomial(indices, self.dim) for indices in entry["basis"]]
            rows, over = Matrix.read(entry, len(basis))
            sides = [self.sides[index(i, len(self.sides))] for i in entry["sides"]]
            parts.append((-1, prod(sides, start=Polynomial.of_squares(rows, basis, over))))
        for i, factor in leaf["multiples"]:
            equality = self.equalities[index(i, len(self.equalities))]
            parts.append((-1, equality * Polynomial.read(factor, self.dim)))
        return combination(parts).substituted(self.solved)

    def check_remainder(self, r: Polynomial) -> Fraction:
        """r ≥ 0 within the reach ρ, because its constant covers its other terms.

        No free variable exceeds ρ in size, so those terms add up to at most Σ |c|·ρ^degree. That
        sum is returned.
        """
        require(self.reach or not r.degree, "no bound on the variables has been proved")
        others = sum(abs(c) * self.reach ** len(m) for m, c in r.terms.items() if m)
        require(r.terms.get((), 0) >= others, "a remainder may be negative")
        return Fraction(others, r.over)

    def learn(self, fact: Any, depth: int = 0) -> None:
        """Prove a fact about the set, which later facts and claims may use.

        It is a reach, or that a polynomial q is nonnegative, or that q is zero, which −q² ≥ 0
        shows.
        """
        if "reach" in fact:
            self._learn_reach(power_of_ten(fact["reach"]), fact["node"])
            return
        q, is_zero = Polynomial.read(fact["polynomial"], self.dim), fact["is"] == "zero"
        self.nonnegative(-(q * q) if is_zero else q, fact["node"], depth)
        self.assume(q, is_zero)

    def _learn_reach(self, reach: int, leaf: Any) -> None:
        """The free variables have ‖x‖ ≤ ρ.

        The leaf gives ρ² − ‖x‖² ≥ r(x) on the set. Within ρ, the constant of r covers its other
        terms, which add up to at most S. That alone would be circular. But suppose that a point has
        ‖x‖ = tρ with t > 1. If r is at most quadratic, its other terms are then at most t²S, so
        ρ²(1 − t²) ≥ r(x) ≥ S(1 − t²). That gives S ≥ ρ², and so S < ρ² rules the point out.
        """
        self.reach = reach
        squares = [((i, i), -1) for i in range(self.dim) if i not in self.solved]
        r = self.remainder(Polynomial([((), reach**2), *squares]), leaf)
        require(r.degree <= 2 and self.check_remainder(r) < reach**2, "a reach is not proved")


class Union:
    """A set, as the union of its pieces. `facts` has a list for each piece."""

    def __init__(self, tables: Any, facts: Any, dim: int, basis: list[Monomial]) -> None:
        self.pieces = [
            Points(table, dim, basis) if "points" in table else Region(table, dim, basis)
            for table in tables
        ]
        for piece, own_facts in zip(self.pieces, facts, strict=True):
            for fact in own_facts:
                piece.learn(fact)

    def point(self, entry: Any) -> Box:
        """A point of any piece is in the union."""
        return self.pieces[index(entry["piece"], len(self.pieces))].point(entry)

    def stated_point(self, entry: Any, stated: Any, radius: Any) -> Box:
        """A point whose whole box is within `radius` of the `stated` one, in each variable."""
        box = self.point(entry)
        for x, c, r in zip(numbers(stated, len(box.centre)), box.centre, box.radii, strict=True):
            require(abs(x * box.over - c) + r <= number(radius) * box.over, "the point is too far")
        return box

    def prove(self, name: str, claim: Matrix, evidence: Any) -> None:
        """A claim holds on the union if it holds on every piece."""
        try:
            for piece, own_evidence in zip(self.pieces, evidence, strict=True):
                piece.prove(claim, own_evidence)
        except RejectedError as error:
            raise RejectedError(f"{name} is not proved: {error}") from None


# 5. Theorems


def as_ratio(problem: Any, dim: int) -> tuple[list[Monomial], list[Any], list[Any]]:
    """Products z, and rows p and q, for which p·z / q·z is to be maximised."""
    sign = -1 if problem.get("goal") == "minimize" else 1
    top, bottom = problem["objective"], problem.get("denominator", [])
    p = [0, *(sign * number(c) for c, _ in top), *(0 for _ in bottom)]
    q = [int("denominator" not in problem), *(0 for _ in top), *(number(c) for c, _ in bottom)]
    return [(), *(monomial(indices, dim) for _, indices in [*top, *bottom])], p, q


def check_maximum(problem: Any, claim: Any, evidence: Any, dim: int) -> None:
    """lower ≤ max p/q ≤ upper, for the objective p, and a denominator q that is 1 if not given.

    q is at least a positive floor on the set. So p/q ≥ lower at a point where p − lower·q ≥ 0, and
    p/q ≤ upper on the set if upper·q − p ≥ 0 there. A minimum is the maximum of −p/q, negated.
    """
    check_keys(problem, {"variables", "objective", "arms"}, {"denominator", "goal"})
    check_keys(claim, {"lower", "upper", "point", "radius"})
    sign = {"maximize": 1, "minimize": -1}[problem.get("goal", "maximize")]
    lower, upper = [sign * number(claim[key]) for key in ("lower", "upper")][::sign]
    basis, p, q = as_ratio(problem, dim)
    arms = Union(problem["arms"], evidence["arms"], dim, basis)

    if "denominator" in problem:
        floor = number(evidence["floor"]["least"])
        require(floor > 0, "the denominator's floor is not positive")
        arms.prove(
            "the denominator's floor", Matrix.of([-floor, *q[1:]]), evidence["floor"]["nodes"]
        )

    point = arms.stated_point(evidence["point"], claim["point"], claim["radius"])
    excess = point.lifted(basis).least([a - lower * b for a, b in zip(p, q, strict=True)])
    reached, other = ("lower", "upper")[::sign]
    require(excess >= 0, f"the point does not reach the {reached} bound")

    room = Matrix.of([upper * b - a for a, b in zip(p, q, strict=True)])
    arms.prove(f"the {other} bound", room, evidence["nodes"])


class Allocation:
    """The problem of telling a recommendation ζ from every other target ξ, its *challengers*.

    With the features φ, and θ negated if the goal is to minimise, put

        δ(ξ) = φ(ζ) − φ(ξ),    D(ξ) = ε + θ·δ(ξ).

    ζ is ε-optimal if D ≥ 0 on the targets. A design is a distribution over the arms, with the
    information V = E[φφᵀ]. Its value Γ*(V) is the largest δᵀV⁻¹δ / D² over the challengers, and τ*
    is the least Γ* of any design.

    `zeta` is a box that holds φ(ζ). Claims are stated for its centre, with z = (1, φ(ξ)), and the
    bounds allow for the rest of the box.
    """

    def __init__(self, problem: Any, zeta: Box) -> None:
        self.zeta, self.epsilon = zeta, number(problem["epsilon"])
        sign = {"maximize": 1, "minimize": -1}[problem["goal"]]
        self.theta = Matrix.of([sign * a for a in numbers(problem["theta"], len(zeta.centre))])

    def times_delta(self, matrix: Matrix) -> Iterator[list[Fraction]]:
        """For each row of the matrix, the row that gives row·δ when it acts on z."""
        for row in matrix.rows:
            constant = Fraction(dot(row, self.zeta.centre), self.zeta.over * matrix.over)
            yield [constant, *(Fraction(-entry, matrix.over) for entry in row)]

    def margin_claim(self, margin: Fraction) -> Matrix:
        """The claim that D ≥ margin."""
        ((constant, *slope),) = self.times_delta(self.theta)
        return Matrix.of([constant + self.epsilon - margin, *slope])

    def score_claim(self, R: Matrix, u: Fraction) -> Matrix:
        """The claim that ‖R·δ‖ ≤ u·D."""
        (D,), over = self.margin_claim(Fraction(0))
        return Matrix.of([u * entry / over for entry in D], *self.times_delta(R))

    def upper_bound(
        self, R: Matrix, u: Fraction, margin: Fraction, design: list[Box], roots: Any
    ) -> Fraction:
        """A bound on Γ* of a design, given the margin's claim, the score's, and the relations.

        If R·V·Rᵀ ⪰ λI, then δᵀV⁻¹δ ≤ ‖R·δ‖²/λ, and so Γ* ≤ u²/λ.

        The true ζ moves ‖R·δ‖ by at most η, and D by at most κ. So ‖R·δ‖/D is at most
        (uD + η)/(D − κ), which is largest at the least D, the margin.
        """
        floor = least_eigenvalue(R, design, numbers(roots, len(design)))
        require(floor > 0, "R does not whiten the design")
        if any(self.zeta.radii):
            u = (u * margin + self.zeta.movement(R)) / (margin - self.zeta.movement(self.theta))
        return u * u / floor

    def lower_bound(self, H: Matrix, s: Fraction, challengers: list[Box], weights: Any) -> Fraction:
        """A bound on τ*, given that ‖H·φ‖ ≤ s on the arms. Each row Hⱼ has a challenger and a bⱼ.

        For any design, Cauchy–Schwarz gives |Hⱼ·δⱼ| ≤ Dⱼ·√(Γ*·HⱼᵀVHⱼ), and Σ HⱼᵀVHⱼ = E‖H·φ‖² ≤ s².
        Summing with the weights, and using Cauchy–Schwarz again,

            Γ* ≥ (Σ bⱼ·Hⱼ·δⱼ)² / (s²·Σ bⱼ²·Dⱼ²).

        Each δⱼ is known only within a box, so the first sum is taken at its least, and each Dⱼ at
        its greatest.
        """
        numerator, denominator = Fraction(0), Fraction(0)
        for b, row, xi in zip(numbers(weights, len(H.rows)), H.rows, challengers, strict=True):
            delta = self.zeta.minus(xi)
            weighted = [b.numerator * entry for entry in row]
            numerator += delta.least(weighted) / (b.denominator * H.over)
            D = self.epsilon + delta.greatest(self.theta.rows[0]) / self.theta.over
            denominator += (b * D) ** 2
            common_denominator([numerator.denominator, denominator.denominator])  # not too long
        return max(numerator, Fraction(0)) ** 2 / (s * s * denominator)


def least_eigenvalue(R: Matrix, design: list[Box], roots: list[Fraction]) -> Fraction:
    """A λ with R·V·Rᵀ ⪰ λI, for the design whose shares go as the squares of the `roots`.

    Up to the shares' sum, R·V·Rᵀ is Σ (a + e)(a + e)ᵀ. Here a is a root times R times the centre
    of an arm's box, and e is what the rest of the box adds. Each term is at least
    a·aᵀ − 2‖a‖‖e‖·I. By Gershgorin's theorem, no eigenvalue of G = Σ a·aᵀ is below the least of
    G[i][i] − Σ |G[i][j]|, summed over j ≠ i.
    """
    (scales,), over = Matrix.of([root / arm.over for root, arm in zip(roots, design, strict=True)])
    column_sizes = [sum(map(abs, column)) for column in zip_longest(*R.rows, fillvalue=0)]
    images, error = [], 0
    for scale, arm in zip(scales, design, strict=True):
        image = [scale * dot(row, arm.centre) for row in R.rows]
        images.append(image)
        # Both norms are bounded by the sum of the entries' sizes.
        error += 2 * sum(map(abs, image)) * abs(scale) * dot(column_sizes, arm.radii)

    T = sum_of_squares(images)
    discs = []
    for i, row in enumerate(T):
        off_diagonal = [*row[:i], *(later[i] for later in T[i + 1 :])]
        discs.append(row[i] - Fraction(sum(map(abs, off_diagonal)), 2))
    return (min(discs) - error) / ((over * R.over) ** 2 * Fraction(dot(roots, roots)))


def check_relations(R: Matrix, size: int, evidence: Any, arms: Union, targets: Union) -> None:
    """R sees every direction that matters, of the `size` that the features have.

    A relation n is a direction that does not: n·φ is constant on the targets, so n·δ = 0; and it is
    zero on the arms, so V·n = 0. Relations that end at different features are independent. A
    positive definite R·V·Rᵀ makes R's rows independent of each other and of those. So if they are
    `size` in all, they are a basis, in which V is R·V·Rᵀ and δ is R·δ, each padded with zeros.
    """
    relations = Matrix.read(evidence["relations"], size + 1).rows
    last_features = {len(row) for row in relations if len(row) > 1 and row[-1]}
    require(len(R.rows) + len(last_features) == size, "R and the relations are not a basis")
    if relations:
        # A claim with g = 0 says that each other row gives zero. A row's first entry is a constant.
        homogeneous = [[0, *row[1:]] for row in relations]
        targets.prove("a relation", Matrix([[], *relations], 1), evidence["on targets"])
        arms.prove("a relation", Matrix([[], *homogeneous], 1), evidence["on arms"])


def check_allocation(problem: Any, claim: Any, evidence: Any, dim: int) -> None:
    """Some target ζ near the stated one is ε-optimal, and has lower ≤ τ* ≤ upper."""
    check_keys(problem, {"variables", "features", "theta", "epsilon", "goal", "arms"}, {"targets"})
    check_keys(claim, {"lower", "upper", "zeta", "radius"})
    features = [monomial(indices, dim) for indices in problem["features"]]
    arms = targets = Union(problem["arms"], evidence["arms"], dim, [(), *features])
    if "targets" in problem:
        targets = Union(problem["targets"], evidence["targets"], dim, [(), *features])
    zeta = targets.stated_point(evidence["zeta"], claim["zeta"], claim["radius"])
    allocation = Allocation(problem, zeta.lifted(features))

    # ζ is ε-optimal: D at the centre of its box is at least what the rest of the box can take off.
    margin = number(evidence["margin"]["least"])
    covers_the_box = margin > allocation.zeta.movement(allocation.theta)
    require(covers_the_box or (margin >= 0 and not any(zeta.radii)), "no margin")
    targets.prove("the margin", allocation.margin_claim(margin), evidence["margin"]["nodes"])

    # The upper bound is the value of one design. Its claim has g·z = u·D ≥ 0, as `prove` needs.
    part = evidence["upper"]
    R, u = Matrix.read(part["R"], len(features)), number(part["u"])
    check_relations(R, len(features), part, arms, targets)
    require(u >= 0, "u is negative")
    targets.prove("the bound on the scores", allocation.score_claim(R, u), part["nodes"])
    design = [arms.point(entry).lifted(features) for entry in part["points"]]
    upper = allocation.upper_bound(R, u, margin, design, part["weights"])
    require(number(claim["upper"]) >= upper, "the evidence does not reach the upper bound")

    # The lower bound holds for every design. Its claim has g·z = s > 0. τ* ≥ 0 needs no evidence.
    if number(claim["lower"]) > 0:
        part = evidence["lower"]
        H, s = Matrix.read(part["H"], len(features)), number(part["s"])
        require(s > 0, "s is not positive")
        prices = Matrix.of([s * H.over], *([0, *row] for row in H.rows))
        arms.prove("the bound on the prices", prices, part["nodes"])
        challengers = [targets.point(entry).lifted(features) for entry in part["points"]]
        lower = allocation.lower_bound(H, s, challengers, part["weights"])
        require(number(claim["lower"]) <= lower, "the evidence does not reach the lower bound")


# 6. Statement


def show_number(value: Any) -> str:
    """A number exactly: as a decimal if it has a short one, and otherwise as a fraction."""
    exact = number(value)
    decimal = Context(prec=60).divide(exact.numerator, exact.denominator)
    return f"{decimal:g}" if decimal == exact else str(exact)


def show_vector(values: Any) -> str:
    """Numbers in brackets."""
    return f"({', '.join(map(show_number, values))})"


def show_polynomial(terms: Any, names: list[str]) -> str:
    """A polynomial's terms as they are listed."""
    text = ""
    for coefficient, indices in terms:
        part = "*".join([show_number(coefficient), *(names[i] for i in indices)])
        part = re.sub(r"^(-?)1\*", r"\1", part)
        if not text:
            text = part
        elif part.startswith("-"):
            text += f" - {part[1:]}"
        else:
            text += f" + {part}"
    return text or "0"


def show_constraint(constraint: Any, names: list[str]) -> str:
    """A constraint as an equation, or as a chain of inequalities."""
    function = show_polynomial(constraint["function"], names)
    lower = show_number(constraint["lower"]) if "lower" in constraint else None
    upper = show_number(constraint["upper"]) if "upper" in constraint else None
    if lower is not None and lower == upper:
        return f"{function} = {upper}"
    return " <= ".join(part for part in (lower, function, upper) if part is not None)


def show_set(problem: Any, key: str, names: list[str]) -> Iterator[str]:
    """The lines for the arms or the targets."""
    for k, piece in enumerate(problem[key]):
        opening = "and also" if k else f"The {key} are"
        if "points" not in piece:
            yield f"{opening} the points with:"
            yield from (f"  {show_constraint(each, names)}" for each in piece["constraints"])
            continue
        points = piece["points"]
        yield f"{opening} these {len(points)} points:"
        yield from (f"  {show_vector(point)}" for point in points[:POINTS_SHOWN])
        if len(points) > POINTS_SHOWN:
            yield f"  and the rest of problem.{key}[{k}].points"


def statement(problem: Any, claim: Any) -> Iterator[str]:
    """The lines of the theorem. An odd name is quoted, so that it cannot pose as part of them."""
    names = [name if name.isidentifier() else repr(name) for name in problem["variables"]]
    require(type(problem["variables"]) is list and len(set(names)) == len(names), "names repeat")
    yield f"Variables: {', '.join(names)}"
    yield from show_set(problem, "arms", names)
    if "targets" in problem:
        yield from show_set(problem, "targets", names)

    lower, upper, radius = (show_number(claim[key]) for key in ("lower", "upper", "radius"))
    if "objective" in problem:
        objective = show_polynomial(problem["objective"], names)
        if "denominator" in problem:
            objective = f"({objective}) / ({show_polynomial(problem['denominator'], names)})"
        best, end = ("min", "upper") if problem.get("goal") == "minimize" else ("max", "lower")
        yield f"On the arms, {lower} <= {best} f <= {upper}, for f = {objective}."
        yield f"An arm within {radius} of {show_vector(claim['point'])} reaches the {end} bound."
        return
    features = [show_polynomial([(1, indices)], names) for indices in problem["features"]]
    theta, goal = show_vector(problem["theta"]), problem["goal"]
    kind = "target" if "targets" in problem else "arm"
    yield f"Features: {', '.join(features)}"
    yield f"theta = {theta}, and the goal is to {goal} the response"
    yield f"epsilon = {show_number(problem['epsilon'])}"
    yield f"Some {kind} zeta, within {radius} of {show_vector(claim['zeta'])},"
    yield f"is epsilon-optimal and has {lower} <= tau*(zeta) <= {upper}."


def check(text: str | bytes) -> str:
    """The statement that a proof proves. Raises `RejectedError` if it does not."""
    try:
        proof = parse(text)
        require(type(proof) is dict and "evidence" in proof, "this is not a proof")
        check_keys(proof, {"format", "problem", "claim", "evidence"})
        require(number(proof["format"]) == FORMAT, f"this checker reads format {FORMAT} only")
        problem, claim = proof["problem"], proof["claim"]
        theorem = check_maximum if "objective" in problem else check_allocation
        theorem(problem, claim, proof["evidence"], len(problem["variables"]))
        return "\n".join(statement(problem, claim))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise RejectedError(f"it is malformed: {type(error).__name__}: {error!s:.200}") from None
    except (MemoryError, RecursionError):
        raise RejectedError("it is too large, or nested too deeply") from None


def main(arguments: list[str]) -> int:
    """Check the file that is named, print the verdict, and return the exit status."""
    try:
        (path,) = arguments
        with open(path, "rb") as file:
            status, verdict = 0, "Proved.\n" + check(file.read(MAX_BYTES + 1))
    except RejectedError as error:
        status, verdict = 1, f"Rejected: {error}"
    except (OSError, ValueError) as error:
        status, verdict = 2, f"Usage: python check.py PROOF.json ({error})"
    print(verdict.encode("ascii", "backslashreplace").decode())
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
