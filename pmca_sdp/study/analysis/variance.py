"""The analysis of variance of the least-squares fit. Each source is fitted after those above it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from pmca_sdp.models.fit import Fit
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.problem.algebra.quadratic import Monomial
from pmca_sdp.problem.tolerances import NO_SCATTER
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.checking.residuals import pure_error

_KINDS = ("Linear", "Interactions", "Squares", "Higher terms")


@dataclass(frozen=True)
class Source:
    """One line of the table. It is `part` of the last line that is not."""

    name: str
    dof: int
    squares: float
    part: bool = False
    #: Against the residual; for lack of fit, against pure error.
    f: float | None = None
    p: float | None = None

    @property
    def mean_square(self) -> float | None:
        """The sum of squares for each degree of freedom."""
        return self.squares / self.dof if self.dof else None


def analysis_of_variance(fit: Fit, basis: Basis) -> list[Source]:
    """The sources, and their total: about the mean, if the model has one."""
    surface, responses, blocks = fit.surface, fit.observed, fit.nuisance
    terms = surface.placement.features(fit.layout.settings) @ np.linalg.inv(basis.matrix)
    kinds = np.array([_kind(monomial) for monomial in basis.monomials])
    columns = np.ones((len(responses), int(surface.level is not None or blocks.size > 0)))
    steps = []
    for added in (columns, blocks, *(terms[:, kinds == k] for k in range(len(_KINDS)))):
        scaled = added / np.maximum(np.linalg.norm(added, axis=0), 1e-300)
        span = column_basis(fit.weighted(columns := np.hstack([columns, scaled])))
        steps.append((span.shape[1], float(np.sum(without(span, responses) ** 2))))
    # Residuals that are only rounding test nothing.
    error = Source("Residual", fit.spare, fit.squares * fit.has_residuals)

    def between(name: str, first: int, last: int, part: bool = False) -> Source:
        squares = max(0.0, steps[first][1] - steps[last][1])
        return _tested(name, steps[last][0] - steps[first][0], squares, part, error)

    parts = [between(name, k + 1, k + 2, True) for k, name in enumerate(_KINDS)]
    parts = [part for part in parts if part.dof]
    sources = [between("Blocks", 0, 1), between("Model", 1, -1), *parts * (len(parts) > 1)]
    sources = [*(source for source in sources if source.dof), error]
    squares, dof = pure_error(fit)
    if 0 < dof < fit.spare and fit.has_residuals:
        pure = Source("Pure error", dof, squares * (squares > NO_SCATTER * fit.squares), True)
        sources += [
            _tested("Lack of fit", fit.spare - dof, fit.squares - squares, True, pure),
            pure,
        ]
    return [*sources, Source("Total", len(responses) - steps[0][0], steps[0][1])]


def predicted_squares(fit: Fit) -> float | None:
    """PRESS: the squared errors of predicting each run from the others, if they all can be."""
    return float(np.sum((fit.residuals / fit.free) ** 2)) if fit.free.min() > 1e-8 else None


def _tested(name: str, dof: int, squares: float, part: bool, error: Source) -> Source:
    if not dof or not error.mean_square:
        return Source(name, dof, squares, part)
    ratio = max(squares, 0.0) / dof / error.mean_square
    return Source(name, dof, squares, part, ratio, float(fdtrc(dof, error.dof, ratio)))


def _kind(monomial: Monomial) -> int:
    """The index in `_KINDS`. The constant is fitted first in any case."""
    return 0 if len(monomial) < 2 else 3 if len(monomial) > 2 else 3 - len(set(monomial))
