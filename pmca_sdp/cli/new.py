"""`pmca study new`: a study from a problem file, or from a table of runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pmca_sdp as pm
from pmca_sdp.cli import options, output
from pmca_sdp.formats.wording import model_in_words
from pmca_sdp.problem.errors import InputError


def _column(meaning: str) -> Any:
    return typer.Option(metavar="NAME", help=f"With --from: {meaning}.")


def new(
    study: options.StudyFile,
    problem: options.OptionalProblem = None,
    table: Annotated[
        Path | None,
        typer.Option("--from", metavar="TABLE", help="Runs already made, in place of a PROBLEM."),
    ] = None,
    response: Annotated[str | None, _column("the column to optimise")] = None,
    epsilon: options.Epsilon = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="maximize|minimize", help="With --from: the default is to maximize."),
    ] = None,
    factors: Annotated[
        str | None,
        typer.Option(metavar="NAME,NAME", help="With --from: the columns that were set."),
    ] = None,
    block: Annotated[str | None, _column('the column of blocks, or "" for none')] = None,
    trials: Annotated[str | None, _column("the column that the response is a count out of")] = None,
    worksheet: options.Worksheet = None,
    encoding: options.Encoding = None,
    percent: options.Percent = None,
    as_json: options.Json = False,
    time_limit: options.TimeLimit = options.TIME_LIMIT,
) -> None:
    """Start a study in a new file, from a problem or from a table of runs.

    A problem must state its features, and needs no theta. With --from, the problem is drafted from
    the table and printed, and the runs are told. Only a verdict needs --epsilon.
    """
    from pmca_sdp.formats.problem.loading import load_problem, notes_of

    given: dict[str, Any] = {"response": response, "epsilon": epsilon, "goal": goal}
    given |= {"factors": options.names(factors), "block": block, "trials": trials}
    given |= {"worksheet": worksheet, "encoding": encoding, "percent": percent}
    given = {key: value for key, value in given.items() if value is not None}
    if table is None and problem is not None:
        if given:
            raise InputError(f"--{next(iter(given))}: goes with --from; a PROBLEM has its own keys")
        loaded = load_problem(problem)
        made = pm.Study.create(study, loaded, time_limit=options.left_of(time_limit))
        output.warn(notes_of(loaded))
    elif table is not None and problem is None:
        if response is None:
            raise InputError("--from: needs --response NAME, the column to optimise")
        made = pm.Study.from_table(study, table, **given, time_limit=options.left_of(time_limit))
    else:
        raise InputError("new: needs a PROBLEM file or --from TABLE, and not both")
    stored, receipt = made.problem, made.receipt
    if as_json:
        told = {} if receipt is None else receipt.to_dict()
        output.print_json({"study": str(study), "problem": stored.to_dict()} | told)
    else:
        _print_study(study, stored, receipt)
    output.warn(() if receipt is None else receipt.warnings)


def _print_study(study: Path, problem: "pm.Problem", receipt: "pm.Receipt | None") -> None:
    import tomli_w

    from pmca_sdp.study.narration import distribution_in_words, goal_in_words, limit_in_words

    then = "`pmca study ask` for runs to make, or `pmca study tell` for earlier ones"
    if receipt is not None:
        then = "`pmca study status` for the best setting, or `pmca study report` for the whole fit"
    output.print_fields(
        [
            ("Created", str(study)),
            ("Goal", goal_in_words(problem, "`")),
            *(("Limit", limit_in_words(limit)) for limit in problem.limits.values()),
            ("Model", f"{model_in_words(problem.arms)}{distribution_in_words(problem)}"),
            ("Noise", _noise_in_words(problem)),
            *(() if receipt is None else receipt._lines()),
            ("Next", then),
        ]
    )
    if receipt is not None:
        output.say()
        output.say("# To change this problem, save it as a .toml file for `pmca study amend`.")
        output.print_file(tomli_w.dumps(problem.to_dict()))


def _noise_in_words(problem: "pm.Problem") -> str:
    from pmca_sdp.problem.problem import link_of, responses_of

    given = {
        name: (problem.limits.get(name) or problem).noise_sd
        for name in responses_of(problem)
        if not link_of(problem, name).counts
    }
    known = [
        f"standard deviation {sd:g}{f' for `{name}`' * (len(given) > 1)}"
        for name, sd in given.items()
        if sd is not None
    ]
    if None in given.values():
        known.append("otherwise to be estimated" if known else "to be estimated")
    return ", ".join(known) or "that of counts"
