"""From a study's runs to the next numbered ones."""

import math
from collections.abc import Sequence

import numpy as np

from pmca_sdp.formats.tables.run_sheets import PENDING, header, in_random_order
from pmca_sdp.formats.wording import counted
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array, Indices, frozen
from pmca_sdp.problem.notices import Option
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import SAME_SETTING, SPARE_RUNS
from pmca_sdp.rules.stopping import Sharp, Stopping
from pmca_sdp.study import sheets
from pmca_sdp.study.analysis.limits import lacks_a_clear_setting
from pmca_sdp.study.checking.adequacy import SEEN, Adequacy
from pmca_sdp.study.diagnostics import incomplete
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning import averaged, budget
from pmca_sdp.study.planning.batches import Planner
from pmca_sdp.study.planning.budget import Budget
from pmca_sdp.study.planning.grouping import grouped_by_hard_factors
from pmca_sdp.study.planning.screening import screening_runs
from pmca_sdp.study.records import Run, block_names, layout_of, name_runs, settings_of
from pmca_sdp.study.reports import PlainBatch
from pmca_sdp.study.warnings import notice

_EVEN = "to measure the whole surface evenly"
_CHECKS = "to test the model before a stop"
_AVERAGED = "to lower the risk, whatever the response's shape"
_SCREENING = "to find the factors that matter"
_SEARCH = "to look for a setting that keeps the limits"
_AIMS = {
    "best": "to tell the best setting from its closest rivals",
    "feasible": "to confirm a setting that keeps the limits",
    "region": "to place the edge of the region that keeps the limits",
    "top": "to tell the top targets from the next",
}


class Chooser:
    """Chooses one batch, to add to a study's runs and those `pending`. Settings are encoded."""

    def __init__(
        self, joint: Joint, pending: Layout, block: int | None, rule: Stopping, delta: float
    ) -> None:
        self.joint, self._pending, self._rule, self._delta = joint, pending, rule, delta
        self.planner = Planner(joint, pending, joint.options, block)
        best = joint.found if joint.decisive else None
        self._adequacies = [Adequacy(fit, best) for fit in joint.fits]

    @property
    def rejected(self) -> bool:
        """Whether the runs reject the model of some response."""
        return any(each.fit.belief.estimable and each.rejected for each in self._adequacies)

    def choose(self, count: int | None) -> tuple[Array, str]:
        """`count` settings, or as many as seem best, and what they are for. Checks come first."""
        settings, purpose = self._chosen(count)
        if (size := self.planner.size) is not None:
            settings = grouped_by_hard_factors(self.joint.surface, settings, size)
            lacking = 0 if count else self.planner.whole(len(settings)) - len(settings)
            last = settings[len(settings) - len(settings) % size :]
            settings = np.vstack([settings, np.resize(last, (lacking, settings.shape[1]))])[:count]
        return settings, purpose

    def blocks_of(self, count: int) -> Indices:
        """The block of each run of a batch, counted from 0."""
        return np.arange(count) // (self.planner.size or count)

    def _chosen(self, count: int | None) -> tuple[Array, str]:
        planner, joint = self.planner, self.joint
        if len(screening := self._screening()):
            more = (count or 0) - len(screening)
            rest = self._after(screening).choose(more) if more > 0 else screening[:0]
            return np.vstack([screening[:count], rest]), _SCREENING
        if self.joint.out_of_time:
            return planner.choose(count or planner.default_count(self._rule, self._delta)), _EVEN
        met = joint.meets(self._rule, self._delta, roughly=True)
        checks = planner.layout.settings[:0]
        waits = not met and joint.waits_for_the_average(self._rule, self._delta)
        # `status` tells a study under another rule when `sharp` is met, so `ask` must serve that.
        due = met or (waits and not joint.smooth) or joint.meets(Sharp(), self._delta, roughly=True)
        if due and not self.rejected:
            checks = self.check_runs()[:count]
        if waits and len(checks) != count:
            planned = self._pending.then(Layout.of(checks, planner.block))
            rest = averaged.batch(joint, planned, count and count - len(checks), self._delta)
            return np.vstack([checks, planner.cleaned(rest)]), _AVERAGED
        if met and len(checks):
            # A failing check is judged against the fit, which must improve too. And one run of a
            # new block only measures that block.
            failing = any(each.failure is not None for each in self._adequacies)
            count = count or max(len(checks) * (2 if failing else 1), 3 * planner.opens_block)
        count = count or max(len(checks), planner.default_count(self._rule, self._delta))
        if len(checks) == count:
            return checks, _CHECKS
        problem = self.joint.surface.problem
        aim = _AIMS[problem.question] + " and from the limits" * _has_a_limited_goal(problem)
        if len(checks):
            rest = self._after(checks).choose(count - len(checks))
            return np.vstack([checks, rest]), f"{_CHECKS}, and {aim}"
        if not planner.targeted:
            return self._opening(count)
        if not met and lacks_a_clear_setting(self.joint):
            # The fit's best hope may rest on one unlucky run elsewhere, so half of them go wide.
            aimed = planner.choose(count - count // 2)
            wide = self._after(aimed).choose(count // 2, evenly=True) if count > 1 else checks
            return np.vstack([aimed, wide]), _SEARCH
        return planner.choose(count), aim

    def _screening(self) -> Array:
        """The runs of a screening design that are still to be asked for, if the study begins so."""
        made, design = self.planner.layout.settings, screening_runs(self.joint.surface)
        if design is None:
            return made[:0]
        design = self.planner.cleaned(design)
        gaps = np.abs(design[:, None] - made[: len(design)]) / self.joint.surface.ranges
        same = gaps.max(axis=2) < SAME_SETTING
        return np.asarray(design[~same.any(axis=1) & same.any(axis=0).all()])

    def _after(self, settings: Array) -> Planner:
        """The planner once these runs are in the batch."""
        block = self.planner.block
        planned = self._pending.then(Layout.of(settings, block))
        return Planner(self.joint, planned, self.planner.options, block)

    def check_runs(self) -> Array:
        """The runs that a stop still lacks. Those that one response needs serve the next too."""
        block, chosen = self.planner.block, self.planner.layout.settings[:0]
        for each in self._adequacies:
            known = each.fit.layout.then(self._pending)
            checks = each.check_runs(known.then(Layout.of(chosen, block)), block)
            chosen = np.vstack([chosen, checks])
            layout = known.then(Layout.of(chosen, block))
            chosen = np.vstack([chosen, self.planner.cleaned(self.joint.lacking_runs(layout))])
        return chosen

    def _opening(self, count: int) -> tuple[Array, str]:
        """Runs spread over the whole set, of which some may test the model's shape."""
        planner, adequacy = self.planner, self._adequacies[0]
        blind = not self.joint.out_of_time and np.any(adequacy.shapes.seen(planner.layout) < SEEN)
        spare = (
            max(0, min(count - planner.lacking, SPARE_RUNS))
            if blind and planner.size is None
            else 0
        )
        even = planner.choose(count - spare) if count > spare else planner.layout.settings[:0]
        layout = planner.layout.then(Layout.of(even, planner.block))
        settings = np.vstack([even, adequacy.spare_runs(layout, planner.block, spare)])
        if len(settings) < count:
            settings = np.vstack([settings, planner.choose(count - len(settings))])
        return settings, _EVEN + ", and to test the model's shape" * bool(spare)

    def afford(self, count: int | None, wasted: float) -> tuple[Array, str, bool]:
        """`choose` within the budget, and whether that cut the batch short."""
        surface = self.joint.surface
        allowance, cut = (
            Budget(surface, self.joint.layout.then(self._pending).settings, wasted),
            False,
        )
        if allowance.empty:
            raise allowance.refusal()
        if count is not None and math.isfinite(allowance.left):
            most = int(allowance.left / allowance.cheapest[1])
            count, cut = min(count, most), count > most
        while True:
            settings, purpose = self.choose(count)
            if (paid := allowance.affordable(settings)) == len(settings):
                return settings, purpose, cut
            if len(settings) == 1:
                geometry = surface.space.arms.geometry
                return (
                    geometry.to_user(allowance.cheapest[0][None]),
                    "to use the last of the budget",
                    True,
                )
            count, cut = max(1, paid), True


def _has_a_limited_goal(problem: Problem) -> bool:
    return problem.question == "best" and bool(problem.limits)


def next_runs(
    surface: Surface,
    runs: Sequence[Run],
    count: int | None,
    rule: Stopping,
    delta: float,
    options: Options,
) -> tuple[list[Run], PlainBatch]:
    """The best `count` runs to add to those done or pending, in random order, and their report."""
    problem, dim, factors = surface.problem, surface.problem.arms.dim, surface.problem.arms.factors
    joint = Joint.of(surface, runs, options)
    pending = [run for run in runs if run.state == PENDING]
    blocks = block_names(runs)
    # A single run could only measure its own fixed block, so it joins the last.
    used = [run.block for run in runs if run.block is not None and not run.withdrawn]
    last = used[-1] if used and problem.block_effects == "fixed" else None
    index = (
        None if not problem.block else blocks.index(last) if count == 1 and last else len(blocks)
    )
    chooser = Chooser(
        joint,
        layout_of(pending, factors, [*blocks, *[""] * bool(problem.block)]),
        index,
        rule,
        delta,
    )
    settings, purpose, cut = chooser.afford(count, budget.wasted(surface, runs))
    points, planner, groups = (
        factors.decode(settings),
        chooser.planner,
        chooser.blocks_of(len(settings)),
    )

    first, names, asked = max((run.number for run in runs), default=0) + 1, dict[int, str](), []
    for number, k in enumerate(
        in_random_order(groups, np.random.default_rng(first)).tolist(), first
    ):
        if problem.block and groups[k] not in names:
            names[groups[k]] = last if len(settings) == 1 and last else _next_block(blocks)
            blocks += [names[groups[k]]] * (names[groups[k]] not in blocks)
        asked.append(Run(number, tuple(points[k].tolist()), block=names.get(groups[k]), asked=True))
    warnings = []
    if pending:
        warnings.append(notice("pending", runs=name_runs(run.number for run in pending)))
    warnings += incomplete(problem, runs)
    whole, size = planner.layout.then(layout_of(asked, factors, blocks)), counted(len(asked), "run")
    if not joint.estimable and screening_runs(surface) is not None:
        warnings.append(notice("screening", terms=counted(surface.space.rank, "term")))
    elif not (joint.estimable or joint.out_of_time) and (
        missing := planner.model.unmeasured(whole)
    ):
        where = " in the same block" * planner.model.has_levels
        warnings.append(notice("too few runs", runs=size, missing=missing, where=where))
    if options.expired:
        warnings.append(notice("planning timed out", limit=Option("time_limit")))
    if cut:
        warnings.append(notice("cut by the budget", runs=size))
    if chooser.rejected:
        warnings.append(notice("planned for a rejected model"))
    batch = PlainBatch(
        tuple(run.number for run in asked),
        frozen(settings_of(asked, dim)),
        tuple(warnings),
        tuple(header(problem)),
        tuple(sheets.cells(problem, run) for run in asked),
        purpose,
        (problem, (*runs, *asked)),
    )
    return asked, batch


def _next_block(names: Sequence[str]) -> str:
    """A new block's name."""
    # After B1 and B2 comes B3.
    stems = {name.rstrip("0123456789") for name in names}
    stem = stems.pop() if len(stems) == 1 and names[-1][-1].isdigit() else ""
    number = len(names) + 1
    while f"{stem}{number}" in names:
        number += 1
    return f"{stem}{number}"
