"""`pmca maximize` and `pmca minimize`: the certified optimum of a formula."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.formats.wording import interval


class FormulaCommand(TyperCommand):
    """A command whose formula may begin with a minus sign, as `-h*w` does."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Put a space before each such word, so that it is no longer taken for flags."""
        valued = {
            name for each in self.params if not getattr(each, "is_flag", True) for name in each.opts
        }
        spaced = [
            f" {word}" if re.match("-(?!-|h$)", word) and before not in valued else word
            for before, word in zip(["", *args], args, strict=False)
        ]
        return super().parse_args(ctx, spaced)


def command(goal: str) -> Callable[..., None]:
    """The command for "maximize" or for "minimize"."""

    def run(
        arms: Annotated[
            str,
            typer.Argument(
                metavar="ARMS", help="A file of a set or a problem, or a name from `pmca examples`."
            ),
        ],
        formula: Annotated[
            str,
            typer.Argument(
                metavar="FORMULA", help="Of degree up to four, or a ratio of quadratics."
            ),
        ],
        method: Annotated[
            str, typer.Option(metavar="M", help="auto, or sdp for the relaxations in CVXPY.")
        ] = "auto",
        multipliers: Annotated[
            bool, typer.Option("--multipliers", help="Also solve the Lagrange relaxation.")
        ] = False,
        out: options.Out = None,
        as_json: options.Json = False,
        tol: options.Tol = options.TOL,
        time_limit: options.TimeLimit = options.TIME_LIMIT,
        solver: options.Solver = "auto",
    ) -> None:
        declared = pm.arm_set(arms)
        output.warn(declared.notes)
        paths.check_outputs({"--out": out}, paths.problem_files(arms))
        call = pm.maximize if goal == "maximize" else pm.minimize
        found = progress.watched(
            lambda: call(
                formula.strip(), declared, method=method, **options.solving(tol, time_limit, solver)
            ),
            tol,
        )
        if out is not None:
            found.save(out)
        if as_json:
            dual = ("relaxation", "multipliers", "moments") * multipliers
            output.print_json(found.to_dict() | {key: getattr(found, key) for key in dual})
            return
        output.print_fields(
            [
                (found._name.title(), f"in {interval(found.lower, found.upper)}, certified"),
                *display.status(found),
                ("At", display.setting(found._posed.arms, found.point)),
            ]
        )
        if multipliers:
            _print_multipliers(found)

    run.__doc__ = f"""Find the global {goal[:-3]}um of a formula on a set, with a certified bound.

    Ctrl-C ends a long search with the bounds proved so far, and a second one aborts.
    """
    return run


def _print_multipliers(found: "pm.Maximum") -> None:
    output.say()
    if found.multipliers is None:
        output.say("The Lagrange relaxation gives no bound here, so there are no multipliers.")
        return
    ends = sorted([found.value, found.relaxation])
    output.say(f"The Lagrange relaxation alone certifies {interval(*ends)}. Its multipliers:")
    # A solver leaves a little weight on sides that are idle.
    digits = 6 - math.ceil(math.log10(abs(found.multipliers).max(initial=0.0) or 1.0))
    shown = [f"{round(each, digits) + 0.0:.6g}" for each in found.multipliers.tolist()]
    width = max(map(len, shown), default=0)
    for number, constraint in zip(shown, found._posed.arms.constraints, strict=True):
        output.say(f"  {number:>{width}}  {constraint.label}")
