"""`pmca solve`: τ*, the design that reaches it, and whole runs."""

import math

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.cli.allocations import shared
from pmca_sdp.formats.wording import about, listing, roughly


def solve(
    problem: options.ProblemName,
    method: options.Method = "auto",
    out: options.Out = None,
    runs: options.PlainRuns = None,
    no_repeats: options.NoRepeats = False,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    plot: options.Plot = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Find the best design, with certified bounds on tau*.

    Ctrl-C ends a long solve with the bounds proved so far, and a second one aborts.
    """
    from pmca_sdp.designs.evaluate import uniform_estimate
    from pmca_sdp.designs.whole_runs import check_enough
    from pmca_sdp.problem.options import Options

    outputs = shared.Outputs(out, runs, not no_repeats, sheet, seed, plot)
    loaded = shared.load(problem, needs_response=True)
    outputs.check(loaded, paths.problem_files(problem))

    def work() -> "tuple[pm.Result, pm.Runs | None, float]":
        if runs is not None:
            check_enough(loaded, runs)
        clock = Options.start(tol, options.left_of(time_limit), solver)
        best = pm.solve(loaded, method=method, **shared.first_limits(clock, runs))
        whole = outputs.rounded(best, clock)
        return best, whole, math.nan if as_json else uniform_estimate(best, clock)

    result, whole, uniform = progress.watched(work, tol)
    outputs.write(result, whole)
    if as_json:
        shared.print_json(result, whole)
        return
    _print_result(result, uniform)
    if whole is not None:
        output.say()
        shared.print_runs(loaded, whole, sheet)


def _print_result(result: "pm.Result", uniform: float) -> None:
    problem = result.problem
    effort = "runs needed are" if problem._cost is None else "cost of an answer is"
    fields = [
        ("τ*", shared.bounds(problem, result.lower, result.upper)),
        (
            "Meaning",
            f"how hard the problem is: the {effort} in proportion to τ*",
        ),
        *display.status(result),
        *shared.answer(problem, result._settings),
    ]
    if 0 < result.upper < math.inf:
        fields += _estimates(result, uniform)
    output.print_fields(fields)
    output.say()
    if result.upper == 0:
        plain = problem.question == "best" and not problem.limits
        lacks = "challenger to tell from ζ" if plain else "way for the answer to be wrong"
        output.say(f"No run is needed: the model leaves no {lacks}.")
    else:
        shared.print_weights(result, problem.arms)


def _estimates(result: "pm.Result", uniform: float) -> list[tuple[str, str]]:
    """The gain over uniform sampling, and the runs to plan for. Neither is proved."""
    from pmca_sdp.problem.problem import asks_for_the_best, costs
    from pmca_sdp.rules.forecast import planned_runs, runs_by_design
    from pmca_sdp.rules.registry import stopping_of

    # A wide interval's upper end may be far above what the design really reaches.
    narrow, lines = result.upper <= 1.05 * result.lower, []
    problem, priced = result.problem, result.problem._cost is not None
    if math.isfinite(uniform):
        gain = f"needs about {uniform / result.upper:.3g} times this design's "
        gain += "cost" if priced else "runs"
        lines.append(("Uniform sampling", gain if narrow else f"reaches about {uniform:.4g}"))
    if not asks_for_the_best(problem):
        return [(label, f"{text} (estimate)") for label, text in lines] + _characteristic(result)
    each = (
        float(result.weights @ costs(problem, problem.arms.factors.encode(result.points)))
        if priced
        else 1.0
    )
    count, noise = planned_runs(problem, result.upper / each, delta=0.05), problem.noise_sd
    if (
        problem.stopping in ("sharp", "proved")
        and narrow
        and result.upper > 0
        and count < 1e15
        and not problem._link.bends
    ):
        count = runs_by_design(stopping_of(None, problem), result, 0.05, int(count))
    basis = "assuming noise_sd = 1" if noise is None else f"at noise_sd = {noise:g}"
    basis = "with no more noise than such counts have" if problem._link.counts else basis
    needed = "out of reach" if narrow else "unknown"
    if math.isfinite(count):
        needed = f"{'after' if narrow else 'within'} about {roughly(count)} runs"
        needed += f" that cost {about(count * each)}" * priced
    lines.append(("95% confidence", f"{needed}, {basis}"))
    return [(label, f"{text} (estimate)") for label, text in lines]


def _characteristic(result: "pm.Result") -> list[tuple[str, str]]:
    """The characteristic time 2σ²τ*, and the noises that it assumes."""
    from pmca_sdp.problem.problem import measures_the_goal

    problem = result.problem
    time = about(2 * (problem.noise_sd or 1.0) ** 2 * result.upper)
    unknown = [name for name, limit in problem.limits.items() if limit.noise_sd is None]
    if problem.noise_sd is None and measures_the_goal(problem):
        unknown.insert(0, problem.response)
    each = f"{time} runs" if problem._cost is None else f"cost of {time}"
    assumed = f", assuming noise_sd = 1 for {listing(unknown)}" * bool(unknown)
    return [("In the long run", f"the risk falls by a factor of e with each {each}{assumed}")]
