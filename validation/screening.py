"""How often a first batch finds the three factors that matter among twelve.

The budget is 30 runs, and σ = 1. Each study draws its own active factors, and their signs.
"""

import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.models.fit import Fit
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import UNLIMITED
from pmca_sdp.problem.problem import Problem
from pmca_sdp.study.analysis.screening import Screening
from validation.support import drawing
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, reported

FULL_STUDIES, FACTORS, ACTIVE, BUDGET = 200, 12, 3, 30

#: The coefficients of each active factor and of its square, and of one interaction; and the share
#: of studies that must find all three. An effect is the change across a range, which is twice that.
CASES = {
    "coefficients of 3σ": (3.0, 3.0, 0.0, 0.9),
    "effects of 3σ, and a curvature of 3σ": (1.5, 3.0, 0.0, 0.9),
    "effects of 3σ, and a curvature of 1.5σ": (1.5, 1.5, 0.0, 0.9),
    "the same, with an interaction of 1.5σ": (1.5, 1.5, 1.5, 0.9),
    "a curvature of 3σ alone": (0.0, 3.0, 0.0, 0.0),
}


@cache
def first_batch() -> tuple[Surface, Array]:
    """The study's surface, and the settings that it asks for."""
    factors = {f"x{k}": {"lower": -1, "upper": 1} for k in range(FACTORS)}
    problem = {
        "epsilon": 1,
        "budget": BUDGET,
        "arms": {"features": "quadratic", "factors": factors},
    }
    with tempfile.TemporaryDirectory() as folder:
        study = pm.Study.create(Path(folder, "study.db"), problem)
        return Surface(study.problem), study.ask().points


def outcome(name: str, seed: int) -> tuple[bool, int, int]:
    """Whether a study finds all the active factors, how many others it names, and its runs."""
    (slope, square, interaction, _), rng = CASES[name], np.random.default_rng([seed, 28])
    active, signs = rng.choice(FACTORS, ACTIVE, replace=False), rng.choice([-1, 1], (2, ACTIVE))
    surface, settings = first_batch()
    x = settings[:, active]
    means = slope * x @ signs[0] + square * x**2 @ signs[1] + interaction * x[:, 0] * x[:, 1]
    fit = Fit(surface, Layout.of(settings, 0), "response", rng.normal(means), UNLIMITED)
    found = {int(row["factor"][1:]) for row in Screening(fit).rows() if row["active"]}
    return found >= set(active), len(found - set(active)), len(settings)


def validate(bench: Bench, problem: Problem | None = None) -> list[Check]:
    """Each case. A user's problem has no part in this."""
    checks, shares = list[Check](), {}
    for name in bench.size(list(CASES), list(CASES)[:1]):
        count = bench.size(FULL_STUDIES, 1)
        found, others, runs = np.transpose(bench.map(partial(outcome, name), range(count)))
        shares[name] = 100 * found.mean()
        checks += [
            at_least(f"{name}: all found, of {count}", found.mean(), CASES[name][3], ".1%"),
            at_most("  runs", runs.max(), BUDGET),
            reported("  inert factors named, on average", f"{others.mean():.2f}"),
        ]
    figure, (axes,) = drawing.panels(
        "Screening twelve factors", [("studies that find all three, %", "", "")]
    )
    axes.barh(list(shares), list(shares.values()), color=style.BLUE)
    axes.invert_yaxis()
    bench.save(figure, "screening")
    return checks


if __name__ == "__main__":
    sys.exit(main({"screening": validate}))
