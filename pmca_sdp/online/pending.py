"""The runs that a learner has asked for, and has not been told."""

import numpy as np

from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.problem.arrays import Array

# A run is taken for abandoned once so many that were asked for after it have been told.
_PATIENCE = 100


class Pending:
    """Their encoded settings, the oldest first, and the inquiry once they are made."""

    def __init__(self) -> None:
        self._settings: list[Array] = []
        self._overtaken: list[int] = []
        #: The inquiry that expects so many of them.
        self._expected: tuple[Inquiry, int] | None = None

    def __len__(self) -> int:
        return len(self._settings)

    def settings(self, dim: int) -> Array:
        """A row for each."""
        return np.reshape(self._settings, (len(self), dim))

    def add(self, setting: Array) -> None:
        """Note a run that was asked for."""
        self._settings.append(setting)
        self._overtaken.append(0)

    def settle(self, setting: Array) -> None:
        """A run was told. It stands for the nearest pending one, since settings get rounded."""
        self._expected = None
        if len(self._settings) <= 1:
            self._settings, self._overtaken = [], []
            return
        apart = np.abs(np.array(self._settings) - setting)
        nearest = int(np.argmin(np.sum(apart / np.maximum(apart.max(axis=0), 1e-300), axis=1)))
        counts = [count + (k < nearest) for k, count in enumerate(self._overtaken)]
        patience = _PATIENCE + len(counts)
        kept = [k for k, count in enumerate(counts) if k != nearest and count < patience]
        self._settings, self._overtaken = (
            [self._settings[k] for k in kept],
            [counts[k] for k in kept],
        )

    def expected(self, known: Inquiry) -> Inquiry:
        """The inquiry if each pending run gives its predicted mean. That changes V alone."""
        inquiry, count = self._expected or (known, 0)
        for setting in self._settings[count:]:
            inquiry = inquiry.expecting(setting)
        self._expected = inquiry, len(self._settings)
        return inquiry
