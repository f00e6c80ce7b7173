"""`recommendation = "best"`: the ε-optimal ζ with the smallest τ* (section 4.3 of the paper)."""

import math
from dataclasses import replace

import numpy as np

from pmca_sdp.designs.answers.search import AnswerSearch
from pmca_sdp.designs.certify import Certified, certify
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.gamma import Gamma
from pmca_sdp.designs.exchange import Exchange
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.optimum import Goal, Optimum
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.tolerances import CLAIM_ROOM
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.rivals import Rivals
from pmca_sdp.results.records import Witness

# The relative accuracy of τ* while comparing starts, and in the last descent.
_ROUGH, _FINE = 3e-4, 1e-6


def best_recommendation(
    checker: Checker, method: str, options: Options
) -> tuple[Certified, list[Witness]]:
    """The best ζ found, never worse than the greedy one, and the witnesses for the others.

    On a finite set every candidate gets a witness, so the lower bound holds for all ζ at once.
    Elsewhere the search is local, and the interval is for the ζ that it ends at.
    """
    greedy = certify(checker, frozen(checker.question.setting()), method, options.share(0.4))
    geometry = checker.space.targets.geometry
    if geometry.listed is not None:
        return _enumerate(checker, greedy, method, options)
    if not 0 < greedy.upper < math.inf or checker.question.response.epsilon == 0:
        return greedy, []
    zeta = _Search(checker, greedy, replace(options.share(0.5), sdp=False)).run()
    found = certify(checker, frozen(geometry.to_user(zeta[None])[0]), method, options)
    return (found if found.upper < greedy.upper * (1 - options.tol) else greedy), []


def _enumerate(
    checker: Checker, best: Certified, method: str, options: Options
) -> tuple[Certified, list[Witness]]:
    """Bound every candidate cheaply, then solve in full those that could still win."""
    proofs = {tuple(best.witness.zeta): (best.lower, best.witness)}
    rough: list[tuple[float, ...]] = []
    exchange, ceiling, room = None, best.upper, 1 + options.tol * CLAIM_ROOM
    for zeta in checker.candidates():
        if tuple(zeta) in proofs:
            continue
        if options.expired:
            return replace(best, lower=0.0), []
        gamma = checker.gamma(zeta)
        if gamma.alternatives.floor > 0:
            exchange = exchange or Exchange(gamma)
            exchange.retarget(gamma)
            draft = exchange.improve(1e-3, replace(options, sdp=False), enough=1.001 * ceiling)
            ceiling = min(ceiling, exchange.upper)
            rough.append(tuple(zeta))
        else:
            # Its margin is lost in rounding, so the best target alone shows that τ* is enormous.
            gamma = replace(gamma, alternatives=replace(gamma.half_spaces, floor=1.0))
            top = checker.question.top.point[None]
            draft = Draft(top, np.ones(1), top, np.ones(1), np.eye(checker.space.rank))
        witness = checker.witness(gamma, frozen(zeta.copy()), draft)
        lower = checker.lower(gamma, witness, Request(Goal(relative=1e-4), options)).lower
        proofs[tuple(zeta)] = lower / room, witness

    for key in sorted(rough, key=lambda key: proofs[key][0]):
        if proofs[key][0] >= best.lower or options.expired:
            break
        found = certify(checker, proofs[key][1].zeta, method, options)
        proofs[key] = max(proofs[key], (found.lower, found.witness), key=lambda proof: proof[0])
        if found.upper < best.upper:
            best = found
    lower = min(proof[0] for proof in proofs.values())
    _, witness = proofs.pop(tuple(best.witness.zeta))
    return replace(best, lower=lower, witness=witness), [proof[1] for proof in proofs.values()]


def near_best(response: Response, best: Optimum, count: int, options: Options) -> Array:
    """Targets spread over the ε-optimal part of the set, with a margin of at least ε/20."""
    targets, rng = response.targets, np.random.default_rng(0)
    geometry = targets.geometry
    peaks = oracle_of(geometry).peaks(response.objective, best.point[None], options)
    least = best.bound - 0.95 * response.epsilon
    peaks = np.vstack([best.point, peaks[response(peaks) > least]])
    others = geometry.outline(count, rng)
    starts = peaks[rng.integers(len(peaks), size=len(others))]
    # Halve each random move until it stays ε-optimal.
    moves, kept = others - starts, [peaks]
    for _ in range(30):
        points = geometry.project(starts + moves)
        good = response(np.nan_to_num(points)) > least
        good &= ~np.isnan(points[:, 0])
        kept.append(points[good])
        starts, moves = starts[~good], moves[~good] / 2
    return np.vstack(kept)


class _Search(AnswerSearch):
    """It starts from the greedy answer, and from a few others that do well under its design."""

    def __init__(self, checker: Checker, greedy: Certified, options: Options) -> None:
        self.greedy, self.start = greedy, checker.gamma(greedy.witness.zeta)
        self.first = self.start.half_spaces.answer
        super().__init__(checker, self.start, self.first, greedy.upper, options)

    def run(self) -> Array:
        checker = self.checker
        points = near_best(checker.question.response, checker.question.top, 60, self.options)
        step = float(np.median(np.linalg.norm(points - self.first, axis=1))) or 1e-3
        for start in (self.first, *self._promising(points, step)):
            self.descend(start, step / 3, _ROUGH)
        if self.best is not self.first:
            self.descend(self.best, step / 3, _FINE)
        return self.best

    def _promising(self, points: Array, step: float) -> list[Array]:
        """The starts, well apart, that do best under the greedy design."""
        arms, geometry = self.start.arms, self.start.targets.geometry
        design = arms.geometry.locate(self.greedy.points)[0]
        rows, _ = inverse_root(self.start.information.of_runs(design, self.greedy.weights))
        cloud = np.vstack([points, geometry.outline(500, np.random.default_rng(0))])
        scores = [self._at(point).score(rows)(cloud).max() for point in points[:200]]
        chosen: list[Array] = []
        for point in points[np.argsort(scores)]:
            if len(chosen) < 3 and all(np.linalg.norm(point - other) > step for other in chosen):
                chosen.append(point)
        return chosen

    def _at(self, zeta: Array) -> Rivals:
        return Rivals.found(self.checker.question.response, zeta, self.checker.question.top)

    def alternatives(self, zeta: Array) -> Rivals | None:
        return rivals if (rivals := self._at(zeta)).workable else None

    def shortfall(self, point: Array) -> tuple[float, Array]:
        return self.checker.question.response.shortfall(point, self.checker.question.top)

    def gradient(self, gamma: Gamma, zeta: Array, draft: Draft) -> Array:
        rivals = self._at(zeta)
        h = rivals.directions(draft.challengers) @ draft.dual
        return rivals.zeta_gradient(draft.challengers, draft.nu, h)
