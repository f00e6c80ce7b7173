"""The alternatives of several events together, of which the nearest counts.

A challenger here is its event's own, with one more number: that event's index.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import rounding_bound
from pmca_sdp.oracles.optimum import Goal, Interval
from pmca_sdp.oracles.whitening import Embedding
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.questions.alternatives import Alternatives, Scoring, Unseen

# A search returns at most this many peaks, and more in more dimensions.
_MOST_PEAKS = 60


class UnknownEventError(InputError):
    """A witness names an event that its question does not have."""


@dataclass(frozen=True, eq=False)
class Pooled(Alternatives):
    """Each event has a name, by which a witness knows it. Its scores are divided by its scale."""

    embedding: Embedding
    names: tuple[str, ...]
    events: tuple[Alternatives, ...]
    scales: Array
    floor: float

    @staticmethod
    def of(targets: Embedding, events: Mapping[str, Alternatives]) -> "Pooled":
        """These events, each at a scale of 1."""
        kept = {name: event for name, event in events.items() if not event.empty}
        floor = min((event.floor for event in kept.values()), default=1.0)
        return Pooled(targets, tuple(kept), tuple(kept.values()), np.ones(len(kept)), floor)

    @staticmethod
    def scaled(members: Mapping[str, Alternatives], scales: Sequence[float]) -> "Pooled":
        """The events of all these, each at its member's scale."""
        events: dict[str, Alternatives] = {}
        own: list[float] = []
        for (name, member), scale in zip(members.items(), scales, strict=True):
            inner = {name: member} if not member.empty else {}
            if isinstance(member, Pooled):
                inner = {
                    f"{name}: {n}": e for n, e in zip(member.names, member.events, strict=True)
                }
            events |= inner
            own += [scale] * len(inner)
        targets = next(iter(members.values())).targets
        return replace(Pooled.of(targets, events), scales=np.array(own))

    @property
    def targets(self) -> Embedding:
        return self.embedding

    @cached_property
    def parts(self) -> int:
        return max((event.parts for event in self.events), default=1)

    @property
    def empty(self) -> bool:
        return not self.events

    @property
    def anchors(self) -> Array:
        return np.unique(np.vstack([super().anchors, *(e.anchors for e in self.events)]), axis=0)

    @property
    def nowhere(self) -> Array:
        return np.append(self.events[0].nowhere if self.events else super().nowhere, 0.0)

    def on(self, targets: Embedding) -> "Pooled":
        return replace(self, embedding=targets, events=tuple(e.on(targets) for e in self.events))

    def apart(self, challengers: Array) -> tuple[Array, tuple[str, ...]]:
        names = self.names or ("",)
        return challengers[:, :-1], tuple(names[int(k)] for k in challengers[:, -1])

    def together(self, points: Array, events: Sequence[str] | None) -> Array:
        index = {name: k for k, name in enumerate(self.names)}
        if len(events or ()) != len(points):
            raise UnknownEventError("a witness must name the event of each of its challengers")
        for name in set(events or ()) - index.keys():
            raise UnknownEventError(f"a witness names the event `{name}`, which cannot happen")
        return np.column_stack([points, [index[name] for name in events or ()]])

    def _shared_out(self, challengers: Array) -> Iterator[tuple[int, Indices, Array]]:
        """Each event that has some of the challengers: its index, their rows, and their points."""
        for k in np.unique(challengers[:, -1]).astype(np.intp).tolist():
            rows = np.flatnonzero(challengers[:, -1] == k)
            yield k, rows, np.ascontiguousarray(challengers[rows, :-1])

    def _gathered(self, find: Callable[[int], Array]) -> Array:
        found = (np.insert(p := find(k), p.shape[1], k, axis=1) for k in range(len(self.events)))
        return np.vstack([self.nowhere[None][:0], *found])

    # By search

    def directions(self, challengers: Array) -> Array:
        ys = np.zeros((len(challengers), self.parts * len(self.targets.matrix)))
        for k, rows, points in self._shared_out(challengers):
            own = self.events[k].directions(points)
            ys[rows, : own.shape[1]] = own / math.sqrt(self.scales[k])
        return ys

    def under(self, rows: Array) -> Scoring:
        each = [event.under(rows) for event in self.events]

        def scores(challengers: Array) -> Array:
            values = np.zeros(len(challengers))
            for k, places, points in self._shared_out(challengers):
                values[places] = each[k].scores(points) / self.scales[k]
            return values

        def peaks(starts: Array, options: Options) -> Array:
            found = self._gathered(
                lambda k: each[k].peaks(starts[starts[:, -1] == k, :-1], options)
            )
            most = _MOST_PEAKS + 4 * len(self.targets.matrix) + len(starts)
            return found[np.argsort(-scores(found), kind="stable")[:most]]

        return Scoring(scores, peaks)

    def at(self, rows: Array, points: Array) -> Array:
        highest = np.zeros(len(points))
        for event, scale in zip(self.events, self.scales, strict=True):
            highest = np.maximum(highest, event.at(rows, points) / scale)
        return highest

    def followed(self, rows: Array, challengers: Array, options: Options) -> Array:
        moved = challengers.copy()
        for k, places, points in self._shared_out(challengers):
            moved[places, :-1] = self.events[k].followed(rows, points, options)
        return moved

    def spread(self) -> Array:
        points = self._gathered(lambda k: self.events[k].spread())
        return np.vstack([self.spanning(), np.random.default_rng(0).permutation(points)])

    def spanning(self) -> Array:
        return self._gathered(lambda k: self.events[k].spanning())

    # Certified

    def bound(self, rows: Array, goal: Goal, options: Options, hints: Array | None) -> Interval:
        hints = self.nowhere[None][:0] if hints is None else hints
        # Events that reach high come first, so that the others need only be shown to lie below.
        reached = np.zeros(len(self.events))
        np.maximum.at(reached, hints[:, -1].astype(np.intp), self.under(rows).scores(hints))
        lower, upper, point = 0.0, 0.0, self.nowhere
        for turn, k in enumerate(np.argsort(-reached, kind="stable").tolist()):
            scale, below = float(self.scales[k]), goal.enough(lower) if lower else goal.below
            own = replace(goal, absolute=0.0, below=below * scale, above=goal.above * scale)
            share = 0.0 if lower > goal.above else 2 / (len(self.events) - turn + 1)
            starts = hints[hints[:, -1] == k, :-1]
            found = self.events[k].bound(
                rows, own, options.share(share), starts if len(starts) else None
            )
            rounding = 1.0 if scale == 1 else 1 + rounding_bound(0)
            if found.lower / scale / rounding > lower or not turn:
                lower, point = found.lower / scale / rounding, np.append(found.point, k)
            upper = max(upper, found.upper / scale * rounding)
        return Interval(lower, upper, point)

    def unseen(self, null: Array, options: Options) -> Unseen | None:
        worst = None
        for k, event in enumerate(self.events):
            if (found := event.unseen(null, options)) is not None:
                worst = Unseen(np.append(found.challenger, k), found.length / self.scales[k] ** 0.5)
                if worst.length:
                    break
        return worst

    def dual_value(
        self, challengers: Array, nu: Array, h: Array, distance: float
    ) -> tuple[float, float]:
        least, most, rows = 0.0, 0.0, h.reshape(len(nu), self.parts, -1)
        for k, places, points in self._shared_out(challengers):
            event, mass = self.events[k], float(nu[places].sum())
            if mass > 0:
                own = rows[places, : event.parts].reshape(-1, h.shape[1])
                low, high = event.dual_value(points, nu[places], own, distance)
                least += math.sqrt(low * mass / self.scales[k])
                most += math.sqrt(high / self.scales[k])
        rounding = 1 + 4 * rounding_bound(len(nu))
        return least**2 / float(nu.sum()) / rounding, most * most * rounding
