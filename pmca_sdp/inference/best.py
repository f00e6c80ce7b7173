"""The inquiry into the best setting, whose rounds have compiled oracles and pools of points."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.inference.chance import Chance
from pmca_sdp.inference.furthest import furthest_answer
from pmca_sdp.inference.inquiry import Answering, Inquiry
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.tails import log_beyond_plane
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.optimum import Peak
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import WORKING_MARGIN
from pmca_sdp.questions.rivals import Rivals

# A pool's ζ is not quite the true one, so its score rules a stop out only by this factor.
_POOL_ALLOWANCE = 1.3
# The pools, and the furthest answer, are renewed each time the runs have grown by this factor.
_RENEWED = 1.1


class BestInquiry(Inquiry):
    """Its answer is the recommendation ζ."""

    def __init__(
        self,
        posterior: Posterior,
        answering: Answering,
        options: Callable[[], Options],
        held: Pick | None = None,
        due: float = 0.0,
    ) -> None:
        """`held` is the latest furthest answer, and `due` the runs at which to renew it."""
        super().__init__(posterior, answering, options)
        self._held, self._due, self._epsilon = held, due, posterior.epsilon
        if held is None and answering.given is not None:
            self._held = self._pick(answering.given)

    def after(self, setting: Array, responses: Sequence[float]) -> BestInquiry:
        posterior, held, due = self.posterior.after(setting, responses[0]), self._held, self._due
        if posterior.runs >= due and posterior.estimable:
            held = BestInquiry(posterior, self.answering, self.options, held, due)._renewed()
            due = _RENEWED * posterior.runs + 1
        return BestInquiry(posterior, self.answering, self.options, held, due)

    def _under(self, posterior: Posterior) -> BestInquiry:
        return BestInquiry(posterior, self.answering, self.options, self._held, self._due)

    def _renewed(self) -> Pick | None:
        """Bring the pools up to date, and return the ζ to hold."""
        arms, targets, root = self.surface.arms, self.surface.targets, self.posterior.root
        if not targets.exact:
            targets.admit(self.found_best.point[None])
        held = self._pick(self.answer) if self.answering.furthest else self._held
        if arms.exact and targets.exact:
            return held
        rivals = self._rivals_of(self.found_best.point if held is None else self.answer)
        if rivals.floor > 0:
            challengers = targets.polished(rivals.score(root), 16)
            if not targets.exact:
                targets.admit(challengers)
            if not arms.exact:
                prices = rivals.directions(challengers) @ root.T @ root
                arms.admit(arms.polished(Information.on(self.surface.space).price(prices), 8))
        return held

    # Quick

    @property
    def allowance(self) -> float:
        if self.surface.targets.exact and not self.answering.furthest:
            return 1.0
        # A study never stocks its pool, whose best point may then be far from ζ.
        return _POOL_ALLOWANCE if self._due else math.inf

    @property
    def aim(self) -> Pick:
        """The rule's ζ while that is ε-optimal, and else the greedy one."""
        mean = self.posterior.mean
        greedy = quick.argmax_mean(self.surface.targets.side, mean)
        held = self._held if self.answering.asked is None else self._pick(self.answer)
        if held is None:
            return greedy
        short = mean @ (greedy[1] - held[1])
        return held if short < (1 - WORKING_MARGIN) * self._epsilon else greedy

    def challenger(self) -> Pick:
        side, posterior = self.surface.targets.side, self.posterior
        return quick.argmax_score(side, posterior.root, self.aim[1], posterior.mean, self._epsilon)

    def nearest(self, rows: Array, under: Posterior | None = None) -> Array:
        side, mean = self.surface.targets.side, (under or self.posterior).mean
        if under is None and self._held is None and self.answering.asked is None:
            return quick.worst_for_the_greedy(side, rows, mean, self._epsilon)
        return quick.worst_direction(side, rows, self.aim[1], mean, self._epsilon)

    def _quick_gamma(self) -> float:
        image = (root := self.posterior.root) @ self.nearest(root)
        return float(image @ image)

    # Polished

    @cached_property
    def found_best(self) -> Peak:
        """The posterior mean's best target by local search."""
        return self.surface.targets.top(self.belief.response.objective, self._searching)

    def _own_answer(self) -> Array:
        if not (self.answering.furthest and self.posterior.estimable):
            return self.found_best.point
        belief, root = self.belief, self.posterior.root
        return furthest_answer(
            self.surface.targets, belief.response, belief.mean, root, self.found_best
        )

    @property
    def found_pick(self) -> Pick:
        return self.aim if self._on_a_ball else super().found_pick

    def alternatives(self, under: Posterior | None = None) -> Rivals:
        if under is None or under is self.posterior:
            return self._rivals_of(self.answer)
        response = under.belief.response
        return Rivals.found(response, self.answer, self.surface.targets.top(response.objective))

    def working_alternatives(self) -> Rivals:
        """Those of the rule's ζ while that is ε-optimal, and else those of the greedy one."""
        rivals = self.alternatives()
        return rivals if rivals.workable else self._rivals_of(self.found_best.point)

    def _found_gamma(self) -> float:
        return self._quick_gamma() if self._on_a_ball else super()._found_gamma()

    @cached_property
    def found_chance(self) -> Chance:
        return self._chance_against(self.answer, self.found_best)

    @property
    def _on_a_ball(self) -> bool:
        """Whether the quick answers are the polished ones already."""
        greedy = self.answering.is_default and self.posterior.estimable
        return greedy and self.surface.targets.is_ball

    def _rivals_of(self, zeta: Array) -> Rivals:
        return Rivals.found(self.belief.response, zeta, self.found_best)

    def _chance_against(self, zeta: Array, best: Peak) -> Chance:
        response = self.belief.response
        lead = float(response(zeta)) - best.value
        return self._chance_of(Rivals.found(response, zeta, best), lead)

    # Certified

    @property
    def certified(self) -> Array:
        return self.question.top.point if self.answering.is_default else self.answer

    @cached_property
    def chance(self) -> Chance:
        zeta, top = self.certified, self.question.top
        same = np.abs(zeta - self.answer).max(initial=0.0) < 1e-6
        if same and top.value - self.found_best.value <= 1e-6 * self._epsilon:
            return self.found_chance
        return self._chance_against(zeta, top)

    def _near_the_top(self) -> Array:
        return self.found_best.point[None]

    def _hints(self) -> Array:
        return self.question.top.point[None]

    def _log_wrong(self) -> float:
        """The chance that the posterior mean's best target beats ζ by ε."""
        belief, zeta, best = self.belief, self.certified, self.question.top
        targets, response = belief.space.targets, belief.response
        rows, null = inverse_root(belief.information)
        spread = belief.noise_sd * np.linalg.norm(rows @ (targets(zeta) - targets(best.point)))
        if len(null) or spread == 0:
            return -math.inf
        lead = belief.epsilon + float(response(zeta)) - best.value + response.response_error(0.0)
        return float(log_beyond_plane(np.array([lead / spread]), belief.dof, -1)[0])
