"""PMCA, the paper's sampling rule: projected subgradient descent on V, one step a round.

Problem
    Choose each run, without knowing θ, so that the runs' allocation tends to the optimal one.

Method
    Algorithm 1 of Takemori, Umeda and Gopalan. It keeps a distribution π̃ₜ with the matrix Ṽₜ.
    Round t draws from πₜ = (1 − t^−α)·π̃ₜ + t^−α·π_exp, whose exploration keeps Vₜ invertible.
    Then Ṽₜ takes one projected subgradient step on Γ*, under the posterior mean. `projection.py`
    has that step.

Guarantee
    Under `theory_schedule`, the posterior chance of error falls with the best possible exponent
    (Theorem 6.2). The default schedule converges much faster, by measurement and without a proof.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.designs.d_optimal import exploration_design
from pmca_sdp.designs.evaluate import as_design
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.inference.state import State
from pmca_sdp.numerics.caratheodory import reduce_support
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.pools import SdpRoute
from pmca_sdp.oracles.quick import QuickSet, Route
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.arrays import Array, as_choice, as_number
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import SOLVERS
from pmca_sdp.problem.problem import Problem, check_asks_for_the_best
from pmca_sdp.problem.tolerances import TYPED_SETTING
from pmca_sdp.rules.projection import (
    Atoms,
    draw,
    inverse_roots,
    mix,
    project,
    project_on_route,
    step_down,
    subgradient,
)
from pmca_sdp.rules.sampler import SamplingRule, Stream

Schedule = float | Callable[[int], float]

# Above this rank, a ball's support is reduced by decomposition, whose cost is only cubic.
_LARGEST_TABLEAU = 16
# The rows that the atoms have at first.
_ROOM = 64


@dataclass(frozen=True)
class Power:
    """The schedule t ↦ t^exponent. Unlike a lambda, it can be pickled."""

    exponent: float

    def __call__(self, t: int) -> float:
        return float(t**self.exponent)


@dataclass(frozen=True, eq=False, kw_only=True)
class PMCA:
    """Algorithm 1 of the paper. The defaults are the policy "pmca", whose rate is empirical.

    A schedule is a number, or a function of the round t.

    - `alpha`: round t explores with chance t^−alpha.
    - `step`: the schedule ηₜ; by default 1/√t.
    - `normalize`: the c in cₜ = 1/max(c, ‖gₜ‖), as in Proposition D.3; None for cₜ = 1.
    - `projection_steps`: the schedule nₜ, the most Frank–Wolfe steps in a round.
    - `projection_tol`: the schedule of the gap that ends them early. By default they end at a
      gap of 0.1·ηₜ², or after a step shorter than ηₜ·min(1/3, p²/400) at the rank p. That keeps a
      round's cost from growing with t.
    - `regularization`: λ_V.
    - `exploration`: "uniform", or a design (points, weights); by default about the D-optimal one.
    - `whiten`: step where the exploration design's V is the identity, not in the user's units.
    - `method`: "sdp" solves each oracle call as an SDP with `solver`, and ratios by Dinkelbach.
      It needs linear or affine features, and takes no `cost` or `noise_scale`.
    """

    alpha: float = 1.0
    step: Schedule = Power(-0.5)
    normalize: float | None = 0.0
    projection_steps: Schedule = 30
    projection_tol: Schedule | None = None
    regularization: float = 0.0
    exploration: tuple[ArrayLike, ArrayLike] | str | None = None
    whiten: bool = True
    method: str = "auto"
    solver: str = "auto"

    def __post_init__(self) -> None:
        if as_number(self.alpha, "alpha") <= 0:
            raise InputError(f"alpha: must be positive, got {self.alpha:g}")
        for key in ("step", "normalize", "projection_steps", "projection_tol", "regularization"):
            value = getattr(self, key)
            scheduled = key not in ("normalize", "regularization") and callable(value)
            optional = key in ("normalize", "projection_tol") and value is None
            if not scheduled and not optional:
                _at(as_number(value, key), 1, key)
        as_choice(self.method, "method", ("auto", "sdp"))
        as_choice(self.solver, "solver", SOLVERS)

    def start(self, problem: Problem, rng: np.random.Generator) -> SamplingRule:
        """Begin at the exploration distribution."""
        return _Descent(self, problem, rng)


def theory_schedule(alpha: float = 0.1) -> PMCA:
    """Theorem 6.2's schedule, the policy "pmca-theory".

    The proof needs a projection gap of order 1/nₜ, with Σ 1/nₜ finite. It gets that from nₜ steps,
    and so we stop as soon as the gap is that small.
    """
    return PMCA(
        alpha=alpha,
        step=Power(-2 * alpha - 0.5),
        normalize=None,
        projection_steps=Power(1.1),
        projection_tol=Power(-1.1),
        exploration="uniform",
        whiten=False,
    )


def _at(schedule: Schedule, t: int, key: str) -> float:
    if type(schedule) is Power:
        return float(t**schedule.exponent)
    value = as_number(schedule(t), key) if callable(schedule) else float(schedule)
    if value < 0:
        raise InputError(f"{key}: must not be negative, got {value:g}")
    return value


def _exploration(problem: Problem, space: Space, given: Any) -> tuple[Array, Array] | None:
    if given is None:
        return exploration_design(space)
    if isinstance(given, str) and given == "uniform":
        return None
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError('exploration: expected "uniform", or a pair (points, weights)')
    settings, weights = as_design(problem, *given)
    geometry = space.arms.geometry
    points, distances = geometry.locate(problem.arms.factors.encode(settings))
    if distances.max() > TYPED_SETTING + geometry.tolerance:
        where = problem.arms.factors.text(settings[np.argmax(distances)])
        raise InputError(f"exploration: {where} is outside the arms")
    if np.linalg.matrix_rank(space.arms(points[weights > 0]), rtol=1e-7) < space.rank:
        raise InputError("exploration: this design is singular, so it cannot estimate the model")
    return points, weights


class _Descent(SamplingRule):
    """Algorithm 1 at work. The comments give its lines.

    `_current` is Ṽₜ. It is the V of π̃ₜ, which is the first `_count` of `_atoms`. Both are in the
    coordinates change·ψ, in which the steps are taken.
    """

    def __init__(self, config: PMCA, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self._config, self._cost, space = config, problem._cost, self.space
        self._stream = Stream(space, rng, _exploration(problem, space, config.exploration))
        self._routes = None
        if config.method == "sdp":
            if space.arms.degree > 1:
                raise InputError('method: PMCA\'s "sdp" route needs linear or affine features')
            check_asks_for_the_best(problem, 'PMCA\'s "sdp" route finds')
            if space.effort.varies:
                raise InputError('method: PMCA\'s "sdp" route takes no `cost` or `noise_scale`')
            self._routes = [SdpRoute(side, config.solver) for side in (space.arms, space.targets)]
        factor = triangle(self._stream.factor)
        change = np.linalg.inv(factor).T if config.whiten else triangle(space.colour)
        self._change, self._back = np.array(change, order="C"), np.linalg.inv(change)

        # Line 2: start at the exploration distribution.
        explored = np.array(change @ factor.T @ factor @ change.T, order="C")
        self._atoms, self._count = Atoms.start(_ROOM, problem.arms.terms.dim, explored), 1
        self._current = explored.copy()
        #: The chance 1 − t^−α that the latest round drew from π̃ₜ.
        self._share = 0.0

    def propose(self, state: State) -> Array:
        """Take the step that the latest runs call for, and draw from the new mixture."""
        if state.runs:
            self._descend(state, state.runs)
        # Lines 15 and 4.
        self._share = 1 - state.round**-self._config.alpha
        atom = self._drawn_atom()
        return np.array(self._atoms.settings[atom]) if atom else self._stream.draw()

    def moment(self) -> Array:
        mixed = mix(self._current, self._share, self._atoms.explored)
        return np.asarray(self._back.dot(mixed).dot(self._back.T))

    def _drawn_atom(self) -> int:
        """A row of the atoms, with its chance under πₜ. Row 0 is exploration."""
        atoms, count, share, uniform = self._atoms, self._count, self._share, self.rng.random()
        if self._cost is None:
            return draw(atoms.weights, count, uniform / share) if uniform < share else 0
        # The weights are shares of the cost, so a dear arm is drawn less often.
        chances = share * atoms.weights[:count]
        chances[0] = (chances[0] + 1 - share) / self._stream.cost
        chances[1:] /= self._cost(atoms.settings[1:count])
        return draw(chances, count, uniform * chances.sum())

    def _descend(self, state: State, t: int) -> None:
        config, known = self._config, state.whitened
        arms = known.surface.arms.side if self._routes is None else self._routes[0]
        step, share = _at(config.step, t, "step"), 1 - t**-config.alpha

        # Line 6.
        mixed = mix(self._current, share, self._atoms.explored)
        # Lines 8 and 9.
        root, rows = inverse_roots(mixed, self._change)
        direction = self._nearest(known, rows)
        # Line 10.
        if direction.ndim == 1:
            gradient = subgradient(mixed, root, rows, direction, float(config.regularization))
        else:
            # Under limits, the score is a sum over the parts that must move together.
            each = float(config.regularization) / len(direction)
            gradient = np.sum(
                [subgradient(mixed, root, rows, y.copy(), each) for y in direction], 0
            )
        # Line 12.
        normalized, least_norm = config.normalize is not None, float(config.normalize or 0)
        target = step_down(self._current, gradient, step, share, normalized, least_norm)
        # Line 14.
        self._project(arms, target, t, step)

    def _nearest(self, known: Inquiry, rows: Array) -> Array:
        """y(ξ) for the worst challenger to ζ, by the fractional oracle."""
        if self._routes is None:
            return known.nearest(rows)
        alternatives = known.working_alternatives().searchable()
        worst = self._routes[1].argmax(alternatives.score(rows), Goal(1e-5))
        return np.asarray(alternatives.directions(worst[None])[0])

    def _project(self, arms: QuickSet | Route, target: Array, t: int, step: float) -> None:
        config = self._config
        last_step = math.ceil(_at(config.projection_steps, t, "projection_steps"))
        if config.projection_tol is None:
            # By the gap alone, the steps in a round would grow like log t. At a low rank they are
            # cheap, and the projection itself may be far shorter than the step.
            least_gap, least_move = 0.1 * step**2, step * min(1 / 3, len(self._change) ** 2 / 400)
        else:
            least_gap, least_move = _at(config.projection_tol, t, "projection_tol"), 0.0
        kernel: Callable[..., tuple[int, int]] = (
            project if self._routes is None else project_on_route
        )
        next_step, fixed_steps = 0, False
        while next_step < last_step:
            if self._count == len(self._atoms.weights):
                self._make_room()
            self._count, next_step = kernel(
                arms,
                self._change,
                target,
                self._current,
                self._atoms,
                self._count,
                next_step,
                last_step,
                fixed_steps,
                least_gap,
                least_move,
            )

    def _make_room(self) -> None:
        """Reduce the support without changing V. Grow the arrays if that frees under half."""
        old, arms, rank = self._atoms, self.space.arms, self.space.rank
        settings, features, weights = old.settings[1:], old.features[1:], old.weights[1:]
        geometry = arms.geometry
        if (
            geometry.sphere(arms.degree)
            and rank > _LARGEST_TABLEAU
            and not self.space.effort.varies
        ):
            points = geometry.frame.from_user(settings)[0]
            points, weights = geometry.reduce(points, weights, features, arms.degree)
            settings, features = geometry.to_user(points), arms(points) @ self._change.T
        elif len(weights) > rank * (rank + 1) // 2 + 1:
            weights = reduce_support(features, weights)

        used = np.flatnonzero(weights)
        room, count = max(len(old.weights), 2 * len(used) + 2), len(used) + 1
        new = Atoms.start(room, settings.shape[1], old.explored)
        new.settings[1:count], new.features[1:count] = settings[used], features[used]
        new.weights[0], new.weights[1:count] = old.weights[0], weights[used]
        self._atoms, self._count = new, count
        self._current = (
            new.weights[0] * new.explored + (new.features.T * new.weights) @ new.features
        )
