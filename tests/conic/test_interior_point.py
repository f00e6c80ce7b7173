"""Our interior-point method, against eigenvalues, grids and Clarabel."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp

from pmca_sdp.conic import backends, interior
from pmca_sdp.conic.backends import proposals
from pmca_sdp.conic.dual_bound import excess, proves_empty
from pmca_sdp.conic.interior import solve_interior
from pmca_sdp.conic.program import Block, Program
from pmca_sdp.oracles.region.relaxation import Relaxation
from pmca_sdp.problem.options import Options
from pmca_sdp.sets.monomials import hankel, monomials
from pmca_sdp.sets.system import System, box_rows


def ball(dim, sign=1):
    return sign * np.diag([1.0] + [-1.0] * dim)


def relaxed(dim, order, gram, grams=(), rows=None):
    """The relaxation of mᵀ·gram·m on a set in the unit box."""
    rows = np.empty((0, dim + 1)) if rows is None else np.vstack([box_rows(dim), *rows])
    grams = np.reshape(grams, (-1, dim + 1, dim + 1))
    system = System(rows, grams, np.zeros(len(rows)), np.zeros(len(grams)))
    moments, blocks = hankel(dim, order), Relaxation(system, order).blocks
    return Program(moments.T @ gram.ravel(), moments[[0]].toarray()[0], tuple(blocks))


def symmetric(seed, size):
    matrix = np.random.default_rng(seed).normal(size=(size, size))
    return (matrix + matrix.T) / size


def on_a_ball(dim=24):
    """A program whose value is an eigenvalue, and that value."""
    gram = np.pad(symmetric(dim, dim), (1, 0))
    return relaxed(dim, 1, gram, [ball(dim)]), np.linalg.eigvalsh(gram)[-1]


def dense(program):
    """The same program in turned variables, where no entry is zero."""
    size = len(program.normal)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    blocks = tuple(replace(b, rows=sp.csr_array(b.rows @ turn)) for b in program.blocks)
    return Program(program.objective @ turn, program.normal @ turn, blocks)


def bound(program, solution, trace):
    return solution.level + trace * excess(program, solution)


@pytest.mark.parametrize("dim", [1, 5, 24, 40])
def test_the_bound_on_a_ball_is_the_largest_eigenvalue(dim):
    program, top = on_a_ball(dim)
    assert top <= bound(program, solve_interior(program, 1e-8, Options()), 2) <= top + 1e-8


SETS = {
    "ball": ([ball(3)], None, lambda u: (u**2).sum(axis=1) <= 1),
    "sphere": ([ball(3), ball(3, -1)], None, lambda u: abs((u**2).sum(axis=1) - 1) < 1e-12),
    "box": ([], [], lambda u: abs(u).max(axis=1) <= 1),
    "cut ball": ([ball(3)], [[0, 1.0, 0, 0]], lambda u: ((u**2).sum(axis=1) <= 1) & (u[:, 0] >= 0)),
}


@pytest.mark.parametrize("change", [lambda program: program, dense], ids=["sparse", "dense"])
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("seed", range(2))
def test_a_quartics_bound_is_clarabels_and_lies_above_a_grid(seed, name, change):
    (grams, rows, inside), gram = SETS[name], symmetric(seed, 10)
    program = relaxed(3, 2, gram, grams, rows)
    theirs = next(proposals(program, Options(solver="clarabel")))
    program = change(program)
    ours = solve_interior(program, 1e-7, Options())
    assert bound(program, ours, 10) == pytest.approx(theirs.level, abs=1e-6)
    assert program.objective @ ours.point == pytest.approx(theirs.level, abs=1e-6)
    grid = np.array(list(product(np.linspace(-1, 1, 21), repeat=3)))
    m = monomials(grid[inside(grid)], 2)
    assert np.sum(m @ gram * m, axis=1).max() <= bound(program, ours, 10)


def test_equalities_that_repeat_each_other_get_multipliers_of_the_right_sign():
    fixed = Block.of("zero", [[-2.0, 1, 0], [4, -2, 0]])
    circle = Block.of("semidefinite", np.eye(3)[[1, 2, 2, 1]], 2)
    program = Program(np.array([0.0, 3, 1]), np.eye(3)[0], (fixed, circle))
    solution = solve_interior(program, 1e-8, Options())
    assert solution.point == pytest.approx([1, 2, 2])
    paid = sum(b.rows.T @ dual for b, dual in zip(program.blocks, solution.duals, strict=True))
    assert paid == pytest.approx(8 * program.normal - program.objective, abs=1e-7)


@pytest.mark.parametrize(("level", "empty"), [(0.499, False), (0.5, False), (0.501, True)])
def test_only_an_empty_set_is_proved_empty(level, empty):
    half = np.diag([0.25] + [-1.0] * 5)
    program = relaxed(5, 2, symmetric(0, 21), [half], [[-level, 1, 0, 0, 0, 0]])
    assert proves_empty(program, 3.0, Options()) is empty


def test_a_program_with_no_point_gets_no_answer():
    program = relaxed(3, 2, symmetric(0, 10), [ball(3)], [[-2.0, 1, 0, 0]])
    assert solve_interior(program, 1e-5, Options()) is None


@pytest.mark.parametrize("steps", range(1, 12))
def test_an_iterate_short_of_the_optimum_still_gives_a_true_bound(monkeypatch, steps):
    monkeypatch.setattr(interior, "_MOST_STEPS", steps)
    program, top = on_a_ball()
    assert top <= bound(program, solve_interior(program, math.inf, Options()), 2)


@pytest.mark.parametrize("trace", [2, 1e6])
def test_the_answer_is_the_iterate_that_proves_most(trace):
    (program, top), seen = on_a_ball(), []

    def proves(solution):
        seen.append(bound(program, solution, trace))
        return seen[-1]

    answer = solve_interior(program, 1e-8, Options(), proves)
    assert len(seen) > 2
    assert top <= bound(program, answer, trace) == min(seen)


def test_no_step_is_taken_after_the_time_limit(monkeypatch):
    monkeypatch.setattr(interior._Path, "step", lambda path: pytest.fail("It took a step."))
    assert solve_interior(on_a_ball()[0], 1e-8, Options.start(time_limit=0)) is None


@pytest.mark.parametrize(
    ("dim", "options", "ours", "others"),
    [
        (24, Options(), 1, ["CLARABEL", "SCS"]),
        (5, Options(), 0, ["CLARABEL", "SCS"]),
        (24, Options(sdp=True), 0, ["CLARABEL", "SCS"]),
        (24, Options(solver="clarabel"), 0, ["CLARABEL"]),
        (24, Options(solver="scs"), 0, ["SCS"]),
        (24, backends.exactly(Options()), 1, ["CLARABEL"]),
    ],
)
def test_it_goes_first_on_a_large_block_unless_a_route_was_chosen(
    monkeypatch, dim, options, ours, others
):
    asked = []
    monkeypatch.setattr(backends, "_solve", lambda program, name, *_, **__: asked.append(name))
    assert len(list(proposals(on_a_ball(dim)[0], options))) == ours
    assert asked == others


def test_clarabel_steps_in_when_it_falls_short(monkeypatch):
    monkeypatch.setattr(interior, "_MOST_STEPS", 3)
    program, top = on_a_ball()
    assert next(proposals(program, Options())).level == pytest.approx(top, abs=1e-8)
