"""The local searches of any geometry that is a system of smooth sides."""

import warnings

import numpy as np

from pmca_sdp.numerics.selection import independent
from pmca_sdp.oracles.local.search import local_maxima
from pmca_sdp.oracles.objectives.objective import Objective
from pmca_sdp.oracles.oracle import Loss, Oracle
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.smooth import Smooth


class SmoothOracle(Oracle):
    """Its searches move along the sides."""

    geometry: Smooth

    def climb(self, objective: Objective, starts: Array, options: Options) -> Array:
        return local_maxima(self.geometry.system, objective, starts, options)

    def descend(
        self, loss: Loss, start: Array, tol: float, step: float = 1.0, most: int = 100
    ) -> Array:
        """By SciPy's SLSQP, so feasible only to its accuracy."""
        from scipy.optimize import minimize

        system = self.geometry.system
        equal = np.array(system.equalities, dtype=np.intp).reshape(-1, 2)
        sides, rows = np.delete(system.grams, equal.ravel(), axis=0), system.rows

        def z(move: Array) -> Array:
            return np.append(1.0, start + step * move)

        def scaled_loss(move: Array) -> tuple[float, Array]:
            value, gradient = loss(start + step * move)
            return value, step * gradient

        # SLSQP overruns its workspace if equalities outnumber the variables, and fails on dependent
        # ones. So it gets those whose gradients are independent at the start.
        equalities = system.grams[equal[:, 0]]
        if len(equalities):
            equalities = equalities[independent(equalities[:, 1:] @ z(0 * start))]
        constraints = [
            {
                "type": kind,
                "fun": lambda move, grams=grams: grams @ z(move) @ z(move) / step,
                "jac": lambda move, grams=grams: 2 * grams[:, 1:] @ z(move),
            }
            for kind, grams in (("ineq", sides), ("eq", equalities))
            if len(grams)
        ]
        linear = {"fun": lambda move: rows @ z(move) / step, "jac": lambda _: rows[:, 1:]}
        constraints = [{"type": "ineq", **linear}] * bool(len(rows)) + constraints
        with warnings.catch_warnings(action="ignore"):
            answer = minimize(  # type: ignore[call-overload]
                scaled_loss,
                np.zeros_like(start),
                jac=True,
                method="SLSQP",
                constraints=constraints,
                options={"ftol": tol, "maxiter": most},
            )
        return np.asarray(start + step * np.nan_to_num(answer.x))
