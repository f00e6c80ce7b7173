"""An exact proof, its JSON file, and the checker's verdict on one."""

from __future__ import annotations

import json
import os
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pmca_sdp.formats import files
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import as_json
from pmca_sdp.problem.printing import prints_anywhere
from pmca_sdp.proof import checker
from pmca_sdp.results.showing import Drawn, Tabular, interval_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@prints_anywhere
@dataclass(frozen=True, eq=False, repr=False)
class Proof(Drawn):
    """A proof that lower ≤ τ* ≤ upper, or the same for a maximum. `statement` says so in full."""

    lower: float
    upper: float
    statement: str
    _text: str

    @staticmethod
    def of(document: Mapping[str, Any]) -> Proof:
        """The proof in a table, if the checker accepts its text."""
        text, claim = as_json(document, for_file=True), document["claim"]
        return Proof(claim["lower"], claim["upper"], checker.check(text), text)

    def to_dict(self) -> dict[str, Any]:
        """The proof in JSON's types."""
        return dict(json.loads(self._text))

    def save(self, path: files.PathLike) -> None:
        """Write the proof as JSON, atomically."""
        files.write_atomically(path, self._text)

    def _figure(self, ax: Axes | None) -> Figure:
        return interval_figure(("the claim", self.lower, None, self.upper), "Proved bounds", ax)

    def __repr__(self) -> str:
        return f"Proof(in [{self.lower!r}, {self.upper!r}], {len(self._text):,} bytes)"


@prints_anywhere
@dataclass(frozen=True)
class Check(Tabular):
    """The checker's `verdict`, "proved" or "rejected", its `reason`, and any `statement`."""

    verdict: Literal["proved", "rejected"]
    reason: str
    statement: str


def check(proof: Proof | Mapping[str, Any] | files.PathLike) -> Check:
    """Check a proof, its dict or its file in exact arithmetic. A malformed one is rejected."""
    try:
        statement = checker.check(_text(proof))
    except checker.RejectedError as error:
        return Check("rejected", str(error), "")
    return Check("proved", "every step holds in exact arithmetic", statement)


def _text(proof: Proof | Mapping[str, Any] | files.PathLike) -> str | bytes:
    if isinstance(proof, Proof):
        return proof._text
    if isinstance(proof, str | os.PathLike):
        return files.read_bytes(proof)
    if not isinstance(proof, Mapping):
        raise InputError(f"proof: expected a proof, a path or a dict, got {reprlib.repr(proof)}")
    try:
        return json.dumps(dict(proof))
    except (RecursionError, TypeError, ValueError) as error:
        raise checker.RejectedError(f"it is not JSON: {error}") from None
