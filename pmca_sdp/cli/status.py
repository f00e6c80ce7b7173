"""The exit statuses, and the report of an error that nothing expected."""

import traceback
from enum import IntEnum

from pmca_sdp.cli import output
from pmca_sdp.problem.release import VERSION


class ExitStatus(IntEnum):
    """A command ends with one by `raise typer.Exit(status)`; an InputError gives BAD_INPUT."""

    SUCCESS = 0
    FAILED_CHECK = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    #: EX_SOFTWARE of sysexits.h.
    INTERNAL_ERROR = 70
    #: What shells report for a process that Ctrl-C ended, and for one whose reader has left.
    ABORTED = 130
    CLOSED_PIPE = 141


def unexpected(error: BaseException) -> ExitStatus:
    """Report an error for which Python or Typer would exit with 1, the status of a refutation."""
    if isinstance(error, KeyboardInterrupt):
        return ExitStatus.ABORTED
    if output.is_closed_pipe(error):
        # Typer prints help and usage errors by itself. The commands' own output ignores this.
        return ExitStatus.CLOSED_PIPE
    ask = "If reinstalling does not mend it, please" if isinstance(error, ImportError) else "Please"
    output.note("".join(traceback.format_exception(error)))
    output.note(f"Internal error in pmca {VERSION}. It is no verdict on your input.")
    output.note(f"{ask} report it, with the command, its files and the traceback above.")
    return ExitStatus.INTERNAL_ERROR
