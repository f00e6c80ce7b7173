"""What the solvers' multipliers mean, and the bounds rebuilt from them."""

import signal
import threading
from dataclasses import replace
from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pytest
import scs

from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.dual_bound import excess, proves_empty
from pmca_sdp.conic.program import Block, Program
from pmca_sdp.problem.monitor import Monitor, monitored
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import hankel

SOLVERS = ["clarabel", "scs"]


def solved(program, solver="auto"):
    return next(proposals(program, Options.start(solver=solver)))


def on_the_disc(gram, *blocks):
    """The relaxation of zᵀGz on the unit disc. Its trace is at most 2."""
    moments = hankel(2, 1)
    disc = Block.of("nonnegative", np.diag([1.0, -1, -1]).reshape(1, -1) @ moments)
    first = Block.of("semidefinite", moments, 3)
    return Program(moments.T @ gram.ravel(), moments[[0]].toarray()[0], (first, disc, *blocks))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("objective", "block", "level", "dual"),
    [
        ([0, 3], Block.of("zero", [[-2.0, 1]]), 6, [-3]),
        ([0, -3], Block.of("zero", [[-2.0, 1]]), -6, [3]),
        ([0, 3], Block.of("nonnegative", [[2.0, -1], [0, 1]]), 6, [3, 0]),
        ([0, 3, 4], Block.of("second-order", np.eye(3), 3), 5, [5, -3, -4]),
        (
            [0, 1, -2],
            Block.of("second-order", [[1.0, 0, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]], 2),
            3,
            [1, -1, 2, 2],
        ),
        (
            [0, 2],
            Block.of("semidefinite", [[1.0, 0], [0, 1], [0, 1], [1, 0]], 2),
            2,
            [1, -1, -1, 1],
        ),
        (
            [0, 2, -4],
            Block.of("semidefinite", np.eye(3)[[0, 1, 1, 0, 0, 2, 2, 0]], 2),
            6,
            [1, -1, -1, 1, 2, 2, 2, 2],
        ),
    ],
)
def test_the_sign_and_layout_of_each_dual(solver, objective, block, level, dual):
    program = Program(np.array(objective, dtype=float), np.eye(len(objective))[0], (block,))
    solution = solved(program, solver)
    assert solution.level == pytest.approx(level, abs=1e-6)
    assert solution.duals[0] == pytest.approx(dual, abs=1e-4)
    balance = solution.level * program.normal - program.objective
    assert block.rows.T @ solution.duals[0] == pytest.approx(balance, abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_rebuilt_bound_is_tight_and_survives_any_multipliers(solver):
    program = on_the_disc(np.diag([0.0, 1, 3]))
    solution = solved(program, solver)
    assert 3 <= solution.level + 2 * excess(program, solution) <= 3 + 1e-7
    rng = np.random.default_rng(0)
    for size in np.geomspace(1e-12, 1e3, 200):
        duals = tuple(dual + size * rng.normal(size=len(dual)) for dual in solution.duals)
        wrong = replace(solution, level=solution.level - size * rng.random(), duals=duals)
        assert wrong.level + 2 * excess(program, wrong) >= 3


@pytest.mark.parametrize(("level", "empty"), [(0.999, False), (1.0, False), (1.001, True)])
def test_only_an_empty_set_is_proved_empty(level, empty):
    cut = Block.of("nonnegative", np.array([[-level, 1, 0, 0, 0, 0, 0, 0, 0]]) @ hankel(2, 1))
    assert proves_empty(on_the_disc(np.zeros((3, 3)), cut), 2.0, Options()) is empty


class PanicException(BaseException):
    """Clarabel's Rust panics arrive under this name."""


@pytest.mark.parametrize("error", [cp.SolverError, PanicException])
def test_scs_steps_in_when_clarabel_fails(monkeypatch, error):
    real, asked = cp.Problem.solve, []

    def solve(problem, solver, **options):
        asked.append(solver)
        if solver == "CLARABEL":
            raise error
        return real(problem, solver=solver, **options)

    monkeypatch.setattr(cp.Problem, "solve", solve)
    assert solved(on_the_disc(np.diag([0.0, 1, 3]))).level == pytest.approx(3)
    assert asked == ["CLARABEL", "SCS"]


def test_an_interrupt_is_not_a_failure(monkeypatch):
    def solve(problem, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(cp.Problem, "solve", solve)
    with pytest.raises(KeyboardInterrupt):
        solved(on_the_disc(np.eye(3)))


@pytest.fixture
def ctrl_c_in_scs(monkeypatch):
    """Make SCS run until a real signal stops it."""
    real = scs.SCS.solve

    def solve(self, *arguments, **options):
        done = threading.Event()

        def press():
            while not done.wait(0.01):
                signal.raise_signal(signal.SIGINT)

        presser, previous = threading.Thread(target=press), signal.signal(signal.SIGINT, Mock())
        presser.start()
        try:
            return real(self, *arguments, **options)
        finally:
            done.set()
            presser.join()
            signal.signal(signal.SIGINT, previous)

    endless = {"eps_abs": 0, "eps_rel": 0, "max_iters": 10**9, "time_limit_secs": 60}
    monkeypatch.setattr("pmca_sdp.conic.backends._options", lambda *arguments: endless)
    monkeypatch.setattr(scs.SCS, "solve", solve)


def test_ctrl_c_in_scs_is_not_a_failure(ctrl_c_in_scs):
    with pytest.raises(KeyboardInterrupt):
        solved(on_the_disc(np.diag([0.0, 1, 3])), "scs")


def test_ctrl_c_in_scs_lets_a_monitored_call_settle(ctrl_c_in_scs):
    with monitored(Monitor()):
        options = Options.start(solver="scs")
        assert list(proposals(on_the_disc(np.diag([0.0, 1, 3])), options)) == []
    assert options.interrupted


def test_a_large_block_never_goes_to_clarabel(monkeypatch):
    asked = []
    monkeypatch.setattr(cp.Problem, "solve", lambda problem, solver, **_: asked.append(solver))
    block = Block.of("semidefinite", np.eye(120).reshape(-1, 1), 120)
    program = Program(np.ones(1), np.ones(1), (block,))
    assert list(proposals(program, Options.start(solver="clarabel"))) == []
    assert asked == ["SCS"]


@pytest.mark.filterwarnings("error")
def test_a_row_whose_size_overflows_is_dropped_and_leaves_the_others_whole():
    block = Block.of("nonnegative", np.array([[1e200, -1e200], [3.0, 4.0]])).balanced()
    assert block.rows.toarray() == pytest.approx(np.array([[0.0, 0.0], [0.6, 0.8]]))
    assert block.error[0] == 0 < block.error[1] < 1e-12
