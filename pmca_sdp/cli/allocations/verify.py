"""`pmca verify`: check a saved result."""

from pathlib import Path
from typing import Annotated

import typer

import pmca_sdp as pm
from pmca_sdp.cli import options, output, progress
from pmca_sdp.cli.status import ExitStatus
from pmca_sdp.formats.wording import interval

_STATUSES = {
    "confirmed": ExitStatus.SUCCESS,
    "refuted": ExitStatus.FAILED_CHECK,
    "inconclusive": ExitStatus.INCONCLUSIVE,
}


def verify(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT.json", help="A file from a command's --out.")
    ],
    as_json: options.Json = False,
    tol: options.Tol = options.TOL,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
    solver: options.Solver = "auto",
) -> None:
    """Check a saved result's certificate.

    The exit status is 0 if it is confirmed, 1 if refuted and 3 if the check is inconclusive.
    """
    claim = pm.load_result(result)
    found = progress.watched(
        lambda: pm.verify(claim, **options.solving(tol, time_limit, solver)),
        tol,
    )
    if as_json:
        output.print_json(found)
    else:
        name = claim.criterion if isinstance(claim, pm.Plan) else "τ*"
        name = "the worst Γ*/τ*" if isinstance(claim, pm.RobustPlan) else name
        name = f"the {claim._name}" if isinstance(claim, pm.Maximum) else name
        fields = [
            ("Verdict", f"{found.verdict}: {found.reason}"),
            ("Claimed", f"{name} in {interval(claim.lower, claim.upper)}, {claim.status}"),
        ]
        if found.verdict != "refuted":
            fields.append(("Certified", f"{name} in {interval(found.lower, found.upper)}"))
        if isinstance(claim, pm.Plan) and claim.sampled:
            fields.append(("Sampled", "the bounds hold for a random sample of the targets"))
        output.print_fields(fields)
    raise typer.Exit(_STATUSES[found.verdict])
