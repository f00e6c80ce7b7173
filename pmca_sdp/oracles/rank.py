"""The directions that the features span on a set. Leaving out a thin one would change τ*.

So a continuous set must clearly show every direction that its exact equalities allow. A list is
flat only to the rounding of each of its own points.
"""

import math
from collections.abc import Iterator

import numpy as np

from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.problem.algebra.polynomials import ONE, value_at
from pmca_sdp.problem.algebra.quadratic import Polynomial, as_typed
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import DOUBTFUL_RANK
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.pieces.lattice import Lattice
from pmca_sdp.sets.pieces.union import Union
from pmca_sdp.sets.typed.deduction import deduced
from pmca_sdp.sets.typed.rational import Span
from pmca_sdp.sets.typed.relations import Relations


class DoubtfulRankError(InputError):
    """Rounding could decide how many directions the features span."""


def principal_directions(
    geometry: Geometry,
    terms: Terms,
    coded: Array,
    noise: float,
    options: Options,
    key: str = "arms",
) -> tuple[Array, Array]:
    """The directions that φ̂ = coded·m(u) spans on the set, as columns, and its spread along each.

    `noise` is the spread that rounding alone can give. Raises if the rank is in doubt.
    """
    degree = terms.degree
    points, rank = geometry.spanning(degree), -1
    # Points that miss a curved equality by the set's slack seem to span a direction more.
    seeming = noise + 8 * geometry.set_error * (degree > 1)
    while not geometry.in_doubt:
        rows = triangle(monomials(points, degree) / np.sqrt(len(points)))
        directions, spreads, _ = np.linalg.svd(coded @ rows.T)
        before, rank = rank, int(np.sum(spreads > seeming))
        # A list that shows every feature hides none, however thin the last direction is.
        whole = rank == len(terms) and geometry.listed is not None and not geometry.constraints
        least = max(DOUBTFUL_RANK * spreads.max(initial=0.0) * (not whole), 10 * noise)
        if rank <= before or (rank and spreads[rank - 1] < least):
            break
        if (geometry.constraints or geometry.listed is None) and _is_proved(
            geometry, terms, rank, points, options
        ):
            return directions[:, :rank], spreads[:rank]
        _, sizes, forms = np.linalg.svd(directions[:, rank:].T @ coded, full_matrices=False)
        found = (oracle_of(geometry).spans(form, degree, options) for form in forms[sizes > noise])
        further = next((more for more in found if more is not None), None)
        if further is None:
            if not isinstance(geometry, Finite) or geometry.constraints:
                break
            if _hides_more(geometry, terms, coded, rows, rank, noise):
                break
            return directions[:, :rank], spreads[:rank]
        points = np.vstack([points, further])
    if options.interrupted:
        raise KeyboardInterrupt
    if options.expired:
        raise InputError(
            f"{key}: time ran out before the features' rank was known; raise time_limit"
        )
    raise DoubtfulRankError(
        f"{key}: the rank of the features is in doubt: the set is so thin in some direction that "
        "rounding could decide τ*; state that direction as an equality, or widen it"
    )


def _is_proved(
    geometry: Geometry, terms: Terms, rank: int, points: Array, options: Options
) -> bool:
    """Whether the features provably span no more than `rank` directions."""
    constraints, dim = geometry.constraints, geometry.dim
    if rank >= min(len(terms), math.comb(dim + terms.degree, dim)) and not isinstance(
        geometry, Union
    ):
        return True
    if isinstance(geometry, Union | Lattice):
        return _is_proved_in_pieces(geometry, terms, rank, points, options)
    if terms.are_variables and constraints:
        planes = (c for c in constraints if c.is_equality and c.function.A is None)
        offset = terms.has_constant or any(c.lower != c.function.c for c in planes)
        return rank >= dim + offset
    relations = Relations.of(constraints, geometry.frame.widths)
    if rank >= relations.rank(terms):
        return True
    return rank >= deduced(relations, geometry.to_user(points), options.share(0.5)).rank(terms)


def _is_proved_in_pieces(
    geometry: Union | Lattice, terms: Terms, rank: int, points: Array, options: Options
) -> bool:
    """A combination of terms vanishes on a set if it does on each piece of a cover."""
    widths = np.where(geometry.frame.widths > 0, geometry.frame.widths, 1.0)
    if rank == len(terms):
        return True
    if isinstance(geometry, Lattice):
        relations = Relations.of(geometry.constraints, widths)
        if rank >= relations.rank(terms, geometry.levels.vanishing(terms.degree)):
            return True
    tagged: list[Polynomial] = [{} for _ in range(len(terms))]
    pieces = (
        images
        for piece in geometry.cover(terms.degree, points)
        for images in _images(piece, terms, widths, options)
    )
    for tag, images in enumerate(pieces):
        if options.expired:
            return False
        for row, image in zip(tagged, images, strict=True):
            row.update({(tag, *monomial): value for monomial, value in image.items() if value})
    return rank >= len(Span(tagged).rows)


def _images(
    piece: Geometry, terms: Terms, widths: Array, options: Options
) -> Iterator[list[Polynomial]]:
    """The terms on each part of a piece, exactly."""
    if isinstance(piece, Union | Lattice):
        for part in piece.cover(terms.degree, piece.spanning(terms.degree)):
            yield from _images(part, terms, widths, options)
    elif isinstance(piece, Finite) and not piece.constraints:
        for setting in piece.settings.tolist():
            exact = list(map(as_typed, setting))
            yield [{(): value_at({m: ONE}, exact)} for m in terms.monomials]
    else:
        some = piece.to_user(piece.spanning(terms.degree))
        yield deduced(Relations.of(piece.constraints, widths), some, options.share(0.1)).images(
            terms
        )


def _hides_more(
    listed: Finite, terms: Terms, coded: Array, rows: Array, rank: int, noise: float
) -> bool:
    """Whether a list has more directions than its frame shows."""
    if rank == len(coded):
        return False
    # A width of 1e-8 is clear, but its square is not.
    widths = np.linalg.svd(coded[:, 1 : listed.dim + 1], compute_uv=False)
    if len(terms) == math.comb(terms.dim + terms.degree, terms.dim):
        hidden = not terms.multilinear and np.all(widths > noise)
    else:
        # A list of terms may lose a direction to its distance from the origin, too.
        frame = listed.frame
        sizes = np.abs(frame.origin) * ~terms.shiftable + frame.widths
        spans = np.linalg.svd(frame.axes[sizes > 0] / sizes[sizes > 0, None], compute_uv=False)
        curved = not terms.multilinear or (terms.degree > 1 and not terms.shiftable.all())
        hidden = curved and spans.min(initial=1.0) ** terms.degree < 1e3 * noise
    if hidden and rank < np.linalg.matrix_rank(rows, 1e-6):
        return True
    # Beside one huge point, the others all look alike. So take each at its own size. A tiny
    # point with many digits is more likely what is left of a zero, and keeps the usual size.
    columns = np.abs(listed.settings).max(axis=0)
    points = listed.settings / np.where(columns > 0, columns, 1.0)
    sizes = np.abs(points).max(axis=1)
    if np.all((sizes == 0) | (sizes > 1e-3)):
        return False
    usual = float(np.median(sizes[sizes > 0]))
    for k in np.flatnonzero(sizes < 1e-6 * usual):
        if any(float(f"{x:.12g}") != x for x in listed.settings[k]):
            sizes[k] = usual
    least = sizes[sizes > 0].min()
    z = np.column_stack([np.full(len(points), least), points]) / np.maximum(sizes, least)[:, None]
    own = z[:, terms.indices].prod(axis=2)
    return bool(rank < np.linalg.matrix_rank(triangle(own), 1e-6 * math.sqrt(len(own))))
