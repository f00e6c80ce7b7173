"""`prove`: turn a certified answer into a proof in exact arithmetic."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from decimal import localcontext
from fractions import Fraction
from os import PathLike
from os.path import isfile
from typing import Any

import numpy as np

from pmca_sdp.designs.proving import claims, precise, statement
from pmca_sdp.designs.proving.allocation import Allocation
from pmca_sdp.designs.proving.pieces import Exact
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.designs.verify import check_form
from pmca_sdp.formats.files import read_document
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.oracles.maxima import size_on
from pmca_sdp.oracles.prepare.preparation import prepare
from pmca_sdp.problem.algebra.quadratic import as_typed
from pmca_sdp.problem.errors import InputError, ProofError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.proof import checker
from pmca_sdp.results.allocations import PlainResult, encoded, read_result
from pmca_sdp.results.plans import PlainPlan
from pmca_sdp.results.proofs import Proof
from pmca_sdp.results.records import Maximum


def prove(
    source: PlainResult | Maximum | ProblemSource,
    *,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Proof:
    """Prove bounds on τ*, or on a quadratic's maximum, in exact arithmetic.

    `source` is a result or a saved one, a problem to solve first, or what `maximize_quadratic`
    returned. Each end of the interval is usually `tol`/2 wider than the certified one. The checker
    has accepted any proof that is returned. If none is found, a `ProofError` says why.

    >>> proof = prove("finite")
    >>> round(proof.lower, 2), round(proof.upper, 2)
    (121.0, 121.0)
    """
    options = Options.start(tol, time_limit, solver)
    answer = source if isinstance(source, Maximum) else load_source(source)
    if isinstance(answer, Problem):
        # What cannot even be stated is not worth solving first.
        statement.of_problem(answer)
        answer = solve_with(answer, "auto", options.share(0.5))
    options.report("placing points", math.nan)
    try:
        with localcontext(precise.CONTEXT), one_thread():
            stated, claim, evidence = (
                _maximum(answer, options)
                if isinstance(answer, Maximum)
                else _allocation(answer, options)
            )
        options.report("checking", math.nan)
        parts = {"format": checker.FORMAT, "problem": stated, "claim": claim, "evidence": evidence}
        return Proof.of(parts)
    except (ArithmeticError, np.linalg.LinAlgError):
        reason = "the set's numbers are too degenerate for the search's own arithmetic"
        raise ProofError("degenerate", reason) from None
    except checker.RejectedError as error:
        raise ProofError("rejected", f"the checker rejected what was found: {error}") from None


def load_source(source: PlainResult | ProblemSource) -> PlainResult | Problem:
    """A result or a problem, whichever a file or a dict holds."""
    table: Any = source
    if isinstance(source, str | PathLike) and isfile(source):
        table = read_document(source)
    if isinstance(table, Mapping) and "evidence" in table:
        raise InputError("this is a proof already; `check` reads those")
    if isinstance(source, PlainResult | PlainPlan) or (
        isinstance(table, Mapping) and "problem" in table
    ):
        if isinstance(result := read_result(source), PlainResult):  # type: ignore[arg-type]
            return result
        raise ProofError("unsupported", "a proof cannot state a classical criterion; use `verify`")
    return load_problem(source)


def _allocation(result: PlainResult, options: Options) -> tuple[Json, Json, Json]:
    check_form(result)
    if math.isinf(result.upper):
        raise ProofError("time", "no design is known to reach a finite value; solve for longer")
    stated = statement.of_problem(result.problem)
    return stated, *Allocation(encoded(result), checker.parse(json.dumps(stated)), options).proof()


def _maximum(found: Maximum, options: Options) -> tuple[Json, Json, Json]:
    if found._maximized is None:
        raise InputError("only a maximum from `maximize_quadratic` can be proved, not a ratio's")
    arms, function = found._maximized
    stated = statement.of_maximum(arms, function)
    read = checker.parse(json.dumps(stated))
    basis = [(), *(tuple(monomial) for _, monomial in read["objective"])]
    row = [checker.number(value) for value, _ in read["objective"]]
    exact = Exact(arms, read["arms"], basis, options)
    point = arms.factors.encode(found.point)
    entry = exact.entry(point, "the maximum")
    cell = exact.union.point(entry)
    lower, size = cell.lifted(basis).least([0, *row]), size_on(prepare(arms, options), function)
    size = min(size, max(abs(float(lower)), size / 100))
    excess = claims.ceilings(0.0, found.bound - float(lower), size, options.tol)
    upper, nodes = claims.first_proved(
        "the upper bound",
        (as_typed(claims.interval(lower, lower + Fraction(e))["upper"]) for e in excess),
        lambda upper: exact.nodes(checker.Matrix.of([upper, *(-a for a in row)])),
        options,
    )
    claim = claims.interval(lower, upper) | {"upper": float(upper)}
    claim |= claims.stated_point("point", point, cell)
    return stated, claim, {"arms": exact.steps, "point": entry, "nodes": nodes}
