"""Results that a problem's model cannot have, and blocks that a hard factor does not keep to."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pmca_sdp.formats.tables.run_sheets import DONE
from pmca_sdp.formats.wording import shorten
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.problem import Problem, link_of, responses_of
from pmca_sdp.problem.tolerances import SAME_SETTING
from pmca_sdp.study.records import Run, grouped, trials_of
from pmca_sdp.study.reports import shown_cell


def faults(surface: Surface, runs: Sequence[Run]) -> Iterator[tuple[Run, str, str]]:
    """Each run at fault, with the column and the cause. Of two in conflict, it is the later."""
    done = [run for run in runs if run.state == DONE]
    yield from _impossible(surface.problem, done)
    yield from _moved_within_a_block(surface, done)


def _impossible(problem: Problem, runs: Sequence[Run]) -> Iterator[tuple[Run, str, str]]:
    columns = trials_of(runs, problem)
    for name in responses_of(problem):
        link = link_of(problem, name)
        for k, run in enumerate(runs if link.bends else ()):
            if name not in run.responses:
                continue
            trials = columns[link.trials][k] if isinstance(link.trials, str) else link.trials
            if math.isnan(trials) or trials < 1 or trials % 1:
                cell = run.cells.get(str(link.trials))
                found = f"holds `{shorten(cell)}`" if cell else "is empty or missing"
                yield (
                    run,
                    str(link.trials),
                    f"{found}, but `{name}` needs a whole number of trials, from 1",
                )
            elif (cause := link.fault(run.responses[name], trials)) is not None:
                yield run, name, cause


def _moved_within_a_block(surface: Surface, runs: Sequence[Run]) -> Iterator[tuple[Run, str, str]]:
    factors = surface.problem.arms.factors
    for k, factor in enumerate(factors):
        for block, own in grouped(runs, "block").items() if factor.hard_to_change else ():
            values = np.array([run.setting[k] for run in own])
            usual = float(np.sort(values)[len(values) // 2]) if len(values) > 2 else values[0]
            coded = factor.encode(np.append(values, usual)) / surface.ranges[factors.places[k]]
            for index in np.flatnonzero(np.abs(coded - coded[-1]).max(axis=1) > SAME_SETTING):
                here, there = (shown_cell(factor.shown(float(x))) for x in (values[index], usual))
                other = own[int(np.argmax(values == usual))]
                yield (
                    own[index],
                    factor.name,
                    f"is {here}, but {there} in run {other.number} of the same "
                    f"{surface.problem.block}, `{shorten(block)}`; it is hard to change, so each "
                    "setting of it needs a block of its own",
                )
