"""A search for a setting that refutes a result, on the problem as typed and in its own units.

Unlike the certificate it takes nothing from the prepared sets, so a fault in preparing them cannot
hide from both. Finding nothing proves nothing.
"""

import math
from collections.abc import Iterator

import numpy as np

from pmca_sdp.numerics.rounding import power_of_two, rounding_bound
from pmca_sdp.problem.algebra.functions import Quartic
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import costs, goal_sign, noise_scales, true_reward
from pmca_sdp.problem.tolerances import BLUR
from pmca_sdp.results.allocations import PlainResult
from pmca_sdp.results.plans import PlainPlan
from pmca_sdp.results.records import Witness
from pmca_sdp.sets.typed.probing import Probe, misses, probes

_MOST_FEATURES = 300


def counterexamples(result: PlainResult, options: Options) -> Iterator[str]:
    """Reasons why the result is false, each with a setting that shows it."""
    problem, stated = result.problem, (w.challengers for w in result.witnesses if len(w.nu))
    plain = _Rivalry(result, np.vstack([result._settings, *stated]))
    yield from plain.strays()
    if len(problem.arms.terms) > _MOST_FEATURES:
        return
    with np.errstate(all="ignore"):
        found = [
            reason
            for probe in probes(problem.targets, result._settings, options)
            for reason in plain.rivals(probe)
        ]
        own = [
            w for w in result.witnesses if np.array_equal(w.zeta, result._settings) and len(w.nu)
        ]
        if own and result.lower > 0:
            for probe in probes(problem.arms, result.points[0], options):
                found += plain.lower_bound_violations(own[-1], probe)
    yield from found


def against_plan(plan: PlainPlan, dual_value: float, options: Options) -> Iterator[str]:
    """The same for a plan, whose witness has at most this `dual_value`."""
    problem, witness = plan.problem, plan._witness
    found: list[str] = []
    plain = _Plain(plan, witness.challengers)
    yield from plain.strays()
    if len(problem.arms.terms) > _MOST_FEATURES:
        return
    with np.errstate(all="ignore"):
        for center in witness.challengers[:1]:
            for probe in probes(problem.targets, center, options):
                found += plain.beyond(
                    plain.lengths(probe.settings, probe.setting_error, None) ** 2, probe
                )
        for probe in probes(problem.arms, plan.points[0], options) if plan.lower > 0 else ():
            found += plain.cheap(witness, dual_value, probe)
    yield from found


class _Plain:
    """A result's claims, straight from their definitions. Each doubt counts in its favour."""

    def __init__(self, result: PlainResult | PlainPlan, targets: Array) -> None:
        """`targets` are those that the result names."""
        self.result, self.targets, problem = result, targets, result.problem
        self.terms, self.show = problem.arms.terms, problem.arms.factors.describe
        every = np.vstack([result.points, targets])
        extent, sizes = np.ptp(every, axis=0), np.abs(every).max(axis=0)
        #: How far the result's own settings may be from those that it means.
        self.setting_error = np.zeros(len(extent))
        if problem.arms.points is None or problem.targets.points is None:
            self.setting_error = BLUR * extent + 1e-13 * (sizes + extent.max())

    def strays(self) -> Iterator[str]:
        """The result's own settings that are outside their sets."""
        problem = self.result.problem
        for declared, points in (
            (problem.arms, self.result.points),
            (problem.targets, self.targets),
        ):
            for point in (
                points[misses(declared, points, self.setting_error)] if len(points) else ()
            ):
                yield f"{self.show(point)} breaks a constraint of the {declared._key}"

    def beyond(self, scores: Array, probe: Probe) -> Iterator[str]:
        """Targets that score more than the upper bound."""
        scores, upper = np.nan_to_num(scores), self.result.upper
        if scores[row := int(np.argmax(scores))] > upper * (1 + BLUR) and probe.holds(row):
            yield (
                f"the design does not reach {upper:.10g}: the challenger "
                f"{self.show(probe.settings[row])} scores at least {scores[row]:.6g}"
            )

    def cheap(self, witness: Witness, dual_value: float, probe: Probe) -> Iterator[str]:
        """Arms whose price is so high that this dual value cannot prove the lower bound."""
        h, origin = witness._centred
        arms, errors = self._features(probe.settings, probe.setting_error, origin)
        images = np.maximum(np.abs(arms @ h.T) - errors @ np.abs(h).T, 0.0)
        problem = self.result.problem
        efforts = costs(problem, probe.settings) * noise_scales(problem, probe.settings) ** 2
        if (link := problem._link).counts:
            efforts /= (
                float(link.trials) * link.slope(true_reward(problem)(probe.settings)) * (1 - BLUR)
            )
        efforts *= 1 + self._slip(probe.settings, probe.setting_error)
        proved = dual_value * efforts / (images**2 @ witness.nu)
        row = int(np.argmin(np.nan_to_num(proved, nan=math.inf)))
        if proved[row] * (1 + BLUR) < self.result.lower and probe.holds(row):
            yield (
                f"the witness proves at most {proved[row]:.6g}, not {self.result.lower:.10g}, as "
                f"the arm {self.show(probe.settings[row])} shows"
            )

    def lengths(self, rivals: Array, setting_error: Array, zeta: Array | None) -> Array:
        """A lower bound on each ‖ζ − ξ‖ in the norm of V⁻¹: |g·(ζ − ξ)| / √(gᵀVg), for a good g.

        With no ζ, it is the length of ξ's own features.
        """
        result = self.result
        center = np.where(self.terms.shiftable, result.points[0] if zeta is None else zeta, 0.0)
        design, design_errors = self._features(result.points, self.setting_error, center)
        anchor, error = (
            (0.0, 0.0) if zeta is None else self._features(zeta[None], self.setting_error, center)
        )
        rivals, errors = self._features(rivals, setting_error, center)
        shares = result.weights / (result.weights @ costs(result.problem, result.points))
        shares *= 1 + self._slip(result.points, self.setting_error).max()
        differences = anchor - rivals
        root = (np.sqrt(shares) / noise_scales(result.problem, result.points))[:, None]
        scale = power_of_two(np.abs(np.vstack([design, differences])).max(axis=0))
        _, values, axes = np.linalg.svd(root * design / scale, len(design) < design.shape[1])
        squares = np.pad(values, (0, len(axes) - len(values))) ** 2
        g = (differences / scale) @ axes.T / (squares + 1e-12 * squares[0] + 1e-100) @ axes / scale
        tops = np.abs(np.sum(g * differences, axis=1)) - np.sum(np.abs(g) * (errors + error), 1)
        bottoms = root * (np.abs(design @ g.T) + design_errors @ np.abs(g).T)
        return np.asarray(np.maximum(tops, 0.0) / np.linalg.norm(bottoms, axis=0))

    def _slip(self, points: Array, setting_error: Array) -> Array:
        """The share by which the cost, and the square of the noise scale, can be off at each."""
        problem, slip = self.result.problem, np.zeros(len(points))
        for function in (problem._cost, problem._noise_scale):
            if isinstance(function, Quadratic | Quartic):
                rounding = rounding_bound(points.shape[1]) * function.magnitude(points)
                slip += (
                    4
                    * (function.change(points, setting_error) + rounding)
                    / np.abs(function(points))
                )
        return slip

    def _features(
        self, points: Array, setting_error: Array, center: Array | float = 0.0
    ) -> tuple[Array, Array]:
        """φ of each setting less `center`, and how far each entry can be off."""
        shifted = points - center
        sizes = self.terms(np.abs(shifted))
        widest = self.terms(np.abs(shifted) + setting_error + rounding_bound(0) * np.abs(points))
        return self.terms(shifted), widest - sizes + rounding_bound(sizes.shape[1]) * sizes


class _Rivalry(_Plain):
    """The claims about τ*."""

    result: PlainResult

    def rivals(self, probe: Probe) -> Iterator[str]:
        """Targets that beat ζ by more than ε, or that score more than the upper bound."""
        result, rivals = self.result, probe.settings
        roots, doubts = self._denominators(rivals, probe.setting_error)
        if roots[row := int(np.argmin(roots + doubts))] < -doubts[row] and probe.holds(row):
            yield f"ζ is not ε-optimal: {self.show(rivals[row])} beats it by more than ε"
        lengths = self.lengths(rivals, probe.setting_error, result._settings)
        yield from self.beyond((lengths / (roots + doubts)) ** 2, probe)

    def lower_bound_violations(self, witness: Witness, probe: Probe) -> Iterator[str]:
        """Arms that refute the witness's lower bound."""
        h, origin = witness._centred
        rivals, errors = self._features(witness.challengers, self.setting_error, origin)
        zeta, error = self._features(witness.zeta[None], self.setting_error, origin)
        tops = np.abs(np.sum(h * (zeta - rivals), axis=1))
        tops += np.sum(np.abs(h) * (errors + error), axis=1)
        roots, doubts = self._denominators(witness.challengers, self.setting_error)
        if np.all(roots > doubts):
            yield from self.cheap(witness, (witness.nu @ (tops / (roots - doubts))) ** 2, probe)

    def _denominators(self, rivals: Array, setting_error: Array) -> tuple[Array, Array]:
        """ε + θ·(ζ − ξ) for each rival, and how far that can be off."""
        problem, reward, zeta = (
            self.result.problem,
            true_reward(self.result.problem),
            self.result._settings,
        )
        rounding = rounding_bound(len(zeta)) * (reward.magnitude(rivals) + reward.magnitude(zeta))
        return (
            problem.epsilon + goal_sign(problem) * (reward(zeta) - reward(rivals)),
            rounding
            + reward.change(rivals, setting_error)
            + reward.change(zeta, self.setting_error),
        )
