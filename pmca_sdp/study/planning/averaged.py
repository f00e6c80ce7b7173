"""The next runs of a study whose averaged risk is too high. Settings here are encoded."""

import math

import numpy as np

from pmca_sdp.designs.runs.blocked import block_size
from pmca_sdp.inference.averaged.aiming import Aiming
from pmca_sdp.inference.averaged.holes import holes_of
from pmca_sdp.models.layout import Layout
from pmca_sdp.problem.arrays import Array
from pmca_sdp.study.joint import Joint

# So many runs are placed one by one. A larger batch repeats them.
_PLACED = 200
_LEAST = 4
# Once the region is filled, a batch puts this share of the runs so far in its holes.
_WIDE = 1 / 20


def batch(joint: Joint, pending: Layout, count: int | None, delta: float) -> Array:
    """`count` runs; or by default those that should settle it, up to a quarter of those so far."""
    made = joint.weakest.layout.then(pending).settings
    least = max(_LEAST, joint.surface.space.rank // 4)
    wide, most = made[:0], max(least, len(made) // 4)
    if joint.smooth:
        holes = holes_of(joint.surface)
        wide = holes.filling(made)[: max(most, 2 * least)]
        if not len(wide):
            wide = holes.largest(made, min(round(_WIDE * len(made)), _PLACED))
        wide = wide[: None if count is None else count // 2]
    others = np.vstack([pending.settings, wide])
    if count is None:
        return np.vstack(
            [
                wide,
                _aimed(
                    joint,
                    others,
                    least - min(len(wide), least - 2),
                    max(most - len(wide), 2),
                    delta,
                )[0],
            ]
        )
    placed = min(count - len(wide), _PLACED)
    aimed = _aimed(joint, others, placed, placed, delta)[0]
    return np.vstack([wide, np.resize(aimed, (count - len(wide), aimed.shape[1]))])


def forecast(joint: Joint, delta: float) -> int | None:
    """About the runs that would bring the risk to δ/2 if the means stayed, unless they are many."""
    runs, enough = _aimed(joint, joint.layout.settings[:0], 1, _PLACED // 2, delta)
    return len(runs) if enough else None


def _aimed(joint: Joint, others: Array, least: int, most: int, delta: float) -> tuple[Array, bool]:
    """Some runs to add to `others`, and whether they are enough."""
    sampled, models = joint.sampled, [fit.model for fit in joint.fits]
    assert sampled is not None
    aiming = Aiming(sampled, models, others)
    wanted = aiming.log_chance + math.log(delta / 2 / max(sampled.risk, 1e-300))
    aiming.expect_the_pending()
    runs, size = list[Array](), block_size(joint.surface.problem)
    while len(runs) < least or (len(runs) < most and aiming.log_chance > wanted):
        runs.append(aiming.next_run())
        if size is not None and len(runs) % size == 0:
            aiming.new_block()
    return np.array(runs), aiming.log_chance <= wanted
