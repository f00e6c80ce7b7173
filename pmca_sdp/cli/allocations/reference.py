"""`pmca reference`: τ* on a fine grid of the set."""

from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import display, options, output, paths, progress
from pmca_sdp.cli.allocations import shared
from pmca_sdp.formats.wording import counted


def reference(
    problem: options.ProblemName,
    size: Annotated[
        int, typer.Option(metavar="N", min=4, help="The most points in the grid.")
    ] = 100_000,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The seed of the grid.")] = 0,
    out: options.Out = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Find tau* on a fine grid, as a check on `solve`.

    The bounds are certified for the grid. For the whole set they are an estimate.
    """
    loaded = shared.load(problem, needs_response=True)
    paths.check_outputs({"--out": out}, paths.problem_files(problem))

    def work() -> "pm.Result":
        return pm.reference(
            loaded, size=size, seed=seed, **options.solving(tol, time_limit, solver)
        )

    result = progress.watched(work, tol)
    if out is not None:
        result.save(out)
    if as_json:
        output.print_json(result.to_dict())
        return
    grid = result.problem
    size_of_grid = counted(len(grid.arms.to_dict()["points"]), "arm")
    if grid.targets is not grid.arms:
        size_of_grid += " and " + counted(len(grid.targets.to_dict()["points"]), "target")
    meaning = "a grid bounds the whole set's τ* from neither side, so for that this is an estimate"
    if loaded.arms.points is not None and loaded.targets.points is not None:
        meaning = "a finite set is its own grid"
    output.print_fields(
        [
            ("τ* of the grid", shared.bounds(grid, result.lower, result.upper)),
            ("Grid", f"{size_of_grid}; {meaning}"),
            *display.status(result),
            *shared.answer(loaded, result._settings),
        ]
    )
    output.say()
    shared.print_weights(result, loaded.arms)
