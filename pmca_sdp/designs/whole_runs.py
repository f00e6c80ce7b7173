"""Whole runs for a solved problem: settings that people can dial, with a certified efficiency."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.designs.certify import minimize
from pmca_sdp.designs.checking import Checker, Examiner
from pmca_sdp.designs.classical import ClassicalChecker
from pmca_sdp.designs.criteria.criterion import Certifiable
from pmca_sdp.designs.evaluate import scored
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.existing import in_hand
from pmca_sdp.designs.robust import Scenarios
from pmca_sdp.designs.runs.blocked import block_size, in_blocks, whole_plot_terms
from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.designs.runs.orthogonal import orthogonal_start
from pmca_sdp.designs.runs.search import count_runs, judge_of
from pmca_sdp.designs.runs.unrepeated import apart_from, spacing_of, unrepeated_runs
from pmca_sdp.formats.wording import counted
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array, Indices, as_count, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, asks_for_the_best, costs
from pmca_sdp.problem.tolerances import TYPED_DESIGN
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.results.allocations import PlainResult, encoded
from pmca_sdp.results.plans import PlainPlan
from pmca_sdp.results.records import Witness
from pmca_sdp.results.robust import PlainRobustPlan
from pmca_sdp.results.runs import PlainRuns
from pmca_sdp.results.stored import Solved
from pmca_sdp.sets.geometry import Geometry

# An efficiency has four digits, so the best addition to existing runs is solved no further.
_ADDITION = 2e-5


def check_enough(problem: Problem, count: int) -> None:
    """Refuse a number of runs that is too small for a finite Γ*, where that needs no solve.

    If the arms are the targets, runs that span the arms' differences span the arms themselves, so
    it takes as many as the features' rank.
    """
    if problem.targets is problem.arms and asked_by(problem).spans(problem):
        _check_least(count, space_of(problem).rank, _task(problem))


def _task(problem: Problem) -> str:
    task = "tell ζ from every challenger" if asks_for_the_best(problem) else "confirm the answer"
    return f"{task}, so Γ* is infinite"


def _check_least(count: int, least: int, task: str) -> None:
    if count < least:
        raise InputError(f"runs: {count} cannot {task}; the least number that can is {least}")


def whole_runs(result: Solved, count: int, options: Options, repeats: bool = True) -> PlainRuns:
    """Round a result's design to `count` runs. Raises if they are too few for a finite value."""
    count = as_count(count, "runs")
    _check_blocks(result, count, repeats)
    with one_thread_if_small(result.problem.arms):
        if isinstance(result, PlainPlan):
            rounding, task = _of_plan(result, count, options)
        elif isinstance(result, PlainRobustPlan):
            rounding, task = _of_robust(result, count, options), _task(result.problem)
        else:
            assert isinstance(result, PlainResult)
            rounding, task = _of_result(result, count, options), _task(result.problem)
        rounding = replace(rounding, repeats=repeats)
        found, rank = rounding.to(count), rounding.criterion.information.rank
        if count >= rank or not rounding.criterion.varies or math.isfinite(found.upper):
            return found

        # Separate targets may need fewer runs than the rank, but how few is a hard question.
        def finite(runs: int) -> bool:
            return not options.expired and math.isfinite(rounding.to(runs).upper)

        works = bisect_left(range(rank), True, count + 1, key=finite)
    raise InputError(
        f"runs: found no way for {count} to {task}; the least number found that can is {works}"
    )


def _check_blocks(result: Solved, count: int, repeats: bool) -> None:
    problem, size = result.problem, block_size(result.problem, count)
    if size is not None and not repeats:
        raise InputError("repeats: runs in random blocks cannot be planned without repeats")
    if (
        size is not None
        and isinstance(result, PlainPlan)
        and result.existing is not None
        and len(result.existing)
    ):
        raise InputError(
            "existing: with random blocks, tell those runs to a study, and let it ask for more"
        )
    if size is not None and (blocks := -(-count // size)) < (least := whole_plot_terms(problem)):
        raise InputError(
            f"runs: {count} make {counted(blocks, 'block')} of {size}, but the terms in the "
            f"hard-to-change factors take {least}; give more runs, or a smaller `block_size`"
        )


def _of_result(result: PlainResult, count: int, options: Options) -> "_Rounding":
    check_enough(result.problem, count)
    checker, inner = Checker.of(result.problem, options), encoded(result)
    gamma = checker.gamma(inner._settings)
    design = _located(checker, gamma, inner.points, result.weights, inner.witnesses[0])
    return _Rounding(result, checker, gamma, design, result.lower, options)


def _of_robust(plan: PlainRobustPlan, count: int, options: Options) -> "_Rounding":
    check_enough(plan.problem, count)
    scenarios = Scenarios.of(plan.scenarios, options)
    if math.isinf(scenarios.spread):
        raise InputError(
            "runs: the time ran out before every scenario was solved; solve for longer"
        )
    checker, gamma = scenarios.checker, scenarios.pooled
    inner = plan._converted(plan.problem.arms.factors.encode)
    design = _located(checker, gamma, inner.points, plan.weights, inner._witness)
    return _Rounding(plan, checker, gamma, design, plan.lower, options)


def _of_plan(plan: PlainPlan, count: int, options: Options) -> tuple["_Rounding", str]:
    problem, name = plan.problem, plan.criterion
    classical, inner = (
        ClassicalChecker.of(problem, plan._aim, options),
        plan._converted(problem.arms.factors.encode),
    )
    design = _located(classical, classical.criterion, inner.points, plan.weights, inner._witness)
    rounding, lacking = (
        _Rounding(plan, classical, classical.criterion, design, plan.lower, options),
        classical.space.rank,
    )
    task = "estimate c·θ" if name == "c" else "predict the response at every target"
    whole = name in ("D", "A") or (name != "c" and problem.targets is problem.arms)
    if whole:
        task = f"estimate the model's {lacking} independent coefficients"
    if plan.existing is not None and len(plan.existing):
        information, sunk = in_hand(problem, classical.space, plan.existing)
        criterion = replace(classical.criterion, information=information)
        rounding, task = (
            replace(rounding, criterion=criterion, sunk=sunk),
            f"{task} with the existing runs",
        )
        lacking = len(inverse_root(information.in_hand, information.base_error)[1])
    _check_least(count, lacking * whole, task)
    return rounding, task


def _located(
    examiner: Examiner, criterion: Certifiable, points: Array, weights: Array, witness: Witness
) -> tuple[Array, Array, Array]:
    arms = examiner.space.arms.geometry
    return arms.locate(points)[0], weights, examiner.hints(criterion, witness)


@dataclass(frozen=True, eq=False)
class _Rounding:
    """A criterion with its best `design`, whose value is at least `least`.

    Runs in hand, which cost `sunk`, are the base of its information. They have no part in either.
    """

    solved: Solved
    examiner: Examiner
    criterion: Certifiable
    design: tuple[Array, Array, Array]
    least: float
    options: Options
    sunk: float = 0.0
    repeats: bool = True

    def to(self, count: int) -> PlainRuns:
        """So many runs, even if their value is infinite."""
        problem, options, criterion, design = (
            self.examiner.problem,
            self.options,
            self.criterion,
            self.design,
        )
        information, factors, least = criterion.information, problem.arms.factors, self.least
        if self.sunk:
            outlay = count * float(design[1] @ information.effort.costs(design[0]))
            draft = Exchange(self._adding(outlay)).improve(1e-3, options.within(1e-3).share(0.2))
            used = draft.weights > 1e-4 * draft.weights.max()
            shares = information.effort.running(draft.arms[used], draft.weights[used])
            design = draft.arms[used], shares, draft.challengers
            criterion = replace(criterion, information=replace(information, share=count))
        size, blocks, geometry = block_size(problem, count), None, criterion.arms.geometry
        array = None
        if size is None and isinstance(self.solved, PlainPlan):
            array = orthogonal_start(geometry, factors, design[0], count)
        if self.repeats:
            searching = options.share(0.5)
            points, counts = count_runs(criterion, design, count, searching, self.sunk, array=array)
        else:
            points, counts = (
                self._unrepeated(criterion, design, count, array),
                np.ones(count, np.intp),
            )
        if size is None:
            shown, counts = _merged(self._shortened(criterion, points, counts, design[2]), counts)
        else:
            judge = judge_of(criterion, design[2], count, options.share(0.6), self.sunk)
            judge.value(points, counts)
            runs = in_blocks(judge, points, factors, size, problem.block_ratio)
            places, counts = np.unique(
                np.column_stack([np.arange(count) // size, runs]), axis=0, return_counts=True
            )
            blocks, shown = places[:, 0].astype(np.intp), places[:, 1:]
        if self.sunk:
            criterion = self._adding(float(counts @ costs(problem, shown)))
            loose = options.within(max(options.tol, _ADDITION)).share(0.7)
            least = minimize(self.examiner, criterion, np.empty(0), "auto", loose).lower
        shown = frozen(factors.decode(shown))
        within = None if blocks is None else (blocks, count)
        score = scored(problem, criterion, shown, counts / count, least, options, within)
        return PlainRuns(
            shown,
            counts,
            score.lower,
            score.upper,
            score.efficiency,
            score.route,
            score.reason,
            self.solved,
            blocks,
        )

    def _unrepeated(
        self,
        criterion: Certifiable,
        design: tuple[Array, Array, Array],
        count: int,
        array: tuple[Array, Indices] | None,
    ) -> Array:
        (support, weights, hard), geometry = design, criterion.arms.geometry
        spacing = spacing_of(geometry, self.examiner.problem.arms.factors, count)
        judge = judge_of(criterion, hard, count, self.options.share(0.5), self.sunk)
        starts = [support[np.argsort(-weights, kind="stable")]]
        if array is not None:
            starts.insert(0, array[0])
        enough = (1 + judge.fine) * judge.value(support, count * weights / weights.sum())
        return unrepeated_runs(judge, starts, self._made(geometry), spacing, enough)

    def _made(self, geometry: Geometry) -> Array:
        """The points u of the runs in hand, which may lie outside the set."""
        existing = self.solved.existing if isinstance(self.solved, PlainPlan) else None
        if existing is None:
            return np.empty((0, geometry.dim))
        settings = self.examiner.problem.arms.factors.encode(existing)
        located, distances = geometry.locate(settings)
        inside = distances <= TYPED_DESIGN + geometry.tolerance
        return np.where(inside[:, None], located, geometry.frame.from_user(settings)[0])

    def _differ(self, geometry: Geometry, settings: Array) -> bool:
        """Whether rounding has left these settings apart, and apart from the runs in hand."""
        spacing = spacing_of(geometry, self.examiner.problem.arms.factors, len(settings)) / 2
        kept = apart_from(self._made(geometry), geometry.locate(settings)[0], spacing)
        return len(kept) == len(settings)

    def _adding(self, outlay: float) -> Certifiable:
        """The criterion for spending so much more, with V per unit of the whole cost."""
        held, total = self.criterion.information, self.sunk + outlay
        root = math.sqrt(total)
        scaled = replace(
            held, base=held.in_hand / root, base_error=held.base_error / root, share=outlay / total
        )
        return replace(self.criterion, information=scaled)

    def _shortened(
        self, criterion: Certifiable, points: Array, counts: Indices, hard: Array
    ) -> Array:
        """The runs' settings, with the fewest digits that cost next to nothing."""
        geometry, factors = criterion.arms.geometry, self.examiner.problem.arms.factors
        if geometry.listed is not None or (self.repeats and not criterion.varies):
            return clean_settings(geometry, factors, points)
        judge = judge_of(criterion, hard, int(counts.sum()), self.options, self.sunk)
        ceiling = judge.strict(points, counts) * (1 + judge.shortening)
        for digits in (2, 3, 5, 8, 12):
            shown = clean_settings(geometry, factors, points, digits)
            is_good = judge.strict(geometry.locate(shown)[0], counts) <= ceiling
            if is_good and (self.repeats or self._differ(geometry, shown)):
                return shown
        return geometry.to_user(points)


def _merged(settings: Array, counts: Indices) -> tuple[Array, Indices]:
    """Equal settings as one, with the most runs first."""
    unique, labels = np.unique(settings, axis=0, return_inverse=True)
    totals = np.bincount(labels.ravel(), counts).astype(np.intp)
    order = np.argsort(-totals, kind="stable")
    return unique[order], totals[order]
