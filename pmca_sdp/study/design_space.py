"""Where a study can promise that its limits hold."""

from collections.abc import Sequence

from pmca_sdp.problem.errors import InputError
from pmca_sdp.rules.stopping import Stopping
from pmca_sdp.study.analysis.bands import Bands
from pmca_sdp.study.analysis.ranges import DesignSpace, ranges_of
from pmca_sdp.study.checking.adequacy import Adequacy
from pmca_sdp.study.diagnostics import doubts
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.records import Run


def certified_ranges(
    joint: Joint, runs: Sequence[Run], rule: Stopping, delta: float
) -> DesignSpace:
    """The ranges, or an InputError that says why the study can promise none."""
    if not joint.surface.problem.limits:
        raise InputError("ranges: they are where the `limits` hold, and the problem has none")
    if not joint.decisive:
        raise InputError(
            "ranges: the runs do not yet determine each model and its noise; see `status`"
        )
    limited = [fit for fit in joint.fits if fit.limit is not None]
    for fit in (fit for fit in limited if Adequacy(fit, joint.found).rejected):
        raise InputError(f"ranges: the runs reject the model of `{fit.name}`; see `status`")
    warnings = [text for fit in limited for text in doubts(fit)]
    return ranges_of(joint, Bands(joint, rule, delta), runs, warnings)
