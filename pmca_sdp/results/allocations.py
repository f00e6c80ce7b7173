"""A solved allocation, and the JSON file that stores it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmca_sdp.formats import values
from pmca_sdp.formats.keys import Vector
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results import regions, stored
from pmca_sdp.results.records import Status, Witness
from pmca_sdp.results.regions import Within


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainResult(stored.Solved):
    """A design, and the certificate that lower ≤ τ* ≤ upper for the question's `answer`.

    `zeta` is that answer where it is one setting, and else None. `tau` is `upper`, the value that
    the design is certified to reach. `tol` is the relative tolerance that `status` refers to.

    The design is `points`, a setting in each row, with their `weights`. `witnesses` are the
    evidence for `lower`, and `problem` is what was solved.
    """

    problem: Problem
    status: Status
    tau: float
    lower: float
    upper: float
    zeta: Array | None
    points: Array
    weights: Array
    witnesses: tuple[Witness, ...]
    tol: float
    route: str
    reason: str | None
    #: The settings that answer the question "top".
    _chosen: Array | None = None

    @property
    def answer(self) -> Array | Within:
        """ζ; or the top settings, the best first; or the region, which on a list is a list."""
        is_region = self.problem.question == "region"
        return regions.region_of(self.problem) if is_region else self._settings

    @property
    def _settings(self) -> Array:
        """The answer as the certificate takes it. The limits fix a region, so that has no rows."""
        if self.zeta is not None:
            return self.zeta
        return self.points[:0] if self._chosen is None else self._chosen

    def to_dict(self) -> dict[str, Any]:
        return {"format": stored.FORMAT, "problem": self.problem.to_dict(), **self._own_keys()}

    def _own_keys(self) -> dict[str, Any]:
        order = "status tau lower upper tol route reason zeta points weights"
        fields = {key: plain(getattr(self, key)) for key in order.split()}
        if self.zeta is None:
            fields["answer"] = None if isinstance(self.answer, Within) else plain(self.answer)
        fields["witnesses"] = [witness._stored() for witness in self.witnesses]
        return fields

    def __repr__(self) -> str:
        problem, interval = self.problem, f"[{self.lower:.9g}, {self.upper:.9g}]"
        if self.zeta is not None:
            answer = f"ζ={problem.arms.factors.text(self.zeta)}"
        else:
            limits = regions.in_words(*problem.limits.values())
            answer = f"top {problem.top}" if problem.top else f"where {limits}"
        return self._shown(f"Result({self.status}: τ* in {interval}, {answer})")


def encoded(result: PlainResult) -> PlainResult:
    """The result with its settings as the model's variables, as the certificate takes them."""
    return converted(result, result.problem.arms.factors.encode)


def converted(result: PlainResult, change: Callable[[Array], Array]) -> PlainResult:
    """The result with each of its settings changed."""
    witnesses = tuple(
        replace(
            w, zeta=change(w.zeta) if len(w.zeta) else w.zeta, challengers=change(w.challengers)
        )
        for w in result.witnesses
    )
    zeta, chosen = (None if x is None else change(x) for x in (result.zeta, result._chosen))
    points = change(result.points)
    return replace(result, zeta=zeta, points=points, witnesses=witnesses, _chosen=chosen)


class _WitnessTable(stored.WitnessTable):
    zeta: Any


class ResultTable(stored.SolvedTable):
    """The keys of a stored result of `solve`."""

    tau: stored.Bound
    zeta: Vector | None = None
    answer: stored.Rows | None = None
    witnesses: list[_WitnessTable]

    def built(self, problem: Problem) -> PlainResult:
        """The result, with its shapes checked."""
        zeta = chosen = None
        if problem.question == "top":
            chosen = stored.settings(
                _given(self.answer, "answer"), "answer", problem, problem.top or 0
            )
        elif problem.question != "region":
            zeta = stored.settings(_given(self.zeta, "zeta"), "zeta", problem)

        def witness(key: str, entry: _WitnessTable) -> Witness:
            own = np.empty(0)
            if zeta is not None:
                own = values.array(entry.zeta, f"{key}.zeta", (None,))
                own = stored.settings(own, f"{key}.zeta", problem)
            return entry.built(key, problem, own, len(entry.challengers))

        result = PlainResult(
            *(problem, self.status, self.tau, self.lower, self.upper, zeta),
            *self.design(problem),
            tuple(witness(f"witnesses[{k}]", w) for k, w in enumerate(self.witnesses)),
            _chosen=chosen,
            **self.account,
        )
        if problem.question == "region" and self.answer is not None:
            own = result.answer
            if isinstance(own, Within) or plain(own) != plain(self.answer):
                raise InputError("answer: these are not the targets that keep the problem's limits")
        return result


def _given(array: Array | None, key: str) -> Array:
    if array is None:
        raise InputError(f"{key}: is required")
    return array
