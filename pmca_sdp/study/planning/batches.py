"""The next runs, and a forecast of how many the stopping rule still needs. Neither is a proof."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.runs.blocked import block_size, in_blocks, whole_plot_terms
from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.designs.runs.judges import Brief, Judge
from pmca_sdp.designs.runs.search import apportion, choose_runs, count_runs, judge_of
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.inference.prospect import Outlook
from pmca_sdp.models.layout import Layout
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.oracles.whitening import Embedding, Space, space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Planned, costs, goal_sign, planned_at
from pmca_sdp.problem.tolerances import SPARE_RUNS
from pmca_sdp.rules.forecast import runs_to_stop
from pmca_sdp.rules.stopping import Guarded, Stopping
from pmca_sdp.study.joint import Joint

# The fit's own error is far larger than this relative gap to the best design for it. A forecast
# needs only the design's value, which settles long before the gap closes.
_TOLERANCE, _FORECAST = 0.03, 0.15
# Few blocks often give a ratio of zero, and a plan should not count on that.
_LEAST_RATIO = 0.25


class Planner:
    """Plans runs to add to those of a study's weakest fit, and to those `pending`.

    If the problem has blocks, the added runs are in `block`, by default a new one. The level of
    that block is then one more coefficient for them to measure.
    """

    def __init__(
        self, joint: Joint, pending: Layout | None, options: Options, block: int | None = None
    ) -> None:
        self.joint, self.fit = joint, (fit := joint.weakest)
        self.surface, self.model = fit.surface, fit.model
        #: The runs in each random block, unless a batch is one block.
        self.size = block_size(self.surface.problem)
        self.options = options.within(_TOLERANCE)
        self.layout = fit.layout if pending is None else fit.layout.then(pending)
        last = int(self.layout.then(joint.layout).blocks.max(initial=-1))
        self.block = last + 1 if block is None else block
        self.opens_block = self.model.has_levels and self.block not in self.layout.blocks
        self._exchange: Exchange | None = None
        self._sunk = float(costs(self.surface.problem, self.layout.settings).sum())
        #: What a run of the latest plan costs on average; before any plan, what those in hand do.
        self.cost = self._sunk / len(self.layout) if self._sunk > 0 else 1.0

    @cached_property
    def targeted(self) -> bool:
        """Whether the fits say enough for runs to aim at their answer."""
        belief = self.joint.known.belief
        if not belief.estimable or belief.dof <= 0:
            return False
        if self.surface.problem.limits:
            return self.joint.known.decisive and self._gamma.varies
        slope = float(np.linalg.norm(belief.response.slope))
        return slope > 1e-10 * float(np.linalg.norm(belief.mean)) and self._gamma.varies

    @cached_property
    def lacking(self) -> int:
        """The fewest runs to add for the model to be estimable."""
        if self.fit.belief.estimable:
            return 0
        missing = self.model.unmeasured(self.layout)
        # A new block costs a run, unless it is the first and its level is the model's constant.
        first = not len(self.layout) and self.surface.level is not None
        return missing + (missing > 0 and self.opens_block and not first)

    def default_count(self, rule: Stopping, delta: float) -> int:
        """A batch that does not stake too much on the present fit."""
        rank, made = self.surface.space.rank, len(self.layout)
        least = max(3, math.ceil(rank / 2))
        if not self.targeted:
            blocks = whole_plot_terms(self.surface.problem) + 2 - len(np.unique(self.layout.blocks))
            return self.whole(max(self.lacking + SPARE_RUNS, least, blocks * (self.size or 0)))
        needed = self.forecast(rule, delta) or self.forecast(Guarded(), delta) or least
        return self.whole(int(np.clip(needed, least, max(least, rank, made // 2))))

    def whole(self, count: int) -> int:
        """The fewest runs, at least so many, that fill their blocks."""
        return count + -count % (self.size or 1)

    def choose(self, count: int, evenly: bool = False) -> Array:
        """The encoded settings of `count` runs, with few decimals; random if time has run out."""
        if self.fit.out_of_time:
            spread = np.random.default_rng(len(self.layout)).permutation(self.surface.candidates)
            points = np.resize(spread, (count, spread.shape[1]))
        else:
            points = self._aimed(count) if self.targeted and not evenly else self._even(count)
        if self.size is None or self.fit.out_of_time:
            return self._shortened(points)
        judge: Judge = Brief(self._opening(count), count, self.options, self._sunk)
        if self.targeted and not evenly:
            assert self._exchange is not None
            gamma = replace(self._gamma, information=replace(self._gamma.information, share=count))
            judge = judge_of(gamma, self._exchange.challengers, count, self.options, self._sunk)
            judge.value(points, np.ones(count))
        ratio = max(
            self.model.ratio, self.surface.problem.block_ratio * (not self.targeted), _LEAST_RATIO
        )
        return in_blocks(judge, points, self.surface.problem.arms.factors, self.size, ratio)

    def cleaned(self, settings: Array) -> Array:
        """Arms with few decimals, near these encoded settings."""
        return (
            self._shortened(self.surface.space.arms.geometry.locate(settings)[0])
            if len(settings)
            else settings
        )

    def _shortened(self, points: Array) -> Array:
        distinct, labels = np.unique(points, axis=0, return_inverse=True)
        factors = self.surface.problem.arms.factors
        clean = clean_settings(self.surface.space.arms.geometry, factors, distinct, 2)
        return clean[labels.ravel()]

    def _aimed(self, count: int) -> Array:
        """Points u that make Γ* small under the fit."""
        gamma, draft = self._solved(count, _TOLERANCE)
        shares = gamma.information.effort.running(draft.arms, draft.weights)
        if self.fit.out_of_time:
            return np.repeat(draft.arms, apportion(shares, count), axis=0)
        design = draft.arms, shares, draft.challengers
        rough = bool(self.surface.problem.limits or self.size or self.fit.link.counts)
        return np.repeat(*count_runs(gamma, design, count, self.options, self._sunk, rough), axis=0)

    def _even(self, count: int) -> Array:
        """Points u that are a nearly D-optimal addition."""
        return choose_runs(
            self._opening(count), self.surface.candidates, count, self.options, self._sunk
        )

    def _opening(self, count: int) -> Determinant:
        information = self._information(self._embedded(self._space.arms))
        return Determinant(replace(information, base=self._in_hand, share=count))

    @cached_property
    def _space(self) -> Space:
        """For counts, a run is worth what the fit expects of it."""
        fit, problem = self.fit, self.surface.problem
        if not fit.link.counts:
            return self.surface.space
        mean = goal_sign(problem) * fit.posterior.mean * fit.belief.estimable
        usual = float(np.median(fit.trials)) if len(fit.trials) else 1.0
        return space_of(planned_at(problem, fit.link, Planned(mean, usual)))

    def forecast(self, rule: Stopping, delta: float) -> int | None:
        """The well-placed runs to add before the rule stops, if the fit is the truth."""
        if (
            not rule.forecasts
            or not self.joint.known.decisive
            or self.fit.out_of_time
            or not self.targeted
        ):
            return None
        planned = max(len(self.layout) // 2, self.surface.space.rank)
        more = self._needed(planned, rule, delta)
        if (
            math.isfinite(more)
            and not planned / 3 <= more <= 3 * planned
            and not self.fit.out_of_time
        ):
            # The best few runs patch holes, and the best many do not care for those in hand.
            more = min(more, self._needed(int(more), rule, delta))
        return int(more) if math.isfinite(more) else None

    def _needed(self, planned: int, rule: Stopping, delta: float) -> float:
        """The runs to add, in the proportions that are best for `planned` of them."""
        gamma, draft = self._solved(planned, _FORECAST)
        assert self._exchange is not None
        if self.fit.out_of_time:
            return math.inf
        belief, made = self.joint.known.belief, len(self.layout)
        # Whole runs in a new block spend one of their number on its level, as fractions do not.
        spent = made + self.opens_block
        shares = gamma.information.effort.running(draft.arms, draft.weights)

        def information(runs: int) -> Array:
            if self.size is not None:
                # A fractional design knows no blocks, so runs in them count as those in hand do.
                return np.asarray(gamma.information.in_hand * math.sqrt(runs / made))
            return replace(gamma.information.per_run, share=runs - spent).of(draft.arms, shares)

        added = Layout.of(self.surface.cloud[:1], self.block)
        levels = self.model.nuisance(self.layout.then(added)).shape[1]
        parameters = belief.space.rank + levels
        near = max(made + planned, spent + 1, parameters + SPARE_RUNS)
        plan = Outlook(information, near, belief.noise_sd, parameters, math.isfinite(belief.dof))
        prospect = self.joint.known.prospect(plan, gamma.alternatives, self._exchange.challengers)
        return runs_to_stop(rule, prospect, delta, spent + 1, self.options) - made

    def _solved(self, count: float, tol: float) -> tuple[Gamma, Draft]:
        """The best fractional design for `count` added runs. V is scaled to one run in all."""
        total = len(self.layout) + count
        whole = self._gamma.information
        gamma = replace(self._gamma, information=replace(whole, share=count))
        share = count * self.cost / total
        scaled = replace(
            gamma, information=replace(whole, base=whole.in_hand / math.sqrt(total), share=share)
        )
        if self._exchange is None:
            self._exchange = Exchange(scaled)
        else:
            self._exchange.retarget(scaled)
        draft = self._exchange.improve(tol, self.options.share(0.4), design_only=True)
        if (effort := whole.effort).varies:
            self.cost = float(effort.running(draft.arms, draft.weights) @ effort.costs(draft.arms))
        return gamma, draft

    def _information(self, arms: Embedding) -> Information:
        return Information(arms, effort=self._space.effort)

    @cached_property
    def _gamma(self) -> Gamma:
        space, alternatives = self._space, self.joint.known.to_design_for()
        if self.surface.problem.limits and self.model.has_levels:
            arms, targets, in_hand = self._about_the_average_block()
        else:
            arms, in_hand = self._embedded(space.arms), self._in_hand
            targets = arms if space.targets is space.arms else self._embedded(space.targets)
        return Gamma(replace(self._information(arms), base=in_hand), alternatives.on(targets))

    def _about_the_average_block(self) -> tuple[Embedding, Embedding, Array]:
        """The arms, the targets and the information so far, where the response's level matters.

        The features' constant is the mean level of the k blocks in hand. A new block's shift from
        it is one more coefficient, which its runs have in full and the average block by 1/(k + 1).
        """
        space, layout, model = self._space, self.layout, self.model
        others = column_basis(model.weighted(layout, model.nuisance(layout)))
        rows = triangle(without(others, model.matrix(layout)[:, : space.rank]))
        if not self.opens_block:
            return space.arms, space.targets, rows
        share = 1 / (len(np.unique(layout.blocks)) + 1)
        extended = _with_constant(space.arms, 1.0), _with_constant(space.targets, share)
        return *extended, np.pad(rows, ((0, 0), (0, 1)))

    def _embedded(self, embedding: Embedding) -> Embedding:
        """The features, with a constant for the added runs' block if they have none."""
        if not self.model.has_levels or self.surface.level is not None:
            return embedding
        return _with_constant(embedding, 1.0)

    @cached_property
    def _in_hand(self) -> Array:
        """Rows F with FᵀF the information so far. A prior counts once σ is known."""
        belief = self.fit.belief
        weight = belief.noise_sd if belief.estimable and belief.noise_sd > 0 else 0.0
        return self.model.information(self.layout, self.block, weight)


def _with_constant(embedding: Embedding, value: float) -> Embedding:
    constant = value * np.eye(1, embedding.matrix.shape[1])
    return replace(embedding, matrix=np.vstack([embedding.matrix, constant]))
