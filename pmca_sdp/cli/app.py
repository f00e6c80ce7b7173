"""The `pmca` program: its commands, and the one place where errors become exit statuses."""

import gc
import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from pmca_sdp.cli import examples, maxima, options, output, proofs, simulate, study
from pmca_sdp.cli.allocations import design, evaluate, reference, robust, solve, verify
from pmca_sdp.cli.status import ExitStatus, unexpected
from pmca_sdp.problem.errors import InternalError, PmcaError
from pmca_sdp.problem.release import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    # Help through Rich takes longer to import than the rest of the program does to start.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(examples.examples)
app.command()(solve.solve)
app.command()(reference.reference)
app.command()(design.design)
for _goal in ("maximize", "minimize"):
    app.command(_goal, cls=maxima.FormulaCommand)(maxima.command(_goal))
app.command()(robust.robust)
app.command()(verify.verify)
app.command()(proofs.prove)
app.command()(proofs.check)
app.command()(evaluate.evaluate)
app.command()(simulate.simulate)
app.add_typer(study.app, name="study")


def _print_version(wanted: bool) -> None:
    if wanted:
        output.say(f"pmca {VERSION}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    """Where to sample, and when to stop, to find a near-best setting.

    Start with `pmca examples`, then `pmca solve arc`.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, by default the process's own, and return its exit status."""
    options.begin()
    try:
        app(arguments, prog_name="pmca")
    except SystemExit as stop:
        # Typer exits with 1 on a closed pipe, and on any EOFError, which it takes for an abort.
        cause = stop.__context__
        if isinstance(cause, typer.Exit) or stop.code == ExitStatus.BAD_INPUT:
            return int(stop.code or ExitStatus.SUCCESS)
        return unexpected(cause or stop)
    except InternalError as error:
        return unexpected(error)
    except PmcaError as error:
        output.note(f"Error: {error.args[0]}")
        return ExitStatus.BAD_INPUT
    except MemoryError:
        output.note("Error: the problem is too large for the memory available")
        return ExitStatus.BAD_INPUT
    except BaseException as error:
        return unexpected(error)
    return ExitStatus.SUCCESS


def main() -> None:
    """Run the process's command line, and exit."""
    # Numba and SciPy make a great many lasting objects as they load. Searching those for cycles,
    # over and over and again at exit, would be a large part of a short command's time.
    gc.set_threshold(200_000)
    # The progress line says when kernels are being compiled.
    logging.getLogger("pmca_sdp").addHandler(logging.NullHandler())
    status = run()
    output.settle()
    gc.freeze()
    sys.exit(status)
