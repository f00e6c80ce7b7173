"""The options that every solving call takes."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from pmca_sdp.problem import clock
from pmca_sdp.problem.arrays import as_choice, as_number
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.monitor import Monitor, current
from pmca_sdp.problem.trail import INTERRUPTED, TIME, TOO_LARGE, Account, Trail

TOL = 1e-6
TIME_LIMIT = 60.0
#: Up to this rank of the features, no step of linear algebra takes long enough to count.
SMALL_RANK = 50
SOLVERS = ("auto", "clarabel", "scs")


@dataclass(frozen=True, slots=True)
class Options:
    """The tolerance, the deadline and the routes of one call."""

    tol: float = TOL
    #: A reading of `clock`, which leaves out the time spent compiling.
    deadline: float = math.inf
    solver: str = "auto"
    #: Whether the oracles must go through their SDPs, even where a faster route exists.
    sdp: bool = False
    monitor: Monitor | None = None
    #: A climb takes curvature below this share as none, and then stays put on a ridge of ties.
    flat: float = 0.0
    #: A climb may end once a whole step of Newton's gains less than this share.
    rough: float = 0.0
    trail: Trail = field(default_factory=Trail, compare=False)

    @staticmethod
    def start(
        tol: Any = TOL, time_limit: Any = TIME_LIMIT, solver: Any = "auto", *, sdp: bool = False
    ) -> "Options":
        """Check the user's options and start the clock. None is no time limit."""
        tol = as_number(tol, "tol")
        if not 0 < tol < 1:
            raise InputError(f"tol: must lie between 0 and 1, got {tol:g}")
        unlimited = time_limit is None or (isinstance(time_limit, float) and time_limit == math.inf)
        seconds = math.inf if unlimited else as_number(time_limit, "time_limit")
        if seconds < 0:
            raise InputError(f"time_limit: must not be negative, got {seconds:g}")
        name = solver.lower() if isinstance(solver, str) else "auto" if solver is None else solver
        return Options(
            tol, clock.now() + seconds, as_choice(name, "solver", SOLVERS), sdp, current.get()
        )

    @property
    def interrupted(self) -> bool:
        """Whether the user has asked to settle for what can be proved now."""
        return self.monitor is not None and self.monitor.interrupted

    @property
    def remaining(self) -> float:
        """The seconds left."""
        if self.interrupted:
            return 0.0
        return max(0.0, self.deadline - clock.now())

    @property
    def expired(self) -> bool:
        """Whether it is time to return the best interval so far."""
        return self.remaining <= 0

    def out_of_time_for(self, rank: int) -> bool:
        """Whether to leave out a step that cannot be cut short, in a model of this rank."""
        return rank > SMALL_RANK and self.expired

    def share(self, fraction: float) -> "Options":
        """The same options for a step that may take `fraction` of the time left."""
        return replace(self, deadline=clock.now() + fraction * self.remaining)

    def at_most(self, seconds: float) -> "Options":
        """The same options for a step that may take only so long."""
        return replace(self, deadline=min(self.deadline, clock.now() + seconds))

    def at_least(self, seconds: float) -> "Options":
        """The same options for a step that gets so long, whatever the time limit."""
        return replace(self, deadline=max(self.deadline, clock.now() + seconds))

    def with_grace(self, seconds: float) -> "Options":
        """The options for a last short step after an interruption, within the time limit."""
        return replace(self.at_most(seconds), monitor=None)

    def within(self, tol: float) -> "Options":
        """The same options with another tolerance."""
        return replace(self, tol=tol)

    def aside(self) -> "Options":
        """The same options for a step whose routes are no part of the answer's."""
        return replace(self, trail=Trail())

    def account(self, closed: bool) -> Account:
        """The call's routes; and why its interval is still open, unless it is `closed`."""
        reason = self.trail.obstacle
        if self.interrupted:
            reason = INTERRUPTED
        elif self.expired and reason != TOO_LARGE:
            reason = TIME
        return Account(tol=self.tol, route=self.trail.route, reason=None if closed else reason)

    def report(self, stage: str, gap: float) -> None:
        """Tell the monitor, if any, the relative gap that `stage` has reached."""
        if self.monitor is not None:
            self.monitor.report(stage, gap)


UNLIMITED = Options()
