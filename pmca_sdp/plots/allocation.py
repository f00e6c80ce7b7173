"""The figure of a design: where it samples, and scores against the best that can be."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pmca_sdp.drawing import style
from pmca_sdp.formats.wording import counted
from pmca_sdp.plots import scales, sets
from pmca_sdp.plots.scene import Contest, Contests, Gains, Scene
from pmca_sdp.problem.problem import asks_for_the_best
from pmca_sdp.results.allocations import PlainResult
from pmca_sdp.results.plans import Aim, PlainPlan
from pmca_sdp.results.records import PlainEvaluation
from pmca_sdp.results.robust import PlainRobustPlan
from pmca_sdp.results.runs import PlainRuns

_SAMPLED = ", on a random sample of the targets"
_OPTIMAL = "the most under an optimal design"


def of_result(result: PlainResult | PlainPlan, ax: Axes | None = None) -> Figure:
    """A solved design. When it is optimal, the highest scores just touch the line."""
    if isinstance(result, PlainPlan):
        name = result.criterion
        gains = Gains(result.problem, result._aim, result.points, result.weights, result._witness)
        title = f"{name}-optimal design: {name} ≈ {result.value:.6g}"
        if result.status != "optimal":
            title = f"Best design found, not proved optimal: {name} ≲ {_number(result.upper)}"
        line = result.lower if name == "G" else 1.0
        return _draw(gains, ax, title + _SAMPLED * result.sampled, line, _OPTIMAL)
    witness = result.witnesses[0]
    hardest = witness.challengers[witness.nu >= 1e-3 * witness.nu.max(initial=0.0)]
    scene = Contest(result.problem, result._settings, result.points, result.weights, hardest)
    if result.status == "optimal":
        return _draw(scene, ax, f"Optimal design: τ* ≈ {result.tau:.6g}", result.lower, "τ*")
    title = f"Best design found, not proved optimal: Γ* ≲ {_number(result.upper)}"
    return _draw(scene, ax, title, result.lower, "lower bound on τ*")


def of_robust(plan: PlainRobustPlan, ax: Axes | None = None) -> Figure:
    """A design for several scenarios, with its efficiency in each beside those of two others."""
    witness = plan._witness
    hardest = witness.challengers[witness.nu >= 1e-3 * witness.nu.max(initial=0.0)]
    title = "Robust design" if plan.status == "optimal" else "Best design found, not proved optimal"
    title += f": efficiency ≳ {plan.efficiencies.min():.1%} in every scenario"
    scene = Contests(plan, plan.points, plan.weights, hardest)
    return _draw(scene, ax, title, beside=partial(_draw_efficiencies, plan))


def _draw_efficiencies(plan: PlainRobustPlan, axes: Axes) -> None:
    places, size = np.arange(1, len(plan.scenarios) + 1), 45 if len(plan.scenarios) < 40 else 10
    axes.scatter(places, plan.efficiencies, size, style.ORANGE, zorder=3, label="this design")
    looks = (style.GREEN, "s"), (style.GREY, "^")
    for (name, values), (colour, marker) in zip(plan.others.items(), looks, strict=False):
        label = name.replace("g-optimal", "G-optimal")
        axes.scatter(places, values, 0.7 * size, colour, marker=marker, label=label)
    style.dress(axes, "scenario", "efficiency", "The scenarios")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(-0.03, 1.03)


def of_runs(runs: PlainRuns, ax: Axes | None = None) -> Figure:
    """Whole runs, against the design that they were rounded from."""
    solved, weights = runs._solved, runs.counts / runs.counts.sum()
    title = f"{counted(int(runs.counts.sum()), 'run')}: efficiency ≳ {runs.efficiency:.1%}"
    if isinstance(solved, PlainPlan):
        gains = Gains(solved.problem, solved._aim, runs.points, weights, None)
        return _draw(gains, ax, title, solved.lower if solved.criterion == "G" else 1.0, _OPTIMAL)
    if isinstance(solved, PlainRobustPlan):
        contests = Contests(solved, runs.points, weights, runs.points[:0])
        return _draw(contests, ax, title, solved.lower, "the least of any design")
    assert isinstance(solved, PlainResult)
    scene = Contest(solved.problem, solved._settings, runs.points, weights, runs.points[:0])
    return _draw(scene, ax, title, solved.lower, "lower bound on τ*")


def of_evaluation(score: PlainEvaluation, ax: Axes | None = None) -> Figure:
    """Any design. Scores above the line show what it neglects."""
    problem, points, weights, c, answer = score._design
    if (name := score.criterion) is not None:
        gains = Gains(problem, Aim.of(name, c, problem), points, weights, None)
        if math.isinf(score.lower):
            return _draw(gains, ax, f"This design cannot estimate all that it must: {name} = ∞")
        title = f"This design: {name} ≲ {_number(score.upper)}, efficiency ≳ {score.efficiency:.1%}"
        line = score.efficiency * score.upper if name == "G" else 1.0
        return _draw(gains, ax, title + _SAMPLED * score.sampled, line, _OPTIMAL)
    assert answer is not None
    assert score.challenger is not None
    scene = Contest(problem, answer, points, weights, score.challenger[None])
    if math.isinf(score.lower):
        task = "rule out some alternatives" if score.event else "tell ζ from some challengers"
        return _draw(scene, ax, f"This design cannot {task}: Γ* = ∞")
    title = f"Γ* ≲ {_number(score.upper)}, efficiency ≳ {score.efficiency:.1%}"
    tau = score.efficiency * score.upper if score.efficiency else 0.0
    return _draw(scene, ax, f"This design: {title}", tau, "lower bound on τ*")


def _number(value: float) -> str:
    return "∞" if math.isinf(value) else f"{value:.6g}"


def _draw(
    scene: Scene,
    ax: Axes | None,
    title: str,
    tau: float = 0.0,
    tau_label: str = "",
    beside: Callable[[Axes], None] | None = None,
) -> Figure:
    """The design's panels, and one of the scores; or in its place, what `beside` draws."""
    dim = scene.problem.arms.dim
    scores = np.append(scene.scores, [*scene.score(scene.hardest), tau])
    top = float(scores[np.isfinite(scores)].max()) or 1.0
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.15, 0.8, 128)))
    colours = ScalarMappable(Normalize(0.0, top), shades)
    factors = scene.problem.arms.factors
    numbers, choices = scales.numbers(factors), scales.choices(factors)
    by_level = len(numbers) == 2 < dim and len(choices) <= scales.MOST_CHOICES and ax is None
    count = len(choices) if by_level else 3 if dim == 3 else 1
    figure, every = style.new_panels(count + 1, title, ax)
    panels, last = every[:-1] or every, every[-1]
    if dim == 1:
        sets.draw_line(panels[0], scene)
    elif dim <= 2 + (ax is None) or by_level:
        for axes, choice in zip(panels, choices * by_level, strict=False):
            sets.draw_plane(axes, scene.only(choice), (numbers[0], numbers[1]), colours)
            axes.set_title(
                scales.caption(factors, choice), loc="left", fontsize="medium", parse_math=False
            )
            if axes is not panels[0]:
                axes.sharex(panels[0])
                axes.sharey(panels[0])
        for axes, pair in zip(panels, ((0, 1), (2, 1), (0, 2)) * (not by_level), strict=False):
            sets.draw_plane(axes, scene, pair, colours)
        shaded = "; grey is an infinite score" if np.isinf(scores).any() else ""
        if np.isfinite(scene.scores).mean() > 0.2:
            shaded = shaded or f", with {scene.noun} shaded by {scene.measure}"
            bar = figure.colorbar(colours, ax=panels[len(panels) > 1], aspect=30)
            bar.ax.tick_params(labelsize="small")
            bar.set_label(f"{scene.noun[:-1]}'s {scene.measure}" * by_level, fontsize="small")
        if not by_level:
            panels[0].set_title(f"The design{shaded}", loc="left", fontsize="medium")
    else:
        sets.draw_parallel(panels[0], scene)
    if ax is None and beside:
        beside(last)
    elif ax is None:
        _draw_scores(last, scene, top)
        if tau > 0:
            last.axhline(tau, color=style.GREEN, linestyle="--", label=tau_label)
    else:
        ax.set_title(title, loc="left", fontsize="medium")
    style.legend(figure, ax)
    return figure


def _draw_scores(axes: Axes, scene: Scene, top: float) -> None:
    """Scores along the set where it is a line or an arc, else against the shortfall or in order."""
    targets, every = scene.problem.targets, np.vstack([scene.targets, scene.hardest, scene.marked])
    if targets.dim == 1:
        x, name = every[:, 0], targets.factors[0].label
        scales.scale(axes, targets.factors[0])
    elif targets.kind == "arc":
        start = targets.to_dict()["start"] - 1e-9
        x = start + (np.arctan2(every[:, 1], every[:, 0]) - start) % math.tau
        name = f"{scene.noun[:-1]}'s angle, in radians"
    elif not isinstance(scene, Contest):
        x = np.argsort(np.argsort(scene.scores)) + 1.0
        name = f"the {len(scene.targets):,} {scene.noun} drawn, in order"
    else:
        x, name = scene.abscissa(every)
        epsilon = (
            scene.problem.epsilon * asks_for_the_best(scene.problem) * (len(scene.marked) == 1)
        )
        if 0 < epsilon < x.max() / 30 and len(x) > sets.FEW_POINTS:
            # The hardest challengers are usually within a few ε of the best.
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(epsilon)), linscale=0.5)
    count, ceiling = len(scene.targets), 1.15 * top
    scores = np.append(scene.scores, scene.score(scene.hardest))
    blind, y = np.isinf(scores), np.minimum(scores, ceiling)
    few = count <= sets.FEW_POINTS
    if few:
        axes.vlines(x[:count], 0, y[:count], color=style.PALE, zorder=1)
    axes.scatter(
        x[:count],
        y[:count],
        45 if few else 5,
        style.BLUE,
        alpha=1.0 if few else 0.35,
        linewidths=0,
        rasterized=not few,
        label=scene.noun + f"' {scene.measure}" * (not scene.has_answer),
    )
    sets.mark_hardest(axes, x[count : len(y)], y[count:])
    sets.mark_answer(axes, scene, x[len(y) :], np.zeros(len(scene.marked)))
    style.dress(axes, name, scene.measure, f"The {scene.noun}")
    axes.set_ylim(-0.06 * top, 1.22 * top if blind.any() else 1.1 * top)
    if blind.any():
        seen = np.any(scores[~blind] > 1e-12)
        ticks = [tick for tick in axes.get_yticks() if 0 <= tick <= top * seen]
        axes.set_yticks([*ticks, ceiling], [*(f"{tick:g}" for tick in ticks), "∞"])
    if np.isnan(scores).all():
        note = "No scores: time ran out before\nζ was proved ε-optimal."
        axes.text(0.5, 0.5, note, transform=axes.transAxes, ha="center")
