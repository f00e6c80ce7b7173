"""The paper's experiments: Figures 1 to 5 and Tables 2 and 3, with the τ* line that it lacks.

Uniform sampling, MVR and PMCA run for 100 rounds with 10 seeds on each of the 45 arcs, under the
paper's prior. PMCA takes normalised steps: see `corrections` for why not those of appendix G.1.
"""

import math
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

if not __package__:
    import _alone  # noqa: F401

import pmca_sdp as pm
from pmca_sdp.drawing import style
from pmca_sdp.numerics.compiled import compiling_at_once
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.problem import Problem
from pmca_sdp.sweeps.figures import best_log_error
from pmca_sdp.sweeps.results import band
from validation.support import drawing, problems
from validation.support.bench import Bench, main
from validation.support.checks import Check, at_least, at_most, reported
from validation.support.runs import simulations

POLICIES = {"PMCA": pm.PMCA(exploration="uniform"), "MVR": "mvr", "uniform": "uniform"}
ROUNDS = 100
TIMES = np.arange(4, ROUNDS + 1, 4)
#: The paper's seconds for one run, with and without evaluation, on its own machine.
TABLES = {"PMCA": (2.6, 1.5), "MVR": (1.3, 0.19), "uniform": (1.2, 0.0086)}


@dataclass(frozen=True, eq=False)
class Panel:
    """One problem's runs. Each policy has log pₜ by seed and time, and Γ*/τ* at the end by seed."""

    title: str
    best: Array
    log_errors: dict[str, Array]
    ratios: dict[str, Array]


def measure(
    bench: Bench, subjects: Mapping[str, Problem], policies: Mapping[str, Any]
) -> list[Panel]:
    """Every policy on every problem."""
    pairs = [(subject, policy) for subject in subjects.values() for policy in policies.values()]
    groups = iter(simulations(bench, pairs, bench.size(10, 5), ROUNDS, checkpoints=TIMES))
    panels = []
    for title, subject in subjects.items():
        tau, runs = problems.solved(subject).tau, {name: next(groups) for name in policies}
        log_errors = {name: np.array([run.log_error for run in runs[name]]) for name in runs}
        ratios = {name: np.array([run.gamma[-1] / tau for run in runs[name]]) for name in runs}
        best = best_log_error(TIMES, subject.noise_sd or 1.0, tau)
        panels.append(Panel(title, best, log_errors, ratios))
    return panels


def compare(panels: list[Panel], baseline: str, least: float) -> list[Check]:
    """PMCA against a baseline at the last round: by design, and by the paper's metric."""
    gains = [np.median(p.ratios[baseline]) / np.median(p.ratios["PMCA"]) for p in panels]
    ahead, behind = [], []
    for panel in panels:
        # A seed gives every policy the same noise, so the runs are compared in pairs.
        lead = band(TIMES, panel.log_errors[baseline] - panel.log_errors["PMCA"])
        if lead.lower[-1] > 0:
            ahead.append(panel.title)
        elif lead.upper[-1] < 0:
            behind.append(panel.title)
    tally = f"{len(ahead)}, {len(panels) - len(ahead) - len(behind)}, {len(behind)}"
    mean, worst = float(np.exp(np.mean(np.log(gains)))), int(np.argmin(gains))
    checks = [
        at_least(f"Γ* of {baseline} over PMCA's, geometric mean", mean, least, ".3f"),
        reported(f"  its least, on {panels[worst].title}", f"{gains[worst]:.3f}"),
        reported("  problems with a lower Γ* than PMCA's", f"{sum(g < 1 for g in gains)}"),
        reported("  log p₁₀₀ at 95%: PMCA ahead, level, behind", tally),
    ]
    return checks + [reported("  behind on", title) for title in behind]


def cpu_times(problem: Problem, policies: Mapping[str, Any], seeds: int) -> list[Check]:
    """Tables 2 and 3: one run's CPU time, with pₜ evaluated at every round and at the last only."""
    checks = []
    for column, (table, marks) in enumerate((("2", range(1, ROUNDS)), ("3", []))):
        for name, policy in policies.items():
            seconds = []
            for seed in range(seeds + 1):
                start = time.process_time()
                with compiling_at_once():
                    pm.simulate(problem, policy=policy, rounds=ROUNDS, seed=seed, checkpoints=marks)
                seconds.append(time.process_time() - start)
            # The first run loads the compiled code.
            measured = f"{np.mean(seconds[1:]):.4f} ({np.std(seconds[1:]):.4f})"
            claim = f"Table {table}: seconds for a run of {name}"
            checks.append(reported(claim, measured, f"paper's arc: {TABLES[name][column]:g}"))
    return checks


def draw_grid(bench: Bench, panels: list[Panel], name: str, title: str, columns: int) -> None:
    """log pₜ by round, with a panel for each problem."""
    rows = math.ceil(len(panels) / columns)
    figure = style.new_figure(max(7.0, 2.6 * columns), 1.2 + 2.1 * rows, title)
    for k, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, k + 1)
        lowest = k >= len(panels) - columns
        style.dress(axes, "round" * lowest, "log pₜ" * (k % columns == 0), panel.title)
        for (label, logs), colour in zip(panel.log_errors.items(), drawing.COLOURS, strict=False):
            drawing.draw_band(axes, band(TIMES, logs), color=colour, label=label)
        axes.plot(TIMES, panel.best, label="optimal design, τ*", **drawing.THEORY)
    style.legend(figure)
    bench.save(figure, name)


def figure_1(bench: Bench, policies: Mapping[str, Any]) -> Check:
    """1/Γ along a half circle. Its lowest point is twice σ² times the error exponent."""
    problem = problems.arc(0.2, 1.0)
    best, angles = pm.solve(problem), np.linspace(0, math.pi, 2000)
    differences = best.zeta - np.column_stack([np.cos(angles), np.sin(angles)])
    figure, (axes,) = drawing.panels(
        "Figure 1: how fast each challenger is ruled out",
        [("challenger's angle, in units of π", "1/Γ", "The lowest point sets the error exponent")],
    )
    lowest = {}
    for name, colour in zip(("PMCA", "MVR"), drawing.COLOURS, strict=False):
        points = pm.simulate(problem, policy=policies[name], rounds=2000, checkpoints=[]).points
        inverse = np.linalg.inv(points.T @ points / len(points))
        spreads = np.einsum("ij,jk,ik->i", differences, inverse, differences)
        rates = (problem.epsilon + differences @ problem.theta) ** 2 / spreads
        axes.semilogy(angles / math.pi, rates, color=colour, label=name)
        lowest[name] = rates.min()
    axes.axhline(1 / best.tau, label="1/τ*", **drawing.THEORY)
    axes.set_ylim(0.3 / best.tau, 40 / best.tau)
    style.legend(figure)
    bench.save(figure, "figure-1")
    return at_least("Figure 1: least 1/Γ of PMCA over MVR's", lowest["PMCA"] / lowest["MVR"], 1.0)


def validate(
    bench: Bench, problem: Problem | None = None, *, policies: Mapping[str, Any] = POLICIES
) -> list[Check]:
    """The paper's comparison, on its arcs or on one problem."""
    seeds = bench.size(10, 2)
    if problem is not None:
        subject, checks = problems.within_reach(problem, problems.solved(problem).tau, 2.0)
        panels = measure(bench, {"the problem": subject}, policies)
        draw_grid(bench, panels, "experiments", "The paper's comparison: means and 95% bands", 1)
        # A baseline may be optimal on one problem, and PMCA's first 100 rounds are not.
        checks += compare(panels, "MVR", 0.8) + compare(panels, "uniform", 0.8)
        return checks + cpu_times(subject, policies, seeds)

    arcs = bench.size(problems.ARCS, problems.FIGURE_2)
    subjects = {f"(a, b) = {pair}": problems.arc(*pair) for pair in arcs}
    panels = measure(bench, subjects, policies)
    chosen = [panels[arcs.index(pair)] for pair in problems.FIGURE_2]
    pages = {2: chosen} | bench.size({3: panels[:18], 4: panels[18:36], 5: panels[36:]}, {})
    for number, page in pages.items():
        title = f"Figure {number}: means and 95% bands"
        draw_grid(bench, page, f"figure-{number}", title, {4: 4, 9: 3, 18: 6}[len(page)])
    worst = max(float(np.median(panel.ratios["PMCA"])) for panel in chosen)
    return [
        figure_1(bench, policies),
        at_most("Figure 2: PMCA's worst median Γ*/τ* at t = 100", worst, 1.08, ".3f"),
        *compare(panels, "MVR", 1.0),
        *compare(panels, "uniform", 1.0),
        *cpu_times(problems.arc(*problems.FIGURE_2[0]), policies, seeds),
    ]


if __name__ == "__main__":
    sys.exit(main({"experiments": validate}))
