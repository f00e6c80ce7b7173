"""The report's tables, as text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE, header
from pmca_sdp.formats.wording import shown_weight
from pmca_sdp.models.fit import Fit
from pmca_sdp.results.showing import Row
from pmca_sdp.study import sheets
from pmca_sdp.study.analysis.effects import Effect
from pmca_sdp.study.analysis.estimates import Estimates
from pmca_sdp.study.analysis.optimum import plausible_bests
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.analysis.variance import Source, predicted_squares
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.narration import (
    Narration,
    limit_in_words,
    ranges_in_words,
    shown_chance,
    shown_figures,
    to_scale,
)
from pmca_sdp.study.records import Run, block_names, idle_columns
from pmca_sdp.study.reports import shown_cell
from pmca_sdp.study.status import REJECTED, PlainStatus


@dataclass(frozen=True)
class Listing:
    """Each row has a class for the page's style, and its cells. The columns `texts` are prose."""

    header: list[str]
    rows: list[tuple[str, list[str]]]
    texts: Sequence[int] = (0,)


def of_best(joint: Joint, status: PlainStatus) -> Listing | None:
    """Each factor at the best setting or the nearest miss, and where the true best may be."""
    if (setting := status.best or status.nearest_miss) is None:
        return None
    factors, rows = joint.surface.problem.arms.factors, []
    draws = (
        plausible_bests(joint)
        if status.shortfall is not None and status.verdict != REJECTED
        else None
    )
    for k, (factor, value) in enumerate(zip(factors, setting.values(), strict=True)):
        cells = [factor.label, Narration(status).factor(k, value)]
        if draws is not None and factor.names:
            shares = Counter(map(factor.shown, draws[:, k])).most_common()
            likely = [(name, count / len(draws)) for name, count in shares]
            cells.append(", ".join(f"{name} ({_share(p)})" for name, p in likely if p >= 0.025))
        elif draws is not None:
            low, high = np.quantile(draws[:, k], [0.025, 0.975], method="nearest")
            size = 10 * status._wording.sizes[k]
            ends = [end if abs(end - value) > 1e-4 * size else value for end in (low, high)]
            ends = [min(ends[0], value), max(ends[1], value)]
            texts = [cells[1] if end == value else to_scale(end, size) for end in ends]
            cells.append(" to ".join(dict.fromkeys(texts)))
        rows.append(("", cells))
    names = ["Factor", "Best setting" if status.best else "Nearest miss", "May hold the true best"]
    return Listing(names[: len(rows[0][1])], rows)


def of_limits(status: PlainStatus) -> Listing | None:
    """Each limited response at that setting. Those that bind, or are in conflict, stand out."""
    rows, trusted = [], status.verdict != REJECTED
    for name, figures in status.limits.items():
        if figures["predicted"] is not None:
            chance = figures["chance_kept"]
            cells = [limit_in_words(status._about[0].limits[name]), *shown_figures(figures)]
            cells.append("" if chance is None else shown_chance(chance))
            marked = figures["binds"] or name in status.conflict
            rows.append(("strong" * marked, cells if trusted else cells[:2]))
    names = ["Limit", "Predicted", "95% interval, from", "to", "Chance that the mean keeps it"]
    return Listing(names if trusted else names[:2], rows) if rows else None


def of_ranges(space: DesignSpace) -> Listing:
    """Each factor's range."""
    return Listing(
        ["Factor", "Range"], [("", list(line)) for line in ranges_in_words(space)], (0, 1)
    )


def of_coefficients(rows: Estimates, digits: int = 4, marked: bool = True) -> Listing:
    """If `marked`, those whose interval leaves out zero stand out."""
    return Listing(
        ["Term", "Estimate", "Standard error", "95% interval, from", "to", "p"],
        [
            (
                "strong" * (marked and row["p"] is not None and row["p"] < 0.05),
                [
                    "constant" if row["term"] == "1" else row["term"],
                    _number(row["estimate"], digits),
                    *(_number(row[key]) for key in ("se", "lower", "upper")),
                    _chance(row["p"]),
                ],
            )
            for row in rows
        ],
    )


def of_effects(effects: Sequence[Effect]) -> Listing:
    """Each factor's effect across its range. Those whose interval leaves out zero stand out."""
    rows = []
    for each in effects:
        half = each.half
        ends = [end if isinstance(end, str) else _number(end) for end in (each.start, each.end)]
        interval = [_number(each.change + side * half) if half > 0 else "" for side in (-1, 1)]
        cells = [each.label, *ends, _number(each.change), *interval, _number(each.swing)]
        rows.append(("strong" if abs(each.change) > half else "", cells))
    names = [
        "Factor",
        "From",
        "To",
        "Effect",
        "95% interval, from",
        "to",
        "Largest change on the way",
    ]
    return Listing(names, rows)


def of_screening(rows: Sequence[Row]) -> Listing:
    """Each factor's chance of being active, and its effect. The active ones stand out."""
    keys = ("effect", "lower", "upper", "curvature")
    return Listing(
        ["Factor", "Chance that it is active", "Effect", "95% interval, from", "to", "Curvature"],
        [
            (
                "strong" * row["active"],
                [
                    row["factor"],
                    shown_weight(row["chance_active"]),
                    *(_number(row[key], 3) for key in keys),
                ],
            )
            for row in rows
        ],
    )


def of_blocks(fit: Fit, runs: Sequence[Run]) -> Listing | None:
    """How far each block lies from the average one."""
    used, names = np.unique(fit.layout.blocks), block_names(runs)
    if len(used) < 2:
        return None
    left = fit.responses - fit.predict(fit.layout.settings)
    rows = []
    for block in used:
        own = fit.layout.blocks == block
        level = np.average(left[own], weights=fit.noise[own] ** -2.0)
        rows.append(("", [names[block], str(own.sum()), f"{level:+.4g}"]))
    return Listing([str(fit.surface.problem.block), "Runs", "Shift from the average block"], rows)


def of_variance(sources: Sequence[Source]) -> Listing | None:
    """The analysis of variance."""
    rows = [
        (
            "part" * each.part,
            [
                *(each.name, str(each.dof), _number(each.squares, 6)),
                _number(None if each is sources[-1] else each.mean_square, 6),
                *(_number(each.f), _chance(each.p)),
            ],
        )
        for each in sources
    ]
    names = ["Source", "Degrees of freedom", "Sum of squares", "Mean square", "F", "p"]
    return Listing(names, rows) if rows else None


def explained(fit: Fit, sources: Sequence[Source]) -> str:
    """R²: plain, adjusted, and predicted if every run can be left out. Counts have a deviance."""
    if fit.link.counts and fit.spare > 0:
        return (
            f"The terms leave a deviance of {fit.deviances.sum():.4g} and a Pearson χ² of "
            f"{fit.squares:.4g}, on {fit.spare:,} degrees of freedom."
        )
    error = next((source for source in sources if source.name == "Residual"), None)
    if error is None or error.mean_square is None or not (spread := sources[-1].mean_square):
        return ""
    plain, adjusted = 1 - error.squares / sources[-1].squares, 1 - error.mean_square / spread
    text = f"R² is {plain:.4f}, and {adjusted:.4f} when adjusted for the number of terms."
    if (press := predicted_squares(fit)) is None:
        return f"{text} There is no predicted R², since some run alone fixes a coefficient."
    predicted = 1 - press / sources[-1].squares
    return f"{text} The predicted R², with each run left out in turn, is {predicted:.4f}."


def of_runs(joint: Joint, status: PlainStatus, late: bool) -> Listing | None:
    """Every run with its state and its other columns; and a lone response's fit, if in time."""
    (problem, runs), fit, rows = status._about, joint.fits[0], []
    extras, words = idle_columns(runs, problem), Narration(status)
    labels = {factor.name: factor.label for factor in problem.arms.factors}
    labels |= {each.name: each.label for each in joint.fits}
    names = [labels.get(name, name) for name in header(problem)]
    names += ["fitted", "residual"] * (alone := not problem.limits)
    pairs = iter(
        zip(fit.fitted * fit.trials, fit.told, strict=True) if status.estimable and not late else []
    )
    for run in runs:
        fitted = ["", ""] * alone
        if alone and run.state == DONE and (pair := next(pairs, None)) is not None:
            fitted = [words.response(pair[0]), words.response(pair[1] - pair[0])]
        cells = [*map(shown_cell, sheets.cells(problem, run)), *fitted, run.state]
        rows.append((run.state, cells + [run.cells.get(name, "") for name in extras]))
    texts = range(len(names), len(names) + 1 + len(extras))
    return Listing([*names, "state", *extras], rows, texts) if rows else None


def _number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value + 0.0:.{digits}g}"


def _chance(value: float | None) -> str:
    return "" if value is None else "< 0.0001" if value < 1e-4 else f"{value:.4f}"


def _share(value: float) -> str:
    return "over 99%" if value > 0.99 else f"{value:.0%}"
