"""What `compare` returns."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pmca_sdp.formats.wording import counted, interval
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.printing import columns, prints_anywhere, spelled
from pmca_sdp.results.showing import Drawn, Row, as_html
from pmca_sdp.sweeps.results import Results
from pmca_sdp.sweeps.store import FORMAT, TABLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Drawn):
    """Every policy on every problem. `warnings` says what was assumed or reused."""

    warnings: tuple[str, ...]
    _results: Results
    _folder: Path | None
    #: Each problem's file in the folder.
    _plots: dict[str, str]

    @property
    def rows(self) -> list[Row]:
        """A dict for each run and checkpoint, with the columns of `results.csv`."""
        names = self._results.columns()
        return [dict(zip(names, row, strict=True)) for row in self._results.rows()]

    @property
    def summary(self) -> list[Row]:
        """A dict for each problem and entry, at the last round of its runs."""
        return list(map(asdict, self._results.summaries()))

    def to_rows(self) -> list[Row]:
        """The same as `rows`."""
        return self.rows

    def to_dict(self) -> dict[str, Any]:
        """What `pmca simulate --json` prints."""
        results, plan = self._results, self._results.plan
        problems = {
            label: asdict(results.truths[label])
            | {
                "noise_sd": problem.noise_sd or 1.0,
                "noise_sd_assumed": problem.noise_sd is None,
                "plot": self._plots.get(label),
            }
            for label, problem in plan.problems.items()
        }
        table = {
            "format": FORMAT,
            **asdict(plan.protocol),
            "version": ", ".join(results.versions()),
            "seeds": plan.seeds,
            "runs": len(plan),
            "reused": results.reused,
            "table": None if self._folder is None else str(self._folder / TABLE),
            "problems": problems,
            "summary": self.summary,
        }
        return dict(plain(table))

    def _tables(self) -> list[tuple[str, list[str], list[list[str]]]]:
        """For each problem: a heading, a header, and the summary's cells."""
        plan, summaries = self._results.plan, self._results.summaries()
        stops, tables = plan.stops, []
        length = "up to " * stops + counted(plan.protocol.rounds, "round")
        header = ["policy", "median Γ*/τ*", "worst Γ*/τ*", "mean log error", "wrong"]
        header += ["stopped", "median rounds"] * stops
        for label, truth in self._results.truths.items():
            rows = [
                [
                    *(name, _shown(row.median_ratio, 3), _shown(row.worst_ratio, 3)),
                    *(_shown(row.mean_log_error, 1), f"{row.wrong:,}"),
                    *[f"{row.stopped:,}", _shown(row.median_rounds, 0)] * stops,
                ]
                for name, row in zip(
                    plan.entries, (s for s in summaries if s.problem == label), strict=True
                )
            ]
            tau, seeds = interval(truth.lower, truth.tau), counted(plan.seeds, "seed")
            tables.append((f"{label}: τ* in {tau}; {seeds} of {length}", header, rows))
        return tables

    def _figure(self, ax: "Axes | None") -> "Figure":
        from pmca_sdp.sweeps.figures import of_comparison

        return of_comparison(self._results, ax)

    def _repr_html_(self) -> str:
        tables = [as_html([heading], header, rows) for heading, header, rows in self._tables()]
        return "".join([*tables, as_html(self.warnings, [], [])])

    def __repr__(self) -> str:
        parts = [
            "\n".join([heading, *columns([[*map(spelled, header)], *rows])])
            for heading, header, rows in self._tables()
        ]
        return "\n\n".join([*parts, *self.warnings])


def _shown(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "-"
    text = f"{value:.{decimals}f}" if abs(value) < 1e7 else f"{value:.3g}"
    return text.replace("inf", "∞")
