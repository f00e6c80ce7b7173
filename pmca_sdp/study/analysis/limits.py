"""How a study's answer stands to its limits. These are estimates, and settings are encoded."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from pmca_sdp.inference.averaged.sampled import Sampled
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.tails import ball_radius
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.questions.limits import BestWithinLimits
from pmca_sdp.questions.specification import End, ends_of
from pmca_sdp.study.joint import Joint

# A setting is known to keep a limit once it is so many standard errors inside.
_CLEAR = 2.0
# Peaks nearer than this, in the set's own coordinates, are one.
_APART, _MOST_PEAKS = 0.1, 5
_DRAWS = 8192
# A smooth surface's price is over this share of the limited response's swing.
_SECANT = 0.02


class Price(NamedTuple):
    """What the fit's best gains for each unit by which an end is relaxed."""

    end: End
    gain: float
    #: The same between the two links' scales.
    rate: float
    #: Whether that is the slope of the best value, and not a jump to the next better setting.
    marginal: bool


def chance_kept(fit: Fit, settings: Array, features: Array | None = None) -> Array:
    """The chance that a response's mean is within its limit at each setting."""
    assert fit.limit is not None
    means, errors, dof = (each(settings, features) for each in (fit.predict, fit.errors, fit.dof))
    low, high = ((end - means) / errors for end in fit.limit._ends)
    # The tail on the far side of the window keeps its digits.
    low, high = np.where(low > 0, (-high, -low), (low, high))
    return np.asarray(stdtr(dof, high) - stdtr(dof, low))


def standings(
    joint: Joint, setting: Array | None, priced: list[Price]
) -> dict[str, dict[str, Any]]:
    """For each limit: its mean at a setting with a 95% interval, its chance, and its price."""
    found, gains = (
        dict[str, dict[str, Any]](),
        {price.end.limit.name: price.gain for price in priced},
    )
    for fit in (fit for fit in joint.fits if fit.limit is not None):
        figures = [np.nan] * 4
        if setting is not None:
            figures = [*fit.interval(setting[None])[:, 0], chance_kept(fit, setting[None])[0]]
        found[fit.name] = dict(
            zip(("predicted", "lower", "upper", "chance_kept"), figures, strict=True)
        )
        found[fit.name] |= {
            "binds": fit.name in gains,
            "price": gains.get(fit.name, 0.0) if _has_a_best(joint) else None,
        }
    return dict(plain(found))


def _has_a_best(joint: Joint) -> bool:
    problem = joint.surface.problem
    return (
        joint.estimable
        and bool(problem.limits)
        and problem.question == "best"
        and not joint.infeasible
    )


def prices(joint: Joint) -> list[Price]:
    """The ends that hold the fit's best setting back."""
    if not _has_a_best(joint):
        return []
    rates = list(_smooth_rates(joint.averaged) if joint.averaged else _rates(joint))
    slope = 1.0
    if rates and joint.fits[0].limit is None:
        slope = float(joint.fits[0].link.slope(joint.fits[0].predict(optima(joint)[:1])[0]))
    return [
        Price(end, rate * slope / float(end.limit._link.slope(end.value)), rate, marginal)
        for end, rate, marginal in rates
    ]


def _rates(joint: Joint) -> Iterator[tuple[End, float, bool]]:
    question = joint.known.question
    assert isinstance(question, BestWithinLimits)
    limits, top = question.specification, question.peaks[:1]
    level, pool = question.goal(top)[0, 0], joint.at_once.pool
    reached, breaches = limits.breaches(top)[0], limits.breaches(pool)
    for k, end in enumerate(limits.ends):
        step, unit = 1e-4 * np.ptp(breaches[:, k]), np.eye(len(limits.ends))[k]
        if step > 0 and reached[k] > -step and limits.targets.geometry.listed is None:
            gains = question.goal(question.climbed(top, step * unit))[:, 0] - level
            # A gain far below the goal's own change over so short a way is only rounding.
            if len(gains) and gains.max() > 1e-8 * np.ptp(question.goal(pool)):
                yield end, float(gains.max()) / step / end.scale, True
                continue
        if _has_levels(joint.surface):
            yield from _jump(end, k, breaches * end.scale, question.goal(pool)[:, 0] - level)


def _smooth_rates(sampled: Sampled) -> Iterator[tuple[End, float, bool]]:
    """By a secant, since a search of the smooth means is too rough for a derivative."""
    (points, views), ends = sampled.pool, ends_of(sampled.surface.problem)
    breaches, (top, level) = -sampled.clearances(views), sampled.best_within(0.0)
    reached = -sampled.clearances(sampled.views(top[None]))[0]
    for k, end in enumerate(ends):
        step, noise = _SECANT * np.ptp(breaches[:, k]), sampled.averages[end.response].typical_noise
        if reached[k] > -step / 4 and sampled.surface.space.targets.geometry.listed is None:
            gain = sampled.best_within(step * np.eye(len(ends))[k])[1] - level
            if gain > 1e-4 * np.ptp(sampled.goal(points, views)):
                yield end, gain / step / noise, True
                continue
        if _has_levels(sampled.surface):
            yield from _jump(end, k, breaches * noise, sampled.goal(points, views) - level)


def _has_levels(surface: Surface) -> bool:
    return surface.space.targets.geometry.listed is not None or bool(
        surface.problem.targets.factors.dials
    )


def _jump(end: End, k: int, breaches: Array, gains: Array) -> Iterator[tuple[End, float, bool]]:
    """Among levels a limit need not be met to bind. Its price is then that of the next step."""
    barred = (gains > 0) & (breaches[:, k] > 0) & ((breaches > 0).sum(axis=1) == 1)
    if barred.any():
        yield end, float(np.max(gains[barred] / breaches[barred, k])), False


def goal_at(joint: Joint, settings: Array) -> Array | None:
    """The goal in the user's sign and units, as known or as fitted; None if there is none."""
    problem = joint.surface.problem
    if problem._objective is not None:
        return np.asarray(problem._objective(settings))
    fit = joint.fits[0]
    return fit.link.mean(fit.predict(settings)) if fit.limit is None else None


def merit(joint: Joint, priced: list[Price], settings: Array) -> Array:
    """The Lagrangian to maximise: the goal, less each binding limit's response at its price."""
    problem, fits = joint.surface.problem, {fit.name: fit for fit in joint.fits}
    values = goal_sign(problem) * (problem._objective or joint.fits[0].predict)(settings)
    for end, _, rate, _ in (price for price in priced if price.marginal):
        values = values - rate * end.sign * fits[end.limit.name].predict(settings)
    return np.asarray(values)


def optima(joint: Joint) -> Array:
    """The fit's local optima within the limits, the best first.

    A list has only its best, and so has a smooth surface.
    """
    geometry = joint.surface.space.targets.geometry
    if not _has_a_best(joint):
        return np.empty((0, joint.surface.problem.arms.terms.dim))
    if joint.averaged is not None:
        return geometry.to_user(joint.averaged.best_within(0.0)[0][None])
    question = joint.known.question
    assert isinstance(question, BestWithinLimits)
    if geometry.listed is not None or joint.surface.problem.targets.factors.dials:
        return geometry.to_user(question.peaks[:1])
    climbed = question.climbed(question.peaks[:40])
    climbed = climbed[np.argsort(-question.goal(climbed)[:, 0], kind="stable")]
    kept = [question.peaks[0]]
    for point in climbed:
        if np.linalg.norm(kept - point, axis=1).min() > _APART:
            kept.append(point)
    return geometry.to_user(np.array(kept[:_MOST_PEAKS]))


def lacks_a_clear_setting(joint: Joint) -> bool:
    """Whether a setting is sought, and none is yet known to keep the limits."""
    if joint.infeasible:
        return True
    problem = joint.surface.problem
    sought = bool(problem.limits) and problem.question != "region"
    return sought and _breaches(joint).max(axis=1).min() > -_CLEAR


def share_kept(joint: Joint) -> float:
    """The share of the targets that keep the limits as fitted: of a list, or of a sample."""
    geometry = joint.surface.space.targets.geometry
    points = geometry.listed
    points = geometry.sample(_DRAWS, np.random.default_rng(0)) if points is None else points
    return float(np.mean(joint.keeps(geometry.to_user(points))))


def nearest_miss(joint: Joint) -> Array:
    """The setting that breaks its worst limit by the least, in units of that response's noise."""
    if (sampled := joint.averaged) is not None:
        point = sampled.climbed(lambda _, views: sampled.clearances(views).min(axis=1))[0]
    else:
        point = joint.at_once.limited.specification.clearest(joint.options)[0]
    return np.asarray(joint.surface.space.targets.geometry.to_user(point[None])[0])


def conflict(joint: Joint, delta: float) -> list[End]:
    """Ends that no setting keeps together, of which none can be left out.

    An end is left out if every setting still breaks another by as many standard errors, or by
    enough for Scheffé's band.
    """
    breaches, dof = _breaches(joint), min(fit.belief.dof for fit in joint.fits)
    enough = min(breaches.max(axis=1).min(), ball_radius(delta, joint.surface.space.rank, dof))
    kept = list(range(breaches.shape[1]))
    for k in np.argsort(breaches.min(axis=0)).tolist():
        others = [j for j in kept if j != k]
        if others and breaches[:, others].max(axis=1).min() >= enough:
            kept = others
    return [ends_of(joint.surface.problem)[k] for k in kept]


def _breaches(joint: Joint) -> Array:
    """How far each target of the pool is beyond each end, in standard errors."""
    targets, found = joint.surface.space.targets, []
    pool = targets.geometry.to_user(joint.pool), targets(joint.pool)
    for end in ends_of(joint.surface.problem):
        means, errors = (
            joint.fits[end.response].predict(*pool),
            joint.fits[end.response].errors(*pool),
        )
        found.append(end.sign * (means - end.value) / np.where(errors > 0, errors, 1.0))
    return np.transpose(found)
