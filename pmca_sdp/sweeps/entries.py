"""What a sweep compares on each problem: a policy, under a stopping rule, a δ and a noise."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.arrays import as_choice
from pmca_sdp.problem.errors import InputError
from pmca_sdp.rules.registry import STOPPING
from pmca_sdp.rules.stopping import as_delta
from pmca_sdp.sweeps.policies import NamedPolicy, find_policy, fingerprint_of


@dataclass(frozen=True)
class Choice:
    """A stopping rule, a δ or a noise, with its name. None is the default of each."""

    name: str | None
    given: Any
    #: Whether it is one of a list, or is a user's own. The folder knows any other by its protocol.
    listed: bool = False

    @property
    def fingerprint(self) -> str:
        """What tells it from another of the same name."""
        plain = isinstance(self.given, str | float | None)
        return str(self.given) if plain else fingerprint_of(self.given)

    def build(self) -> Any:
        """What `simulate` takes. Each call gives a new object, so no run can affect another."""
        return copy.deepcopy(self.given)


@dataclass(frozen=True)
class Entry:
    """One line of a problem's summary."""

    name: str
    policy: NamedPolicy
    stopping: Choice
    delta: Choice
    noise: Choice

    @property
    def listed(self) -> list[Choice]:
        """The choices that tell it from other entries of its policy."""
        return [each for each in (self.stopping, self.delta, self.noise) if each.listed]

    @property
    def label(self) -> str:
        """Its name in the folder and in the plots."""
        return ", ".join([self.name, *(str(each.name) for each in self.listed)])

    @property
    def fingerprint(self) -> str:
        """What tells an edited entry from the one that was stored."""
        return " ".join([self.policy.fingerprint, *(each.fingerprint for each in self.listed)])


def entries_of(policies: Any, stopping: Any, delta: Any, noise: Any) -> dict[str, Entry]:
    """Every combination, by its label. Each argument is one thing, a list of them or a dict."""
    if delta is None and stopping is not None:
        raise InputError("stopping: needs delta, the error level to stop at")
    found = {
        name: find_policy(each, name) for name, each in labelled(policies, "policy", _name).items()
    }
    rules = _choices(stopping, "stopping", _name, _rule)
    deltas = _choices(delta, "delta", lambda value, _: f"δ = {as_delta(value):g}", as_delta)
    noises = _choices(
        noise, "noise", lambda each, k: "gaussian" if each is None else _name(each, k), _noise
    )
    every = (
        Entry(name, found[name], *rest) for name, *rest in product(found, rules, deltas, noises)
    )
    return {entry.label: entry for entry in every}


def labelled(given: Any, key: str, label: Callable[[Any, int], str]) -> dict[str, Any]:
    """One thing, a list of them or a dict, as a dict."""
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    else:
        items = given if _is_several(given) else [given]
        pairs = [(label(item, k), item) for k, item in enumerate(items, 1)]
    if not pairs:
        raise InputError(f"{key}: a sweep needs at least one")
    name, count = Counter(name for name, _ in pairs).most_common(1)[0]
    if count > 1:
        named = all(isinstance(item, str | float) for _, item in pairs)
        advice = "; to tell them apart, give a dict that names each" * (not named)
        raise InputError(f"{key} {shorten(name)}: is given twice{advice}")
    return dict(pairs)


def _is_several(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _choices(
    given: Any, key: str, label: Callable[[Any, int], str], check: Callable[[Any], Any]
) -> list[Choice]:
    if given is None:
        return [Choice(None, None)]
    checked = {name: check(each) for name, each in labelled(given, key, label).items()}
    return [
        Choice(name, each, _is_several(given) or not isinstance(each, str | float))
        for name, each in checked.items()
    ]


def _name(given: Any, place: int) -> str:
    return given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)


def _rule(given: Any) -> Any:
    if isinstance(given, str):
        return as_choice(given, "stopping", tuple(STOPPING))
    if isinstance(given, type) or not callable(getattr(given, "should_stop", None)):
        names = ", ".join(STOPPING)
        raise InputError(f"stopping: expected one of {names}, or an object with `should_stop`")
    return given


def _noise(given: Any) -> Any:
    if given is not None and not callable(given):
        raise InputError("noise: expected a function (rng, x, mean); for a size, give `noise_sd`")
    return given
