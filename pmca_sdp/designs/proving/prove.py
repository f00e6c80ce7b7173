"""`prove`: turn a certified answer into a proof in exact arithmetic."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from decimal import localcontext
from os import PathLike
from os.path import isfile
from typing import Any

import numpy as np

from pmca_sdp.designs.proving import precise, statement
from pmca_sdp.designs.proving.allocation import Allocation
from pmca_sdp.designs.proving.maximum import proof_of_maximum
from pmca_sdp.designs.proving.pieces import check_time
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.designs.solve import solve_with
from pmca_sdp.designs.verify import check_form
from pmca_sdp.formats.files import read_document
from pmca_sdp.formats.problem.loading import ProblemSource, load_problem
from pmca_sdp.numerics.threads import one_thread
from pmca_sdp.problem.errors import InputError, ProofError
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.problem.problem import Problem
from pmca_sdp.proof import checker
from pmca_sdp.results.allocations import PlainResult, encoded
from pmca_sdp.results.maxima import PlainMaximum
from pmca_sdp.results.plans import PlainPlan
from pmca_sdp.results.proofs import Proof
from pmca_sdp.results.reading import Stored, read_result


def prove(
    source: PlainResult | PlainMaximum | ProblemSource,
    *,
    tol: float = TOL,
    time_limit: float | None = TIME_LIMIT,
    solver: str = "auto",
) -> Proof:
    """Prove bounds on τ*, or on a maximum or a minimum, in exact arithmetic.

    `source` is a result of `solve` or of an oracle, a saved one, or a problem to solve first. Each
    end of the interval is usually `tol`/2 wider than the certified one. The checker has accepted
    any proof that is returned. If none is found, a `ProofError` says why.

    >>> proof = prove("finite")
    >>> round(proof.lower, 2), round(proof.upper, 2)
    (121.0, 121.0)
    """
    options = Options.start(tol, time_limit, solver)
    answer = load_source(source)
    if isinstance(answer, Problem):
        # What cannot even be stated is not worth solving first.
        statement.of_problem(answer)
        answer = solve_with(answer, "auto", options.share(0.5))
    options.report("placing points", math.nan)
    try:
        with localcontext(precise.CONTEXT), one_thread():
            stated, claim, evidence = (
                proof_of_maximum(answer, options)
                if isinstance(answer, PlainMaximum)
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


def load_source(
    source: PlainResult | PlainMaximum | ProblemSource,
) -> PlainResult | PlainMaximum | Problem:
    """A result or a problem, whichever a file or a dict holds."""
    table: Any = source
    if isinstance(source, str | PathLike) and isfile(source):
        table = read_document(source)
    if isinstance(table, Mapping) and "evidence" in table:
        raise InputError("this is a proof already; `check` reads those")
    # A saved maximum has an `objective`, but so may a problem with limits.
    keys = table.keys() if isinstance(table, Mapping) else set()
    if isinstance(source, Stored) or "problem" in keys or {"objective", "status"} <= keys:
        result = read_result(source)  # type: ignore[arg-type]
        if isinstance(result, PlainResult | PlainMaximum):
            return result
        what = "a classical criterion" if isinstance(result, PlainPlan) else "scenarios"
        raise ProofError("unsupported", f"a proof cannot state {what}; use `verify`")
    return load_problem(source)


def _allocation(result: PlainResult, options: Options) -> tuple[Json, Json, Json]:
    check_form(result)
    if math.isinf(result.upper):
        raise ProofError("time", "no design is known to reach a finite value; solve for longer")
    check_time(options, "reading the set")
    stated = statement.of_problem(result.problem)
    return stated, *Allocation(encoded(result), checker.parse(json.dumps(stated)), options).proof()
