"""The keys that say what a problem asks, checked against each other."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

from pmca_sdp.formats import labels, values
from pmca_sdp.formats.keys import validate
from pmca_sdp.formats.problem import features, formulas, responses, schema
from pmca_sdp.formats.wording import shorten, within
from pmca_sdp.problem.algebra import polynomials
from pmca_sdp.problem.algebra.functions import Formula, formula_of
from pmca_sdp.problem.algebra.quadratic import as_typed
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import GOAL_KEYS, Limit
from pmca_sdp.problem.sets import ArmSet


def check_question(table: schema.ProblemTable, draft: bool = False) -> None:
    """Refuse keys that the question lacks, or that it would have to ignore."""
    question, ranks = table.question, table.question in ("best", "top")
    given = [key for key in GOAL_KEYS if getattr(table, key) is not None]
    if len(given) > 1:
        raise InputError(f"{given[1]}: give `{given[0]}` or `{given[1]}`, not both")
    if table.epsilon is None and ranks and not (draft and question == "best" and not table.limits):
        raise InputError("epsilon: is required")
    if not ranks and not table.limits:
        raise InputError(
            f'limits: the question "{question}" needs one, such as impurity = {{ upper = 2 }}'
        )
    if (question == "top") != (table.top is not None):
        raise InputError(
            'top: goes with question = "top"'
            if question != "top"
            else "top: is required; it is the number of targets to find"
        )
    if question == "top" and table.limits:
        raise InputError('limits: the question "top" takes none')
    if table.objective is not None and not table.limits:
        raise InputError(
            "objective: it is known exactly, so without `limits` there is nothing to learn; "
            "`maximize` finds its best setting, and `reward` is a response to be measured"
        )
    if table.scenarios is not None and not ranks:
        raise InputError(f'scenarios: they are of the goal, and "{question}" has none')
    if question in ("region", "top") and not isinstance(table.recommendation, str):
        raise InputError(f'recommendation: the answer to "{question}" is not one setting')


def limit_tables(table: schema.ProblemTable) -> dict[str, schema.LimitTable]:
    """Each limit's keys, by its name."""
    return {
        values.name(name, "limits"): validate(schema.LimitTable, keys, f"limits.{shorten(name)}")
        for name, keys in (table.limits or {}).items()
    }


def build_limit(
    name: str, keys: schema.LimitTable, table: schema.ProblemTable, arms: ArmSet
) -> tuple[Limit, dict[str, Any]]:
    """A limit, and its keys as the problem stores them."""
    key = f"limits.{shorten(name)}"
    if name in (*arms.variables, table.response, table.block):
        raise InputError(f"{key}: that is also the name of a variable, the response or the block")
    if keys.lower is None and keys.upper is None:
        raise InputError(f"{key}: needs `lower`, `upper` or both")
    lower = -math.inf if keys.lower is None else keys.lower
    upper = math.inf if keys.upper is None else keys.upper
    if lower >= upper:
        cause = "must be below" if lower > upper else "equals"
        advice = "; no runs can show that a mean is exactly that, so give a window" * (
            lower == upper
        )
        raise InputError(f"{key}: lower = {lower:g} {cause} upper = {upper:g}{advice}")
    epsilon = _epsilon(key, keys, table)
    if math.isfinite(upper - lower) and as_typed(upper) - as_typed(lower) < 2 * as_typed(epsilon):
        raise InputError(
            f"{key}: the window from {lower:g} to {upper:g} is too narrow for epsilon = "
            f"{epsilon:g}: no setting could keep it with that to spare; give this limit an "
            f"`epsilon` of at most {(upper - lower) / 2:g}"
        )
    theta, reward = features.response(keys.theta, keys.reward, arms, f"{key}.")
    stated = keys.stated() | ({} if keys.theta is None else {"theta": theta})
    link = responses.build_link(keys, f"{key}.")
    responses.check_ends(link, keys.lower, keys.upper, key)
    return Limit(name, lower, upper, theta, keys.noise_sd, epsilon, keys.unit, reward, link), stated


def _epsilon(key: str, keys: schema.LimitTable, table: schema.ProblemTable) -> float:
    if table.question != "region":
        if keys.epsilon is not None:
            raise InputError(
                f'{key}.epsilon: belongs to question = "region"; for "{table.question}", '
                "the answer must keep the limit itself"
            )
        return 0.0
    if (epsilon := table.epsilon if keys.epsilon is None else keys.epsilon) is None:
        raise InputError(f"{key}.epsilon: a region needs it here, or at the top of the problem")
    return epsilon


def known_objective(text: str, arms: ArmSet) -> Formula:
    """A goal that is known exactly. It need not be among the features."""
    if not arms.factors.separable:
        raise InputError("objective: features from a function have no formula")
    with within(f"objective ({shorten(text)})"):
        polynomial = formulas.expression(text, arms.factors)
        for value in polynomial.values():
            polynomials.to_float(value)
        return formula_of(polynomial, features.middle_of(arms))


def scenario_entries(given: Any) -> list[Any]:
    """The entries of `scenarios`, before their terms are known. A table has one in each row."""
    if given is None:
        return []
    if (columns := labels.columns_of(given)) is not None and not isinstance(given, Mapping):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if not values.is_list(given) or not len(given):
        raise InputError(
            f"scenarios: expected a list of values of θ, or of formulas; got {reprlib.repr(given)}"
        )
    return list(given)


def checked_scenarios(entries: list[Any], arms: ArmSet) -> tuple[Any, ...]:
    """Each scenario as its formula, or as its θ in the terms' order."""

    def checked(entry: Any, key: str) -> Any:
        if not isinstance(entry, str):
            return features.per_term(entry, key, arms)
        features.parse_reward(entry, arms, key)
        return entry

    return tuple(checked(entry, f"scenarios[{k}]") for k, entry in enumerate(entries))
