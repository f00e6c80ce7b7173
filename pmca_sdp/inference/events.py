"""The inquiry of a question with several events: limits, a region, or the top few.

Rounds see only a pool of the targets. From time to time a search stocks it with good answers and
their hardest challengers. A stop is certified on the whole set.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from pmca_sdp.designs.answers.clearing import clear_point
from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.criteria.criterion import Request
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.weights.parallel import shared
from pmca_sdp.inference import risks
from pmca_sdp.inference.draws import Draws
from pmca_sdp.inference.evidence import ErrorProbability, Evidence, gamma_of
from pmca_sdp.inference.inquiry import Answering, Inquiry
from pmca_sdp.inference.prospect import EventsProspect, Outlook, Prospect
from pmca_sdp.inference.stock import Stock, hardest, in_pool, nearest_of, stocked
from pmca_sdp.models.belief import difference_rank
from pmca_sdp.models.posterior import Posterior
from pmca_sdp.models.readings import Readings
from pmca_sdp.numerics.decomposition import inverse_root, squared_lengths
from pmca_sdp.numerics.selection import distinct
from pmca_sdp.oracles.distances.distance import HUGE
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.quick import Pick
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import PmcaError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import goal_sign, measures_the_goal
from pmca_sdp.questions.alternatives import Alternatives
from pmca_sdp.questions.events import Conditions, Event
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.kinds import asked_by
from pmca_sdp.questions.limited import Limited
from pmca_sdp.questions.pooled import Pooled
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.specification import Specification
from pmca_sdp.sets.geometry import Geometry

# The pool is renewed each time the runs have grown by the first factor. The answer with the least
# τ* is sought at the second, once the nearest alternative is so many variances away.
_RENEWED, _SOUGHT, _SETTLED = 1.25, 1.7, 25.0
# A ζ is clear of a limit once it is so many variances inside.
_CLEAR = 9.0
# A certificate of the distance is this accurate in so few dimensions, and else that.
_FINE, _FEW, _FAIR = 1e-3, 4, 3e-2
# Or only this accurate, if a search shows that the logarithm of the bound is above the second.
_ROUGH, _HOPELESS = 100.0, math.log(0.5)


class EventsInquiry(Inquiry):
    """`posterior` is that of the first measured response. `readings` has them all, if several."""

    def __init__(
        self,
        posterior: Posterior,
        answering: Answering,
        options: Callable[[], Options],
        readings: Readings | None = None,
        stock: Stock | None = None,
    ) -> None:
        problem = posterior.surface.problem
        if readings is None and problem.limits:
            readings = Readings.none(problem, posterior.surface.space.rank)
            noise = None if readings.given_noises is None else float(readings.given_noises[0])
            posterior = replace(posterior, given_noise=noise)
        super().__init__(posterior, answering, options)
        self.readings, self._stock = readings, stock or Stock()
        self._known: dict[bytes, list[Event]] = {}

    def after(self, setting: Array, responses: Sequence[float]) -> EventsInquiry:
        inquiry = self._told(setting, responses)
        if inquiry.posterior.runs < self._stock.due or not inquiry.posterior.estimable:
            return inquiry
        return inquiry._with(inquiry.posterior, inquiry.readings, inquiry._renewed())

    def expecting(self, setting: Array) -> EventsInquiry:
        if self.readings is None:
            return self._told(setting, self._predicted(setting))
        means = self.readings.means @ self.surface.placement.of_run(setting)
        return self._told(setting, list(means * self._signs))

    def without_prior(self) -> EventsInquiry:
        held = replace(self.answering, given=self.answer, asked=None)
        return EventsInquiry(
            self.posterior.least_squares, held, self.options, self.readings, self._stock
        )

    def _told(self, setting: Array, responses: Sequence[float]) -> EventsInquiry:
        posterior, readings = self.posterior.after(setting, responses[0]), self.readings
        if readings is not None:
            scaled = self._signs * responses / self.surface.noise(setting[None]).item()
            readings = readings.after(posterior.latest, scaled)
        return self._with(posterior, readings, self._stock)

    def _with(self, posterior: Posterior, readings: Readings | None, stock: Stock) -> EventsInquiry:
        return EventsInquiry(posterior, self.answering, self.options, readings, stock)

    def _under(self, posterior: Posterior) -> EventsInquiry:
        return self._with(posterior, self.readings, self._stock)

    def _by_default(self) -> EventsInquiry:
        return EventsInquiry(
            self.posterior, Answering(True), self.options, self.readings, self._stock
        )

    @property
    def _geometry(self) -> Geometry:
        return self.surface.space.targets.geometry

    @property
    def _signs(self) -> Array:
        problem, signs = self.surface.problem, np.ones(self.responses)
        signs[0] = goal_sign(problem) if measures_the_goal(problem) else 1.0
        return signs

    @property
    def responses(self) -> int:
        return 1 if self.readings is None else len(self.readings.triangle) - self.readings.rank

    @property
    def decisive(self) -> bool:
        return super().decisive and (
            self.readings is None or bool(np.all(self.readings.noises > 0))
        )

    # The question

    @property
    def _kind(self) -> type[Question]:
        return asked_by(self.surface.problem)

    def _posed(self, posterior: Posterior, hints: Array | None) -> Question:
        problem, space = self.surface.problem, self.surface.space
        measured = measures_the_goal(problem)
        response = posterior.belief.response if measured else Response.flat(space, problem.epsilon)
        question = self._kind(problem, response, self.options())
        if not isinstance(question, Limited):
            return question
        assert self.readings is not None
        noises = self.readings.noises if self.decisive else np.ones(self.responses)
        limits = self.readings.means[int(measured) :], noises[int(measured) :] / noises[0]
        return question.under(Specification.estimated(problem, space.targets, *limits))

    @cached_property
    def pool(self) -> Array:
        """The targets that a round sees."""
        geometry = self._geometry
        if geometry.listed is not None:
            return geometry.listed
        return (
            stocked(geometry, np.empty((0, geometry.dim)), 0)
            if self._stock.points is None
            else self._stock.points
        )

    def _own_answer(self) -> Array:
        if not isinstance(question := self.question, Feasible):
            return question.answer()
        if not self.posterior.estimable:
            return np.asarray(self.pool[0])
        root, held = self.posterior.root, self._stock.held
        if not self.answering.furthest:
            return question.greedy_among(self.pool, root)
        furthest = question.furthest(self.pool, root)
        if held is None:
            return furthest
        return min(held, furthest, key=lambda zeta: nearest_of(self._events(zeta), root)[0])

    @cached_property
    def aimed(self) -> Array:
        """The answer to sample for. One with the least τ* is kept while it is right in the pool."""
        held, root = self._stock.held, self.posterior.root
        if held is not None and nearest_of(self._events(held), root)[0] < HUGE / 2:
            return held
        return self.answer

    def _events(self, answer: Array, under: Posterior | None = None) -> list[Event]:
        """An answer's events, in the pool."""
        return in_pool(self._whole(answer, under), self.pool)

    def _whole(self, answer: Array, under: Posterior | None = None) -> list[Event]:
        """An answer's events, on the whole set."""
        if under is not None and under is not self.posterior:
            return self._events_of(self._posed(under, None), answer)
        if (key := answer.tobytes()) not in self._known:
            self._known[key] = self._events_of(self.question, answer)
        return self._known[key]

    def _events_of(self, question: Question, answer: Array) -> list[Event]:
        pooled = question.alternatives(answer, self.answering.distance)
        assert isinstance(pooled, Pooled)
        return [event for event in pooled.events if isinstance(event, Event)]

    def _pooled(self, events: list[Event]) -> Pooled:
        return Pooled.of(
            self.surface.space.targets, dict(zip(map(str, range(len(events))), events, strict=True))
        )

    def _renewed(self) -> Stock:
        """Search under this posterior, for the rounds to come."""
        surface, question, runs = self.surface, self.question, self.posterior.runs
        geometry, root, stock = surface.space.targets.geometry, self.posterior.root, self._stock
        stock = replace(stock, due=_RENEWED * runs + 2)
        searches = isinstance(question, Feasible) and self.answering.furthest
        searches = searches and runs >= stock.sought and self.decisive
        if searches and self._radius(self._quick_gamma()) ** 2 > _SETTLED:
            checker = Checker(surface.problem, surface.space, question)
            held = clear_point(checker, self.options().within(_FINE), stock.held)
            stock = replace(stock, held=held, sought=_SOUGHT * runs)
        if geometry.listed is None:
            found = [self.pool[:0] if stock.held is None else stock.held[None]]
            if isinstance(question, Feasible):
                found.append(distinct(question.promising(), 1e-3)[:30])
            stock = replace(
                stock, points=stocked(self._geometry, np.vstack(found), self.posterior.runs)
            )
            aim = self._with(self.posterior, self.readings, stock).aimed
            found.append(hardest(self._geometry, self._whole(aim), root, self._searching))
            stock = replace(
                stock, points=stocked(self._geometry, np.vstack(found), self.posterior.runs)
            )
        if not surface.arms.exact:
            later = self._with(self.posterior, self.readings, stock)
            prices = later.nearest(root).reshape(-1, len(root)) @ root.T @ root
            price = Information.on(surface.space).price(prices)
            surface.arms.admit(surface.arms.polished(price, 8))
        return stock

    # Quick

    @property
    def aim(self) -> Pick:
        return self._pick(self.aimed)

    def _pick(self, point: Array) -> Pick:
        if point.ndim > 1:
            raise PmcaError(f'the answer to "{self.surface.problem.question}" is not one setting')
        return super()._pick(point)

    def challenger(self) -> Pick:
        _, event, point = nearest_of(self._events(self.aimed), self.posterior.root)
        return self._pick(self.pool[0] if event is None else point)

    def nearest(self, rows: Array, under: Posterior | None = None) -> Array:
        _, event, point = nearest_of(self._events(self.aimed, under), rows)
        if event is None:
            # With nothing to rule out, the runs may as well measure what is least known.
            return np.asarray(np.linalg.svd(rows)[2][0])
        if event.is_fixed and (neglected := self._neglected(event)) is not None:
            return neglected
        parts = event.directions(point[None]).reshape(1, event.parts, -1)
        return np.asarray(shared(parts, rows.T @ rows)[0])

    def _neglected(self, event: Event) -> Array | None:
        """ψ of the least known target, if the runs are stuck on a ζ that may lie on a limit.

        Such a ζ would take every run for ever, while one unlucky run hides a setting that stands
        clear. So until ζ is clear, no target's variance may exceed √t times its own.
        """
        root, targets = self.posterior.root, self.surface.space.targets
        if self.decisive and self._radius(nearest_of([event], root)[0]) ** 2 > _CLEAR:
            return None
        features = targets(np.vstack([event.anchors, self.pool]))
        variances = squared_lengths(features @ root.T)
        stuck = variances.max() > math.sqrt(self.posterior.runs) * variances[0]
        return features[np.argmax(variances)] if stuck else None

    def decisive_direction(self, rows: Array, under: Posterior) -> Array:
        _, event, point = nearest_of(self._separated(self._events(self.answer, under), rows), rows)
        if event is None:
            return np.zeros(rows.shape[1])
        parts = event.directions(point[None]).reshape(event.parts, -1)
        return np.asarray(parts[np.argmax(parts.any(axis=1))])

    @cached_property
    def _own_events(self) -> list[Event]:
        return self._events(self.answer)

    def _quick_gamma(self) -> float:
        return nearest_of(self._own_events, self.posterior.root)[0]

    def could_stop(self, passes: Callable[[Evidence], bool], singly: bool = False) -> bool:
        if not self.decisive or self._searching.expired:
            return False

        def hoped(log_error: float, radius: float) -> bool:
            return passes(
                Evidence(self.belief, ErrorProbability(log_error, log_error), radius, math.inf)
            )

        if (gamma := self._quick_gamma()) >= HUGE / 2:
            return False
        if not hoped(self._log_one, self._radius(gamma)):
            return False
        if singly:
            return True
        squares = [each.by_response(self.responses).max(axis=1) for each in self._conditions]
        if not hoped(*self._log_any(self._own_events, [np.sqrt(each) for each in squares])):
            return False
        if self._geometry.listed is not None:
            return True
        # On a continuum the certificate has one set of shares for each event, which proves less.
        return hoped(*self._hoped(self._separated(self._whole(self.answer), self.posterior.root)))

    def _hoped(self, events: list[Event]) -> tuple[float, float]:
        """`_log_any` of each event's nearest challenger in the pool."""
        root, events = self.posterior.root, in_pool(events, self.pool)
        radii = [np.array([self._radius(nearest_of([event], root)[0])]) for event in events]
        return self._log_any(events, radii)

    def _radius(self, gamma: float) -> float:
        return 1 / (self.belief.noise_sd * math.sqrt(gamma)) if gamma > 0 else math.inf

    @cached_property
    def _conditions(self) -> list[Conditions]:
        return self._conditions_of(self._own_events)

    def _conditions_of(self, events: list[Event]) -> list[Conditions]:
        return [e.conditions(self._rows, e.listed) for e in events if e.listed is not None]

    @property
    def _rows(self) -> Array:
        """A root of the covariance. With a positive diagonal it is unique, in any order of runs."""
        root = self.posterior.root
        return np.asarray(self.belief.noise_sd * np.sign(np.diagonal(root))[:, None] * root)

    @cached_property
    def _log_one(self) -> float:
        return risks.log_of_one(self._conditions, self.responses, self.belief.dof)

    def _log_any(self, events: list[Event], radii: list[Array]) -> tuple[float, float]:
        return risks.log_of_events(events, radii, self.responses, self._rank, self.belief.dof)

    @property
    def _rank(self) -> int:
        """The dimension that the challengers' directions span."""
        space = self.surface.space
        return difference_rank(space) if self.question.compares else space.rank

    # Polished

    @cached_property
    def _polished(self) -> list[Event]:
        """The answer's events, in the pool and around their peaks."""
        return in_pool(self._whole(self.answer), self._polished_pool)

    @cached_property
    def _polished_pool(self) -> Array:
        if (geometry := self._geometry).listed is not None:
            return self.pool
        peaks = hardest(geometry, self._whole(self.answer), self.posterior.root, self._searching)
        return np.vstack([stocked(geometry, peaks, self.posterior.runs), self.pool])

    def to_design_for(self) -> Pooled:
        events, root = self._whole(self.aimed), self.posterior.root
        among = in_pool(
            events, np.vstack([hardest(self._geometry, events, root, self._searching), self.pool])
        )
        return replace(self._pooled(events), floor=float(nearest_of(among, root)[0] < HUGE / 2))

    def _found_gamma(self) -> float:
        gamma = nearest_of(self._polished, self.posterior.root)[0]
        return gamma if gamma < HUGE / 2 else math.inf

    @property
    def log_one_challenger(self) -> float:
        return risks.log_of_one(
            self._conditions_of(self._polished), self.responses, self.belief.dof
        )

    @cached_property
    def found_chance(self) -> Draws:
        return Draws(
            self._whole(self.answer),
            self._polished_pool,
            self._rows,
            self.correlation,
            self.belief.dof,
        )

    @property
    def correlation(self) -> Array:
        """An estimate of that of the responses' noises, with a goal in the sign to maximise."""
        return np.ones((1, 1)) if self.readings is None else self.readings.correlation

    @property
    def seems_right(self) -> bool:
        return self.found_gamma < math.inf

    def prospect(self, plan: Outlook, alternatives: Alternatives, challengers: Array) -> Prospect:
        assert isinstance(alternatives, Pooled)
        points = np.vstack([alternatives.apart(challengers)[0], self.pool])
        events, rows = (
            [e for e in alternatives.events if isinstance(e, Event)],
            plan.root(plan.near),
        )
        apart = [own for e in events for own in risks.separated(e, rows, points, self.responses)]
        return EventsProspect(
            plan, events, points, in_pool(apart, points), self.correlation, self._rank
        )

    def shortfall(self, delta: float) -> float:
        raise PmcaError(
            "shortfall: is for the best setting with no limits; `error_probability` serves "
            "every question"
        )

    # Certified

    def _separated(self, events: list[Event], rows: Array) -> list[Event]:
        return [
            own for each in events for own in risks.separated(each, rows, self.pool, self.responses)
        ]

    def _certified_gamma(
        self, events: list[Event], rows: Array, claim: float | None = None, accuracy: float = _FINE
    ) -> float:
        """An upper bound on the highest score of some events, under the information rowsᵀ·rows."""
        options = self.options()
        request = Request(Goal(max(options.tol, accuracy)), options, None, claim)
        return gamma_of(self.belief, self._pooled(events)).upper(rows, request).upper

    def holds_throughout(self, rows: Array, size: float) -> bool:
        root = inverse_root(rows)[0]
        events = self._separated(self._whole(self.answer, self.posterior.least_squares), root)
        if nearest_of(in_pool(events, self.pool), root)[0] > 1 / size:
            return False
        return self._certified_gamma(events, rows, 1 / size) <= 1 / size

    def _certify(self) -> Evidence:
        belief, root = self.belief, self.posterior.root
        if not self.decisive:
            return Evidence(belief, ErrorProbability(-math.inf, 0.0))
        if not self._polished and self._geometry.listed is not None:
            return Evidence(belief, ErrorProbability(-math.inf, -math.inf), math.inf, math.inf)
        log_lower, log_upper, radius = self.log_one_challenger, 0.0, 0.0
        if self.found_gamma < math.inf:
            events = self._separated(self._whole(self.answer), root)
            # A bound that will be near 1 in any case need only show that the answer is right.
            accuracy = (
                _FINE if self._geometry.dim <= _FEW or self._geometry.listed is not None else _FAIR
            )
            accuracy = accuracy if self._hoped(events)[0] < _HOPELESS else _ROUGH
            radii = [self._certified_radii(event, accuracy) for event in events]
            log_upper, radius = self._log_any(events, radii)
        chance = self.found_chance if self._polished else None
        error = ErrorProbability(min(log_lower, log_upper), log_upper, chance)
        return Evidence(belief, error, radius, radius)

    def _certified_radii(self, event: Event, accuracy: float) -> Array:
        """Lower bounds on the distance of each challenger of a list, or else of the nearest."""
        highest = math.sqrt(self._certified_gamma([event], self.belief.information, None, accuracy))
        lengths = np.array([highest])
        if event.listed is not None and math.isfinite(highest):
            # The certified bound exceeds the top score by a margin that covers each one's rounding.
            lengths = np.sqrt(event.under(self.posterior.root).scores(event.listed))
            lengths += max(highest - lengths.max(), 0.0)
        return np.asarray(1 / np.maximum(self.belief.noise_sd * lengths, 1e-100))
