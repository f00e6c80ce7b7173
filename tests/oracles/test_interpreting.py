"""A kernel gives the same bits whether it is interpreted or compiled."""

import ast
import inspect
import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import pmca_sdp as pm
from pmca_sdp.numerics import blas
from tests.oracles.both_forms import bits, compared, kernels


def test_every_kernel_gives_the_same_bits_in_both_forms():
    rng = np.random.default_rng(0)
    sphere = {"arms": {"kind": "sphere", "dim": 6}, "theta": rng.normal(size=6), "epsilon": 0.1}
    with compared(lambda call: call & (call - 1) == 0) as (counts, faults):
        for name in ("arc", "cap", "lens", "reactor", "impurity"):
            pm.solve(name, tol=1e-3)
        for problem in ("arc", "finite", "reactor", sphere):
            pm.simulate(problem, rounds=40, seed=1)
        pm.simulate("reactor", rounds=12, recommendation="best", checkpoints=[])
        arms = pm.load_problem(sphere).arms
        for _ in range(2):
            pm.maximize_quadratic(arms, rng.normal(size=(6, 6)), np.ones(6))
        pm.maximize("x1*x2*x3*x4 + x5^3*x6 - x1*x5^2 + x2", arms, tol=1e-3)
        box = {"kind": "box", "lower": [0] * 24, "upper": [1] * 24}
        pm.maximize_quadratic(box, rng.normal(size=(24, 24)), rng.normal(size=24))
    assert not faults
    reached = set().union(*(kernel._reached for kernel in counts))
    assert {kernel.__name__ for kernel in kernels() - reached} == set()


@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
def test_products_of_every_shape_give_the_same_bits(orders):
    rng = np.random.default_rng(1)
    for m, k, n in itertools.product((0, 1, 3, 37), repeat=3):
        left = np.asarray(rng.normal(size=(m, k)), order=orders[0])
        right = np.asarray(rng.normal(size=(k, n)), order=orders[1])
        assert bits(blas.product.interpreted(left, right)) == bits(blas.product(left, right))


@pytest.mark.parametrize("size", [3, 10, 70])
def test_eigenvalues_give_the_same_bits(size):
    matrix = np.random.default_rng(size).normal(size=(size, size))
    for kernel in (blas.eigh, blas.least_eigenvalue):
        assert bits(kernel.interpreted(matrix)) == bits(kernel(matrix))


def test_kernels_keep_to_operations_that_round_alike():
    exact = "argmax array ascontiguousarray empty flatnonzero full intp ones square zeros"
    allowed = {"np": f"{exact} hypot", "math": "copysign inf nan pow sin sqrt"}
    for kernel in kernels():
        if kernel.__module__ == blas.__name__:
            continue
        (function,) = ast.parse(inspect.getsource(kernel.source)).body
        for node in ast.walk(function):
            assert not isinstance(node, ast.Pow | ast.MatMult), kernel.__name__
            if isinstance(node, ast.Attribute):
                assert node.attr not in ("sum", "mean", "prod"), kernel.__name__
                if (names := allowed.get(getattr(node.value, "id", None))) is not None:
                    assert node.attr in names.split(), kernel.__name__


FIRST_RUN = """
import json, sys
import pmca_sdp as pm
run = pm.simulate("arc", rounds=30, seed=3)
found = [pm.solve("arc").upper, run.points.tolist(), run.gamma.tolist()]
print(json.dumps([found, "numba" in sys.modules]))
"""


def test_a_first_run_needs_no_numba_and_gives_what_later_runs_give(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PMCA_KERNELS": ""}
    # However slow the machine is, the kernels stay interpreted.
    patient = "from pmca_sdp.numerics import compiled; compiled.PRICE = 1e3"
    line = [sys.executable, "-c", patient + FIRST_RUN]
    printed = subprocess.run(line, env=environment, capture_output=True, check=True).stdout
    run = pm.simulate("arc", rounds=30, seed=3)
    later = [pm.solve("arc").upper, run.points.tolist(), run.gamma.tolist()]
    assert json.loads(printed) == [later, False]
