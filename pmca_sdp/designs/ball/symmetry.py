"""The symmetry reduction on a ball with a few cuts, and its way back.

The centre, ζ, each response's θ and the cuts' normals span k dimensions, and the problem is
symmetric in the other d − k. One coordinate ρ stands for all of those: a design spreads its ρ²
evenly over them, which multiplies that coordinate of y by √(d − k).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.parallel import shared
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.decomposition import compress, decompose
from pmca_sdp.oracles.distances.distance import Polynomials
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.questions.events import Event
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.rivals import Rivals
from pmca_sdp.sets.ball import Ball
from pmca_sdp.sets.frame import Frame
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.monomials import monomials
from pmca_sdp.sets.region.cut_ball import CutBall


@dataclass(frozen=True, eq=False)
class Reduction:
    """`small` is the criterion of the `full` alternatives in k + 1 dimensions.

    The first k rows of `basis` span the special ones.
    """

    full: Alternatives
    small: Gamma
    basis: Array
    #: ψ = mixing·ψ', where ψ' is (1, u) or centre + u.
    mixing: Array

    def lift(self, draft: Draft) -> Draft:
        """The draft in all d dimensions: on d + 1 points, or about 2·d under several cuts."""
        arms, weights = self._spread(draft.arms, draft.weights)
        challengers, nu = self._challengers(draft)

        k, size = draft.arms.shape[1] - 1, len(self.mixing)
        special = np.eye(len(draft.dual) - 1, size)
        special[len(special) - k :] = np.pad(self.basis[:k], ((0, 0), (size - len(self.basis), 0)))
        across = (len(self.basis) - k) * draft.dual[-1, -1]
        dual = special.T @ (draft.dual[:-1, :-1] - across * np.eye(len(special))) @ special
        dual.flat[:: size + 1] += across
        if not _is_identity(self.mixing):
            dual = np.linalg.solve(self.mixing.T, np.linalg.solve(self.mixing.T, dual).T)
        return Draft(arms, weights / weights.sum(), challengers, nu / nu.sum(), dual)

    def _challengers(self, draft: Draft) -> tuple[Array, Array]:
        """Challengers and their weights, whose Σ ν·yyᵀ is the same in every other direction."""
        full, small = self.full, self.small.alternatives
        if isinstance(full, Rivals) and isinstance(small, Rivals):
            roots = small.denominators(draft.challengers)
            challengers, masses = self._spread(draft.challengers, draft.nu / roots**2)
            return challengers, masses * full.denominators(challengers) ** 2
        # An event's gaps are not linear in the moments, so each challenger keeps its place.
        used = draft.nu > 1e-12 * draft.nu.max()
        (points, events), nu = small.apart(draft.challengers[used]), draft.nu[used]
        across = shared(self.small.by_parts(draft.challengers[used]), draft.dual)[:, :, -1]
        lifted, shares, owners = self._dealt(points, nu * np.sum(across**2, axis=1))
        return full.together(lifted, events and [events[j] for j in owners]), nu[owners] * shares

    def _spread(self, points: Array, masses: Array) -> tuple[Array, Array]:
        ball, k = self.full.targets.geometry, points.shape[1] - 1
        if not isinstance(ball, Ball):
            lifted, shares, owners = self._dealt(points, masses * points[:, k] ** 2)
            return lifted, masses[owners] * shares
        special = compress(monomials(points[:, :k], 1) * np.sqrt(masses)[:, None])
        rest = self.basis[k:] * math.sqrt(masses @ points[:, k] ** 2 / (ball.dim - k))
        rows = np.block(
            [[special[:, :1], special[:, 1:] @ self.basis[:k]], [np.zeros((len(rest), 1)), rest]]
        )
        lifted, weights = decompose(rows, ball.cut)
        return ball.project(lifted), weights

    def _dealt(self, points: Array, squares: Array) -> tuple[Array, Array, Indices]:
        """Deal the other directions out among the points, so that each gets as much of `squares`.

        It gives the new points, each one's share of the old one that it comes from, and that row.
        """
        k = points.shape[1] - 1
        rest, special = self.basis[k:], points[:, :k] @ self.basis[:k]
        ends = np.cumsum(squares) * len(rest) / (squares.sum() or 1.0)
        shares = np.diff(ends, prepend=0.0)
        edges = np.union1d(np.arange(len(rest) + 1.0), np.minimum(ends, len(rest)))
        starts, widths = edges[:-1], np.diff(edges)
        owners = np.minimum(np.searchsorted(ends, starts, "right"), len(points) - 1)
        dealt = (shares[owners] > 1e-9) & (widths > 1e-14)
        owners, widths, axes = owners[dealt], widths[dealt], rest[starts[dealt].astype(np.intp)]
        across, halves = points[owners, k:] * axes, widths / shares[owners] / 2
        # A point with no share keeps its ρ in any one direction.
        left = shares <= 1e-9
        lifted = [
            special[owners] + across,
            special[owners] - across,
            special[left] + points[left, k:] * rest[0],
        ]
        sources = np.concatenate([owners, owners, np.flatnonzero(left)])
        return np.vstack(lifted), np.concatenate([halves, halves, np.ones(left.sum())]), sources


def reduction(gamma: Gamma) -> Reduction | None:
    """The reduced problem, or None if it has no such symmetry or is already as small."""
    arms, ball, full = gamma.arms, gamma.arms.geometry, gamma.alternatives
    if not isinstance(ball, Ball | CutBall) or gamma.targets is not arms or arms.degree != 1:
        return None
    n, own = ball.dim, _special(full)
    if own is None or not gamma.information.is_plain or len(arms.matrix) < n:
        return None
    affine = len(arms.matrix) > n
    mixing = arms.matrix if affine else arms.matrix[:, 1:]
    center = np.zeros(n) if affine else arms.matrix[:, 0]
    if not affine and not _is_identity(mixing):
        if np.linalg.matrix_rank(mixing, rtol=1e-9) < n:
            return None
        center = np.linalg.solve(mixing, center).astype(np.float64)
    normals = ball.normals if isinstance(ball, CutBall) else [ball.normal] * (ball.cut is not None)
    vectors = [*own, center, *normals]
    unit = [v / np.linalg.norm(v) for v in vectors if np.linalg.norm(v) > 0] or [np.eye(n)[0]]
    _, values, basis = np.linalg.svd(np.array(unit))
    k = int(np.sum(values > (1e-13 if isinstance(ball, Ball) else 1e-11)))
    if k + 1 >= n:
        return None

    def down(vector: Array) -> Array:
        return np.append(basis[:k] @ vector, 0.0)

    small: Geometry
    inner: Geometry
    if isinstance(ball, CutBall):
        small = inner = ball.folded(basis[: k + 1])
    else:
        cut = None if ball.cut is None else (down(ball.normal), ball.level)
        frame = Frame.diagonal(np.zeros(k + 1), np.ones(k + 1))
        small = inner = Ball(frame, ball.set_error, 1.0, cut)
        if isinstance(full, Pooled):
            # An event's worst challenger need not lie on the surface.
            inner = Ball(frame, ball.set_error, ball.inner, cut)
    matrix = np.eye(k + 2) if affine else np.column_stack([down(center), np.eye(k + 1)])
    stretched = matrix.copy()
    stretched[-1] *= math.sqrt(n - k)
    information = Information(Embedding(small, 1, matrix, 0.0))
    reduced = _reduced(full, Embedding(inner, 1, stretched, 0.0), down)
    return Reduction(full, Gamma(information, reduced), basis, mixing)


def _special(alternatives: Alternatives) -> list[Array] | None:
    """The only directions of u that the alternatives tell from others, if such are known."""
    if isinstance(alternatives, Rivals):
        return [alternatives.response.slope[1:], alternatives.answer]
    if isinstance(alternatives, Pooled):
        each = [_special(event) for event in alternatives.events]
        return (
            None
            if any(own is None for own in each)
            else [vector for own in each for vector in own or ()]
        )
    if not isinstance(alternatives, Event) or (
        alternatives.sides and alternatives.sides.degree > 1
    ):
        return None
    functions = [part.gaps for part in alternatives.moves] + [alternatives.sides]
    slopes = [vector[1:] for each in functions if each for vector in each.vectors]
    return slopes + [part.zeta for part in alternatives.moves if part.zeta is not None]


def _reduced(
    full: Alternatives, targets: Embedding, down: Callable[[Array], Array]
) -> Alternatives:
    """The same alternatives on the small set, to which `down` takes a special direction."""

    def linear(vector: Array) -> Array:
        return np.append(vector[0], down(vector[1:]))

    def functions(each: Polynomials) -> Polynomials:
        return replace(each, vectors=np.array([linear(vector) for vector in each.vectors]))

    if isinstance(full, Rivals):
        response = replace(full.response, targets=targets, slope=linear(full.response.slope))
        return Rivals(response, down(full.answer), full.floor)
    if isinstance(full, Pooled):
        events = tuple(_reduced(event, targets, down) for event in full.events)
        return replace(full, embedding=targets, events=events)
    assert isinstance(full, Event)
    moves = tuple(
        part._replace(
            gaps=functions(part.gaps), zeta=None if part.zeta is None else down(part.zeta)
        )
        for part in full.moves
    )
    points = None if full.points is None else np.array([down(point) for point in full.points])
    return Event(targets, moves, functions(full.sides) if full.sides else None, points)


def _is_identity(matrix: Array) -> bool:
    return bool(np.all(np.diag(matrix) == 1)) and np.count_nonzero(matrix) == len(matrix)
