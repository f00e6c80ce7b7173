"""The stopping rule whose error rate is a theorem for every θ, with σ known or not."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmca_sdp.formats.wording import percent
from pmca_sdp.inference.ellipsoids import ConfidenceSequence, Ellipsoids
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.prospect import Prospect
from pmca_sdp.inference.state import State
from pmca_sdp.models.belief import Belief
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.rules.stopping import Stopping


class ProvedRule(Stopping):
    """Stop when the answer is right on the whole of one ellipsoid of a confidence sequence."""

    def __init__(self, sequence: ConfidenceSequence | None = None) -> None:
        self.sequence = sequence

    def bound_to(self, problem: Problem) -> Stopping:
        space = space_of(problem)
        if space.targets.is_constant and asked_by(problem).compares:
            return ProvedRule()
        # A prior lets the response's level steer the runs, so the level is then no nuisance.
        whole = problem.prior is not None or not asked_by(problem).compares
        return ProvedRule(ConfidenceSequence(space, whole))

    def promising(self, state: State, delta: float) -> bool:
        known = state.whitened.on_common_runs()
        if not known.decisive:
            return False
        return self._chosen(known, known.posterior.least_squares.belief, delta) is not None

    def should_stop(self, state: State, delta: float) -> bool:
        known = state.whitened.on_common_runs()
        if self.sequence is None or not known.decisive:
            return known.decisive
        beliefs, given = [known.posterior.least_squares.belief], known.surface.problem.noise_sd
        if given is not None and math.isfinite(known.belief.dof):
            # The runs chose which σ to go by. The theorem for the given one holds only if its
            # own ellipsoid allows the stop too.
            beliefs.append(replace(beliefs[0], noise_sd=given, dof=math.inf))
        chosen = (self._chosen(known, belief, delta) for belief in beliefs)
        return all(each is not None and known.holds_throughout(*each) for each in chosen)

    @property
    def forecasts(self) -> bool:
        return self.sequence is not None

    def foresee(self, prospect: Prospect, delta: float) -> Callable[[int], bool]:
        def stops(runs: int) -> bool:
            assert self.sequence is not None
            plan, each = prospect.plan, delta / prospect.responses
            ellipsoids = self.sequence.at(plan.root(runs), plan.noise_sd, plan.dof(runs), each)
            return prospect.holds_on_one(ellipsoids)

        return stops

    def in_words(self, belief: Belief, delta: float) -> str:
        return f"a proof that holds in all but {percent(delta)} of studies"

    def _chosen(self, known: Inquiry, belief: Belief, delta: float) -> tuple[Array, float] | None:
        """The rows and the size of an ellipsoid on which no search finds a winning challenger."""
        if self.sequence is None or not belief.decisive:
            return None
        pool, flat = known.surface.targets, known.posterior.least_squares
        # Each response has its own ellipsoids, which are alike in units of its noise.
        root, delta = flat.root, delta / known.responses

        def quickly(rows: Array) -> Array:
            return known.decisive_direction(rows, flat) / math.sqrt(known.allowance)

        first = quickly(root)
        # An r² below log(1/δ) is plainly too small, and seeing that costs no decomposition.
        if belief.noise_sd**2 * np.sum((root @ first) ** 2) * -math.log(delta) > 1:
            return None
        ellipsoids = self.sequence.at(root, belief.noise_sd, belief.dof, delta)
        j = _unbeaten(ellipsoids, first, quickly)
        if j is not None and known.allowance > 1:
            if (alternatives := known.alternatives(flat)).floor <= 0:
                return None

            def closely(rows: Array) -> Array:
                worst = pool.top(alternatives.score(rows)).point
                return np.asarray(alternatives.directions(worst[None])[0])

            j = _unbeaten(ellipsoids, closely(ellipsoids.root(j)), closely)
        return None if j is None else (ellipsoids.rows(j), float(ellipsoids.sizes[j]))


def _unbeaten(ellipsoids: Ellipsoids, first: Array, worst: Callable[[Array], Array]) -> int | None:
    """An ellipsoid that its `worst` direction does not beat. Each failure may rule out others."""
    reaches = ellipsoids.reaches(first[None])
    for _ in range(len(ellipsoids)):
        j = int(np.argmin(reaches))
        if reaches[j] > 1:
            break
        reaches = np.maximum(reaches, ellipsoids.reaches(worst(ellipsoids.root(j))[None]))
        if reaches[j] <= 1:
            return j
    return None
