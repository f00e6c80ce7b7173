"""The pool of targets on which a round looks for the nearest event."""

from dataclasses import dataclass, replace

import numpy as np

from pmca_sdp.oracles.distances.oracle import cloud_of
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.events import Event
from pmca_sdp.sets.geometry import Geometry

_CLOUD, _AROUND, _PEAKS = 500, 300, 12


@dataclass(frozen=True, eq=False)
class Stock:
    """What the latest searches found, and the runs at which the next are due."""

    points: Array | None = None
    due: float = 0.0
    #: The answer with the least τ*, as a point u.
    held: Array | None = None
    sought: float = 0.0


def stocked(geometry: Geometry, found: Array, seed: int) -> Array:
    """A pool with some points, with others around them at every scale, and with a fixed cloud."""
    parts = [found, cloud_of(geometry)[:_CLOUD]]
    if len(found):
        centres = found[np.arange(_AROUND) % len(found)]
        parts.append(geometry.around(centres, 2, _AROUND, np.random.default_rng(seed)))
    return np.vstack(parts)


def hardest(geometry: Geometry, events: list[Event], rows: Array, options: Options) -> Array:
    """The hardest few challengers of each event that has no list, by local search."""
    found = [np.empty((0, geometry.dim))]
    for event in (each for each in events if each.listed is None):
        score, search = event.under(rows)
        peaks = search(found[0], replace(options, rough=1e-4))
        found.append(peaks[np.argsort(-score(peaks))[:_PEAKS]])
    return np.vstack(found)


def in_pool(events: list[Event], pool: Array) -> list[Event]:
    """The events that can happen in a pool, each with its list of challengers there."""
    return [own for event in events if not (own := event.among(pool)).empty]


def nearest_of(events: list[Event], rows: Array) -> tuple[float, Event | None, Array]:
    """The highest score in some such lists, with its event and its challenger, if there is one."""
    worst: tuple[float, Event | None, Array] = 0.0, None, np.empty(0)
    for event in events:
        points = event.listed
        assert points is not None
        scores = event.under(rows).scores(points)
        if scores[k := int(np.argmax(scores))] > worst[0]:
            worst = float(scores[k]), event, points[k]
    return worst
