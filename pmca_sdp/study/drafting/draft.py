"""The problem that a table of runs suggests: its region, its terms and its blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.formats.problem.loading import load_draft
from pmca_sdp.formats.tables.reading import FRACTION, ReadOptions
from pmca_sdp.formats.tables.run_sheets import DONE, STATE, WITHDRAWN
from pmca_sdp.formats.tables.table import Table
from pmca_sdp.formats.wording import shorten
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.decomposition import column_basis
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array, Mask
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, lacks_epsilon, with_room
from pmca_sdp.study.checking.columns import GROUPS
from pmca_sdp.study.drafting.columns import TableColumn, column_of
from pmca_sdp.study.drafting.roles import Roles, roles_of, total_of
from pmca_sdp.study.records import Run, folded
from pmca_sdp.study.telling.intake import TableSource, any_table

# Levels that span so much are on a log scale, if they are more evenly spaced there.
_SPAN = 20
# Corners that are so much further out than any run are worth a warning.
_BEYOND = 1.35


@dataclass(frozen=True)
class Hints:
    """What the user has said of a table. Each None is worked out from it; "" is no such column."""

    response: str
    factors: Sequence[str] | None = None
    block: str | None = None
    trials: str | None = None

    def __post_init__(self) -> None:
        values.name(self.response, "response")
        if self.factors is not None:
            values.names(self.factors, "factors")
        for key in (key for key in ("block", "trials") if getattr(self, key) not in (None, "")):
            values.name(getattr(self, key), key)


def drafted(
    source: TableSource, reading: ReadOptions, hints: Hints, keys: dict[str, Any], options: Options
) -> tuple[Problem, list[str]]:
    """The problem with these further `keys`, and notes on the columns that it leaves out."""
    table = _runs(source, reading, hints)
    title = column_of(table, hints.response).title
    # Pass and fail are one trial each.
    is_outcome = not TableColumn(table, title).is_numeric
    table = table.with_outcomes(title) if is_outcome else table
    response = TableColumn(table, title)
    results = response.numbers(blank_ok=True)
    if not (done := ~np.isnan(results)).any():
        raise InputError(f"{table.name}, column `{shorten(title)}`: has no results")
    roles = roles_of(table, response, hints.factors, hints.block, hints.trials)

    top = {"response": " ".join(title.split())} | keys
    if roles.trials or is_outcome or set(results[done]) == {0, 1}:
        top["family"] = "binomial"
    if roles.trials:
        top["trials"] = roles.trials.title
    if roles.block:
        top["block"] = roles.block.title
    factors = {each.name_and_unit[0]: _factor(each, roles) for each in roles.factors}
    arms: dict[str, Any] = {"factors": factors}
    if roles.mixture:
        total = total_of(np.array([each.numbers() for each in roles.mixture]))
        arms["mixture"] = {
            "components": [e.name_and_unit[0] for e in roles.mixture],
            "total": total,
        }
    # The richest terms that leave a residual; or else the plainest, which screening can use.
    for features in _presets(roles, factors):
        problem = load_draft(top | {"arms": {"features": features} | arms})
        if _leaves_a_residual(problem, roles, done, options):
            break
    return problem, [*roles.notes, *_empty_corners(roles, problem)]


def workable(surface: Surface, runs: Sequence[Run]) -> Surface:
    """The surface; or if its problem lacks ε, one with a stand-in that no verdict rests on.

    ε also sets the scale on which a fit is searched, examined and shown.
    """
    if not lacks_epsilon(problem := surface.problem):
        return surface
    results = [run.responses[problem.response] for run in runs if run.state == DONE]
    spread = float(np.std(results)) if results and problem.family != "binomial" else 0.0
    return replace(surface, problem=with_room(problem, spread / 10 or 0.02))


def _runs(source: TableSource, reading: ReadOptions, hints: Hints) -> Table:
    """The table, without the rows that an export marks as withdrawn."""
    wanted = [hints.response, *(hints.factors or ()), *filter(None, [hints.block, hints.trials])]
    table = any_table(source, wanted, reading).wanting(())
    if table.has(STATE):
        states = map(folded, table.texts(STATE))
        table = table.only([k for k, state in enumerate(states) if state != WITHDRAWN])
    if not len(table):
        raise InputError(f"{table.name}: has no rows below its header")
    return table


def _factor(column: TableColumn, roles: Roles) -> dict[str, Any]:
    """A factor's keys: the range or the levels that the runs cover."""
    table, unit = column.table, column.name_and_unit[1]
    cells = table.wanting([column.title]).texts(column.title)
    if column.levels == 1:
        raise InputError(
            f"{table.name}, column `{shorten(column.title)}`: has one value, so the runs say "
            "nothing of it; leave it out of --factors"
        )
    keys: dict[str, Any]
    if column.is_numeric and not _has_numbered_levels(column):
        numbers = column.numbers()
        keys = {"lower": float(numbers.min()), "upper": float(numbers.max())}
        if column not in roles.mixture and _is_logarithmic(np.unique(numbers)):
            keys["scale"] = "log"
        if table.percents(column.title).any() and table.percent != FRACTION:
            unit = unit or "%"
    else:
        column.check_no_units()
        firsts = np.sort(np.unique(column.groups, return_index=True)[1])
        keys = {"levels": [" ".join(cells[k].split()) for k in firsts if cells[k]]}
    if unit:
        keys["unit"] = unit
    # Fixed blocks would absorb a factor that was set once for each.
    if roles.block and column.is_constant_within(roles.block):
        keys["hard_to_change"] = True
    return keys


def _has_numbered_levels(column: TableColumn) -> bool:
    """Machines 1, 2 and 3 are names, and no quantity."""
    if column.readable is None or column.name_and_unit[1] or not column.is_called(GROUPS):
        return False
    return set(column.readable) == set(range(1, column.levels + 1))


def _is_logarithmic(levels: Array) -> bool:
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < _SPAN * levels[0]:
        return False
    plain, logs = (np.corrcoef(np.arange(len(levels)), x)[0, 1] for x in (levels, np.log(levels)))
    return bool(logs > plain)


def _empty_corners(roles: Roles, problem: Problem) -> Iterator[str]:
    """A composite design fills a ball, and the box of its ranges is much larger."""
    pairs = zip(roles.factors, problem.arms.factors, strict=True)
    columns = [
        f.encode(e.numbers())[:, 0] for e, f in pairs if f.is_number and e not in roles.mixture
    ]
    if len(columns) > 1:
        coded = np.array([2 * (x - x.min()) / np.ptp(x) - 1 for x in columns])
        if (ratio := np.sqrt(len(coded) / np.sum(coded**2, axis=0).max())) > _BEYOND:
            yield (
                f"the region is the box of the factors' ranges, whose corners are {ratio:.1f} "
                "times as far from its centre as any run; a best setting there is an extrapolation"
            )


def _presets(roles: Roles, factors: dict[str, dict[str, Any]]) -> Iterator[str | list[str]]:
    """Terms to try, the richest first. Two levels cannot show a square."""
    squares = {}
    for each in roles.factors:
        if "lower" in factors[name := each.name_and_unit[0]]:
            squares[f"{name}^2" if name.isidentifier() else f"`{name}`^2"] = each.levels > 2
    if any(squares.values()):
        unseen = [f"-{term}" for term, is_seen in squares.items() if not is_seen]
        yield ["quadratic", *unseen] if unseen else "quadratic"
        yield ["affine", *(term for term, is_seen in squares.items() if is_seen)]
    if len(factors) > 1:
        yield "interactions"
    yield "affine"


def _leaves_a_residual(problem: Problem, roles: Roles, done: Mask, options: Options) -> bool:
    """Whether the runs with results determine the model, and the noise too."""
    factors, runs = problem.arms.factors, int(done.sum())
    # Even on a mixture, over a third of a preset's terms are independent.
    if len(problem.arms.terms) > 3 * runs:
        return False
    columns = [
        column.numbers() if factor.is_number else [values.level(factor, c) for c in column.cells]
        for column, factor in zip(roles.factors, factors, strict=True)
    ]
    settings = np.column_stack(columns).astype(float)[done]
    space = space_of(problem, options)
    rows = space.arms(space.arms.geometry.locate(factors.encode(settings))[0])
    extra = 0
    if roles.block and not factors.hard.any():
        blocks = np.unique(roles.block.groups[done], return_inverse=True)[1]
        rows, extra = np.hstack([rows, np.eye(blocks.max() + 1)[blocks]]), int(blocks.max())
    return column_basis(rows).shape[1] == space.rank + extra < runs
