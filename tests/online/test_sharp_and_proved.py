"""The estimate of the chance of error, and the rules `sharp` and `proved`."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import pmca_sdp as pm
from pmca_sdp.rules.registry import STOPPING


def told(problem, runs, **options):
    learner = pm.Learner(problem, **options)
    for x, y in runs:
        learner.tell(x, y)
    return learner


def basis(count, **keys):
    return {"epsilon": 0.1, "arms": {"kind": "finite", "points": np.eye(count)}, **keys}


def test_independent_arms_have_the_integrated_chance_and_shortfall():
    means = np.array([2.5, 0.5, 0.2, 0.0, -1.0])
    learner = told(basis(5, noise_sd=1), zip(np.eye(5), means, strict=True))
    z = np.linspace(-8, 8, 4001)

    def chance(gap):
        held = stats.norm.cdf(z[:, None] + means[0] + gap - means[1:]).prod(axis=1)
        return 1 - np.sum(held * stats.norm.pdf(z)) * (z[1] - z[0])

    error = learner.error_probability()
    assert error.standard_error < 0.1 * error.estimate
    assert error.estimate == pytest.approx(chance(0.1), abs=3 * error.standard_error)
    assert chance(learner.shortfall(0.02)) == pytest.approx(0.02, rel=0.15)
    assert learner.shortfall(0.4) == 0


def test_before_any_run_nothing_is_claimed():
    learner = pm.Learner(basis(3), stopping="proved")
    assert (learner.error_probability().estimate, learner.shortfall()) == (1, math.inf)
    assert not learner.should_stop()


def radius_on_two_arms(counts, squares, delta):
    """The least half-width of the intervals for a difference, from the formulas in the docs."""
    precision, widths = 1 / (1 / counts[0] + 1 / counts[1]), []
    for j in range(12):
        s = 4.0**j
        # One run of the even design measures the difference with precision 1/4.
        b = 2 * math.log((j + 1) * (j + 2) / delta) + math.log1p(4 * precision / s)
        kept = precision**2 / (precision + s / 4)
        if squares is None:
            widths.append(math.sqrt(b / kept))
            continue
        a, h = s / 2, s / 2 + (sum(counts) - 1) / 2
        start = a * math.log(a) + special.gammaln(h) - special.gammaln(a) - h * math.log(h) + h

        def excess(t, a=a, h=h, b=b, start=start):
            return 2 * start + 2 * h * math.log(t) - 2 * a * t - b

        if excess(h / a) > 0:
            t = optimize.brentq(excess, 1, h / a)
            if (matrix := t * kept - (t - 1) * precision) > 0:
                widths.append(math.sqrt((t - 1) * squares / matrix))
    return min(widths)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("counts", [(10, 10), (40, 16), (300, 500)])
def test_proved_stops_exactly_when_its_interval_clears_epsilon(counts, known):
    width = radius_on_two_arms(counts, None if known else sum(counts), 0.05)
    for share, stops in ((0.995, False), (1.005, True)):
        means = (70 + share * width - 0.1, 70)
        runs = [(np.eye(2)[i], means[i] + (-1) ** k) for i in (0, 1) for k in range(counts[i])]
        problem = basis(2, noise_sd=1 if known else None, stopping="proved")
        assert told(problem, runs).should_stop(0.05) == stops


@pytest.mark.parametrize("name", ["sphere", "lens", "reactor", "targets"])
def test_sharp_is_never_later_than_guarded_and_all_three_are_right(name):
    runs = {
        rule: pm.simulate(name, delta=0.05, stopping=rule, checkpoints=[])
        for rule in ("sharp", "guarded", "proved")
    }
    assert runs["sharp"].stopped_at <= runs["guarded"].stopped_at
    assert runs["proved"].stopped_at is not None
    assert all(run.regret[-1] <= pm.load_problem(name).epsilon for run in runs.values())


def test_the_problem_names_the_rule_and_an_argument_overrides_it():
    problem = pm.load_problem("reactor").to_dict() | {"stopping": "sharp"}
    own, sharp, guarded = (
        pm.simulate(problem, delta=0.05, stopping=rule, checkpoints=[]).stopped_at
        for rule in (None, "sharp", "guarded")
    )
    assert own == sharp < guarded


@pytest.mark.parametrize("rule", STOPPING)
def test_a_problem_can_name_every_rule(rule):
    problem = pm.load_problem(basis(2, stopping=rule))
    assert pm.load_problem(problem.to_dict()).stopping == rule
