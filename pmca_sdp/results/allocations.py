"""A solved allocation, and the JSON file that stores it."""

import os
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pmca_sdp.formats import files
from pmca_sdp.formats.keys import Vector, validate
from pmca_sdp.formats.problem.loading import build_problem
from pmca_sdp.formats.wording import within
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results import stored
from pmca_sdp.results.maxima import MaximumTable, PlainMaximum
from pmca_sdp.results.plans import PlainPlan, PlanTable
from pmca_sdp.results.records import Status, Witness


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainResult(stored.Solved):
    """A design, and the proof that lower ≤ τ* ≤ upper for the recommendation `zeta`.

    `tau` is `upper`, the value that the design is proved to reach. `tol` is the relative
    tolerance that `status` refers to.
    """

    problem: Problem
    status: Status
    tau: float
    lower: float
    upper: float
    zeta: Array
    points: Array
    weights: Array
    witnesses: tuple[Witness, ...]
    tol: float
    route: str
    reason: str | None

    def to_dict(self) -> dict[str, Any]:
        order = "status tau lower upper tol route reason zeta points weights"
        fields = {key: plain(getattr(self, key)) for key in order.split()}
        fields["witnesses"] = [witness._stored() for witness in self.witnesses]
        return {"format": stored.FORMAT, "problem": self.problem.to_dict(), **fields}

    def __repr__(self) -> str:
        zeta = self.problem.arms.factors.text(self.zeta)
        return self._shown(
            f"Result({self.status}: τ* in [{self.lower:.9g}, {self.upper:.9g}], ζ={zeta})"
        )


Stored = PlainResult | PlainPlan | PlainMaximum
ResultSource = Stored | Mapping[str, Any] | files.PathLike


def encoded(result: PlainResult) -> PlainResult:
    """The result with its settings as the model's variables, as the certificate takes them."""
    return converted(result, result.problem.arms.factors.encode)


def converted(result: PlainResult, change: Callable[[Array], Array]) -> PlainResult:
    """The result with each of its settings changed."""
    witnesses = tuple(
        replace(w, zeta=change(w.zeta), challengers=change(w.challengers)) for w in result.witnesses
    )
    return replace(
        result, zeta=change(result.zeta), points=change(result.points), witnesses=witnesses
    )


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


class _WitnessTable(stored.WitnessTable):
    zeta: Vector


class _ResultTable(stored.SolvedTable):
    tau: stored.Bound
    zeta: Vector
    witnesses: list[_WitnessTable]

    def built(self, problem: Problem) -> PlainResult:
        def witness(key: str, entry: _WitnessTable) -> Witness:
            zeta = stored.settings(entry.zeta, f"{key}.zeta", problem)
            return entry.built(key, problem, zeta, len(entry.challengers))

        return PlainResult(
            *(problem, self.status, self.tau, self.lower, self.upper),
            stored.settings(self.zeta, "zeta", problem),
            *self.design(problem),
            tuple(witness(f"witnesses[{k}]", w) for k, w in enumerate(self.witnesses)),
            **self.account,
        )


def _result(source: Mapping[str, Any]) -> Stored:
    files.check_format(source, stored.FORMAT, "a result; `solve` saves one")
    if "objective" in source:
        return validate(MaximumTable, source).built()
    classical = "criterion" in source
    for key in ("value" if classical else "tau", "lower", "upper"):
        if key not in source:
            raise InputError(f"{key}: is required")
    table = validate(PlanTable, source) if classical else validate(_ResultTable, source)
    witnesses = [table.witness] if isinstance(table, PlanTable) else table.witnesses
    width = max((witness.h.shape[1] for witness in witnesses), default=0)
    with within("problem"):
        problem = build_problem(table.problem, None, width=width)
    return table.built(problem)
