"""Response surfaces whose best is known without the package, and a study with no file."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

import pmca_sdp as pm
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import responses_of
from pmca_sdp.rules.registry import stopping_of
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning.asking import Chooser
from pmca_sdp.study.status import CONFIRM, CONTINUE
from pmca_sdp.study.verdicts import decide

EPSILON, DELTA, CAP = 0.5, 0.05, 2000
SHAPES = ("peak", "edge", "saddle", "near tie")


class Truth:
    """The response 80 + xᵀAx + bᵀx, of one of the four shapes."""

    def __init__(self, dim: int, shape: str, rng: np.random.Generator) -> None:
        turn = np.linalg.qr(rng.standard_normal((dim, dim)))[0]
        curvature, centre = rng.uniform(1, 5, dim), rng.uniform(-0.7, 0.7, dim)
        if shape == "edge":
            centre[0] = rng.choice([-1, 1]) * rng.uniform(1, 1.5)
        if shape == "saddle":
            curvature[0] *= -1
        if shape == "near tie":
            # Two opposite faces each hold a peak, and the lower one just fails to be ε-optimal.
            turn, curvature[0] = np.eye(dim), -curvature[0]
            centre[0] = 1.05 * EPSILON / (4 * curvature[0])
        self.A = -(turn * curvature) @ turn.T
        self.b = -2 * self.A @ centre

    def __call__(self, x: Array) -> Array:
        return np.asarray(80 + np.sum((x @ self.A) * x, axis=-1) + x @ self.b)

    def maximum(self) -> float:
        """The best response on the cube."""
        return 80 + float(cube_maxima(self.A[None], self.b[None])[0])


def cube_maxima(squares: Array, slopes: Array) -> Array:
    """The most of each xᵀAx + bᵀx on [−1, 1]ᵈ: the best stationary point of any face."""
    best = np.full(len(slopes), -math.inf)
    for face in itertools.product((-1.0, 0.0, 1.0), repeat=slopes.shape[1]):
        x, free = np.tile(face, (len(slopes), 1)), np.equal(face, 0)
        pull = slopes / 2 + squares @ np.array(face)
        x[:, free] = np.linalg.solve(squares[:, free][:, :, free], -pull[:, free, None])[..., 0]
        values = np.einsum("ni,nij,nj->n", x, squares, x) + np.sum(slopes * x, axis=1)
        best = np.where(np.abs(x).max(axis=1) <= 1, np.maximum(best, values), best)
    return best


@cache
def box(
    dim: int,
    epsilon: float = EPSILON,
    lower: float = -1.0,
    upper: float = 1.0,
    trusted: bool = True,
) -> Surface:
    """A quadratic model on a cube, with σ unknown."""
    arms = {"kind": "box", "lower": [lower] * dim, "upper": [upper] * dim, "features": "quadratic"}
    return Surface(pm.load_problem({"epsilon": epsilon, "trust_model": trusted, "arms": arms}))


@dataclass(frozen=True)
class Ending:
    """How a study ended, with its last fits."""

    verdict: str
    runs: int
    joint: Joint

    @property
    def best(self) -> Array:
        """The best setting, encoded."""
        best = self.joint.certified
        assert best is not None
        return best


def run_study(
    surface: Surface,
    observe: Callable[[Array], Array],
    stopping: str,
    design: Callable[[Joint], Array] | None = None,
    cap: float = CAP,
    block_effect: Callable[[int], Array] | None = None,
) -> Ending:
    """Ask and tell the default batches until a verdict ends the study, or `cap` runs are made.

    A `design` gives the batches instead. It makes no check runs, and stops when the rule is met.
    `block_effect` draws the effects of so many blocks.
    """
    rule, dim = stopping_of(stopping, surface.problem), surface.problem.arms.terms.dim
    layout = none = Layout.of(np.empty((0, dim)), 0)
    responses = np.empty((0, len(responses_of(surface.problem))))
    with one_thread_if_small(surface.problem.arms):
        while True:
            fit = Joint(surface, layout, responses, Options.start())
            if design is None:
                verdict = decide(fit, rule, DELTA).verdict
            else:
                verdict = "stop" if rule.should_stop(fit.state, DELTA) else CONTINUE
            if verdict not in (CONTINUE, CONFIRM) or len(layout) >= cap:
                return Ending(verdict, len(layout), fit)
            chooser = Chooser(fit, none, None, rule, DELTA)
            runs = design(fit) if design else chooser.choose(None)[0]
            blocks = chooser.blocks_of(len(runs)) + len(np.unique(layout.blocks))
            layout = layout.then(Layout(runs, blocks * bool(surface.problem.block)))
            shifts = (
                0.0 if block_effect is None else block_effect(len(runs))[blocks - blocks[0], None]
            )
            responses = np.vstack([responses, observe(runs).reshape(len(runs), -1) + shifts])


def noisy(mean: Callable[[Array], Array], rng: np.random.Generator) -> Callable[[Array], Array]:
    """The response plus Gaussian noise with σ = 1."""
    return lambda settings: mean(settings) + rng.standard_normal(len(settings))


def runs_to_stop(ending: Ending) -> float:
    """The runs that a study took, which are infinite unless it stopped."""
    return ending.runs if ending.verdict == "stop" else math.inf
