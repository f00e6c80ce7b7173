"""A study's status in the experimenter's words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any

from pmca_sdp.formats.wording import about, percent, roughly, rounded, shown_weight
from pmca_sdp.problem.problem import (
    Limit,
    Problem,
    asks_for_the_best,
    goal_sign,
    lacks_epsilon,
    link_of,
    links_of,
    responses_of,
)
from pmca_sdp.problem.tolerances import TERMS_LEAD
from pmca_sdp.study.analysis.limits import Price
from pmca_sdp.study.analysis.ranges import DesignSpace
from pmca_sdp.study.reports import shown_cell
from pmca_sdp.study.status import CONFIRM, CONTINUE, INFEASIBLE, REJECTED, SPENT, STOP, PlainStatus

# No experiment's assumptions hold well enough for a smaller risk to mean anything.
_NEGLIGIBLE = 1e-6


class Narration:
    """The sentences that the screen and the report share."""

    def __init__(self, status: PlainStatus) -> None:
        self._status, self._words, self._problem = status, status._wording, status._about[0]
        # A rejected model's figures of confidence would only mislead.
        self._trusted = status.verdict != REJECTED

    def lines(self) -> list[tuple[str, str]]:
        """Labels and their texts, the verdict first."""
        verdict = "Verdict", f"{self._status.verdict}: {self.reason}"
        return [verdict, *self._answer(), *self._evidence(), *self._spending()]

    def _answer(self) -> Iterator[tuple[str, str]]:
        status, problem = self._status, self._problem
        doubted = "" if self._trusted else ", by the rejected model"
        if status.best is not None:
            label = "Best setting" if problem.question == "best" else "Setting"
            yield label, self.setting(status.best) + doubted
        elif status.nearest_miss is not None:
            yield "Nearest miss", self.setting(status.nearest_miss) + doubted
        if status.predicted is not None:
            yield "Predicted" if problem.objective is None else "Objective", self._predicted
        if (share := self._words.share) is not None:
            kept = f"about {share:.0%} of the settings keep the limits as fitted"
            yield "Answer", f"{kept}; the plot shows where, and `predict` tells of any one{doubted}"
        for place, each in enumerate(status.top, 1):
            yield f"Place {place}", self._rated(each) + doubted
        for name, figures in status.limits.items():
            if figures["predicted"] is not None:
                yield "Limit", self._limit(problem.limits[name], figures)
        for price in self._words.prices:
            yield "Binding", self.price(price)
        for each in status.optima[1:]:
            if abs(each["predicted"] - status.optima[0]["predicted"]) <= problem.epsilon:
                yield "Another peak", self._rated(each)
        if status.region and status.estimable:
            yield "Region", f"{status.region}, as amended"
        for text in self._words.bindings:
            yield "At an edge" if problem.limits else "At a limit", text

    def _evidence(self) -> Iterator[tuple[str, str]]:
        status, words = self._status, self._words
        for name, weight in words.weights.items():
            share = f"{shown_weight(weight)} of the weight"
            text = f"the stated terms, with {share} against a smooth surface"
            if weight < TERMS_LEAD:
                text = f"a smooth surface, since the stated terms have {share}"
            yield "Rests on", f"{name}: {text}" if self._problem.limits else text
        if status.error_estimate is not None and self._trusted:
            yield "Risk", self._risk
        if status.shortfall is not None and self._trusted:
            yield "Shortfall", self._short(status.shortfall)
        if status.error_estimate is not None and self._trusted:
            met = "met; it asks for" if words.met else "not met; it waits for"
            sharp = ". The rule `sharp` is already met: see `--stopping sharp`" * words.sharp
            yield "Rule", f"`{status.stopping}` is {met} {words.rule}{sharp}"
        for name, text in words.noises.items():
            yield "Noise", f"{name}: {text}" if self._problem.limits else text

    def _spending(self) -> Iterator[tuple[str, str]]:
        status, words, most = self._status, self._words, self._problem.budget
        counts = {"done": status.runs, "pending": status.pending, "withdrawn": words.withdrawn}
        shown = [f"{count:,} {name}" for name, count in counts.items() if count or name == "done"]
        budget, priced = "" if most is None else f", of a budget of {most:,.6g}", self._problem.cost
        yield "Runs", ", ".join(shown) + budget * (priced is None)
        if priced is not None and (words.spent or budget):
            yield "Cost so far", f"{words.spent:,.6g}{budget}"

    # The verdict

    @property
    def reason(self) -> str:
        """What follows the verdict."""
        status, words = self._status, self._words
        if words.reason is not None and status.verdict != SPENT:
            return words.reason
        if status.verdict in (STOP, INFEASIBLE):
            sure = f"{self._claim}, with {percent(1 - words.delta, most=12)} confidence"
            if status.model == "terms":
                return sure
            blind = (
                f", and cannot see a peak narrower than the holes between the runs: {words.holes}"
            )
            return f"{sure}. That is an estimate under a smooth surface{blind * bool(words.holes)}"
        if status.verdict == CONFIRM:
            return "the evidence is enough if the model is right; `ask` gives the runs that test it"
        if not status.estimable:
            return f"the runs do not determine the model{' yet' * (status.verdict == CONTINUE)}"
        plain = asks_for_the_best(self._problem)
        if status.verdict == SPENT:
            found = "this is the best setting found" if status.best else "this is what the fit says"
            lacks = f"it is not shown {f'to be {self._good}' if plain else f'that {self._claim}'}"
            return f"{found}, but {'the model is not fully tested' if status.stop else lacks}"
        seems = f"as fitted, {self._claim}; " * bool(status.conflict)
        if status.more_runs:
            return seems + self._forecast(status.more_runs)
        if plain:
            return f"the setting is not yet shown to be {self._good}"
        return (
            f"{seems}that is not yet sure" if seems else f"it is not yet shown that {self._claim}"
        )

    def _forecast(self, runs: int) -> str:
        status, budget = self._status, self._problem.budget
        among = ", counting those pending" * bool(status.pending)
        among += f", at a cost of {about(status.more_cost)}" if status.more_cost else ""
        over = budget is not None and (status.more_cost or runs) + self._words.spent > budget
        more = f"about {roughly(runs)} more run{'s' * (runs > 1)}"
        return f"{more} should settle it{among} (estimate){', which is over the budget' * over}"

    @property
    def _claim(self) -> str:
        """What is true if the answer is right."""
        problem, ends = self._problem, self._words.conflict
        amended = " in the amended region" * bool(self._status.region)
        if ends:
            together = f"{', '.join(ends[:-1])} and {ends[-1]} together" if ends[1:] else ends[0]
            return f"no setting{amended} keeps {together}"
        if asks_for_the_best(problem):
            return f"this setting is {self._good}"
        if problem.question == "top":
            return f"no other target is {self._better} than one of these"
        if problem.question == "region":
            return "the fit tells which settings keep the limits, to within each one's epsilon"
        keeps = f"this setting keeps {'every' if len(problem.limits) > 1 else 'the'} limit"
        if problem.question == "feasible":
            return keeps
        return f"{keeps}, and nothing{amended} that does is {self._better}"

    @property
    def _better(self) -> str:
        epsilon = self._problem.epsilon
        return f"better by over {epsilon:g}" if epsilon else "better"

    @property
    def _good(self) -> str:
        if epsilon := self._problem.epsilon:
            return f"within {epsilon:g} of {self._rival}"
        return self._rival if self._status.region else "the best"

    @property
    def _rival(self) -> str:
        return "the best in the amended region" if self._status.region else "the best possible"

    # Figures

    def setting(self, values: Mapping[str, Any]) -> str:
        """Each factor with its value and unit."""
        factors = self._problem.arms.factors
        return ", ".join(
            f"{name} = {self.factor(k, value)} {factors[k].unit}".strip()
            for k, (name, value) in enumerate(values.items())
        )

    def factor(self, k: int, value: float | str) -> str:
        """A factor's value, to about a thousandth of its range."""
        return value if isinstance(value, str) else to_scale(value, self._words.sizes[k])

    def response(self, value: float) -> str:
        """The goal to two digits of ε or of its interval, whichever is finer."""
        width = (self._status.predicted_upper or 0.0) - (self._status.predicted_lower or 0.0)
        return to_scale(value, 100 * min(self._problem.epsilon or 1.0, width or 1.0))

    @property
    def _goal(self) -> str:
        return self._problem.objective or self._problem.response

    def _rated(self, each: Mapping[str, Any]) -> str:
        setting, value = self.setting(each["setting"]), self.response(each["predicted"])
        return f"{setting}, with {self._goal} = {value}"

    @property
    def _predicted(self) -> str:
        status = self._status
        averaged = ", in an average block" * (self._words.averaged and not self._problem.objective)
        share = " of the trials" * (self._problem.family == "binomial")
        text = f"{self._goal} = {self.response(status.predicted or 0.0)}{share}{averaged}"
        if status.predicted_lower is None or status.predicted_upper is None or not self._trusted:
            return text
        low, high = self.response(status.predicted_lower), self.response(status.predicted_upper)
        middle = "median" if self._problem.transform else "mean"
        return f"{text} (95% interval for its {middle}: {low} to {high})"

    def _limit(self, limit: Limit, figures: Mapping[str, Any]) -> str:
        mean, low, high = shown_figures(figures)
        text = f"{limit_in_words(limit)}: predicted {mean}"
        if figures["lower"] is None or not self._trusted:
            return text
        chance = shown_chance(figures["chance_kept"])
        return f"{text} ({low} to {high}), kept with a chance of {chance}"

    def price(self, price: Price) -> str:
        """What relaxing a limit would gain."""
        way = "raising" if price.end.sign > 0 else "lowering"
        change = "raises" if goal_sign(self._problem) > 0 else "lowers"
        goal, unit = "objective" if self._problem.objective else self._goal, price.end.limit.unit
        steps = "" if price.marginal else ", at best, once that lets in another setting"
        return (
            f"{way} the limit {price.end.key} {change} the best {goal} by about "
            f"{rounded(price.gain, 2, ROUND_HALF_EVEN):,.12g} per {unit or 'unit'}{steps}"
        )

    @property
    def _risk(self) -> str:
        status, estimate = self._status, self._status.error_estimate or 0.0
        wrong = "that this answer is wrong"
        if asks_for_the_best(self._problem):
            wrong = f"that another setting is {self._better}"
        elif status.conflict:
            wrong = "that some setting keeps the limits after all"
        elif self._problem.question == "best":
            wrong = f"that it breaks a limit, or that a setting within them is {self._better}"
        bound = f"; certainly under {percent(status.error_upper, ROUND_CEILING)}"
        # For counts, the bound is on a Gaussian approximation of the posterior.
        exact = not any(link.counts for link in links_of(self._problem))
        bound *= exact and status.error_upper < 0.5
        text = f"{_risk_in_words(estimate)} {wrong} (estimate{bound})"
        if exact and status.error_upper < _NEGLIGIBLE:
            text = f"{_risk_in_words(0.0)} {wrong}"
        if status.model == "smooth" or status.averaged_risk is None:
            return text
        others = "other shapes" if self._words.weights else "what the terms take as known"
        return f"{text}; averaged over {others}, {_risk_in_words(status.averaged_risk)}"

    def _short(self, shortfall: float) -> str:
        confidence = percent(1 - self._words.delta, most=12)
        gap = f"at most {rounded(shortfall, 2, ROUND_CEILING):,.12g} short of {self._rival}"
        return f"{gap if shortfall else 'none'}, with {confidence} confidence (estimate)"


def _risk_in_words(chance: float) -> str:
    return f"under {percent(_NEGLIGIBLE)}" if chance < _NEGLIGIBLE else f"about {percent(chance)}"


def distribution_in_words(problem: Problem) -> str:
    """What the problem says of its responses and blocks, to follow its terms."""
    names = responses_of(problem)
    linked = [(name, link_of(problem, name)) for name in names if link_of(problem, name).bends]
    text = "".join(f", for the {link.scale} of `{name}`" for name, link in linked)
    random = "random " * (problem.block_effects == "random")
    return text + f", in {random}blocks by `{problem.block}`" * bool(problem.block)


def goal_in_words(problem: Problem, quote: str = "") -> str:
    """What a study is to find. `quote` goes around a name or a formula."""
    if problem.question == "feasible":
        return "find a setting that keeps the limits"
    if problem.question == "region":
        return "find all the settings that keep the limits"
    among = f", with the top {problem.top} targets" * (problem.question == "top")
    goal = f"{quote}{problem.objective or problem.response}{quote}"
    within = "" if lacks_epsilon(problem) else f" to within {problem.epsilon:g}"
    return f"{problem.goal} {goal}{within}{among}"


def limit_in_words(limit: Limit) -> str:
    """Such as "haze ≤ 5 %", or "thick from 40 to 42"."""
    ends = f"from {limit.lower:.12g} to {limit.upper:.12g}"
    if math.isinf(limit.lower):
        ends = f"≤ {limit.upper:.12g}"
    elif math.isinf(limit.upper):
        ends = f"≥ {limit.lower:.12g}"
    return f"{limit.name} {ends} {limit.unit or ''}".strip()


def ranges_in_words(space: DesignSpace) -> list[tuple[str, str]]:
    """Each factor with its range, or its one value."""
    texts = (" to ".join(dict.fromkeys(map(shown_cell, ends))) for ends in space.ranges.values())
    factors = space.bands.surface.problem.arms.factors
    return [(f.name, f"{text} {f.unit}".strip()) for f, text in zip(factors, texts, strict=True)]


def effects_in_words(rows: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Each factor with its chance of being active, and its effect."""
    lines = []
    for row in rows:
        chance = f"with a chance of {shown_weight(row['chance_active'])}"
        text = f"active, {chance}" if row["active"] else f"not seen to matter (active {chance})"
        if row["effect"] is not None:
            effect, low, high = shown_figures({**row, "predicted": row["effect"]})
            text += f"; effect {effect} ({low} to {high})"
        if row["curvature"] is not None:
            text += f", curvature {to_scale(row['curvature'], 400 * (row['se'] or 0.0))}"
        lines.append((row["factor"], text))
    return lines


def shown_figures(figures: Mapping[str, Any]) -> list[str]:
    """A prediction and the ends of any interval, to two digits of its width."""
    values = [figures[key] for key in ("predicted", "lower", "upper")]
    size = abs(values[0]) if values[1] is None else 100 * (values[2] - values[1])
    return ["" if value is None else to_scale(value, size) for value in values]


def shown_chance(chance: float) -> str:
    """A chance of being right, which is never rounded up."""
    if not 0.001 <= chance <= 0.999:
        return "over 99.9%" if chance > 0.5 else "under 0.1%"
    return percent(chance, ROUND_FLOOR, 3 if chance > 0.95 else 2)


def to_scale(value: float, size: float) -> str:
    """A number to about a thousandth of `size`."""
    return f"{(round(value, 3 - math.floor(math.log10(size))) if size else value) + 0.0:.12g}"
