"""The exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    """A command ends with one by `raise typer.Exit(status)`; an InputError gives BAD_INPUT."""

    SUCCESS = 0
    FAILED_CHECK = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    #: What shells report for a process that Ctrl-C ended.
    ABORTED = 130
