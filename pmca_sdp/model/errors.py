"""The errors that the library raises."""


class PmcaError(Exception):
    """Base of every error that this library raises on purpose."""


class InputError(PmcaError, ValueError):
    """Bad input. The message names the key and the cause."""
