"""What a script is given to work with, and the command line that all of them share."""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.figure import Figure

import pmca_sdp as pm
from pmca_sdp.cli import output
from pmca_sdp.cli.progress import Bar
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.drawing import style
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.problem import Problem, check_asks_for_the_best, true_rewards
from pmca_sdp.sweeps.store import make_folder
from pmca_sdp.sweeps.workers import IN_PROCESS, Workers, local_workers
from validation.support.checks import Check

T = TypeVar("T")

_VERDICTS = {True: "agrees", False: "DISAGREES", None: ""}


@dataclass(frozen=True)
class Bench:
    """The size to work at, the folder for figures, and the workers."""

    out: Path
    small: bool = False
    workers: Workers = IN_PROCESS

    def size(self, full: T, small: T) -> T:
        """One of two values, by the size that was asked for."""
        return small if self.small else full

    def map(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`work` on each item, with the answers in order. Both must be picklable."""
        tasks, answers = list(enumerate(items)), {}
        with Bar("simulating") as bar:
            self.workers.run(
                partial(_numbered, work),
                tasks,
                lambda answer: answers.update([answer]),
                lambda: bar.update("measuring", len(answers) / len(tasks)),
            )
        return [answers[index] for index, _ in tasks]

    def save(self, figure: Figure, name: str) -> None:
        """Write a figure into the folder."""
        make_folder(self.out)
        style.save(figure, self.out / f"{name}.png")


#: A script. Without a problem, it uses the paper's instances.
Script = Callable[[Bench, Problem | None], list[Check]]


def main(scripts: dict[str, Script], arguments: Sequence[str] | None = None) -> int:
    """Run scripts from the command line. The status is 1 if any disagrees, and 2 for bad input."""
    options = _parser(", ".join(scripts)).parse_args(arguments)
    failures, start = [], time.monotonic()
    try:
        problem = None if options.problem is None else pm.load_problem(options.problem)
        if problem is not None:
            if not set(scripts) <= {"questions", "specifications"}:
                check_asks_for_the_best(
                    problem, "every script but questions.py and specifications.py takes"
                )
            true_rewards(problem)
            if problem.noise_sd is None:
                output.note("The problem gives no noise_sd, so noise_sd = 1 is assumed.")
        make_folder(options.out)
        with one_thread(), local_workers(options.jobs) as workers:
            bench = Bench(options.out, options.small, workers)
            for name, script in scripts.items():
                checks = script(bench, problem)
                _print(name, checks)
                failures += [f"{name}: {check.claim}" for check in checks if check.failed]
    except pm.PmcaError as error:
        output.note(f"Error: {error}")
        return ExitStatus.BAD_INPUT
    except KeyboardInterrupt:
        output.note("Interrupted.")
        return ExitStatus.ABORTED
    processor, elapsed = sum(os.times()[:4]), time.monotonic() - start
    output.say(f"Figures are in {options.out}. Took {elapsed:.0f} s, and {processor:.0f} s of CPU.")
    for failure in failures:
        output.say(f"DISAGREES  {failure}")
    if not failures:
        output.say("Every check agrees.")
    return ExitStatus.FAILED_CHECK if failures else ExitStatus.SUCCESS


def _numbered(work: Callable[[Any], T], task: tuple[int, Any]) -> tuple[int, T]:
    return task[0], work(task[1])


def _parser(names: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=f"Hold theory against measurement: {names}.")
    add = parser.add_argument
    add("problem", nargs="?", metavar="PROBLEM", help="a file or catalogue name to check on")
    add("--small", action="store_true", help="run in seconds, on fewer and shorter runs")
    add("--out", type=Path, default=Path("out/validation"), metavar="DIR", help="for the figures")
    add("--jobs", type=int, default=_cores(), metavar="N", help="processes; by default one a core")
    return parser


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _print(name: str, checks: list[Check]) -> None:
    rows = [(name, "theory", "measured", "")]
    rows += [(f"  {c.claim}", c.theory, c.measured, _VERDICTS[c.agrees]) for c in checks]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        output.say("  ".join(map(str.ljust, row, widths)).rstrip())
    output.say()
