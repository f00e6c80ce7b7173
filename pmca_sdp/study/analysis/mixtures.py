"""What a component does in a mixture, where it cannot change alone. Settings here are encoded.

In Piepel's direction (1982), the other components make up the total in proportion to what each has
above its lower bound L. From a blend r, with T the total less all the lower bounds,

    xⱼ − Lⱼ = (rⱼ − Lⱼ) · (T − (xₖ − Lₖ)) / (T − (rₖ − Lₖ)).

If every lower bound is zero, the others keep their ratios, and that is Cox's direction.
"""

from dataclasses import dataclass

import numpy as np

from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.sets import ArmSet, declared_range, satisfied


@dataclass(frozen=True, eq=False)
class Mixture:
    """The `columns` of some components, their `lower` bounds, and the blend at their `centre`."""

    columns: list[int]
    lower: Array
    centre: Array

    @property
    def direction(self) -> str:
        """Whose direction the traces take."""
        return "Piepel" if self.lower.any() else "Cox"

    def trace(self, through: Array, column: int, shares: Array) -> Array:
        """The blends from the centre that have these shares of one component.

        The other variables are as in `through`.
        """
        k, excess = self.columns.index(column), self.centre - self.lower
        rest = (excess.sum() - (shares - self.lower[k])) / (excess.sum() - excess[k])
        line = np.tile(through, (len(shares), 1))
        line[:, self.columns] = self.lower + np.outer(rest, excess)
        line[:, column] = shares
        return line


def mixtures_of(surface: Surface) -> list[Mixture]:
    """Each group of variables that are never negative and have a fixed sum, however declared."""
    arms, (low, high) = surface.problem.arms, surface.extent
    if not arms.factors.separable:
        return []
    along = np.linalg.qr(surface.space.arms.geometry.frame.axes)[0]
    groups = set()
    for row in np.eye(len(low)) - along @ along.T:
        group = np.flatnonzero(np.abs(row) > 1e-9)
        equal = len(group) > 1 and np.allclose(row[group], 1 / len(group))
        if equal and np.all(low[group] >= -1e-9 * surface.ranges[group]):
            groups.add(tuple(i for i in group.tolist() if i not in arms.factors.choices))
    found, mean = [], surface.cloud.mean(axis=0)
    lower = np.where(np.isfinite(stated := declared_range(arms)[0]), stated, low).clip(0.0)
    for columns in map(list, sorted(group for group in groups if len(group) > 1)):
        # At the centre each component is equally far through its range, if such a blend exists.
        centre, spans = mean.copy(), (high - low)[columns]
        centre[columns] = low[columns] + spans * (mean - low)[columns].sum() / spans.sum()
        if not within_limits(surface, centre[None])[0]:
            centre = mean
        found.append(Mixture(columns, lower[columns], centre[columns]))
    return found


def within_limits(surface: Surface, points: Array, of: ArmSet | None = None) -> Mask:
    """Which points meet a set's constraints, by default the arms', on the factors' steps or not."""
    arms, (low, high) = of or surface.problem.arms, surface.extent
    room = 1e-9 * surface.ranges
    inside = np.all((low - room <= points) & (points <= high + room), axis=1)
    # Rounding on a million times the ranges leaves room for the trace's own rounding.
    limits = (
        np.all(
            [inside, *(satisfied(each, points, 1e6 * surface.ranges) for each in part.constraints)],
            axis=0,
        )
        for part in arms.pieces or [arms]
    )
    return np.asarray(np.any(list(limits), axis=0))
