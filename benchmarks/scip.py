"""SCIP as an outside check on the quadratic oracle, and random regions to try both on."""

from typing import Any

import numpy as np
from pyscipopt import Model, quicksum


def scip_maximum(
    arms: dict[str, Any], A: Any, b: Any, time_limit: float = 60.0
) -> tuple[float, float]:
    """SCIP's value and bound for xᵀAx + bᵀx on a box whose constraints are {A, b} tables.

    With `signs`, each variable is −1 or 1, and SCIP gets it as a binary.
    """
    model = Model()
    model.hideOutput()
    model.setParam("limits/time", time_limit)
    model.setParam("limits/gap", 1e-7)
    model.setParam("numerics/feastol", 1e-7)
    x = [model.addVar(lb=lo, ub=hi) for lo, hi in zip(arms["lower"], arms["upper"], strict=True)]
    if arms.get("signs"):
        x = [2 * model.addVar(vtype="B") - 1 for _ in x]

    def quadratic(square: Any, linear: Any) -> Any:
        pairs = [] if square is None else np.argwhere(square)
        terms = [float(square[i][j]) * x[i] * x[j] for i, j in pairs]
        return quicksum(terms + [float(slope) * v for slope, v in zip(linear, x, strict=True)])

    for side in arms.get("constraints", ()):
        value = quadratic(side.get("A"), side["b"])
        if "lower" in side:
            model.addCons(value >= side["lower"])
        if "upper" in side:
            model.addCons(value <= side["upper"])
    level = model.addVar(lb=None)
    model.addCons(level <= quadratic(A, b))
    model.setObjective(level, "maximize")
    model.optimize()
    return model.getPrimalbound(), model.getDualbound()


def random_region(seed: int) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """A box in 2 to 6 dimensions under 1 to 4 constraints that a hidden point meets; A and b."""
    rng = np.random.default_rng(seed)
    dim = 2 + seed % 5
    lower, upper = -rng.uniform(0.5, 2, dim), rng.uniform(0.5, 2, dim)
    inside = rng.uniform(0.6 * lower, 0.6 * upper)
    constraints = []
    for index in range(rng.integers(1, 5)):
        root, slope = rng.normal(size=(dim, dim)), rng.normal(size=dim)
        shape = rng.choice(["linear", "convex", "indefinite"])
        side: dict[str, Any] = {"b": slope}
        if shape != "linear":
            side["A"] = root @ root.T / dim if shape == "convex" else (root + root.T) / 2
        value = float(slope @ inside + (inside @ side["A"] @ inside if "A" in side else 0))
        below, above = value - rng.uniform(0.1, 1), value + rng.uniform(0.1, 1)
        ends = [{"upper": above}, {"lower": below}, {"lower": below, "upper": above}]
        ends += [{"lower": value, "upper": value}] * (index == 0)
        constraints.append(side | ends[rng.integers(len(ends))])
    square = rng.normal(size=(dim, dim))
    arms = {"kind": "box", "lower": lower, "upper": upper, "constraints": constraints}
    return arms, (square + square.T) / 2, rng.normal(size=dim)
