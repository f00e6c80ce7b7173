"""Problems and sets of arms, from files, dicts and the catalogue."""

from __future__ import annotations

import math
import os
import reprlib
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pmca_sdp.formats import files, labels, values
from pmca_sdp.formats.keys import validate
from pmca_sdp.formats.problem import catalogue, features, formulas, kernels, questions, schema
from pmca_sdp.formats.problem.responses import block_column, goal_link
from pmca_sdp.formats.problem.sets import build_sets
from pmca_sdp.formats.wording import shorten, suggest
from pmca_sdp.problem.algebra.links import Link
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Prior, Problem
from pmca_sdp.problem.sets import ArmSet

ProblemSource = Problem | Mapping[str, Any] | files.PathLike
SetSource = ArmSet | ProblemSource


def load_problem(source: ProblemSource) -> Problem:
    """Read and check a problem: a dict, a TOML or JSON file, or a name in the catalogue.

    A file wins over a name in the catalogue. Bad input raises an InputError that names the key.

    >>> load_problem({"epsilon": 0.1, "theta": [1, 0], "arms": {"kind": "ball", "dim": 2}})
    Problem(maximize, epsilon=0.1, arms=ArmSet(ball, dim=2, linear features))
    """
    if isinstance(source, Problem):
        return source
    return build_problem(*_document(source, "problem"))


def load_draft(source: ProblemSource) -> Problem:
    """`load_problem`, for a study that may do without ε until it wants a verdict."""
    if isinstance(source, Problem):
        return source
    return build_problem(*_document(source, "problem"), draft=True)


def arm_set(source: SetSource) -> ArmSet:
    """The set that a table, a file, a name or a problem stands for."""
    if isinstance(source, ArmSet):
        return source
    if isinstance(source, Problem):
        return source.arms
    table, folder, notes = _document(source, "arms")
    if "arms" in table and len(table) > 1:
        return build_problem(table, folder, notes).arms
    return _noted(build_sets(table.get("arms", table), None, folder)[0], notes)


def load_model(source: SetSource) -> Problem:
    """A problem for the calls that need no ε and no response. A set alone will do."""
    if isinstance(source, Problem):
        return source
    if isinstance(source, ArmSet):
        source = {"arms": source}
    table, folder, notes = _document(source, "arms")
    if "arms" not in table and not table.keys() & schema.ProblemTable.model_fields.keys():
        table = {"arms": table}
    return build_problem({"epsilon": 0.0, **table}, folder, notes)


def notes_of(problem: Problem) -> tuple[str, ...]:
    """What was left out or assumed in reading a problem's files."""
    return tuple(dict.fromkeys((*problem.arms.notes, *problem.targets.notes)))


def build_problem(
    source: Mapping[str, Any],
    folder: Path | None,
    notes: Sequence[str] = (),
    width: int = 0,
    draft: bool = False,
) -> Problem:
    """The problem in a table. A `file` is relative to `folder`, and is refused if that is None.

    `width` is the number of terms that a stored result has for it. A `draft` may lack ε.
    """
    table = validate(schema.ProblemTable, source)
    questions.check_question(table, draft)
    limited, scenarios = questions.limit_tables(table), questions.scenario_entries(table.scenarios)
    responses = [table.theta, table.reward, getattr(table.prior, "mean", None), *scenarios]
    responses += [each for keys in limited.values() for each in (keys.theta, keys.reward)]
    given, targets = build_sets(table.arms, table.targets, folder)
    if _has_more_terms(responses, given, width):
        given, targets = build_sets(table.arms, table.targets, folder, every_power=True)
    arms = _noted(given, notes)
    stated = {k: item for k, item in table.stated().items() if k not in ("arms", "targets")}
    theta, reward = features.response(table.theta, table.reward, arms)
    limits = {
        name: questions.build_limit(name, keys, table, arms) for name, keys in limited.items()
    }
    if limits:
        stated["limits"] = {name: keys for name, (_, keys) in limits.items()}
    if scenarios:
        stated["scenarios"] = questions.checked_scenarios(scenarios, arms)
    objective = table.objective
    if table.theta is not None:
        stated["theta"] = theta
    if isinstance(table.prior, schema.PriorTable):
        stated["prior"] = _prior_table(table.prior, arms)
    if not isinstance(recommendation := table.recommendation, str):
        recommendation = labels.in_order(recommendation, arms.variables, "recommendation", True)
        features.check_length(recommendation, "recommendation", arms, terms=False)
        if arms.factors.plain:
            values.array(recommendation, "recommendation", (None,))
        recommendation = values.settings(recommendation, "recommendation", arms.factors, False)
        stated["recommendation"] = frozen(recommendation)
    elif limits and "recommendation" not in stated:
        # The greedy setting lies on any limit that binds, where no runs can confirm it.
        recommendation = "best"
    cost, noise_scale = (
        features.positive(stated[key], arms, key) if key in stated else None
        for key in ("cost", "noise_scale")
    )
    link, block = goal_link(table), block_column(table, arms)
    _check_columns(table, arms, block, [link, *(limit._link for limit, _ in limits.values())])
    prior = _prior(stated.get("prior", "flat"), len(arms.terms))
    if prior is not None and arms.features == "tabulated" and "rank" not in arms._table:
        tables = [arms.factors.encode(x.points) for x in (arms, targets) if x.points is not None]
        scale = min(table.epsilon or math.inf, table.noise_sd or math.inf)
        if (
            rank := kernels.rank_under(prior, tables, scale if scale < math.inf else 0.0)
        ) is not None:
            sets = {"arms": arms.to_dict() | {"rank": rank}, "targets": None}
            sets |= {} if targets is given else {"targets": targets.to_dict()}
            note = (
                f"The {len(arms.terms)} features are dependent to rounding. Under the prior only "
                f"{rank} directions of them can matter, so the model keeps those, as rank = {rank}."
            )
            return build_problem({**source, **sets}, None, [*arms.notes, note], draft=draft)
    if table.budget is not None and cost is None and table.budget % 1:
        raise InputError(f"budget: counts runs unless there is a `cost`, but is {table.budget:g}")
    return Problem(
        epsilon=table.epsilon or 0.0,
        theta=theta,
        goal=str(table.goal),
        noise_sd=table.noise_sd,
        prior=prior,
        recommendation=recommendation,
        response=table.response,
        block=block,
        arms=arms,
        targets=arms if targets is given else targets,
        question=table.question,
        limits={name: limit for name, (limit, _) in limits.items()},
        top=table.top,
        _objective=None if objective is None else questions.known_objective(objective, arms),
        _reward=reward,
        _link=link,
        _table=stated,
        _cost=cost,
        _noise_scale=noise_scale,
        _load=load_problem,
        _checked=True,
    )


def _has_more_terms(responses: Sequence[Any], arms: ArmSet, width: int) -> bool:
    """Whether the problem was written for every power of its preset, idle ones included.

    A file has no other sign of that than the length of a θ, or a power in a response's formula.
    """
    vectors = [each for each in responses if isinstance(each, Sized) and not isinstance(each, str)]
    if max([width, *map(len, vectors)]) > len(arms.terms):
        return True
    if not any(part.factors.dials for part in arms.pieces or [arms]):
        return False
    for text in (each for each in responses if isinstance(each, str)):
        # A formula that cannot be read is reported later, under its own key.
        with suppress(InputError):
            if formulas.expression(text, arms.factors).keys() - arms.terms.monomials:
                return True
    return False


def _noted(arms: ArmSet, notes: Sequence[str]) -> ArmSet:
    return replace(arms, notes=(*notes, *arms.notes)) if notes else arms


def _document(source: Any, key: str) -> tuple[Mapping[str, Any], Path | None, list[str]]:
    """The table that `source` stands for, the folder that its files are relative to, and notes."""
    if isinstance(source, Mapping):
        return source, Path(), []
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"{key}: expected a dict, a path or a catalogue name, got {reprlib.repr(source)}"
        )
    path = os.fsdecode(source)
    if path in catalogue.names() and not os.path.isfile(path):
        return files.parse_document(catalogue.text(path), path), None, []
    if not os.path.exists(path):
        advice = suggest(Path(path).stem, catalogue.names(), "catalogue's names")
        raise InputError(f"{shorten(path, 300)}: no such file, and not in the catalogue; {advice}")
    text, notes = files.decode(files.read_bytes(path), path)
    return files.parse_document(text, path), Path(path).parent, notes


def _prior_table(prior: schema.PriorTable, arms: ArmSet) -> dict[str, Array]:
    names, key = arms.terms.names(arms.factors.columns), "prior.covariance"
    mean = features.per_term(prior.mean, "prior.mean", arms)
    covariance = labels.square_in_order(prior.covariance, names, key)
    return {"mean": mean, "covariance": values.array(covariance, key, (len(names), len(names)))}


def _prior(prior: str | dict[str, Array], size: int) -> Prior | None:
    if isinstance(prior, str):
        return None if prior == "flat" else Prior(frozen(np.zeros(size)), frozen(np.eye(size)))
    given = prior["covariance"]
    spread = np.sqrt(np.abs(np.diagonal(given)))
    # A computed inverse is symmetric only to rounding times its condition number.
    lopsided = np.abs(given - given.T) > 1e-6 * np.outer(spread, spread)
    if lopsided.any():
        i, j = np.argwhere(lopsided)[0]
        raise InputError(f"prior.covariance: is not symmetric: [{i}][{j}] differs from [{j}][{i}]")
    covariance = values.symmetric(given)
    if not values.is_definite(covariance):
        raise InputError("prior.covariance: is not positive definite")
    return Prior(prior["mean"], covariance)


def _check_columns(
    table: schema.ProblemTable, arms: ArmSet, block: str | None, links: Sequence[Link]
) -> None:
    if "response" in table.model_fields_set and table.response in arms.variables:
        raise InputError(f"response: `{table.response}` is also the name of a variable")
    taken = (*arms.variables, table.response, *(table.limits or ()))
    if block in taken:
        raise InputError(f"block: `{block}` is also the name of a variable or the response")
    for link in (link for link in links if link.trials in (*taken, block)):
        raise InputError(
            f"trials: `{link.trials}` is also the name of a variable, a response or the block"
        )
