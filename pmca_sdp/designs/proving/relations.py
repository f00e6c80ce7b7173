"""The linear relations that the features obey on a problem's sets, in exact arithmetic."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from pmca_sdp.designs.proving.facts import as_fractions
from pmca_sdp.designs.proving.leaves import empty_leaf, written
from pmca_sdp.designs.proving.pieces import Exact
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.problem.algebra import quadratic
from pmca_sdp.problem.algebra.polynomials import ONE
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.proof.checker import Matrix, Points, Polynomial, Region, combination, dot, term
from pmca_sdp.sets.typed.deduction import MOST_MULTIPLES
from pmca_sdp.sets.typed.rational import Span, kernel


def find(arms: Exact, targets: Exact, count: int) -> list[list[int]]:
    """Rows r with r·(1, φ) = 0 on the targets and r·(0, φ) = 0 on the arms, of unlike lengths."""
    tests = (
        [constant * first, *rest]
        for exact, constant in ((arms, 0), (targets, 1))
        for piece in exact.union.pieces
        for first, *rest in _tests(piece)
    )
    rows = [[0] * k + [1] for k in range(count + 1)]
    # Of a long list, only the few tests that some row still fails need an elimination.
    while failed := list(islice((z for z in tests if any(dot(r, z) for r in rows)), len(rows))):
        images = [_sparse([dot(row, z) for z in failed]) for row in rows]
        rows = sorted(map(_whole, kernel([_sparse(row) for row in rows], images)), key=len)
    return rows


def _sparse(row: list[int]) -> quadratic.Polynomial:
    return {(k,): Fraction(entry) for k, entry in enumerate(row) if entry}


def _whole(row: quadratic.Polynomial) -> list[int]:
    """A multiple in whole numbers, up to its last entry."""
    return Matrix.of([row.get((k,), Fraction(0)) for k in range(max(row)[0] + 1)]).rows[0]


def nodes(exact: Exact, rows: list[list[int]]) -> list[Json]:
    """The evidence that these rows vanish on a set."""
    return [{} if isinstance(p, Points) else _leaf(p, rows) for p in exact.union.pieces]


def _tests(piece: Points | Region) -> Iterator[list[int]]:
    """Vectors to which a row is orthogonal if it vanishes on the piece."""
    if isinstance(piece, Points):
        yield from piece.zs
        return
    ideal = Span(as_fractions(multiple * h) for _, multiple, h in _multiples(piece))
    rests = [ideal.remainder(as_fractions(term(*m).substituted(piece.solved))) for m in piece.basis]
    for monomial in set().union(*rests):
        yield Matrix.of([rest.get(monomial, Fraction(0)) for rest in rests]).rows[0]


def _multiples(region: Region) -> list[tuple[int, Polynomial, Polynomial]]:
    """Each curved equality, with each monomial that keeps it within the features' degree.

    A few equalities get one degree more, where the highest terms of their multiples may cancel.
    """
    spare, count = max(map(len, region.basis)) - 2, len(region.equalities)
    if count > 1 and count * math.comb(region.dim + spare + 1, spare + 1) <= MOST_MULTIPLES:
        spare += 1
    monomials = Terms.complete(region.dim, spare).monomials if spare > 0 else [()]
    free = [term(*m) for m in monomials if not region.solved.keys() & set(m)]
    return [(k, multiple, h) for k, h in enumerate(region.equalities) for multiple in free]


def _leaf(region: Region, rows: list[list[int]]) -> Json:
    """−Σ (row·z)² as multiples of the equalities."""
    leaf, multiples = empty_leaf(), _multiples(region)
    images = [as_fractions(multiple * h) for _, multiple, h in multiples]
    tags: list[quadratic.Polynomial] = [{(k,): ONE} for k in range(len(images) + 1)]
    for row in rows:
        r = Polynomial(zip(region.basis, row, strict=False)).substituted(region.solved)
        weights = next(w for w in kernel(tags, [*images, as_fractions(r)]) if (len(images),) in w)
        scale = weights.pop((len(images),))
        for (k,), weight in weights.items():
            i, multiple, _ = multiples[k]
            leaf["multiples"].append([i, written(combination([(weight / scale, multiple * r)]))])
    return leaf
