"""A saved result of any kind, from its file or its dict."""

import os
import reprlib
from collections.abc import Mapping
from typing import Any

from pmca_sdp.formats import files
from pmca_sdp.formats.keys import validate
from pmca_sdp.formats.problem.loading import build_problem
from pmca_sdp.formats.wording import within
from pmca_sdp.problem.errors import InputError
from pmca_sdp.results import stored
from pmca_sdp.results.allocations import PlainResult, ResultTable
from pmca_sdp.results.maxima import MaximumTable, PlainMaximum
from pmca_sdp.results.plans import PlainPlan, PlanTable
from pmca_sdp.results.robust import PlainRobustPlan, RobustTable

Stored = PlainResult | PlainPlan | PlainRobustPlan | PlainMaximum
ResultSource = Stored | Mapping[str, Any] | files.PathLike


def read_result(source: ResultSource) -> Stored:
    """A result as it is, or from its file or its dict."""
    if isinstance(source, Stored):
        return source
    if isinstance(source, Mapping):
        return _result(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"result: expected a path or a dict, got {reprlib.repr(source)}")
    document = files.read_document(source)
    with within(str(source)):
        return _result(document)


def _result(source: Mapping[str, Any]) -> Stored:
    files.check_format(source, stored.FORMAT, "a result; `solve` saves one")
    if "objective" in source:
        return validate(MaximumTable, source).built()
    kind = PlanTable if "criterion" in source else RobustTable if "scenarios" in source else None
    for key in ("value" if kind else "tau", "lower", "upper"):
        if key not in source:
            raise InputError(f"{key}: is required")
    table: PlanTable | RobustTable | ResultTable
    table = validate(kind or ResultTable, source)  # type: ignore[assignment]
    witnesses = table.witnesses if isinstance(table, ResultTable) else [table.witness]
    width = max((witness.h.shape[1] for witness in witnesses), default=0)
    with within("problem"):
        problem = build_problem(table.problem, None, width=width)
    return table.built(problem)
