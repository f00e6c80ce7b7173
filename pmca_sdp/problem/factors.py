"""What an experimenter sets, and the variables that stand for it in the model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar

import numpy as np

from pmca_sdp.problem.arrays import Array, Indices, Mask, frozen, show_point
from pmca_sdp.problem.lookup import Lookup


@dataclass(frozen=True, eq=False)
class Factor:
    """A number that enters the model as it is. Another kind of factor overrides the methods."""

    name: str
    unit: str = ""
    #: The values that can be set, in ascending order, unless any can.
    levels: Array | None = None
    #: Its text levels, by index. A number has none.
    names: tuple[str, ...] = ()
    #: Whether it is set once for each block.
    hard_to_change: bool = False
    #: The scale on which its values are evenly spaced, by Matplotlib's name for it.
    scale: ClassVar[str] = "linear"

    @property
    def is_number(self) -> bool:
        """Whether its values are ordered, and have others between them."""
        return not self.names

    @property
    def columns(self) -> tuple[str, ...]:
        """The model's variables for this factor."""
        return (self.name,)

    @property
    def label(self) -> str:
        """The name with its unit, for an axis or a column."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def encode(self, values: Array) -> Array:
        """The model's variables for each value, along a last axis."""
        return values[..., None]

    def decode(self, columns: Array) -> Array:
        """The value that the model's variables stand for."""
        return columns[..., 0]

    def meaningless(self, values: Array) -> tuple[Mask, str]:
        """Which values cannot be encoded, and why."""
        return np.zeros(values.shape, dtype=bool), ""

    def shown(self, value: float) -> float | str:
        """A value as people read it."""
        return value


class Logarithmic(Factor):
    """A positive number that enters the model as its logarithm to base ten."""

    scale = "log"

    @property
    def columns(self) -> tuple[str, ...]:
        return (f"log10({self.name})",)

    def encode(self, values: Array) -> Array:
        return np.log10(values)[..., None]

    def decode(self, columns: Array) -> Array:
        """A bound or a level comes back as it was typed, and not a rounding away from that."""
        logs = columns[..., 0]
        values, places = 10.0**logs, 11 - np.floor(logs)
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        short = np.round(values * up / down) / up * down
        return np.where(
            np.abs(np.log10(short) - logs) <= 2 * np.abs(np.spacing(logs)), short, values
        )

    def meaningless(self, values: Array) -> tuple[Mask, str]:
        return values <= 0, "must be positive, since it has a log scale"


@dataclass(frozen=True, eq=False)
class Inert(Factor):
    """A number that has no effect, and is fixed at `value`. A run at any other counts as there."""

    value: float = 0.0

    def encode(self, values: Array) -> Array:
        return np.full((*values.shape, 1), self.value)


class Categorical(Factor):
    """One of some `names`, held as its index. Each but the first has an indicator."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{name}]" for name in self.names[1:])

    def encode(self, values: Array) -> Array:
        return np.asarray(values[..., None] == np.arange(1, len(self.names)), dtype=np.float64)

    def decode(self, columns: Array) -> Array:
        shares = np.concatenate([1 - columns.sum(axis=-1, keepdims=True), columns], axis=-1)
        return np.asarray(shares.argmax(axis=-1), dtype=np.float64)

    def meaningless(self, values: Array) -> tuple[Mask, str]:
        last = len(self.names) - 1
        return ~np.isin(values, range(last + 1)), f"must be a level's name or index, 0 to {last}"

    def shown(self, value: float) -> float | str:
        return self.names[int(value)]


@dataclass(frozen=True, eq=False)
class Dial:
    """A factor with levels, as the model sees it: row k of `table` is level k in `columns`."""

    name: str
    columns: slice
    table: Array
    ordered: bool

    def nearest(self, points: Array) -> Indices:
        """The nearest level to each row x."""
        given = points[:, self.columns]
        if self.ordered:
            return np.searchsorted((self.table[1:, 0] + self.table[:-1, 0]) / 2, given[:, 0])
        scores = given @ self.table.T + np.outer(1 - given.sum(axis=1), 1 - self.table.sum(axis=1))
        return np.asarray(scores.argmax(axis=1))


class Factors(tuple[Factor, ...]):
    """A set's factors in order. Users see settings; constraints and terms see their encoding."""

    #: Whether each factor is encoded by itself, into its own `places`.
    separable = True

    def __init__(self, factors: Iterable[Factor]) -> None:
        self.plain = all(type(factor) is Factor for factor in self)
        self.columns = tuple(column for factor in self for column in factor.columns)
        ends = accumulate((len(factor.columns) for factor in self), initial=0)
        #: Each factor's columns.
        self.places = tuple(slice(*pair) for pair in pairwise(ends))

    @cached_property
    def dials(self) -> tuple[Dial, ...]:
        """The factors with levels."""
        return tuple(
            Dial(f.name, place, frozen(f.encode(f.levels).copy()), f.is_number)
            for f, place in zip(self, self.places, strict=True)
            if f.levels is not None
        )

    @cached_property
    def choices(self) -> dict[int, int]:
        """For the column of each indicator, the index of its factor."""
        return {
            column: k
            for k, place in enumerate(self.places)
            if self[k].names
            for column in range(place.start, place.stop)
        }

    @cached_property
    def hard(self) -> Mask:
        """Which of the model's variables are hard to change."""
        return np.array([factor.hard_to_change for factor in self for _ in factor.columns])

    def encode(self, settings: Array) -> Array:
        """The model's variables for a setting, or for each row."""
        if self.plain:
            return settings
        return np.concatenate([f.encode(settings[..., k]) for k, f in enumerate(self)], axis=-1)

    def decode(self, points: Array) -> Array:
        """The setting that the model's variables stand for, or that of each row."""
        if self.plain:
            return points
        parts = zip(self, self.places, strict=True)
        return np.stack([factor.decode(points[..., place]) for factor, place in parts], axis=-1)

    def fault(self, settings: Array) -> tuple[int, str] | None:
        """A row that cannot be encoded, and why."""
        for k, factor in enumerate(() if self.plain else self):
            bad, cause = factor.meaningless(settings[:, k])
            if bad.any():
                return int(bad.argmax()), f"{factor.name} {cause}; got {settings[bad, k][0]:g}"
        return None

    def shown(self, setting: Iterable[float]) -> list[float | str]:
        """A setting with each text level by its name."""
        return [factor.shown(float(value)) for factor, value in zip(self, setting, strict=True)]

    def text(self, setting: Array) -> str:
        """A setting as messages print it."""
        return show_point(setting if self.fault(setting[None]) else self.shown(setting))

    def describe(self, point: Array) -> str:
        """The same for a setting that is encoded."""
        return self.text(self.decode(point))


class Tabulated(Factors):
    """Factors whose listed `settings` are encoded as their `features`, which users worked out."""

    separable = False
    given: Factors
    settings: Lookup
    features: Lookup

    @staticmethod
    def of(given: Factors, settings: Array, features: Array) -> "Tabulated":
        """The factors with one row of features for each setting."""
        made = Tabulated(given)
        made.given, made.settings, made.features = given, Lookup(settings), Lookup(features)
        made.columns = tuple(f"φ{k + 1}" for k in range(features.shape[1]))
        made.plain, made.dials, made.choices = False, (), {}
        made.hard = np.zeros(features.shape[1], dtype=bool)
        return made

    def encode(self, settings: Array) -> Array:
        return self.features.rows[self.settings.nearest(settings)]

    def decode(self, points: Array) -> Array:
        return self.settings.rows[self.features.nearest(points)]

    def fault(self, settings: Array) -> tuple[int, str] | None:
        return self.given.fault(settings) or unlisted(
            self.settings, settings, "features are", self.given.text
        )


def unlisted(
    lookup: Lookup, settings: Array, what: str, show: Callable[[Array], str]
) -> tuple[int, str] | None:
    """A row at which a table by points says nothing, and why."""
    if not (bad := lookup.unlisted(settings)).any():
        return None
    setting = settings[bad.argmax()]
    return int(bad.argmax()), (
        f"the {what} known at the listed points only, and {show(setting)} is not one; "
        f"the nearest is {show(lookup.rows[lookup.nearest(setting)])}"
    )
