"""How a study's answer stands to its limits. These are estimates, and settings are encoded."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from pmca_sdp.numerics.tails import ball_radius
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.problem import goal_sign
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.limits import BestWithinLimits
from pmca_sdp.questions.specification import End
from pmca_sdp.study.fit import Fit
from pmca_sdp.study.joint import Joint

# A setting is known to keep a limit once it is so many standard errors inside.
_CLEAR = 2.0
# Peaks nearer than this, in the set's own coordinates, are one.
_APART, _MOST_PEAKS = 0.1, 5
_DRAWS = 8192


class Price(NamedTuple):
    """What the fit's best gains for each unit by which an end is relaxed."""

    end: End
    gain: float
    #: Whether that is the slope of the best value, and not a jump to the next better setting.
    marginal: bool


def chance_kept(fit: Fit, means: Array, errors: Array) -> Array:
    """The chance that a response with these means and standard errors is within its limit."""
    assert fit.limit is not None
    low, high = ((end - means) / errors for end in (fit.limit.lower, fit.limit.upper))
    # The tail on the far side of the window keeps its digits.
    low, high = np.where(low > 0, (-high, -low), (low, high))
    return np.asarray(stdtr(fit.belief.dof, high) - stdtr(fit.belief.dof, low))


def single_chance(joint: Joint, settings: Array, features: Array) -> Array:
    """The chance that one new run keeps every limit, with the residuals' correlation.

    With several limits it is counted on Sobol's points, to about 0.002.
    """
    own = [k for k, fit in enumerate(joint.fits) if fit.limit is not None]
    fits = [joint.fits[k] for k in own]
    means = [fit.predict(settings, features) for fit in fits]
    spreads = [np.hypot(fit.errors(settings, features), fit.scatter(settings)) for fit in fits]
    alone = np.min([chance_kept(*each) for each in zip(fits, means, spreads, strict=True)], axis=0)
    if len(fits) == 1 or np.isnan(alone).all():
        return np.asarray(alone)
    from scipy.stats.qmc import Sobol

    root = np.linalg.cholesky(joint.at_once.correlation[np.ix_(own, own)])
    normals = ndtri(Sobol(len(fits), seed=0).random(_DRAWS)) @ root.T
    draws = [stdtrit(fit.belief.dof, ndtr(each)) for fit, each in zip(fits, normals.T, strict=True)]
    counted = np.zeros(len(settings))
    for rows in np.array_split(np.arange(len(settings)), 1 + len(settings) // 500):
        kept = np.ones((len(rows), _DRAWS), dtype=bool)
        for fit, mean, spread, draw in zip(fits, means, spreads, draws, strict=True):
            assert fit.limit is not None
            runs = mean[rows, None] + spread[rows, None] * draw
            kept &= (fit.limit.lower <= runs) & (runs <= fit.limit.upper)
        counted[rows] = kept.mean(axis=1)
    return np.asarray(np.minimum(counted, alone))


def standings(
    joint: Joint, setting: Array | None, priced: list[Price]
) -> dict[str, dict[str, Any]]:
    """For each limit: its mean at a setting with a 95% interval, its chance, and its price."""
    found, gains = {}, {price.end.limit.name: price.gain for price in priced}
    has_goal = joint.estimable and isinstance(joint.known.question, BestWithinLimits)
    for fit in (fit for fit in joint.fits if fit.limit is not None):
        mean = error = np.array([np.nan])
        if setting is not None:
            mean, error = fit.predict(setting[None]), fit.errors(setting[None])
        half = fit.quantile * error[0]
        found[fit.name] = {
            "predicted": mean[0],
            "lower": mean[0] - half,
            "upper": mean[0] + half,
            "chance_kept": chance_kept(fit, mean, error)[0],
            "binds": fit.name in gains,
            "price": gains.get(fit.name, 0.0) if has_goal else None,
        }
    return dict(plain(found))


def prices(joint: Joint) -> list[Price]:
    """The ends that hold the fit's best setting back."""
    if not (joint.estimable and isinstance(question := joint.known.question, BestWithinLimits)):
        return []
    limits, top, found = question.specification, question.peaks[:1], []
    level, pool = question.goal(top)[0, 0], joint.at_once.pool
    reached = limits.breaches(top)[0]
    swings = np.ptp(limits.breaches(pool), axis=0)
    for k, end in enumerate(limits.ends):
        step, unit = 1e-4 * swings[k], np.eye(len(limits.ends))[k]
        if step > 0 and reached[k] > -step and limits.targets.geometry.listed is None:
            gains = question.goal(question.climbed(top, step * unit))[:, 0] - level
            # A gain far below the goal's own change over so short a way is only rounding.
            if len(gains) and gains.max() > 1e-8 * np.ptp(question.goal(pool)):
                found.append(Price(end, float(gains.max()) / step / end.scale, True))
                continue
        found += _jump(question, pool, k, level)
    return found


def _jump(question: BestWithinLimits, pool: Array, k: int, level: float) -> Iterator[Price]:
    """Among levels a limit need not be met to bind. Its price is then that of the next step."""
    limits = question.specification
    if limits.targets.geometry.listed is None and not question.problem.targets.factors.dials:
        return
    breaches, gains = limits.breaches(pool), question.goal(pool)[:, 0] - level
    barred = (gains > 0) & (breaches[:, k] > 0) & ((breaches > 0).sum(axis=1) == 1)
    if barred.any():
        rates = gains[barred] / breaches[barred, k] / limits.ends[k].scale
        yield Price(limits.ends[k], float(rates.max()), False)


def goal_at(joint: Joint, settings: Array) -> Array | None:
    """The goal in the user's sign, as known or as fitted; None if the question has none."""
    problem = joint.surface.problem
    if problem._objective is not None:
        return np.asarray(problem._objective(settings))
    return joint.fits[0].predict(settings) if joint.fits[0].limit is None else None


def merit(joint: Joint, priced: list[Price], settings: Array) -> Array:
    """The Lagrangian to maximise: the goal, less each binding limit's response at its price."""
    goal = goal_at(joint, settings)
    assert goal is not None
    values, fits = goal_sign(joint.surface.problem) * goal, {fit.name: fit for fit in joint.fits}
    for end, gain, _ in (price for price in priced if price.marginal):
        values = values - gain * end.sign * fits[end.limit.name].predict(settings)
    return values


def optima(joint: Joint) -> Array:
    """The fit's local optima within the limits, the best first. A list has only its best."""
    geometry = joint.surface.space.targets.geometry
    if not (joint.estimable and isinstance(question := joint.known.question, BestWithinLimits)):
        return np.empty((0, joint.surface.problem.arms.terms.dim))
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
    return (
        isinstance(joint.known.question, Feasible) and _breaches(joint).max(axis=1).min() > -_CLEAR
    )


def share_kept(joint: Joint) -> float:
    """The share of the targets that keep the limits as fitted: of a list, or of a sample."""
    limits, geometry = joint.at_once.limited.specification, joint.surface.space.targets.geometry
    points = geometry.listed
    points = geometry.sample(_DRAWS, np.random.default_rng(0)) if points is None else points
    return float(np.mean(limits.clearance(points) >= 0))


def nearest_miss(joint: Joint) -> Array:
    """The setting that breaks its worst limit by the least, in units of that response's noise."""
    limits = joint.at_once.limited.specification
    return np.asarray(limits.targets.geometry.to_user(limits.clearest(joint.options)[:1])[0])


def conflict(joint: Joint, delta: float) -> list[End]:
    """Ends that no setting keeps together, of which none can be left out.

    An end is left out if every setting still breaks another by as many standard errors, or by
    enough for Scheffé's band.
    """
    breaches, belief = _breaches(joint), joint.known.belief
    enough = min(breaches.max(axis=1).min(), ball_radius(delta, belief.space.rank, belief.dof))
    kept = list(range(breaches.shape[1]))
    for k in np.argsort(breaches.min(axis=0)).tolist():
        others = [j for j in kept if j != k]
        if others and breaches[:, others].max(axis=1).min() >= enough:
            kept = others
    return [joint.at_once.limited.specification.ends[k] for k in kept]


def _breaches(joint: Joint) -> Array:
    """How far each target of the pool is beyond each end, in standard errors."""
    limits, pool = joint.at_once.limited.specification, joint.at_once.pool
    settings, features = limits.targets.geometry.to_user(pool), limits.targets(pool)
    errors = np.array([fit.errors(settings, features) for fit in joint.fits])
    own = np.transpose([errors[end.response] / end.scale for end in limits.ends])
    return np.asarray(limits.breaches(pool) / np.where(own > 0, own, 1.0))
