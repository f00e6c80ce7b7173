"""Random quadratic programs for the oracles' larger routes, each with a search of its own.

That search shares no code with the package. It lists every setting where it can, and otherwise
climbs from many starts with SciPy.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, minimize

KINDS = ("ellipsoids", "box", "polytope", "simplex", "signs", "levels", "indefinite", "ratio")
_STARTS, _FEASIBLE = 30, 1e-9


@dataclass(frozen=True)
class Program:
    """The maximum of xᵀAx + bᵀx, perhaps over 1 + xᵀBx, where each side is within its ends.

    The package is asked in y = shift + scale·x, so that its frame has work to do.
    """

    kind: str
    A: np.ndarray
    b: np.ndarray
    B: np.ndarray | None
    lower: float
    upper: float
    sides: list[dict[str, Any]]
    levels: tuple[float, ...]
    shift: np.ndarray
    scale: np.ndarray

    def value(self, x: np.ndarray) -> np.ndarray:
        """The objective at each row."""
        below = 1.0 if self.B is None else 1 + np.sum(x @ self.B * x, axis=-1)
        return (np.sum(x @ self.A * x, axis=-1) + x @ self.b) / below

    def violation(self, x: np.ndarray) -> np.ndarray:
        """How far each row is from meeting the constraints."""
        misses = [np.max(np.maximum(self.lower - x, x - self.upper), axis=-1)]
        for side in self.sides:
            value = np.sum(x @ side["A"] * x, axis=-1) + x @ side["b"]
            misses += [side.get("lower", -np.inf) - value, value - side["upper"]]
        if self.levels:
            misses.append(np.abs(x[..., None] - self.levels).min(axis=-1).max(axis=-1))
        return np.max(misses, axis=0)

    def searched(self) -> float:
        """The best value that the search finds at a feasible point."""
        dim = len(self.b)
        if self.levels:
            points = np.array(list(product(self.levels, repeat=dim)))
        else:
            starts = np.random.default_rng(0).uniform(self.lower, self.upper, (_STARTS, dim))
            points = np.array([self._climbed(start) for start in starts])
        return float(self.value(points[self.violation(points) <= _FEASIBLE]).max(initial=-np.inf))

    def _climbed(self, start: np.ndarray) -> np.ndarray:
        constraints = [
            NonlinearConstraint(
                lambda x, s=side: x @ s["A"] @ x + s["b"] @ x,
                side.get("lower", -np.inf),
                side["upper"],
                lambda x, s=side: 2 * s["A"] @ x + s["b"],
            )
            for side in self.sides
        ]
        keys = {"bounds": Bounds(self.lower, self.upper), "constraints": constraints, "tol": 1e-12}
        return minimize(lambda x: -self.value(x), start, method="SLSQP", **keys).x

    def posed(self) -> tuple[Any, dict[str, Any]]:
        """The objective and the set, in y."""

        def in_y(A: np.ndarray, b: np.ndarray, c: float = 0.0) -> dict[str, Any]:
            A, b = A / np.outer(self.scale, self.scale), b / self.scale
            c += self.shift @ A @ self.shift - b @ self.shift
            return {"A": A, "b": b - 2 * A @ self.shift, "c": c}

        objective = in_y(self.A, self.b)
        if self.B is not None:
            objective = {"numerator": objective, "denominator": in_y(self.B, 0 * self.b, 1.0)}
        sides: list[Any] = [side | in_y(side["A"], side["b"]) for side in self.sides]
        if self.kind == "signs":
            sides += [f"x{k + 1}^2 == 1" for k in range(len(self.b))]
        if self.kind == "levels":
            factors = {f"x{k + 1}": {"levels": list(self.levels)} for k in range(len(self.b))}
            return objective, {"factors": factors, "constraints": sides}
        if self.kind in ("ellipsoids", "ratio", "signs"):
            return objective, {"kind": "region", "dim": len(self.b), "constraints": sides}
        lower, upper = (self.shift + self.scale * end for end in (self.lower, self.upper))
        return objective, {"kind": "box", "lower": lower, "upper": upper, "constraints": sides}


def program(seed: int) -> Program:
    """A program of each kind in turn. The origin, or the middle of the box, meets every side."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    fewest, most = {"signs": (15, 18), "levels": (10, 12), "indefinite": (4, 9)}.get(kind, (6, 19))
    dim = int(rng.integers(fewest, most))

    def symmetric() -> np.ndarray:
        half = rng.normal(size=(dim, dim)).round(2)
        return half + half.T

    def definite() -> np.ndarray:
        root = rng.normal(size=(dim, dim)).round(1)
        return (root @ root.T + 2 * np.eye(dim)) / 16

    def side(A: np.ndarray, upper: float) -> dict[str, Any]:
        return {"A": A, "b": rng.normal(size=dim).round(1) / 2, "upper": upper}

    flat, count = np.zeros((dim, dim)), int(rng.integers(1, 6))
    lower, upper, levels, sides = -1.0, 1.0, (), []
    if kind in ("ellipsoids", "ratio"):
        # These ellipsoids lie well inside the box, which only the search is given.
        lower, upper, sides = -30.0, 30.0, [side(definite(), 1.0) for _ in range(count + 1)]
    elif kind == "indefinite":
        sides = [side(symmetric(), 1.0) for _ in range(count // 2 + 1)]
    elif kind == "simplex":
        lower, sides = 0.0, [{"A": flat, "b": np.ones(dim), "lower": 1.0, "upper": 1.0}]
    elif kind != "box":
        levels = {"signs": (-1.0, 1.0), "levels": (-1.0, 0.25, 1.0)}.get(kind, ())
        sides = [side(flat, 0.975) for _ in range(count // 2 if levels else count)]
    # Powers of two keep the data in y exact.
    moved = not levels and rng.random() < 0.5
    scale = 2.0 ** (rng.integers(-10, 11, dim) * moved)
    shift = scale * rng.integers(-8, 9, dim) * moved
    below = definite() if kind == "ratio" else None
    top = symmetric(), rng.normal(size=dim).round(2)
    return Program(kind, *top, below, lower, upper, sides, levels, shift, scale)
