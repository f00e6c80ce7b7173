"""What a solving call did: the routes to its bounds, and what kept its interval open."""

from dataclasses import dataclass, field
from typing import TypedDict

INTERRUPTED = "the search was interrupted"
TIME = "the time ran out; raise time_limit"
TOO_LARGE = "the set has too many dimensions for a relaxation of this degree"
PRECISION = "the bounds stopped improving, at the precision of the solvers or of floating point"


class Account(TypedDict):
    """What every solving result says of itself, besides its status."""

    tol: float
    route: str
    reason: str | None


@dataclass(eq=False, slots=True)
class Trail:
    """Every step of one call writes to the same trail."""

    routes: dict[str, None] = field(default_factory=dict)
    #: The methods that drafted a design, for a call that has one.
    proposers: dict[str, None] = field(default_factory=dict)
    #: Why the last search that fell short of its goal did so.
    obstacle: str = PRECISION

    def took(self, route: str) -> None:
        """Note a way of bounding that has run."""
        self.routes[route] = None

    def drafted_by(self, method: str) -> None:
        """Note a method that has proposed a design."""
        self.proposers[method] = None

    @property
    def route(self) -> str:
        """Each of those, in the order of its first use."""
        bounds = ", ".join(self.routes) or "none"
        return f"{', '.join(self.proposers)}; bounds: {bounds}" if self.proposers else bounds
