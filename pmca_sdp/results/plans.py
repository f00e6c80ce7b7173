"""A design for a classical criterion, and the JSON file that stores it."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pmca_sdp.formats.keys import Vector
from pmca_sdp.formats.problem.features import per_term
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results import stored
from pmca_sdp.results.records import Status, Witness

#: What each criterion's value is.
MEANINGS = {
    "D": "the coefficients' generalised variance, det(V)^(-1/p)",
    "A": "the sum of the coefficients' variances",
    "I": "the mean variance of a prediction",
    "G": "the largest variance of a prediction",
    "c": "the variance of c·θ",
}


@dataclass(frozen=True, eq=False)
class Aim:
    """A criterion's name, with the numbers that define it."""

    name: str
    c: Array | None = None
    #: For I on a set without exact moments: rows F, with FᵀF the sampled mean of φφᵀ.
    moments: Array | None = None

    @staticmethod
    def of(criterion: Any, c: Any, problem: Problem) -> "Aim":
        """Check what a user asks for."""
        names = {name.casefold(): name for name in MEANINGS}
        name = names.get(criterion.strip().casefold()) if isinstance(criterion, str) else None
        if name is None:
            raise InputError(f"criterion: expected D, A, I, G or c, got {reprlib.repr(criterion)}")
        if c is None:
            if name == "c":
                raise InputError("c: this criterion needs it, with one number for each feature")
            return Aim(name)
        if name != "c":
            raise InputError(f"c: belongs to the criterion c, but the criterion is {name}")
        c = per_term(c, "c", problem.arms)
        if not c.any():
            raise InputError("c: is all zeros, so there is nothing to estimate")
        return Aim(name, frozen(c.copy()))


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainPlan(stored.Solved):
    """A design, and the certificate that the criterion's best value lies in [lower, upper].

    `value` is `upper`, which the design is certified to reach. `existing` holds the runs to which
    `round` adds; the weights do not depend on them. `criterion` and `c` are as given, and `points`,
    `weights`, `status`, `tol` and `problem` are as for a `Result`.
    """

    problem: Problem
    _aim: Aim
    status: Status
    value: float
    lower: float
    upper: float
    points: Array
    weights: Array
    _witness: Witness
    tol: float
    route: str
    reason: str | None
    existing: Array | None = None

    @property
    def criterion(self) -> str:
        """D, A, I, G or c."""
        return self._aim.name

    @property
    def c(self) -> Array | None:
        """The vector of the criterion c."""
        return self._aim.c

    @property
    def sampled(self) -> bool:
        """Whether I is a mean over random targets, so that its bounds hold for that sample."""
        return self._aim.moments is not None

    def to_dict(self) -> dict[str, Any]:
        order = (
            "criterion c existing status value lower upper tol route reason sampled points weights"
        )
        witness = self._witness._stored("h_rest")
        del witness["zeta"]
        return {
            "format": stored.FORMAT,
            "problem": self.problem.to_dict(),
            **{key: plain(getattr(self, key)) for key in order.split()},
            "moments": plain(self._aim.moments),
            "witness": witness,
        }

    def _converted(self, change: Callable[[Array], Array]) -> "PlainPlan":
        witness = replace(self._witness, challengers=change(self._witness.challengers))
        return replace(self, points=change(self.points), _witness=witness)

    def __repr__(self) -> str:
        bounds = f"[{self.lower:.9g}, {self.upper:.9g}]{', sampled' * self.sampled}"
        return self._shown(f"Plan({self.status}: {self.criterion} in {bounds})")


class PlanTable(stored.SolvedTable):
    """The keys of a stored plan."""

    criterion: str
    c: Vector | None = None
    existing: stored.Rows | None = None
    moments: stored.Rows | None = None
    value: stored.Bound
    witness: stored.WitnessTable

    def built(self, problem: Problem) -> PlainPlan:
        """The plan, with its shapes checked."""
        aim, existing = Aim.of(self.criterion, self.c, problem), self.existing
        if self.moments is not None:
            if aim.name != "I":
                raise InputError(f"moments: belong to the criterion I, not to {aim.name}")
            size = len(self.moments), len(problem.arms.terms)
            aim = replace(aim, moments=stored.shaped(self.moments, "moments", *size))
        if existing is not None:
            existing = stored.settings(existing, "existing", problem, len(existing))
        count = len(self.witness.challengers if aim.name == "G" else self.witness.nu)
        witness = self.witness.built("witness", problem, np.empty(0), count)
        interval = self.value, self.lower, self.upper
        return PlainPlan(
            problem,
            aim,
            self.status,
            *interval,
            *self.design(problem),
            witness,
            existing=existing,
            **self.account,
        )
