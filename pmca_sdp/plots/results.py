"""Which figure each result has."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pmca_sdp.formats.plans import Plan
from pmca_sdp.formats.proofs import Proof
from pmca_sdp.formats.results import Result
from pmca_sdp.inference.evidence import ErrorProbability
from pmca_sdp.online.simulation import Simulation
from pmca_sdp.plots import allocation, study, sweep
from pmca_sdp.plots.intervals import of_intervals
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.results import Evaluation, Maximum, Runs, Verification
from pmca_sdp.study.analysis.estimates import Estimates
from pmca_sdp.study.reports import Batch
from pmca_sdp.study.status import StudyStatus
from pmca_sdp.sweeps.comparison import Comparison


def _of_estimates(estimates: Estimates, ax: Axes | None) -> Figure:
    labels, key, measure, around, *_ = estimates._about
    rows = [
        (name, r["lower"], r[key], r["upper"]) for name, r in zip(labels, estimates, strict=False)
    ]
    return of_intervals(rows, "With 95% intervals", measure, ax, around)


def _of_bounds(result: Any, ax: Axes | None) -> Figure:
    row: tuple[str, float, float | None, float]
    if isinstance(result, Maximum):
        row, title = ("maximum", result.value, result.value, result.bound), "Certified bounds"
    elif isinstance(result, ErrorProbability):
        row = ("chance of error", result.lower, result.estimate, result.upper)
        title = "Certified bounds, and the estimate"
    elif isinstance(result, Proof):
        row, title = ("the claim", result.lower, None, result.upper), "Proved bounds"
    else:
        row, title = (result.verdict, result.lower, None, result.upper), "Certified bounds"
    return of_intervals([row], title, "", ax)


_FIGURES: dict[type, Any] = {
    Result: allocation.of_result,
    Plan: allocation.of_result,
    Runs: allocation.of_runs,
    Evaluation: allocation.of_evaluation,
    Simulation: sweep.of_simulation,
    Comparison: sweep.of_comparison,
    StudyStatus: study.of_study,
    Batch: study.of_batch,
    Estimates: _of_estimates,
    **dict.fromkeys((Maximum, ErrorProbability, Proof, Verification), _of_bounds),
}


def draw(result: object, ax: Axes | None) -> Figure:
    """A result's figure, or its main panel on the given axes."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError("ax: expected Matplotlib axes; for a file, use `plot().savefig(path)`")
    figure: Figure = _FIGURES[type(result)](result, ax)
    return figure
