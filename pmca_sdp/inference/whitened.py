"""What is known after some runs, in the whitened features ψ, at three prices.

Rounds use the quick answers. A stop is decided by the certified ones alone, and the quick and the
polished ones only spare it the work when it is plainly too early. Nothing here changes between two
runs, so looking at a learner never alters what it does next. Settings here are encoded.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from pmca_sdp.designs.certify import Proposer
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.criteria.instance import Instance
from pmca_sdp.inference.belief import Belief
from pmca_sdp.inference.chance import Chance
from pmca_sdp.inference.evidence import (
    Evidence,
    certified_evidence,
    hoped_evidence,
    proved_instance,
)
from pmca_sdp.inference.furthest import furthest_answer
from pmca_sdp.inference.posterior import Posterior, covariance_root
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.optimum import Goal, Optimum, Peak
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import SMALL_RANK, UNLIMITED, Options
from pmca_sdp.problem.tolerances import WORKING_MARGIN
from pmca_sdp.sets.geometry import Weighted

#: "greedy", "best", a user's setting, or a function that gives one.
Recommendation = str | Array | Callable[[], object]

# A pool's ζ is not quite the true one, so its score rules a stop out only by this factor.
_POOL_ALLOWANCE = 1.3


class Whitened:
    """A posterior with its recommendation. `options` gives those of each certificate."""

    def __init__(
        self, posterior: Posterior, rule: Recommendation, options: Callable[[], Options]
    ) -> None:
        self._posterior, self.options, self._due = posterior, options, 0.0
        self.surface = surface = posterior.surface
        self.space, self.epsilon = surface.space, surface.problem.epsilon
        self._name = rule if isinstance(rule, str) else None
        self._asked = rule if callable(rule) else None
        self._given = surface.located(rule) if isinstance(rule, np.ndarray) else None
        #: The ζ that rounds aim to confirm, where that is not the greedy one.
        self._held = self._given and self._hold(self._given[0])
        self._lasting = (*vars(self), "_lasting")
        self._forget()

    def refresh(self) -> None:
        """Catch up with new runs. Now and then, bring the pools and the held ζ up to date."""
        self._forget()
        if self._posterior.runs >= self._due and self._posterior.estimable:
            self._due = 1.1 * self._posterior.runs + 1
            self._restock()
            self._forget()

    def _forget(self) -> None:
        if len(vars(self)) > len(self._lasting) + 1:
            self.__dict__ = {key: self.__dict__[key] for key in self._lasting}
        if self._posterior.estimable:
            #: The posterior mean, and the triangular factor of the runs' rows [ψ, response].
            self.solved = self._posterior.solve()

    # Quick

    @cached_property
    def belief(self) -> Belief:
        """The posterior."""
        return self._posterior.belief()

    @cached_property
    def least_squares(self) -> Belief:
        """The posterior under a flat prior."""
        if self.surface.prior is None:
            return self.belief
        return self._posterior.without_prior().belief()

    @cached_property
    def prior_p(self) -> float:
        """The p-value of the runs under the prior, or 1 if it is flat."""
        return 1.0 if self.surface.prior is None else self._posterior.prior_p()

    @property
    def decisive(self) -> bool:
        """Whether there is a posterior by which to judge a recommendation."""
        return self._posterior.estimable and self.belief.decisive

    @property
    def allowance(self) -> float:
        """The factor by which a quick score must be too high to rule a stop out."""
        if self.surface.targets.exact and self._name != "best":
            return 1.0
        # A study never stocks its pool, whose best point may then be far from ζ.
        return _POOL_ALLOWANCE if self._due else math.inf

    @cached_property
    def root(self) -> Array:
        """Rows B with σ²·BᵀB the posterior covariance."""
        return covariance_root(self.solved[1], self.space.rank)

    def greedy(self) -> Pick:
        """The posterior mean's best target."""
        return quick.argmax_mean(self.surface.targets.side, self.solved[0])

    @property
    def aim(self) -> Pick:
        """The ζ that this round samples for: the rule's while it is ε-optimal, else the greedy."""
        greedy, held = self.greedy(), self._hold(self.zeta) if self._asked else self._held
        if held is None:
            return greedy
        short = self.solved[0] @ (greedy[1] - held[1][1])
        return held[1] if short < (1 - WORKING_MARGIN) * self.epsilon else greedy

    def challenger(self, zeta: Array) -> Pick:
        """The worst challenger to the features `zeta`, under the posterior."""
        return quick.argmax_score(
            self.surface.targets.side, self.root, zeta, self.solved[0], self.epsilon
        )

    def argmax_quadratic(self, prices: Array) -> Pick:
        """The arm with the largest ψᵀ·prices·ψ, for its cost and its noise."""
        return quick.argmax_quadratic(self.surface.arms.side, prices)

    # Polished

    @property
    def _searching(self) -> Options:
        """A local search keeps to the time limit, unless the model is so small that it need not."""
        return self.options() if self.space.rank > SMALL_RANK else UNLIMITED

    @cached_property
    def found_best(self) -> Peak:
        """The posterior mean's best target by local search."""
        return self.surface.targets.top(self.belief.response.objective, self._searching)

    @cached_property
    def zeta(self) -> Array:
        """The rule's recommendation as a point u, by local search."""
        belief = self.belief
        if self._given is not None:
            return self._given[0]
        if not belief.estimable or self._name == "greedy":
            return self.found_best.point
        if self._asked is not None:
            return self.surface.located(self._asked())[0]
        return furthest_answer(
            self.surface.targets, belief.response, belief.mean, self.root, self.found_best
        )

    def instance(self, zeta: Array) -> Instance:
        """The instance for the posterior mean."""
        return Instance.near(
            Information.on(self.space), self.belief.response, zeta, self.found_best
        )

    def working_instance(self) -> Instance:
        """The instance for the rule's ζ while that is ε-optimal, and else for the greedy one."""
        instance = self.instance(self.zeta)
        return instance if instance.workable else self.instance(self.found_best.point)

    def best_design(self) -> Weighted | None:
        """About the best design if the posterior mean were the truth, where there is one."""
        instance = self.working_instance()
        if instance.floor <= 0 or instance.targets.is_constant:
            return None
        draft = Proposer(instance).by_exchange(1e-2, Options(tol=0.1))
        return draft.arms, instance.information.running(draft.arms, draft.weights)

    @property
    def _on_a_ball(self) -> bool:
        """Whether the quick answers are the polished ones already."""
        return self._name == "greedy" and self.surface.targets.is_ball and self._posterior.estimable

    @property
    def found_pick(self) -> Pick:
        """The ζ of local search, as a setting with its features."""
        return self.greedy() if self._on_a_ball else self._hold(self.zeta)[1]

    @cached_property
    def found_gamma(self) -> float:
        """Γ* of the runs so far by local search, so from below."""
        if self._on_a_ball:
            zeta, mean = self.greedy()[1], self.solved[0]
            return quick.score_of(self.root, zeta, mean, self.epsilon, self.challenger(zeta)[1])
        instance = self.instance(self.zeta)
        if instance.floor <= 0:
            return math.inf
        return self.surface.targets.top(instance.score(self.root), self._searching).value

    @cached_property
    def found_chance(self) -> Chance:
        """The means to estimate the chance of error, for the ζ of local search."""
        return self._chance_of(self.zeta, self.found_best)

    def _chance_of(self, zeta: Array, best: Peak) -> Chance:
        belief = self.belief
        instance = Instance.near(Information.on(self.space), belief.response, zeta, best)
        # With a positive diagonal the root is unique, whatever the order of the runs.
        rows = belief.noise_sd * np.sign(np.diagonal(self.root))[:, None] * self.root
        lead = float(belief.response(zeta)) - best.value
        return Chance(
            self.surface.targets, zeta, instance.score(rows), lead, belief.dof, self.options
        )

    # Certified

    @cached_property
    def certified(self) -> tuple[Array, Optimum]:
        """The recommendation as a point u, and the posterior mean's certified maximum."""
        best = self.belief.response.best(self.options().share(0.5), self.found_best.point[None])
        return best.point if self._name == "greedy" else self.zeta, best

    @cached_property
    def chance(self) -> Chance:
        """The means to estimate the chance of error, for the certified recommendation."""
        zeta, best = self.certified
        same = np.abs(zeta - self.zeta).max(initial=0.0) < 1e-6
        if same and best.value - self.found_best.value <= 1e-6 * self.epsilon:
            return self.found_chance
        return self._chance_of(zeta, best)

    @cached_property
    def evidence(self) -> Evidence:
        """The certified evidence for the recommendation."""
        searched = self.decisive and not self._searching.expired and not self.surface.targets.exact
        guess = self.found_gamma if searched else 0.0
        found = certified_evidence(
            self.belief, *self.certified, self.options(), self._distance, guess
        )
        if not self.decisive:
            return found
        return replace(found, error=replace(found.error, _chance=self.chance))

    def shortfall(self, delta: float) -> float:
        """With chance 1 − δ the recommendation is within this of the best. It is an estimate."""
        return self.chance.shortfall(delta) if self.decisive else math.inf

    def holds_throughout(self, rows: Array, size: float) -> bool:
        """Whether ζ is certified ε-optimal wherever ‖rows·(θ − θ̂)‖² ≤ size, about least squares."""
        belief, (zeta, best), options = self.least_squares, self.certified, self.options()
        if belief is not self.belief:
            best = belief.response.best(options.share(0.5), best.point[None])
        request = Request(Goal(options.tol), options, best.point[None], 1 / size)
        instance = proved_instance(belief, zeta, best, self._distance)
        return instance.upper(rows, request).upper <= 1 / size

    def could_stop(self, passes: Callable[[Evidence], bool], singly: bool = False) -> bool:
        """Whether the best evidence that the searches leave possible passes a test.

        With `singly`, that is the chance of the one worst challenger.
        """
        if not self.decisive or self._searching.expired:
            return False
        belief, zeta, singly = self.belief, self.aim[1], singly or self.surface.targets.listed
        gamma = quick.score_of(self.root, zeta, belief.mean, self.epsilon, self.challenger(zeta)[1])
        if not passes(hoped_evidence(belief, gamma / self.allowance, singly)):
            return False
        return self.allowance == 1 or passes(hoped_evidence(belief, self.found_gamma, singly))

    @property
    def is_certified(self) -> bool:
        """Whether the evidence is already at hand."""
        return "evidence" in vars(self)

    @property
    def _distance(self) -> float:
        return 0.0 if self._given is None else self._given[1]

    def _hold(self, point: Array) -> tuple[Array, Pick]:
        targets = self.space.targets
        return point, (targets.geometry.to_user(point[None])[0], targets(point))

    def _restock(self) -> None:
        arms, targets = self.surface.arms, self.surface.targets
        if not targets.exact:
            targets.admit(self.found_best.point[None])
        if self._name == "best":
            self._held = self._hold(self.zeta)
        if arms.exact and targets.exact:
            return
        instance = self.instance(self.found_best.point if self._held is None else self._held[0])
        if instance.floor <= 0:
            return
        challengers = targets.polished(instance.score(self.root), 16)
        if not targets.exact:
            targets.admit(challengers)
        if not arms.exact:
            prices = instance.directions(challengers) @ self.root.T @ self.root
            arms.admit(arms.polished(instance.information.price(prices), 8))
