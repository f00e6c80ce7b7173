"""What the commands on designs share: their inputs, their files, and their tables."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pmca_sdp as pm
from pmca_sdp.cli import display, output, paths
from pmca_sdp.formats.wording import counted, interval, shorten
from pmca_sdp.problem.errors import InputError

if TYPE_CHECKING:
    from pmca_sdp.formats.tables.designs import Design
    from pmca_sdp.formats.tables.reading import ReadOptions
    from pmca_sdp.problem.arrays import Array
    from pmca_sdp.problem.options import Options

    Designed = pm.Result | pm.Plan | pm.RobustPlan

_MOST_PLACES = 10


def load(name: str, needs_response: bool) -> "pm.Problem":
    """A problem, with a warning for whatever was assumed in reading it."""
    from pmca_sdp.formats.problem.loading import load_model, load_problem, notes_of

    problem = (load_problem if needs_response else load_model)(name)
    output.warn(notes_of(problem))
    return problem


def read(
    path: Path, problem: "pm.Problem", reading: "ReadOptions", whole: bool = False
) -> "Design":
    """A table of settings, likewise."""
    from pmca_sdp.formats.tables.designs import read_design
    from pmca_sdp.models.surface import Surface

    table = read_design(path, problem, reading, lambda: Surface(problem).shown_extent, whole)
    output.warn(table.notes)
    return table


@contextmanager
def from_file(path: Path | None, argument: str) -> Iterator[None]:
    """The library names a row by its index in an argument that this user never typed."""
    try:
        yield
    except InputError as error:
        key, _, cause = str(error).partition(": ")
        raise InputError(f"{path}: {cause}") if key.startswith(f"{argument}[") else error from None


def limits(clock: "Options") -> dict[str, Any]:
    """The keywords of a solving call that may take all the time that a command has left."""
    return {"tol": clock.tol, "time_limit": clock.remaining, "solver": clock.solver}


def first_limits(clock: "Options", runs: int | None) -> dict[str, Any]:
    """The same for the solve that comes first, which leaves a third for any whole runs."""
    return limits(clock.share(2 / 3) if runs else clock)


def contrast(text: str | None) -> list[float] | None:
    """The numbers of `--c`."""
    try:
        return None if text is None else [*map(float, text.strip("[] ").replace(",", " ").split())]
    except ValueError:
        raise InputError(
            f"--c: expected numbers such as 1,2,4, got `{shorten(text or '')}`"
        ) from None


@dataclass(frozen=True)
class Outputs:
    """What to make of a result, besides printing it."""

    out: Path | None
    runs: int | None
    repeats: bool
    sheet: Path | None
    seed: int
    plot: Path | None

    def __post_init__(self) -> None:
        if self.sheet is not None and self.runs is None:
            raise InputError("--sheet: needs --runs N, the number of runs to put in it")
        if not self.repeats and self.runs is None:
            raise InputError("--no-repeats: needs --runs N, the number of runs to choose")

    def rounded(self, result: "Designed", clock: "Options") -> "pm.Runs | None":
        """The whole runs, if any were asked for."""
        return result.round(self.runs, repeats=self.repeats, **limits(clock)) if self.runs else None

    def check(self, problem: "pm.Problem", inputs: Iterable[Path]) -> None:
        """Refuse files that could not be written, before the work starts."""
        from pmca_sdp.formats.tables import run_sheets

        paths.check_outputs({"--out": self.out, "--sheet": self.sheet, "--plot": self.plot}, inputs)
        if self.runs is not None and self.sheet is not None:
            run_sheets.check_file(self.sheet, problem, self.runs, "--sheet")
            run_sheets.check_names(problem)

    def write(self, result: "Designed", whole: "pm.Runs | None", made: int = 0) -> None:
        """Write each file. The sheet's runs are numbered after those already `made`."""
        from pmca_sdp.formats.tables import run_sheets

        if self.out is not None:
            result.save(self.out)
        if whole is not None and self.sheet is not None:
            given = whole.points, whole.counts, whole.blocks, result.problem
            header = run_sheets.header(result.problem, blocks=whole.blocks is not None)
            run_sheets.write_sheet(self.sheet, header, run_sheets.shuffled(*given, self.seed, made))
        if self.plot is not None:
            from pmca_sdp.drawing import style

            style.save(result._figure(None), self.plot)


def print_json(result: "Designed", whole: "pm.Runs | None") -> None:
    """Print what `--out` saves, and any whole runs."""
    output.print_json(result.to_dict() | ({"runs": whole} if whole else {}))


def bounds(problem: "pm.Problem", lower: float, upper: float, sampled: bool = False) -> str:
    """A certified value."""
    unit = " per unit of cost" * (problem._cost is not None)
    caveat = " for a random sample of the targets, so an estimate for them all" * sampled
    local = ", for the Gaussian approximation at this θ" * problem._link.bends
    return f"in {interval(lower, upper)}{unit}, certified{caveat}{local}"


def answer(problem: "pm.Problem", settings: "Array") -> list[tuple[str, str]]:
    """The fields that show an answer, and what it does at each limit."""
    from pmca_sdp.problem.problem import limit_reward
    from pmca_sdp.results import regions

    targets, encode = problem.targets, problem.arms.factors.encode
    if problem.question == "top":
        places = enumerate(settings[:_MOST_PLACES], 1)
        shown = [(f"Place {k}", display.setting(targets, x)) for k, x in places]
        more = len(settings) - len(shown)
        return shown + [("And", f"{more:,} more, which --json lists")] * bool(more)
    if problem.question == "region":
        count = ""
        if targets.points is not None:
            kept = regions.keeps(problem, encode(targets.points))
            count = f": {kept.sum():,} of the {counted(len(kept), 'target')}"
        return [("Region", f"where {regions.in_words(*problem.limits.values())}{count}")]
    fields = [("Recommended ζ", display.setting(targets, settings))]
    for limit in problem.limits.values():
        mean = float(limit._link.mean(limit_reward(limit)(encode(settings))))
        fields.append(("Limit", f"{regions.in_words(limit)}; it is {mean:.6g} there"))
    return fields


def print_weights(result: "Designed", arms: "pm.ArmSet") -> None:
    """Print the design, to the digits that matter on these arms."""
    if math.isinf(result.upper):
        output.say("No design was proved to reach a finite value; a longer solve may find one.")
    else:
        weights = [f"{w:.6f}" if w >= 1e-4 else f"{w:.2e}" for w in result.weights]
        display.print_design(arms, result.points, "weight", weights)


def print_runs(problem: "pm.Problem", whole: "pm.Runs", sheet: Path | None, made: int = 0) -> None:
    """Print whole runs, or say where they are."""
    settings = counted(len(set(map(tuple, whole.points))), "setting")
    total = f"{counted(int(whole.counts.sum()), 'run')} at {settings}"
    best = "the best addition's" if made else "the best design's"
    if whole.blocks is not None:
        total, best = (
            f"{total}, in {counted(len(set(whole.blocks)), 'block')}",
            f"{best} with no blocks",
        )
    fields = [
        ("Whole runs", total + f", to add to the {made:,} made" * (made > 0)),
        ("Their efficiency", f"{display.at_least(whole.efficiency)} of {best}, certified"),
    ]
    if sheet is not None:
        output.print_fields([*fields, ("Run sheet", str(sheet))])
        return
    output.print_fields(fields)
    output.say()
    counts = [str(count) for count in whole.counts]
    heading = "runs"
    if whole.blocks is not None:
        heading = f"{problem.block}: runs"
        counts = [
            f"{block + 1}: {count}" for block, count in zip(whole.blocks, counts, strict=True)
        ]
    display.print_design(problem.arms, whole.points, heading, counts, whole="--sheet")
