"""`pmca prove` and `pmca check`: proofs in exact arithmetic."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import options, output, paths, progress
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.problem.errors import InputError, ProofError


def prove(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM|RESULT.json",
            help="A problem, or a file from `solve`, `maximize` or `minimize`.",
        ),
    ],
    out: Annotated[Path | None, typer.Option(metavar="PROOF.json", help="Save the proof.")] = None,
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Prove bounds on tau*, or on a maximum, in exact arithmetic.

    The exit status is 3 if no proof is found, and then nothing is written.
    """
    from pmca_sdp.designs.proving.prove import load_source
    from pmca_sdp.formats.problem.loading import notes_of
    from pmca_sdp.results.maxima import PlainMaximum

    loaded = load_source(source)
    if not isinstance(loaded, PlainMaximum):
        output.warn(notes_of(loaded if isinstance(loaded, pm.Problem) else loaded.problem))
    paths.check_outputs({"--out": out}, paths.problem_files(source))
    try:
        proof = progress.watched(
            lambda: pm.prove(loaded, **options.solving(tol, time_limit, solver)),
            tol,
        )
    except ProofError as error:
        output.note(f"Error: {error.args[0]}")
        raise typer.Exit(ExitStatus.INCONCLUSIVE) from None
    if out is not None:
        proof.save(out)
    if as_json:
        output.print_json(proof.to_dict())
        return
    output.say(f"Proved.\n{proof.statement}\n")
    output.say(f"The proof is in {out}." if out else "To keep the proof, give --out PROOF.json.")


def check(
    proof: Annotated[
        Path | None, typer.Argument(metavar="PROOF.json", help="A file from `pmca prove --out`.")
    ] = None,
    source: Annotated[
        bool, typer.Option("--source", help="Print the checker, which runs on bare Python.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Check a proof in exact arithmetic, and print what it proves.

    The exit status is 0 if it is proved, and 1 if it is rejected.
    """
    if source == (proof is not None):
        raise InputError("give either PROOF.json or --source")
    if proof is None:
        output.print_file(files("pmca_sdp.proof").joinpath("checker.py").read_text("utf-8"))
        return
    found = pm.check(proof)
    if as_json:
        output.print_json(found)
    else:
        output.say(
            f"Proved.\n{found.statement}" if found.statement else f"Rejected: {found.reason}"
        )
    raise typer.Exit(ExitStatus.SUCCESS if found.verdict == "proved" else ExitStatus.FAILED_CHECK)
