"""Terms that are independent on the arms, so that each has a coefficient of its own.

A term that others imply there is left out. For a mixture those are the constant and the squares,
which leaves Scheffé's form.
"""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.oracles.whitening import Coding
from pmca_sdp.problem.algebra.quadratic import Monomial
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.analysis.mixtures import mixtures_of


@dataclass(frozen=True, eq=False)
class Basis:
    """The coefficients are `matrix` times those of ψ, for the variables (x − center)/scale."""

    names: list[str]
    monomials: list[Monomial]
    matrix: Array
    center: Array
    scale: Array
    #: The terms left out, and the variables that are a mixture's components.
    implied: list[str]
    components: frozenset[int]

    @staticmethod
    def of(surface: Surface, coded: bool = False) -> "Basis":
        """In the user's units; or `coded`, with each number running from −1 to 1 where it can."""
        space, factors = surface.space, surface.problem.arms.factors
        own, (low, high) = space.coding, surface.extent
        components = frozenset(i for mixture in mixtures_of(surface) for i in mixture.columns)
        terms, center, scale = own.terms, np.zeros(len(low)), np.ones(len(low))
        if coded and factors.separable:
            moved = terms.shiftable & (high > low)
            moved[[*components, *factors.choices]] = False
            center, scale = moved * (low + high) / 2, np.where(moved, (high - low) / 2, 1.0)
        change = Coding(terms, (own.center - center) / scale, own.scale / scale).conversion()
        # Beside the rows of ψ go those that vanish on the arms, which may be added to any θ.
        vanishing = np.linalg.qr(space.coded_whiten.T, mode="complete")[0][:, space.rank :].T
        rows = np.vstack([space.coded_whiten, vanishing]) @ change
        names, monomials = terms.names(factors.columns), terms.monomials
        _as_differences(rows, names, monomials, components, factors.columns)
        sizes = terms(
            np.maximum(np.abs(low - center), np.abs(high - center)) / scale
            + (high == 0) * (low == 0)
        )
        left = _eliminate(rows, space.rank, sizes, _expendable(monomials, names, components))
        kept = [k for k in range(len(names)) if k not in left]
        return Basis(
            [names[k] for k in kept],
            [monomials[k] for k in kept],
            rows[: space.rank, kept].T,
            center,
            scale,
            [names[k] for k in sorted(left)],
            components,
        )


def _as_differences(
    rows: Array,
    names: list[str],
    monomials: list[Monomial],
    components: frozenset[int],
    columns: tuple[str, ...],
) -> None:
    """Put Scheffé's a·b·(a − b) in the place of a²·b, where a·b² is a term too."""
    for k, monomial in enumerate(monomials):
        if len(monomial) == 3 and monomial[0] == monomial[1] < monomial[2]:
            a, b = monomial[1:]
            if {a, b} <= components and (a, b, b) in monomials:
                rows[:, monomials.index((a, b, b))] += rows[:, k]
                names[k] = f"{columns[a]}*{columns[b]}*({columns[a]} - {columns[b]})"


def _expendable(
    monomials: list[Monomial], names: list[str], components: frozenset[int]
) -> list[int]:
    """The terms in the order in which to give them up."""

    def rank(k: int) -> tuple[bool, int, int]:
        own = [i for i in monomials[k] if i in components]
        scheffe = bool(own) and (len(set(own)) == len(own) or " - " in names[k])
        return not scheffe, len(monomials[k]), k

    return sorted(range(len(monomials)), key=rank, reverse=True)


def _eliminate(rows: Array, rank: int, sizes: Array, order: list[int]) -> set[int]:
    """Use each row after the first `rank` to clear one column, and return those columns."""
    relations, cleared = list(range(rank, len(rows))), set()
    for k in order:
        if not relations:
            break
        scaled = np.abs(rows[relations]) * sizes
        shares = scaled[:, k] / scaled.max(axis=1)
        if shares.max() > 1e-8:
            pivot = rows[relations.pop(int(np.argmax(shares)))].copy()
            rows -= np.outer(rows[:, k] / pivot[k], pivot)
            cleared.add(k)
    return cleared
