"""Where a study stands, as figures and in the experimenter's words."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING
from typing import Any

from pmca_sdp.formats.wording import about, percent, roughly, rounded
from pmca_sdp.problem.problem import Problem
from pmca_sdp.study.records import Run
from pmca_sdp.study.reports import Lines

CONTINUE, CONFIRM, STOP = "continue", "confirm", "stop"
REJECTED, TOO_SMALL, SPENT = "model rejected", "region too small", "budget spent"

# No experiment's assumptions hold well enough for a smaller risk to mean anything.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Wording:
    """What a status needs for its text, beyond its own figures."""

    response: str
    epsilon: float
    delta: float
    withdrawn: int
    #: The size on which to round each variable; 0 keeps its digits.
    sizes: tuple[float, ...]
    units: tuple[str, ...]
    #: What the runs that were made cost; their number, unless the problem is `priced`.
    spent: float
    priced: bool
    budget: float | None
    predicted: str
    noise: str
    #: What the rule waits for.
    rule: str
    met: bool
    #: Whether to say that `sharp` is met.
    sharp: bool
    #: What the runs say against a stop, if anything.
    reason: str | None
    #: What holds the best setting back.
    limits: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class PlainStatus(Lines):
    """Where a study stands. What the runs cannot tell yet is None.

    `verdict` says what to do: "continue", "confirm", "stop", "model rejected", "region too small"
    or "budget spent". `stop` says that the rule `stopping` is met, and that no run speaks against
    it; check runs may still be due. The other figures take the model to be right.

    error_lower ≤ P(`best` is not ε-optimal) ≤ error_upper under the posterior, and `error_estimate`
    estimates it. With chance 1 − δ, `best` is within about `shortfall` of the true best.
    `more_runs` forecasts the results still needed, those of pending runs included, and `more_cost`
    is what they cost, if the problem has a `cost`. In `best`, a text level is its name.

    `predicted_lower` and `predicted_upper` are a 95% interval for the mean response at `best`.
    `on_bounds` names the factors that are at their "lower" or "upper" bound there. `region`
    describes where `best` was sought, if that was amended after there were results.
    """

    runs: int
    pending: int
    estimable: bool
    best: dict[str, Any] | None
    predicted: float | None
    noise_sd: float | None
    error_lower: float
    error_upper: float
    stop: bool
    more_runs: int | None
    warnings: tuple[str, ...]
    more_cost: float | None
    verdict: str
    stopping: str
    error_estimate: float | None
    shortfall: float | None
    predicted_lower: float | None
    predicted_upper: float | None
    on_bounds: dict[str, str]
    region: str | None
    _wording: Wording = field(compare=False)
    #: The study's problem and runs, for the figure.
    _about: tuple[Problem, tuple[Run, ...]] = field(compare=False)

    def _lines(self) -> list[tuple[str, str]]:
        words, lines = self._wording, [("Verdict", f"{self.verdict}: {self._reason}")]
        if self.best is not None and self.predicted is not None:
            doubted = ", by the rejected model" * (self.verdict == REJECTED)
            lines += [("Best setting", ", ".join(self._settings) + doubted)]
            lines += [("Predicted", f"{words.response} = {self._predicted}")]
            lines += [("Region", f"{self.region}, as amended")] if self.region else []
            lines += [("At a limit", text) for text in words.limits]
        # A rejected model's figures of confidence would only mislead.
        if self.shortfall is not None and self.verdict != REJECTED:
            lines += [("Risk", self._risk), ("Shortfall", self._short(self.shortfall))]
            met = "met; it asks for" if words.met else "not met; it waits for"
            sharp = ". The rule `sharp` is already met: see `--stopping sharp`" * words.sharp
            lines.append(("Rule", f"`{self.stopping}` is {met} {words.rule}{sharp}"))
        if self.noise_sd is not None:
            lines.append(("Noise", f"standard deviation {self.noise_sd:.3g}, {words.noise}"))
        counts = {"done": self.runs, "pending": self.pending, "withdrawn": words.withdrawn}
        shown = [f"{count:,} {name}" for name, count in counts.items() if count or name == "done"]
        budget = "" if words.budget is None else f", of a budget of {words.budget:,.6g}"
        lines.append(("Runs", ", ".join(shown) + budget * (not words.priced)))
        if words.priced and (words.spent or budget):
            lines.append(("Cost so far", f"{words.spent:,.6g}{budget}"))
        return lines

    @property
    def _reason(self) -> str:
        """What follows the verdict."""
        words = self._wording
        good = self._rival if self.region else "the best"
        if words.epsilon:
            good = f"within {words.epsilon:g} of {self._rival}"
        if words.reason is not None and self.verdict != SPENT:
            return words.reason
        if self.verdict == STOP:
            return f"this setting is {good}, with {percent(1 - words.delta, most=12)} confidence"
        if self.verdict == CONFIRM:
            return "the evidence is enough if the model is right; `ask` gives the runs that test it"
        if not self.estimable:
            return f"the runs do not determine the model{' yet' * (self.verdict == CONTINUE)}"
        if self.verdict == SPENT:
            lacks = (
                "the model is not fully tested" if self.stop else f"it is not shown to be {good}"
            )
            return f"this is the best setting found, but {lacks}"
        if not self.more_runs:
            return f"the setting is not yet shown to be {good}"
        among = ", counting those pending" * bool(self.pending)
        among += f", at a cost of {about(self.more_cost)}" if self.more_cost else ""
        over = words.budget is not None and (
            (self.more_cost or self.more_runs) + words.spent > words.budget
        )
        more = f"about {roughly(self.more_runs)} more run{'s' * (self.more_runs > 1)}"
        return f"{more} should settle it{among} (estimate){', which is over the budget' * over}"

    @property
    def _rival(self) -> str:
        return "the best in the amended region" if self.region else "the best possible"

    @property
    def _settings(self) -> list[str]:
        """Each factor of the best setting, with its value and unit."""
        return [
            f"{name} = {self._factor(k, value)} {self._wording.units[k]}".strip()
            for k, (name, value) in enumerate((self.best or {}).items())
        ]

    @property
    def _predicted(self) -> str:
        """The prediction, with its interval."""
        text = f"{self._response(self.predicted or 0.0)}{self._wording.predicted}"
        if self.predicted_lower is None or self.predicted_upper is None or self.verdict == REJECTED:
            return text
        low, high = self._response(self.predicted_lower), self._response(self.predicted_upper)
        return f"{text} (95% interval for its mean: {low} to {high})"

    def _factor(self, k: int, value: float | str) -> str:
        return value if isinstance(value, str) else to_scale(value, self._wording.sizes[k])

    def _response(self, value: float) -> str:
        """A response to two digits of ε or of its interval, whichever is finer."""
        width = (self.predicted_upper or 0.0) - (self.predicted_lower or 0.0)
        return to_scale(value, 100 * min(self._wording.epsilon or 1.0, width or 1.0))

    @property
    def _risk(self) -> str:
        epsilon, estimate = self._wording.epsilon, self.error_estimate or 0.0
        beaten = "that another setting is better" + f" by over {epsilon:g}" * (epsilon > 0)
        if self.error_upper < _NEGLIGIBLE:
            return f"under {percent(_NEGLIGIBLE)} {beaten}"
        chance = f"about {percent(estimate)}"
        if estimate < _NEGLIGIBLE:
            chance = f"under {percent(_NEGLIGIBLE)}"
        bound = f"; certainly under {percent(self.error_upper, ROUND_CEILING)}"
        return f"{chance} {beaten} (estimate{bound * (self.error_upper < 0.5)})"

    def _short(self, shortfall: float) -> str:
        confidence = percent(1 - self._wording.delta, most=12)
        gap = f"at most {rounded(shortfall, 2, ROUND_CEILING):,.12g} short of {self._rival}"
        return f"{gap if shortfall else 'none'}, with {confidence} confidence (estimate)"


def to_scale(value: float, size: float) -> str:
    """A number to about a thousandth of `size`."""
    return f"{(round(value, 3 - math.floor(math.log10(size))) if size else value) + 0.0:.12g}"
