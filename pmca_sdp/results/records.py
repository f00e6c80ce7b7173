"""What `evaluate` and `verify` return, and the witness of a lower bound."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pmca_sdp.problem.arrays import Array, show_point
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.problem.problem import Problem
from pmca_sdp.results.showing import Drawn, Row, Tabular, interval_figure, setting_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: "optimal": the interval is within the tolerance. "bounded": it is valid, but wider.
Status = Literal["optimal", "bounded"]
Verdict = Literal["confirmed", "refuted", "inconclusive"]


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """The evidence for a lower bound on τ* at `zeta`.

    With y(ξ) = (φ(ζ) − φ(ξ)) / (ε + θ·(φ(ζ) − φ(ξ))) and W = Σ νⱼhⱼhⱼᵀ,
    τ* ≥ (Σ νⱼ hⱼ·y(ξⱼ))² / max φ(x)ᵀWφ(x). The `challengers` ξⱼ are settings, and each row of
    `h` has one entry per feature. When the goal is to minimise, read −θ for θ. With a cost c or
    a noise scale s, the maximum is of φᵀWφ/(c·s²).

    For the other questions, `events` names how each challenger makes the answer wrong, and y is
    that event's. Where the goal and the limits must both move, each challenger has two rows of `h`.

    `nu` holds the νⱼ. With features from a function, `h_rest` holds the digits of `h` that one
    float cannot. With powers far from zero, `h_origin` is `h` for the features of x − `origin`.
    """

    zeta: Array
    challengers: Array
    nu: Array
    h: Array
    #: For features from a function, which may be ill-conditioned: what rounding left off `h`.
    h_rest: Array | None = None
    #: Where powers lie so far from zero that `h` cancels: a point x₀, and h for φ(x − x₀).
    origin: Array | None = None
    h_origin: Array | None = None
    events: tuple[str, ...] | None = None

    @property
    def _centred(self) -> tuple[Array, Array | float]:
        """The rows that cancel least, and the point x₀ for which they multiply φ(x − x₀)."""
        if self.origin is None or self.h_origin is None:
            return self.h, 0.0
        return self.h_origin, self.origin

    def _stored(self, *always: str) -> dict[str, Any]:
        """Its keys in a file. One that it lacks is left out, unless it is `always` there."""
        return {key: item for key, item in plain(self).items() if item is not None or key in always}

    def __repr__(self) -> str:
        zeta = f"zeta={show_point(self.zeta)}, " if len(self.zeta) else ""
        return f"Witness({zeta}{len(self.nu)} challengers)"


class ScoredDesign(NamedTuple):
    """What an evaluation is of. `c` is the vector of that criterion."""

    problem: Problem
    points: Array
    weights: Array
    c: Array | None = None
    #: For Γ*: ζ, or the settings of another answer.
    answer: Array | None = None


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class PlainEvaluation(Tabular):
    """Γ* of a design at `zeta`: lower ≤ Γ* ≤ upper, with the worst `challenger` found.

    `efficiency` is a certified lower bound on τ*/Γ*, so the design needs at most 1/efficiency times
    the runs of the best one. It is 0 when Γ* is infinite.

    For a classical `criterion` the bounds are on its value. There is then no `zeta`, and only G has
    a `challenger`. `sampled` is as for a `Plan`.
    """

    lower: float
    upper: float
    status: Status
    zeta: Array | None
    challenger: Array | None
    efficiency: float
    route: str
    reason: str | None
    _design: ScoredDesign
    criterion: str | None = None
    sampled: bool = False
    #: How that challenger makes the answer wrong, where the question has several ways.
    event: str | None = None

    def to_rows(self) -> list[Row]:
        """One row. Its settings are dicts, by the factors' names."""
        factors = self._design.problem.arms.factors
        points = {"zeta": self.zeta, "challenger": self.challenger}
        named = {k: setting_rows(factors, x[None])[0] for k, x in points.items() if x is not None}
        return [super().to_rows()[0] | {"lower": self.lower, "upper": self.upper} | named]

    def __repr__(self) -> str:
        worst = "" if self.challenger is None else f", challenger={show_point(self.challenger)}"
        bounds = f"[{self.lower:.9g}, {self.upper:.9g}]{', sampled' * self.sampled}"
        return (
            f"Evaluation({self.status}: {self.criterion or 'Γ*'} in {bounds}, "
            f"efficiency={self.efficiency:.4f}{worst})"
        )


@prints_anywhere
@dataclass(frozen=True)
class Verification(Drawn):
    """The `verdict` on a result, its `reason`, and the `lower` and `upper` certified anew."""

    verdict: Verdict
    reason: str
    lower: float
    upper: float

    def _figure(self, ax: "Axes | None") -> "Figure":
        return interval_figure((self.verdict, self.lower, None, self.upper), "Certified bounds", ax)
