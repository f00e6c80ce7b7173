"""`pmca robust`: one design for several values of θ."""

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.cli.allocations import shared
from pmca_sdp.formats.wording import counted, interval

_MOST_ROWS = 20
_NAMES = {"g-optimal": "G-optimal", "plug-in": "plug-in"}


def robust(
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
    """Find one design for all of a problem's scenarios."""
    from pmca_sdp.designs.whole_runs import check_enough
    from pmca_sdp.problem.options import Options

    outputs = shared.Outputs(out, runs, not no_repeats, sheet, seed, plot)
    loaded = shared.load(problem, needs_response=True)
    outputs.check(loaded, paths.problem_files(problem))

    def work() -> "tuple[pm.RobustPlan, pm.Runs | None]":
        if runs is not None:
            check_enough(loaded, runs)
        clock = Options.start(tol, options.left_of(time_limit), solver)
        plan = pm.robust(loaded, method=method, **shared.first_limits(clock, runs))
        return plan, outputs.rounded(plan, clock)

    plan, whole = progress.watched(work, tol)
    outputs.write(plan, whole)
    if as_json:
        shared.print_json(plan, whole)
        return
    _print_plan(plan)
    if whole is not None:
        output.say()
        shared.print_runs(loaded, whole, sheet)


def _print_plan(plan: "pm.RobustPlan") -> None:
    columns = {"this design": plan.efficiencies}
    columns |= {_NAMES.get(name, name): each for name, each in plan.others.items()}
    effort = "runs" if plan.problem._cost is None else "cost"
    worst = [f"{display.at_least(each.min())} for {name}" for name, each in columns.items()]
    output.print_fields(
        [
            ("Worst Γ*/τ*", f"in {interval(plan.lower, plan.upper)}, certified"),
            ("Meaning", f"the most times the {effort} of the true scenario's own best design"),
            *display.status(plan),
            ("Worst efficiency", "; ".join(worst)),
        ]
    )
    output.say()
    shown = sorted(plan.efficiencies.argsort(kind="stable")[:_MOST_ROWS].tolist())
    rows = [
        [
            str(k + 1),
            f"{plan.scenarios[k].tau:.6g}",
            *(f"{int(1e3 * each[k]) / 10:.1f}%" for each in columns.values()),
        ]
        for k in shown
    ]
    output.print_table(["scenario", "τ*", *columns], rows)
    if len(shown) < len(plan.scenarios):
        output.say(f"These are the hardest of {counted(len(plan.scenarios), 'scenario')}.")
    output.say()
    shared.print_weights(plan, plan.problem.arms)
