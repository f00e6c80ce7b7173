"""A learner that weighs its terms against the smooth alternative, and so judges as a study does.

Whenever its runs have grown by a tenth, it plans some to check the shape and lower the averaged
risk. While the terms lead, those are half of the runs, and its policy chooses the rest.
"""

from collections.abc import Callable

from pmca_sdp.inference.averaged.sampled import Sampled
from pmca_sdp.models.layout import Layout
from pmca_sdp.models.surface import Surface
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.online.refitting import Ledger
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.planning import averaged
from pmca_sdp.study.planning.asking import Chooser
from pmca_sdp.study.status import INFEASIBLE, STOP
from pmca_sdp.study.verdicts import decide

_GROWTH, _LEAST = 0.1, 4
# Checks are planned once the risk is below the first of these. Above the second times δ at the
# latest plan, the few runs since then are not weighed for a stop.
_NEARLY, _HOPELESS = 0.1, 8.0


class Weighing:
    """Settings here are encoded."""

    def __init__(
        self, surface: Surface, ledger: Ledger, options: Callable[[], Options], rule: Stopping
    ) -> None:
        self._surface, self._ledger, self._options, self._rule = surface, ledger, options, rule
        self._queue: list[Array | None] = []
        #: The risk at the latest plan, and the runs by which that is out of date.
        self._risk, self._due = 0.0, 0
        self._latest: Joint | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_latest": None}

    @property
    def joint(self) -> Joint:
        """The fits to all the runs so far."""
        if self._latest is None or len(self._latest.layout) != len(self._ledger):
            self._latest = Joint(self._surface, *self._ledger.runs, self._options())
        self._latest.options = self._options()
        return self._latest

    @property
    def averaged(self) -> Sampled | None:
        """The answer under the average, once the terms have lost."""
        with one_thread_if_small(self._surface.problem.arms):
            return self.joint.averaged

    def next_run(self, pending: Array) -> Array | None:
        """The setting to run next, or None to leave that to the policy."""
        if not self._queue:
            with one_thread_if_small(self._surface.problem.arms):
                self._queue = self._planned(Layout.of(pending, 0))[::-1]
        return self._queue.pop()

    def _planned(self, pending: Layout) -> list[Array | None]:
        joint, count = self.joint, max(_LEAST, int(_GROWTH * len(self._ledger)))
        if joint.sampled is None:
            return [None]
        self._risk, checks = joint.sampled.risk, pending.settings[:0]
        self._due = len(self._ledger) + count
        if self._risk < _NEARLY:
            checks = Chooser(joint, pending, None, self._rule, _NEARLY).check_runs()
        share = count if joint.smooth else count // 2
        runs = averaged.batch(joint, pending.then(Layout.of(checks, 0)), share, _NEARLY)
        return [*checks, *runs, *[None] * (count - share)]

    def should_stop(self, delta: float) -> bool:
        """Whether a study with these runs would stop."""
        if self._risk > _HOPELESS * delta and len(self._ledger) < self._due:
            return False
        with one_thread_if_small(self._surface.problem.arms):
            return decide(self.joint, self._rule, delta).verdict in (STOP, INFEASIBLE)
