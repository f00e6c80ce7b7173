"""A study's file as it was at one moment, and the fits and the status that follow from that."""

from typing import NamedTuple

from pmca_sdp.api.publishing import published
from pmca_sdp.api.study_results import StudyStatus
from pmca_sdp.models.surface import Surface
from pmca_sdp.oracles.whitening import space_of
from pmca_sdp.problem.options import UNLIMITED, Options
from pmca_sdp.rules.stopping import StoppingRule
from pmca_sdp.study.assessment import assess
from pmca_sdp.study.drafting.draft import workable
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run
from pmca_sdp.study.storage import Revision


class Snapshot(NamedTuple):
    """What the file holds at one moment. `change` is the number of the next one."""

    surface: Surface
    runs: list[Run]
    history: list[Revision]
    percent: dict[str, str]
    change: int

    def prepare(self, options: Options) -> None:
        """Prepare the sets within a call's own time limit. That work is kept for later calls."""
        space_of(self.surface.problem, options)

    def joint(self, options: Options = UNLIMITED) -> Joint:
        self.prepare(options)
        return Joint.of(workable(self.surface, self.runs), self.runs, options)

    def assessed(
        self, stopping: str | StoppingRule | None, delta: float, options: Options
    ) -> tuple[Joint, StudyStatus]:
        joint = self.joint(options)
        status = assess(joint, self.runs, stopping, delta, self.history)
        return joint, published(StudyStatus, status)
