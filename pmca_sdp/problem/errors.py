"""The errors that the library raises."""

import sys

from pmca_sdp.problem.printing import encodable


class PmcaError(Exception):
    """Base of every error that this library raises on purpose.

    Its text spells out what standard output cannot encode, so that printing it never fails.
    """

    def __str__(self) -> str:
        return encodable(super().__str__(), sys.stdout)

    def __repr__(self) -> str:
        return encodable(super().__repr__(), sys.stdout)


class InputError(PmcaError, ValueError):
    """Bad input. The message names the key and the cause."""


class InternalError(PmcaError):
    """A fault of this library's own, with the name of the work that it ended."""


class ProofError(PmcaError):
    """No exact proof was found, which does not make the claim false. `cause` is a short label."""

    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(f"no proof was found: {reason}")
        self.cause, self._reason = cause, reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return ProofError, (self.cause, self._reason)
