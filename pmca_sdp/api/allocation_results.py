"""Designs as users get them, which can be drawn and rounded to whole runs."""

from typing import TYPE_CHECKING, Any

from pmca_sdp.api.publishing import published
from pmca_sdp.problem.options import TIME_LIMIT, TOL, Options
from pmca_sdp.results import allocations, plans, records, robust, runs, stored
from pmca_sdp.results.showing import Drawn

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Runs(runs.PlainRuns, Drawn):
    __doc__ = runs.PlainRuns.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.allocation import of_runs

        return of_runs(self, ax)


class Evaluation(records.PlainEvaluation, Drawn):
    __doc__ = records.PlainEvaluation.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.allocation import of_evaluation

        return of_evaluation(self, ax)


class Roundable(stored.Solved):
    """A solved design that can be rounded."""

    def round(
        self,
        n: int,
        *,
        repeats: bool = True,
        tol: float = TOL,
        time_limit: float | None = TIME_LIMIT,
        solver: str = "auto",
    ) -> Runs:
        """The best `n` whole runs that a search finds, with their certified efficiency.

        With `repeats=False`, each run has a setting of its own, which no existing run has either.
        The efficiency is still against the best design, which may repeat.
        """
        from pmca_sdp.designs.whole_runs import whole_runs

        options = Options.start(tol, time_limit, solver)
        return published(Runs, whole_runs(self, n, options, repeats))


class Result(allocations.PlainResult, Roundable, Drawn):
    __doc__ = allocations.PlainResult.__doc__

    @property
    def gradient(self) -> dict[str, Any]:
        """An estimate of the derivatives of τ* in "epsilon", and in each entry of "theta".

        A greedy ζ moves with θ, and any other is held fixed. Where τ* has a kink, this is one of
        its subgradients. "theta" is None if the question has no goal to measure.
        """
        from pmca_sdp.designs.answers.sensitivity import gradient_of

        return gradient_of(self, Options.start())

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.allocation import of_result

        return of_result(self, ax)


class Plan(plans.PlainPlan, Roundable, Drawn):
    __doc__ = plans.PlainPlan.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.allocation import of_result

        return of_result(self, ax)


class RobustPlan(robust.PlainRobustPlan, Roundable, Drawn):
    __doc__ = robust.PlainRobustPlan.__doc__

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.plots.allocation import of_robust

        return of_robust(self, ax)
