"""Coefficients and predictions, each with a 95% interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtr

from pmca_sdp.formats.tables.percents import Percents
from pmca_sdp.formats.tables.table import Table
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.results.showing import Drawn, Row
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.records import name_runs
from pmca_sdp.study.warnings import notice

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Subject(NamedTuple):
    """What some estimates are of. `key` names their value in a row, and `measure` on an axis."""

    labels: Sequence[str]
    key: str
    measure: str
    #: The value that means no effect, if there is one.
    neutral: float | None = None
    #: The settings of predictions.
    settings: Array | None = None


class Estimates(Drawn, list[Row]):
    """A list of dicts, with `warnings`. An interval is None while the noise is unknown."""

    def __init__(self, rows: Iterable[Row], warnings: Iterable[str], of: Subject) -> None:
        super().__init__(rows)
        self.warnings, self._subject = tuple(warnings), of

    def to_rows(self) -> list[Row]:
        return list(map(dict, self))

    def _heading(self) -> list[str]:
        return list(self.warnings)

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.drawing.intervals import of_intervals

        of = self._subject
        rows = [
            (label, row["lower"], row[of.key], row["upper"])
            for label, row in zip(of.labels, self, strict=False)
        ]
        return of_intervals(rows, "With 95% intervals", of.measure, ax, of.neutral)


def coefficients(fit: Fit, basis: Basis, warnings: Iterable[str] = ()) -> Estimates:
    """Each term's coefficient, in the user's sign."""
    _check_estimable(fit)
    values = goal_sign(fit.surface.problem) * basis.matrix @ fit.belief.mean
    errors = fit.spread * np.linalg.norm(basis.matrix @ fit.posterior.root.T, axis=1)
    chances = 2 * stdtr(fit.belief.dof, -np.abs(values) / errors)
    figures = {"estimate": values, "se": errors} | _ends(fit, values, errors) | {"p": chances}
    rows = _rows({"term": basis.names} | figures)
    return Estimates(rows, warnings, Subject(basis.names, "estimate", "coefficient", 0.0))


def read_settings(fit: Fit, table: Table, percent: Mapping[str, str]) -> tuple[Array, list[str]]:
    """A table's settings, with warnings. Raises for one of which the model can say nothing."""
    surface, arms = fit.surface, fit.surface.problem.arms
    if not len(table):
        raise InputError(f"{table.name}: has no rows below its header")
    reading = Percents(table.on(arms), arms.variables, lambda: surface.shown_extent, "", percent)
    settings = reading.settings(arms.factors.decode(fit.layout.settings))
    if (
        unusable := surface.placement.unusable(encoded := arms.factors.encode(settings))
    ) is not None:
        shown = arms.factors.text(settings[unusable[0]])
        raise InputError(f"{table.where(unusable[0])}: cannot predict at {shown}: {unusable[1]}")
    notes = [*table.notes, *reading.notes]
    if outside := [table.rows[k] for k, out in enumerate(surface.outside(encoded)) if out]:
        notes.append(notice("extrapolated", rows=name_runs(outside, "row")))
    return settings, notes


def predictions(fit: Fit, settings: Array, warnings: Iterable[str]) -> Estimates:
    """The mean response at each setting."""
    _check_estimable(fit)
    problem = fit.surface.problem
    encoded = problem.arms.factors.encode(settings)
    features = fit.surface.placement.features(encoded)
    values = fit.predict(encoded, features)
    rows = _rows({"predicted": values} | _ends(fit, values, fit.errors(encoded, features)))
    labels = [problem.arms.factors.text(setting) for setting in settings[:100]]
    subject = Subject(labels, "predicted", f"mean {problem.response}", settings=settings)
    return Estimates(rows, warnings, subject)


def _ends(fit: Fit, values: Array, errors: Array) -> dict[str, Array]:
    return {"lower": values - fit.quantile * errors, "upper": values + fit.quantile * errors}


def _rows(columns: Mapping[str, object]) -> list[Row]:
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*plain(columns).values(), strict=True)
    ]


def _check_estimable(fit: Fit) -> None:
    if not fit.belief.estimable:
        raise InputError(
            "study: its runs do not determine the model yet; that takes at least "
            f"{fit.model.unmeasured(fit.layout)} more, which `ask` gives"
        )
