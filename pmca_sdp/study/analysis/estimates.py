"""Coefficients and predictions, each with a 95% interval."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from pmca_sdp.formats.tables.percents import Percents
from pmca_sdp.formats.tables.table import Table
from pmca_sdp.models.fit import Fit
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.results.showing import Drawn, Row, setting_rows
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.basis import Basis
from pmca_sdp.study.analysis.limits import chance_kept
from pmca_sdp.study.analysis.single import NewRun, single_chance
from pmca_sdp.study.joint import Joint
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
    #: The settings of predictions, and their factors.
    settings: tuple[Factors, Array] | None = None


class Estimates(Drawn, list[Row]):
    """A list of dicts, with `warnings`. An interval is None while the noise is unknown."""

    def __init__(self, rows: Iterable[Row], warnings: Iterable[str], of: Subject) -> None:
        super().__init__(rows)
        self.warnings, self._subject = tuple(warnings), of

    def to_rows(self) -> list[Row]:
        """Flat rows. A limit's figures are in columns such as `haze_lower`."""
        return [
            {key: value for key, value in row.items() if key != "limits"}
            | {
                f"{name}_{key}": value
                for name, figures in row.get("limits", {}).items()
                for key, value in figures.items()
            }
            for row in self
        ]

    def _frame_rows(self) -> list[Row]:
        """A prediction stands beside its setting."""
        rows = self.to_rows()
        if self._subject.settings is None:
            return rows
        factors, settings = self._subject.settings
        return setting_rows(factors, settings, **{k: [row[k] for row in rows] for k in rows[0]})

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
    """Each term's coefficient, on the link's scale and in the user's sign."""
    _check_estimable(fit)
    values = goal_sign(fit.surface.problem) * basis.matrix @ fit.belief.mean
    errors = fit.spread * np.linalg.norm(basis.matrix @ fit.posterior.root.T, axis=1)
    dof = fit.dof_of(basis.matrix)
    chances, halves = 2 * stdtr(dof, -np.abs(values) / errors), stdtrit(dof, 0.975) * errors
    figures = {"estimate": values, "se": errors, "lower": values - halves, "upper": values + halves}
    figures["p"] = chances
    rows = _rows({"term": basis.names} | figures)
    measure = "coefficient" + f", on the {fit.link.scale}'s scale" * fit.link.bends
    return Estimates(rows, warnings, Subject(basis.names, "estimate", measure, 0.0))


def read_settings(fit: Fit, table: Table, percent: Mapping[str, str]) -> tuple[Array, list[str]]:
    """A table's settings, with warnings. Raises for one of which the model can say nothing."""
    surface, arms = fit.surface, fit.surface.problem.arms
    if not len(table):
        raise InputError(f"{table.name}: has no rows below its header")
    reading = Percents(table.on(arms), arms.variables, lambda: surface.shown_extent, percent)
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


def predictions(
    joint: Joint, bands: Bands | None, settings: Array, warnings: Iterable[str]
) -> Estimates:
    """Each response at each setting: its mean, and a single new run. `bands` go with limits."""
    problem, first = joint.surface.problem, joint.fits[0]
    _check_estimable(joint.weakest)
    encoded = problem.arms.factors.encode(settings)
    features = joint.surface.placement.features(encoded)
    own, name = _figures(first, encoded, features), first.name
    if problem._objective is not None:
        own, name = dict.fromkeys(own, problem._objective(encoded)), "objective"
    columns: dict[str, object] = dict(own)
    if bands is not None:
        each = {f.name: _rows(_figures(f, encoded, features, True)) for f in joint.fits if f.limit}
        columns["limits"] = _rows(each)
        columns["single_chance"] = single_chance(joint, encoded, features)
        columns["in_region"] = (bands.margins(encoded, features) >= 1).tolist()
    labels = [problem.arms.factors.text(setting) for setting in settings[:100]]
    subject = Subject(
        labels, "predicted", f"mean {name}", settings=(problem.arms.factors, settings)
    )
    return Estimates(_rows(columns), warnings, subject)


def _figures(fit: Fit, settings: Array, features: Array, chance: bool = False) -> dict[str, Array]:
    keys = ("predicted", "lower", "upper", "single_lower", "single_upper")
    values = *fit.interval(settings, features), *NewRun(fit, settings, features).interval()
    figures = dict(zip(keys, values, strict=True))
    return figures | ({"chance_kept": chance_kept(fit, settings, features)} if chance else {})


def _rows(columns: Mapping[str, object]) -> list[Row]:
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*plain(columns).values(), strict=True)
    ]


def _check_estimable(fit: Fit) -> None:
    if not fit.belief.estimable:
        of = f" of `{fit.name}`" * bool(fit.surface.problem.limits)
        raise InputError(
            f"study: its runs do not determine the model{of} yet; that takes at least "
            f"{fit.model.unmeasured(fit.layout)} more, which `ask` gives"
        )
