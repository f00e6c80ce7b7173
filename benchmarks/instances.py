"""The seeded problems that the benchmarks share."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def ellipsoid(dim: int, cut: bool = False) -> dict[str, Any]:
    """An off-centre ellipsoid with a dense matrix; with `cut`, a cap of it."""
    rng = np.random.default_rng(dim)
    root = rng.standard_normal((dim, dim))
    center = rng.standard_normal(dim) / math.sqrt(dim)
    matrix = root @ root.T / dim + 0.2 * np.eye(dim)
    arms: dict[str, Any] = {"kind": "ellipsoid", "matrix": matrix, "center": center}
    if cut:
        normal = rng.standard_normal(dim) / math.sqrt(dim)
        arms["constraints"] = [{"b": normal, "lower": float(normal @ center) + 0.3}]
    return arms


def objective(dim: int) -> tuple[Array, Array]:
    """An indefinite quadratic."""
    rng = np.random.default_rng(dim + 1)
    square = rng.standard_normal((dim, dim))
    return (square + square.T) / 2, rng.standard_normal(dim)


def with_response(arms: dict[str, Any], dim: int) -> dict[str, Any]:
    """A problem on these arms, with a unit θ."""
    theta = np.random.default_rng(dim + 2).standard_normal(dim)
    return {"epsilon": 0.05, "noise_sd": 0.1, "theta": theta / np.linalg.norm(theta), "arms": arms}


def cloud(count: int, dim: int) -> dict[str, Any]:
    """A problem on random arms of about unit length."""
    points = np.random.default_rng(count).standard_normal((count, dim)) / math.sqrt(dim)
    return with_response({"kind": "finite", "points": points}, dim)


def threshold(count: int, dim: int) -> dict[str, Any]:
    """Which arms of that cloud have a response of at most 0.2."""
    best = cloud(count, dim)
    limits = {"y": {"theta": best["theta"], "upper": 0.2}}
    return {
        "question": "region",
        "epsilon": best["epsilon"],
        "limits": limits,
        "arms": best["arms"],
    }


def limited(dim: int, with_limit: bool) -> dict[str, Any]:
    """A yield with its peak inside a cube, and an impurity whose limit cuts that peak off."""
    rng, names = np.random.default_rng(0), [f"x{k + 1}" for k in range(dim)]

    def quadratic(level: float, slopes: Any, squares: Any, products: Any) -> str:
        terms = [
            f"{rng.uniform(*slopes):.2f}*{x} + {rng.uniform(*squares):.2f}*{x}^2" for x in names
        ]
        terms += [f"{rng.uniform(*products):.2f}*{x}*{z}" for x, z in combinations(names, 2)]
        return " + ".join([str(level), *terms])

    table = {
        "epsilon": 0.5,
        "reward": quadratic(80, (2, 4), (-3, -2), (-0.5, 0.5)),
        "arms": cube(dim),
    }
    impurity = {"reward": quadratic(1.5, (0.5, 1), (0.1, 0.3), (-0.1, 0.2)), "upper": 2}
    return table | ({"limits": {"impurity": impurity | {"noise_sd": 0.15}}} if with_limit else {})


def specified(dim: int, with_limits: bool) -> dict[str, Any]:
    """The same with two more limits, of which one is a window that binds too."""
    table = limited(dim, with_limits)
    hardness = {"reward": "9 - 3*x1 + 1.5*x2 - x1^2", "lower": 8.5, "upper": 12, "noise_sd": 0.4}
    haze = {"reward": f"2 + 2*x{dim}^2 - x1", "upper": 4, "noise_sd": 0.3}
    more = {"hardness": hardness, "haze": haze}
    return table | ({"limits": table["limits"] | more} if with_limits else {})


SURFACE = {
    "epsilon": 0.1,
    "reward": "0.4*x1 - 0.9*x2 + 0.5*x3 - 2*x1^2 - 0.6*x1*x2 - x2^2 + 0.4*x2*x3 - 1.5*x3^2",
    "arms": {"kind": "box", "lower": [-1] * 3, "upper": [1] * 3, "features": "quadratic"},
}


def process(steps: int | None) -> tuple[dict[str, Any], Callable[[Array], Array]]:
    """A study's problem in five factors, and its true response.

    With `steps`, three factors have so many steps, and the others are 3 catalysts and 2 solvents.
    """
    factors: dict[str, Any] = {name: {"lower": -1, "upper": 1} for name in "abcde"}
    if steps:
        factors = {name: factors[name] | {"step": 2 / steps} for name in "abc"}
        factors["catalyst"] = {"levels": ["Pd", "Ni", "Cu"]}
        factors["solvent"] = {"levels": ["water", "ethanol"]}

    def truth(x: Array) -> Array:
        a, b, c, d, e = (x - [0, 0, 0, 1, 0.5] if steps else x).T
        bowl = 3 * (a - 0.3) ** 2 + 2 * (b + 0.4) ** 2 + 4 * c**2 + 2 * (d - 0.2) ** 2
        return np.asarray(80 - bowl + a * b + 0.5 * c * d + 1.5 * e - e**2)

    return {"epsilon": 0.5, "arms": {"factors": factors, "features": "quadratic"}}, truth


def cube(dim: int, *constraints: str) -> dict[str, Any]:
    """A quadratic on [−1, 1] in each factor."""
    box = {"kind": "box", "dim": dim, "lower": -1, "upper": 1}
    return box | {"features": "quadratic", "constraints": list(constraints)}


#: A quadratic on a mixture of five, with bounds and a limit on two together.
BLEND = {
    "features": "quadratic",
    "mixture": {"components": ["a", "b", "c", "d", "e"]},
    "factors": {
        "a": {"lower": 0.1, "upper": 0.5},
        "b": {"lower": 0.05, "upper": 0.4},
        "c": {"upper": 0.3},
        "d": {"lower": 0.1, "upper": 0.6},
        "e": {"upper": 0.2},
    },
    "constraints": ["a + b <= 0.7"],
}


def mixture(*bounds: tuple[float, float]) -> dict[str, Any]:
    """A quadratic on a mixture whose components have these bounds."""
    factors = {f"c{k}": {"lower": low, "upper": high} for k, (low, high) in enumerate(bounds, 1)}
    return {"features": "quadratic", "mixture": {"components": list(factors)}, "factors": factors}


#: Eight components, of which four may only be traces.
NARROW_BLEND = mixture(
    (0.08, 0.4),
    (0.05, 0.45),
    (0, 0.12),
    (0, 0.08),
    (0.12, 0.55),
    (0.04, 0.25),
    (0, 0.06),
    (0, 0.04),
)
FAR_QUARTIC = {
    "factors": {"x": {"lower": 10_000, "upper": 10_001}},
    "features": ["1", "x", "x^2", "x^3", "x^4"],
}


def categories(count: int, levels: int) -> dict[str, Any]:
    """The main effects of so many factors, each with so many named levels."""
    names = [f"level {k}" for k in range(levels)]
    return {"features": "affine", "factors": {f"f{k}": {"levels": names} for k in range(count)}}


def _in_a_ball(dim: int, *constraints: Any) -> dict[str, Any]:
    theta = np.random.default_rng(1).standard_normal(dim).round(2)
    arms = {"kind": "ball", "dim": dim, "constraints": list(constraints)}
    return {"epsilon": 0.05, "theta": theta, "arms": arms}


def two_ellipsoids(dim: int) -> dict[str, Any]:
    """The unit ball within an off-centre ellipsoid that is longer on some axes."""
    return _in_a_ball(dim, {"A": np.diag(np.linspace(0.3, 3, dim)), "b": [0.1] * dim, "upper": 1})


def two_cuts(dim: int) -> dict[str, Any]:
    """The unit ball under two linear constraints."""
    return _in_a_ball(dim, "x1 + x2 <= 0.5", "x3 - x1 <= 0.3")


def either_or() -> dict[str, Any]:
    """A mixture of six, which has only one of two ingredients, and one of two others."""
    reward = "60 - 0.02*(i1 - 25)^2 - 0.015*(i2 - 10)^2 - 0.03*(c - 35)^2 - 0.02*(a - 20)^2"
    sums = ["i1 + i2 + c + a + p1 + p2 == 100", "i1 + i2 >= 15", "p1 + p2 >= 2"]
    arms = {
        "kind": "box",
        "variables": ["i1", "i2", "c", "a", "p1", "p2"],
        "lower": [0, 0, 15, 5, 0, 0],
        "upper": [55, 55, 55, 40, 5, 5],
        "constraints": [*sums, "i1*i2 == 0", "p1*p2 == 0"],
        "features": "quadratic",
    }
    return {"epsilon": 0.5, "reward": f"{reward} + 0.4*p1 + 0.3*p2 - 0.05*p1^2", "arms": arms}


def pooling() -> tuple[dict[str, Any], Array]:
    """Haverly's (1978) first pooling problem, and its profit, whose maximum is 400."""
    x, y, a, b, direct_x, direct_y, sulphur, pool_x, pool_y = np.eye(9)

    def blend(flow: Array, rest: Array) -> dict[str, Any]:
        return {"A": (np.outer(sulphur, flow) + np.outer(flow, sulphur)) / 2, "b": rest}

    balances = (pool_x + pool_y - a - b, x - direct_x - pool_x, y - direct_y - pool_y)
    constraints = [
        *({"b": row, "lower": 0, "upper": 0} for row in balances),
        blend(pool_x, 2 * direct_x - 2.5 * x) | {"upper": 0},
        blend(pool_y, 2 * direct_y - 1.5 * y) | {"upper": 0},
        blend(pool_x + pool_y, -3 * a - b) | {"lower": 0, "upper": 0},
    ]
    arms = {"kind": "box", "lower": [0] * 9, "upper": [100, 200] + [500] * 7}
    profit = 9 * x + 15 * y - 6 * a - 16 * b - 10 * (direct_x + direct_y)
    return arms | {"constraints": constraints}, profit


def bowl(kind: str, dim: int) -> dict[str, Any]:
    """A quadratic with a peak inside the box or the ball."""
    rng = np.random.default_rng(dim)
    terms = zip(rng.uniform(1, 3, dim), rng.uniform(-0.3, 0.3, dim), strict=True)
    squares = [f"{size:.2f}*(x{k} - {at:.2f})^2" for k, (size, at) in enumerate(terms, 1)]
    arms = cube(dim) if kind == "box" else {"kind": "ball", "dim": dim, "features": "quadratic"}
    return {"epsilon": 0.1, "reward": " - ".join(["0.5*x1*x2", *squares]), "arms": arms}


def directions(count: int, dim: int) -> dict[str, Any]:
    """`cloud` with every arm of length one, so that far more of them come near a tie."""
    problem = cloud(count, dim)
    problem["arms"]["points"] /= np.linalg.norm(problem["arms"]["points"], axis=1, keepdims=True)
    return problem


class Program(NamedTuple):
    """The maximum of xᵀAx + bᵀx on a set."""

    arms: dict[str, Any]
    A: Array
    b: Array


def ellipsoids(dim: int, count: int, seed: int = 3) -> Program:
    """An indefinite quadratic where random ellipsoids meet. Each holds the origin."""
    rng = np.random.default_rng(seed)

    def side() -> dict[str, Any]:
        root = rng.normal(size=(dim, dim))
        matrix = root @ root.T / dim + np.eye(dim) / 10
        return {"A": matrix.round(4), "b": rng.normal(0, 0.3, dim).round(4), "upper": 1}

    arms = {"kind": "region", "dim": dim, "constraints": [side() for _ in range(count)]}
    square = rng.normal(size=(dim, dim))
    return Program(arms, (square + square.T).round(3), rng.normal(size=dim).round(3))


def on_ellipsoids(dim: int, count: int) -> dict[str, Any]:
    """A problem on that set, whose θ is the direction of the linear part."""
    arms, _, slope = ellipsoids(dim, count)
    return {"epsilon": 0.1, "theta": slope / np.linalg.norm(slope), "arms": arms}


def signs(dim: int) -> list[str]:
    """The constraints that make each variable −1 or 1."""
    return [f"x{k}^2 == 1" for k in range(1, dim + 1)]


def max_cut(nodes: int, seed: int = 1) -> Program:
    """The edges between the two signs, in a graph that has each edge with probability one half."""
    upper = np.triu(np.random.default_rng(seed).random((nodes, nodes)) < 0.5, 1)
    adjacency = (upper | upper.T).astype(float)
    laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
    arms = {"kind": "region", "dim": nodes, "constraints": signs(nodes)}
    return Program(arms, laplacian / 4, np.zeros(nodes))


def two_balls(dim: int) -> dict[str, Any]:
    """The lens where two unit balls meet, whose centres are 0.8 apart."""
    sides = [{"A": np.eye(dim), "b": b * np.eye(dim)[0], "upper": 0.84} for b in (-0.8, 0.8)]
    return {"kind": "region", "dim": dim, "constraints": sides}
