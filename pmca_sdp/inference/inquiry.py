"""A question under the posterior after some runs, in the whitened features ψ.

It has answers at three prices. Rounds use the quick ones, and local search polishes those. A stop
is decided by the certified ones alone; the others only spare it the work when it is plainly too
early. An inquiry is of one moment, so looking at a learner never alters what it does next.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.designs.certify import Proposer
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.inference.chance import Chance
from pmca_sdp.inference.evidence import (
    ErrorProbability,
    Estimator,
    Evidence,
    certified_evidence,
    gamma_of,
    hoped_evidence,
    log_one_challenger,
)
from pmca_sdp.inference.prospect import Outlook, Prospect, RivalsProspect
from pmca_sdp.models.belief import Belief, difference_rank
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.oracles import quick
from pmca_sdp.oracles.optimum import Goal, Peak
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import SMALL_RANK, UNLIMITED, Options
from pmca_sdp.questions.alternatives import Alternatives, HalfSpaces
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.questions.question import Question
from pmca_sdp.sets.geometry import Weighted


@dataclass(frozen=True, eq=False)
class Answering:
    """How the answer is chosen. By default it is the question's own, under the posterior mean."""

    #: Whether to search for the answer that the runs support best.
    furthest: bool = False
    #: A fixed answer, as a point u, and how far that may be from its setting.
    given: Array | None = None
    distance: float = 0.0
    #: A user's rule, which gives a setting from the inquiry with the default answer.
    asked: Callable[[Inquiry], object] | None = None

    @property
    def is_default(self) -> bool:
        """Whether the question's own answer is taken."""
        return not self.furthest and self.given is None and self.asked is None


class Inquiry:
    """It serves any question. `options` gives those of each certificate.

    Where a method takes a posterior `under`, it judges the same answer under that one's mean.
    """

    def __init__(
        self, posterior: Posterior, answering: Answering, options: Callable[[], Options]
    ) -> None:
        self.posterior, self.answering, self.options = posterior, answering, options
        self.surface = posterior.surface
        self._evidence: Evidence | None = None

    def after(self, setting: Array, responses: Sequence[float]) -> Inquiry:
        """The inquiry with one more run, at an encoded setting."""
        return self._under(self.posterior.after(setting, responses[0]))

    def expecting(self, setting: Array) -> Inquiry:
        """The same with a run that is still to be made, as if it will give its predicted mean."""
        return self._under(self.posterior.after(setting, self._predicted(setting)[0]))

    def without_prior(self) -> Inquiry:
        """What the runs alone say of the same answer."""
        geometry = self.surface.space.targets.geometry
        setting = self.surface.problem.arms.factors.decode(
            geometry.to_user(self.certified[None])[0]
        )
        given, distance = self.surface.located(setting)
        held = Answering(given=given, distance=distance)
        return type(self)(self.posterior.least_squares, held, self.options)

    def on_common_runs(self) -> Inquiry:
        """What the runs that have every response say of the same answer."""
        return self

    def _under(self, posterior: Posterior) -> Inquiry:
        return type(self)(posterior, self.answering, self.options)

    def _by_default(self) -> Inquiry:
        return type(self)(self.posterior, Answering(), self.options)

    def _predicted(self, setting: Array) -> list[float]:
        return list(self.posterior.predict(self.surface.placement.of_run(setting)[None]))

    @property
    def responses(self) -> int:
        """How many each run measures."""
        return 1

    @property
    def belief(self) -> Belief:
        """The posterior, as certificates and stopping rules take it."""
        return self.posterior.belief

    @property
    def decisive(self) -> bool:
        """Whether there is a posterior by which to judge an answer."""
        return self.posterior.estimable and self.belief.decisive

    # Quick

    @property
    def allowance(self) -> float:
        """The factor by which a quick score must be too high to rule a stop out."""
        return 1.0

    @property
    def aim(self) -> Pick:
        """The answer that this round samples for."""
        return self._pick(self.answer)

    def challenger(self) -> Pick:
        """Its worst challenger under the posterior."""
        return self._pick(self._worst(self.alternatives().searchable(), self.posterior.root).point)

    def nearest(self, rows: Array, under: Posterior | None = None) -> Array:
        """The y of its nearest alternative, or a row for each part, if V⁻¹ = rowsᵀ·rows."""
        alternatives = self.alternatives(under).searchable()
        return np.asarray(alternatives.directions(self._worst(alternatives, rows).point[None])[0])

    def decisive_direction(self, rows: Array, under: Posterior) -> Array:
        """The y of the challenger that is hardest for any one response to rule out."""
        return self.nearest(rows, under)

    def argmax_quadratic(self, prices: Array) -> Pick:
        """The arm with the largest ψᵀ·prices·ψ, for its cost and its noise."""
        return quick.argmax_quadratic(self.surface.arms.side, prices)

    def could_stop(self, passes: Callable[[Evidence], bool], singly: bool = False) -> bool:
        """Whether the best evidence that the searches leave possible passes a test.

        With `singly`, that is the chance of the one worst challenger.
        """
        if not self.decisive or self._searching.expired:
            return False
        belief, singly = self.belief, singly or self.surface.targets.listed
        if not passes(hoped_evidence(belief, self._quick_gamma() / self.allowance, singly)):
            return False
        return self.allowance == 1 or passes(hoped_evidence(belief, self.found_gamma, singly))

    def _quick_gamma(self) -> float:
        return self.found_gamma

    # Polished

    @cached_property
    def answer(self) -> Array:
        """The answer as a point u, by local search."""
        answering = self.answering
        if answering.given is not None:
            return answering.given
        if answering.asked is not None and self.posterior.estimable:
            return self.surface.located(answering.asked(self._by_default()))[0]
        return self._own_answer()

    def _own_answer(self) -> Array:
        return self.question.answer()

    @property
    def found_pick(self) -> Pick:
        """That answer as a setting with its features."""
        return self._pick(self.answer)

    def alternatives(self, under: Posterior | None = None) -> HalfSpaces:
        """Its alternatives, whose floor need not be proved."""
        return self.proved(under)

    def working_alternatives(self) -> HalfSpaces:
        """The alternatives that the next runs should rule out."""
        return self.alternatives()

    def to_design_for(self) -> Alternatives:
        """The same, for a question of any kind."""
        return self.working_alternatives()

    @property
    def seems_right(self) -> bool:
        """Whether no search finds the answer wrong under the posterior mean."""
        return self.alternatives().floor > 0

    def prospect(self, plan: Outlook, alternatives: Alternatives, challengers: Array) -> Prospect:
        """What a plan will show of the alternatives to design for, given their hard challengers."""
        assert isinstance(alternatives, HalfSpaces)
        pool = self.surface.targets
        points = challengers if pool.is_ball else np.vstack([challengers, pool.points])
        return RivalsProspect(plan, self.surface, alternatives, alternatives.directions(points))

    @property
    def log_one_challenger(self) -> float:
        """The logarithm of the paper's pₜ, the chance of the worst challenger found."""
        return log_one_challenger(self.belief, self.found_gamma)

    @cached_property
    def found_gamma(self) -> float:
        """Γ* of the runs so far by local search, so from below."""
        return self._found_gamma()

    def _found_gamma(self) -> float:
        if (alternatives := self.alternatives()).floor <= 0:
            return math.inf
        return self._worst(alternatives, self.posterior.root).value

    @cached_property
    def found_chance(self) -> Estimator:
        """The means to estimate the chance of error, for the answer of local search."""
        return self._chance_of(self.alternatives())

    def best_design(self) -> Weighted | None:
        """About the best design if the posterior mean were the truth, where there is one."""
        space = self.surface.space
        gamma = Gamma(Information.on(space), self.to_design_for())
        if not gamma.varies:
            return None
        draft = Proposer(gamma).by_exchange(1e-2, Options(tol=0.1))
        return draft.arms, space.effort.running(draft.arms, draft.weights)

    @property
    def _searching(self) -> Options:
        """A local search keeps to the time limit, unless the model is so small that it need not."""
        return self.options() if self.surface.space.rank > SMALL_RANK else UNLIMITED

    def _worst(self, alternatives: HalfSpaces, rows: Array) -> Peak:
        return self.surface.targets.top(alternatives.score(rows), self._searching)

    def _pick(self, point: Array) -> Pick:
        targets = self.surface.space.targets
        return targets.geometry.to_user(point[None])[0], targets(point)

    def _chance_of(self, alternatives: HalfSpaces, lead: float | None = None) -> Chance:
        belief, root = self.belief, self.posterior.root
        # With a positive diagonal the root is unique, whatever the order of the runs.
        rows = belief.noise_sd * np.sign(np.diagonal(root))[:, None] * root
        chance = Chance.of(self.surface.targets, alternatives, rows, belief.dof, self.options)
        return chance if lead is None else replace(chance, lead=lead)

    # Certified

    @cached_property
    def question(self) -> Question:
        """The question under the posterior mean."""
        return self._posed(self.posterior, self._near_the_top())

    @property
    def certified(self) -> Array:
        """The answer that the evidence is for, as a point u."""
        return self.answer

    def proved(self, under: Posterior | None = None) -> HalfSpaces:
        """Its alternatives, with a proved floor."""
        question = self.question
        if under is not None and under is not self.posterior:
            question = self._posed(under, self._hints())
        alternatives = question.alternatives(self.certified, self.answering.distance)
        assert isinstance(alternatives, HalfSpaces)
        return alternatives

    @property
    def chance(self) -> Chance:
        """The means to estimate its chance of error."""
        assert isinstance(self.found_chance, Chance)
        return self.found_chance

    @property
    def is_certified(self) -> bool:
        """Whether the evidence is already at hand."""
        return self._evidence is not None

    @property
    def evidence(self) -> Evidence:
        """The certified evidence for it."""
        if self._evidence is None:
            self._evidence = self._certify()
        return self._evidence

    def shortfall(self, delta: float) -> float:
        """With chance 1 − δ the answer is right at this ε. It is an estimate."""
        return self.chance.shortfall(delta) if self.decisive else math.inf

    def holds_throughout(self, rows: Array, size: float) -> bool:
        """Whether the answer is certified right wherever ‖rows·(θ − θ̂)‖² ≤ size.

        θ̂ is the least-squares estimate.
        """
        flat = self.posterior.least_squares
        gamma, options = gamma_of(flat.belief, self.proved(flat)), self.options()
        request = Request(Goal(options.tol), options, self._hints(), 1 / size)
        return gamma.upper(rows, request).upper <= 1 / size

    def _certify(self) -> Evidence:
        belief, space = self.belief, self.surface.space
        if not self.decisive:
            return Evidence(belief, ErrorProbability(-math.inf, 0.0))
        searched = not self._searching.expired and not self.surface.targets.exact
        guess = self.found_gamma if searched else 0.0
        if (alternatives := self.proved()).floor > 0:
            rank = difference_rank(space) if self.question.compares else space.rank
            found = certified_evidence(
                belief, alternatives, rank, self.options(), self._hints(), guess
            )
        else:
            found = Evidence(belief, ErrorProbability(self._log_wrong(), 0.0))
        return replace(found, error=replace(found.error, _chance=self.chance))

    def _posed(self, posterior: Posterior, hints: Array | None) -> Question:
        problem, options = self.surface.problem, self.options().share(0.5)
        return asked_by(problem)(problem, posterior.belief.response, options, hints)

    def _near_the_top(self) -> Array | None:
        """Points that may be near the posterior mean's best target."""
        return None

    def _hints(self) -> Array | None:
        """Points that may be near the worst challenger."""
        return None

    def _log_wrong(self) -> float:
        """A lower bound on the logarithm of the chance of error, where no floor is proved."""
        return -math.inf
