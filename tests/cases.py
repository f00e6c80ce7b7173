"""Problems whose answers are known from outside this package: closed forms, papers, fine grids."""

import csv
import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class Case:
    """A problem, τ* for its greedy ζ, and the relative accuracy of that value."""

    name: str
    problem: dict[str, Any]
    tau: float
    rtol: float = 2e-6


def arc(best: float, stop: float, epsilon: float = 0.01) -> dict[str, Any]:
    """The paper's arc from 0 to stop·π, with θ at the angle best·π."""
    return {
        "epsilon": epsilon,
        "theta": [math.cos(best * math.pi), math.sin(best * math.pi)],
        "arms": {"kind": "arc", "start": 0.0, "stop": stop * math.pi},
    }


def sphere(dim: int, epsilon: float) -> dict[str, Any]:
    """The unit sphere, with θ along the first axis."""
    theta = np.eye(dim)[0].tolist()
    return {"epsilon": epsilon, "theta": theta, "arms": {"kind": "sphere", "dim": dim}}


def finite(points: Any, theta: Any, epsilon: float, **keys: Any) -> dict[str, Any]:
    """A problem on listed arms."""
    arms = {"kind": "finite", "points": points}
    return {"epsilon": epsilon, "theta": theta, "arms": arms, **keys}


def basis(dim: int, best: float, rest: float) -> Case:
    """Independent arms with one gap Δ, where τ* = (1 + √(dim − 1))²/Δ²."""
    problem = finite(np.eye(dim).tolist(), [best] + [rest] * (dim - 1), 0.0)
    return Case(f"basis-{dim}", problem, (1 + math.sqrt(dim - 1)) ** 2 / (best - rest) ** 2)


def _arcs() -> list[Case]:
    with open(DATA / "arcs.csv", newline="") as file:
        rows = [[float(entry) for entry in row] for row in list(csv.reader(file))[1:]]
    return [Case(f"arc-{best:g}-{stop:g}", arc(best, stop), tau) for best, stop, tau in rows]


def _stored() -> list[Case]:
    cases = []
    for name, problem in json.loads((DATA / "allocations.json").read_text()).items():
        tau, rtol = problem.pop("tau"), problem.pop("rtol")
        cases.append(Case(name, problem, tau, rtol))
    return cases


#: The paper's 45 arcs and one whose best arm is an end, each solved on 100,001 angles.
ARCS = _arcs()

SPHERES = [
    Case(f"sphere-{dim}-{epsilon:g}", sphere(dim, epsilon), tau)
    for dim, taus in {
        2: (57.28208233, 500707.3564),
        3: (109.9353283, 1000999.999),
        10: (469.317143, 4502119.569),
        100: (4995.70177, 49507011.37),
    }.items()
    for epsilon, tau in zip((0.01, 1e-6), taus, strict=True)
]

#: Every case, by name.
CASES = {
    case.name: case
    for case in (*ARCS, *SPHERES, basis(3, 0.9, 0.5), basis(10, 1.0, 0.5), *_stored())
}

#: The weights of "soare-0.1" in table 2 of Degenne, Ménard, Shang and Valko (2020).
SOARE_WEIGHTS = [0.047599, 0.952354, 4.7e-05]

_PENTAGON = np.eye(5) + np.roll(np.eye(5), 2, axis=0) + np.roll(np.eye(5), 3, axis=0)

#: A set, A, b and the maximum of xᵀAx + bᵀx, which the plain relaxation overestimates. The first
#: three are from Burer and Anstreicher (2013), and the cube is from Burer and Letchford.
GAPS = {
    "two-ellipses": (
        {"kind": "ball", "dim": 2, "constraints": ["1.5*x1^2 + 0.5*x2^2 <= 1"]},
        [[4, -1], [-1, 2]],
        [-1, -1],
        4.0,
    ),
    "two-discs": (
        {"kind": "ball", "dim": 2, "radius": 2, "constraints": ["(x1 - 2)^2 + x2^2 <= 1"]},
        [[1, 0], [0, -1]],
        [-2, 0],
        0.0,
    ),
    "ball-two-cuts": (
        {"kind": "ball", "dim": 3, "constraints": ["x1 <= 0", "x1 + 1.2*x2 >= -0.5"]},
        [[-2, -3, -12], [-3, 19, -6], [-12, -6, 0]],
        [-14, -14, -9],
        12.94204,
    ),
    "cube": (
        {"kind": "box", "lower": [0, 0, 0], "upper": 1},
        [[-2.25, -3, -3], [-3, 0, -0.5], [-3, -0.5, 1]],
        [3, 1, 0],
        1.0,
    ),
    "pentagon": ({"kind": "simplex", "dim": 5}, -_PENTAGON, np.zeros(5), -0.5),
}


def shape(kind: str, dim: int, *constraints: Any, **keys: Any) -> dict[str, Any]:
    """An [arms] table of a kind that takes `dim`."""
    return {"kind": kind, "dim": dim, "constraints": list(constraints), **keys}


def region(dim: int, *constraints: Any, **keys: Any) -> dict[str, Any]:
    """An [arms] table of constraints alone."""
    return shape("region", dim, *constraints, **keys)


def box(lower: Any, upper: Any, *constraints: Any, **keys: Any) -> dict[str, Any]:
    """An [arms] table for a box."""
    return {"kind": "box", "lower": lower, "upper": upper, "constraints": list(constraints), **keys}


def on(arms: dict[str, Any], response: Any, epsilon: float = 0.05, **keys: Any) -> dict[str, Any]:
    """A problem whose response is θ or a formula."""
    key = "reward" if isinstance(response, str) else "theta"
    return {"epsilon": epsilon, key: response, "arms": arms, **keys}


def plain_gamma(
    theta: Any, epsilon: float, zeta: Any, arms: Any, weights: Any, rivals: Any
) -> float:
    """Γ* over listed challengers, straight from its definition. All points are features."""
    differences = np.asarray(zeta) - rivals
    y = differences / (epsilon + differences @ theta)[:, None]
    information = (np.transpose(arms) * weights) @ arms
    return float(np.sum(y * np.linalg.solve(information, y.T).T, axis=1).max())


def expand(features: str, points: Any) -> Any:
    """A preset's features, written out apart from the package's."""
    x = np.asarray(points, dtype=float)
    n, columns = x.shape[-1], list(np.moveaxis(x, -1, 0))
    products = [
        columns[i] * columns[j]
        for i in range(n)
        for j in range(i + (features == "interactions"), n)
    ]
    triples = [a * b * c for a, b, c in itertools.combinations_with_replacement(columns, 3)]
    extra = products * (features not in ("linear", "affine")) + triples * (features == "cubic")
    return np.stack([np.ones(x.shape[:-1])] * (features != "linear") + columns + extra, axis=-1)


def least_delta(chance, spare):
    """The δ at which the guard's limit is this chance, after so many runs beyond the rank."""
    delta = plain = chance * (1 + math.log(spare)) ** 3 / 2
    for _ in range(50):
        delta = plain * math.sqrt(max(1, math.log(delta) / math.log(0.05)))
    return delta
