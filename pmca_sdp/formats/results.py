"""A solved allocation, and the JSON file that stores it."""

from dataclasses import dataclass

from pmca_sdp.model.arrays import Array
from pmca_sdp.model.problem import Problem
from pmca_sdp.model.results import Status, Witness


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A design, and the proof that lower ≤ τ* ≤ upper for the recommendation `zeta`."""

    problem: Problem
    status: Status
    tau: float
    lower: float
    upper: float
    zeta: Array
    points: Array
    weights: Array
    witnesses: tuple[Witness, ...]
