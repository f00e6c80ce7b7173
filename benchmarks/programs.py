"""Nonconvex quadratic programs on one thread, beside SCIP and the Shor relaxation in CVXPY.

    python -m benchmarks.programs [--only WORDS] [--boxqp FOLDER] [--file FILE] [--no-scip]

FOLDER holds `*.in` files from github.com/sburer/BoxQP_instances (Vandenbussche and Nemhauser,
2005), and files `*values.txt` with a name and an optimum on each line. FILE is a JSON list of
programs, each with its `name`, `arms`, `A`, `maximum` and perhaps `b`.

The exit status is 1 if a gap is missed, an interval leaves out a value that is known to be reached,
or memory passes 2 GB. Run it on an idle machine.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pmca_sdp as pm
from benchmarks import alternatives, instances
from benchmarks.harness import Timing, alone, first, one_thread, show_time
from benchmarks.instances import Program

# The published optima are rounded, and SCIP's points may miss the constraints a little.
_ACCURACY = 1e-5


class Row(NamedTuple):
    """A program, the relative gap to reach within `limit` seconds, and its published optimum."""

    name: str
    program: Program
    tol: float = 1e-6
    limit: float = 60.0
    optimum: float | None = None


def rows(boxqp: Path | None, file: Path | None) -> Iterator[Row]:
    for dim, count in ((10, 3), (20, 2), (20, 5), (20, 10), (40, 10), (100, 2), (100, 10)):
        yield Row(f"{count} ellipsoids, d = {dim}", instances.ellipsoids(dim, count))
    for nodes in (20, 50):
        yield Row(f"max-cut, {nodes} nodes", instances.max_cut(nodes))
    for each in json.loads(file.read_text()) if file else ():
        square = np.array(each["A"], dtype=float)
        program = Program(each["arms"], square, np.array(each.get("b", np.zeros(len(square)))))
        yield Row(each["name"], program, limit=30, optimum=each["maximum"])
    for values in sorted(boxqp.glob("*values.txt"), reverse=True) if boxqp else ():
        for name, optimum in map(str.split, values.read_text().strip().splitlines()):
            yield Row(name, _read_boxqp(values.with_name(f"{name}.in")), optimum=float(optimum))


def _read_boxqp(path: Path) -> Program:
    """The file holds n, c and Q, for the maximum of xᵀQx/2 + cᵀx on the unit box."""
    numbers = np.array(path.read_text().split(), dtype=float)
    n = int(numbers[0])
    arms = {"kind": "box", "dim": n, "lower": 0, "upper": 1}
    return Program(arms, numbers[n + 1 :].reshape(n, n) / 2, numbers[1 : n + 1])


def ours(program: Program, limit: float) -> Timing:
    """From the set's dict, with its preparation. Small programs first load every kernel."""
    box = {"kind": "box", "dim": 14, "lower": 0, "upper": 1}
    for small in (
        instances.ellipsoids(8, 3),
        instances.max_cut(14),
        (box, *instances.objective(14)),
    ):
        pm.maximize_quadratic(*small)
    top, seconds = first(lambda: pm.maximize_quadratic(*program, time_limit=limit))
    return Timing(seconds, top.value, (top.bound - top.value) / abs(top.value))


def shor(program: Program) -> Timing:
    """The relaxation's value as the solver reports it, which certifies nothing."""
    alternatives.shor_by_cvxpy(*_as_tables(instances.ellipsoids(3, 2)))
    bound, seconds = first(partial(alternatives.shor_by_cvxpy, *_as_tables(program)))
    return Timing(seconds, bound)


def scip(program: Program, limit: float) -> Timing:
    from benchmarks.scip import scip_maximum

    tables, start = _as_tables(program), time.perf_counter()
    value, bound = scip_maximum(*tables, limit)
    gap = (bound - value) / abs(value) if 0 < abs(value) < 1e19 > bound else math.inf
    return Timing(time.perf_counter() - start, value, gap)


def _as_tables(program: Program) -> Program:
    """The set as a box under {A, b} tables, with the bounds that its constraints plainly imply."""
    arms, dim = program.arms, len(program.b)
    sides: list[dict[str, Any]] = arms.get("constraints", [])
    lower, upper = (
        np.full(dim, arms.get(*end), float) for end in (("lower", -1e9), ("upper", 1e9))
    )
    if arms["kind"] == "simplex":
        lower, upper = np.zeros(dim), np.ones(dim)
        sides = [*sides, {"b": np.ones(dim), "lower": 1, "upper": 1}]
    if sides == instances.signs(dim):
        return program._replace(arms={"lower": [-1] * dim, "upper": [1] * dim, "signs": True})
    for side in (side for side in sides if "A" in side):
        inverse = np.linalg.inv(side["A"])
        centre = -inverse @ side["b"] / 2
        half = np.sqrt((side["upper"] - centre @ side["b"] / 2) * np.diag(inverse))
        lower, upper = np.maximum(lower, centre - half), np.minimum(upper, centre + half)
    return program._replace(arms={"lower": lower, "upper": upper, "constraints": sides})


def measure(row: Row, with_scip: bool) -> bool:
    """Print a row. True if it closed, in little memory, on an interval that holds what is known."""
    found, relaxed = alone(partial(ours, row.program, row.limit)), alone(partial(shor, row.program))
    bound, known = found.answer + found.gap * abs(found.answer), [row.optimum]
    cells = [row.name, f"{found.answer:.7g}", show_time(found.seconds), f"{found.gap:.0e}"]
    cells += [f"{found.megabytes:.0f}", show_time(relaxed.seconds)]
    cells.append(f"{max(relaxed.answer - found.answer, 0) / abs(found.answer):.1%}")
    if with_scip:
        theirs = alone(partial(scip, row.program, row.limit))
        known.append(theirs.answer)
        gap = "∞" if math.isinf(theirs.gap) else f"{theirs.gap:.1%}"
        cells += [show_time(theirs.seconds), gap]
    room = _ACCURACY * abs(found.answer)
    true = all(value <= bound + room for value in known if value is not None)
    true &= row.optimum is None or found.answer <= row.optimum + room
    cells[3] += ", **missed**" * (found.gap > row.tol) + ", **false**" * (not true)
    print("| " + " | ".join(cells) + " |", flush=True)
    return true and found.gap <= row.tol and found.megabytes < 2000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the rows whose name has these words")
    parser.add_argument("--boxqp", type=Path, metavar="FOLDER")
    parser.add_argument("--file", type=Path)
    parser.add_argument("--no-scip", dest="scip", action="store_false")
    options = parser.parse_args()
    one_thread()
    header = ["Program", "Maximum", "Ours", "Gap", "Peak MB", "Shor", "Its gap"]
    header += ["SCIP", "Its gap"] * options.scip
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    chosen = (row for row in rows(options.boxqp, options.file) if options.only in row.name)
    met = [measure(row, options.scip) for row in chosen]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
