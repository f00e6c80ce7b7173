"""The keys of a problem file and the type of each.

What depends on several keys, such as a length, is checked where the sets and the problem are built.
"""

import math
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, Tag

from pmca_sdp.formats import labels, limits, values
from pmca_sdp.formats.keys import (
    Keys,
    Length,
    Matrix,
    Name,
    Number,
    Text,
    Vector,
    by_shape,
    checked,
    validate,
)
from pmca_sdp.formats.wording import suggest
from pmca_sdp.problem.arrays import as_count
from pmca_sdp.problem.errors import InputError


def _dimension(value: Any, key: str) -> int:
    dim = _count(value, key)
    limits.check(dim, limits.DIMENSION, key, "variables")
    return dim


def _count(value: Any, key: str) -> int:
    return as_count(values.number(value, key), key)


def _side(value: Any, key: str, absent: float) -> float | None:
    return None if isinstance(value, float) and value == absent else values.number(value, key)


def _norm(value: Any, key: str) -> int | str:
    if type(value) not in (int, float, str) or value not in (1, 2, "inf", math.inf):
        raise InputError(f'{key}: expected 1, 2 or "inf", got {reprlib.repr(value)}')
    return int(value) if value in (1, 2) else "inf"


def _path(value: Any, key: str) -> str:
    return values.name(value.__fspath__() if hasattr(value, "__fspath__") else value, key)


#: A list, or one number that stands for every variable.
PerVariable = Annotated[
    Annotated[Vector, Tag("<list>")] | Annotated[Number, Tag("<one>")],
    by_shape("<one>", "<list>", "<one>"),
]


class Inner(Keys):
    """A table below the top of the problem."""

    @classmethod
    def advice(cls, table: Mapping[str, Any], name: str) -> str:
        if issubclass(cls, SetTable) and (kinds := _kinds_with(name)):
            if "kind" not in table:
                return (
                    f"it belongs to the kind {' or '.join(kinds)}, and `factors` stands for a kind"
                )
            if name == "factors":
                return (
                    "`factors` stands for `kind`, `variables`, `lower` and `upper`; leave those out"
                )
            return f"it belongs to the kind {' or '.join(kinds)}, not {table['kind']}"
        if name in ProblemTable.model_fields:
            return "it belongs at the top of the problem, above [arms]"
        return super().advice(table, name)


class ConstraintTable(Inner):
    """lower ≤ xᵀAx + bᵀx + c ≤ upper."""

    A: Matrix | None = None
    b: Vector | None = None
    c: Number = 0.0
    lower: Annotated[float | None, checked(_side, absent=-math.inf)] = None
    upper: Annotated[float | None, checked(_side, absent=math.inf)] = None


def _by_term(value: Any, key: str, shape: tuple[None, ...]) -> Any:
    """An array; or input with names, which must wait until the terms are known."""
    named = labels.entries_of(value) if len(shape) == 1 else labels.columns_of(value)
    return values.array(value, key, shape) if named is None else value


#: A number for each term, and one for each pair of terms.
PerTerm = Annotated[Any, checked(_by_term, shape=(None,))]
PerPair = Annotated[Any, checked(_by_term, shape=(None, None))]


class PriorTable(Inner):
    mean: PerTerm
    covariance: PerPair


ConstraintEntry = Annotated[
    Annotated[ConstraintTable, Tag("<table>")] | Annotated[Text, Tag("<formula>")],
    by_shape("<table>", "<table>", "<formula>"),
]


def _as_given(value: Any, key: str) -> Any:
    """A copy of a list, whose meaning depends on other keys. Anything else is kept."""
    if isinstance(value, list | tuple):
        return tuple(tuple(item) if isinstance(item, list) else item for item in value)
    return value.copy() if isinstance(value, np.ndarray) else value


Given = Annotated[Any, checked(_as_given)]
Flag = Annotated[bool, Field(strict=True)]


def _trials(value: Any, key: str) -> int | str:
    return values.name(value, key) if isinstance(value, str) else _count(value, key)


class ResponseKeys(Keys):
    """How a measured response is distributed."""

    family: Literal["gaussian", "binomial", "poisson"] = "gaussian"
    transform: Literal["log"] | None = None
    trials: Annotated[int | str | None, checked(_trials)] = None


class FactorTable(Keys):
    lower: Number | None = None
    upper: Number | None = None
    step: Annotated[Length, Field(gt=0)] | None = None
    levels: Given = None
    scale: Literal["linear", "log"] = "linear"
    unit: Name | None = None
    hard_to_change: Flag = False
    inert: Flag = False


class MixtureTable(Inner):
    components: Annotated[tuple[str, ...], checked(values.names)]
    total: Annotated[Length, Field(gt=0)] = 1.0


class SetTable(Inner):
    """The keys that every kind of set takes."""

    kind: str
    dim: Annotated[int | None, checked(_dimension)] = None
    variables: Annotated[tuple[str, ...] | None, checked(values.names)] = None
    features: Given = "linear"
    mixture: MixtureTable | None = None
    constraints: Annotated[list[ConstraintEntry], Field(max_length=limits.CONSTRAINTS)] | None = (
        None
    )


class RoundTable(SetTable):
    center: PerVariable = 0.0
    radius: Length = 1.0


class BallTable(RoundTable):
    norm: Annotated[int | str, checked(_norm)] = 2


class PolytopeTable(SetTable):
    A: Matrix | None = None
    b: Vector | None = None
    vertices: Matrix | None = None


class UnionTable(SetTable):
    pieces: Annotated[list[Any], Field(max_length=limits.PIECES)]


class FactorsTable(SetTable):
    kind: str = "factors"
    factors: dict[str, FactorTable] = Field(default_factory=dict)


class EllipsoidTable(SetTable):
    matrix: Matrix
    center: PerVariable = 0.0


class ArcTable(SetTable):
    start: Number
    stop: Number


class BoxTable(SetTable):
    lower: PerVariable
    upper: PerVariable


class FiniteTable(SetTable):
    factors: dict[str, FactorTable] | None = None
    points: Given = None
    file: Annotated[str | None, checked(_path)] = None
    worksheet: Name | None = None
    encoding: Name | None = None
    percent: Name | None = None
    rank: Annotated[int | None, checked(_count)] = None


KINDS: dict[str, type[SetTable]] = {
    "sphere": RoundTable,
    "ball": BallTable,
    "ellipsoid": EllipsoidTable,
    "arc": ArcTable,
    "box": BoxTable,
    "simplex": SetTable,
    "finite": FiniteTable,
    "region": SetTable,
    "polytope": PolytopeTable,
    "union": UnionTable,
}


class LimitTable(ResponseKeys):
    """A response that must stay between two ends."""

    lower: Annotated[float | None, checked(_side, absent=-math.inf)] = None
    upper: Annotated[float | None, checked(_side, absent=math.inf)] = None
    theta: PerTerm = None
    reward: Text | None = None
    noise_sd: Annotated[Length, Field(gt=0)] | None = None
    epsilon: Length | None = None
    unit: Name | None = None

    @classmethod
    def advice(cls, table: Mapping[str, Any], name: str) -> str:
        if name in ProblemTable.model_fields:
            return "it belongs at the top of the problem, above [limits]"
        return super().advice(table, name)


class ProblemTable(ResponseKeys):
    """The top level of a problem file."""

    question: Literal["best", "feasible", "region", "top"] = "best"
    epsilon: Length | None = None
    theta: PerTerm = None
    reward: Text | None = None
    objective: Text | None = None
    scenarios: Any = None
    limits: dict[str, Any] | None = None
    top: Annotated[int | None, checked(_count)] = None
    goal: Literal["maximize", "minimize"] = "maximize"
    noise_sd: Annotated[Length, Field(gt=0)] | None = None
    prior: Annotated[
        Annotated[PriorTable, Tag("<table>")]
        | Annotated[Literal["flat", "standard"], Tag("<name>")],
        by_shape("<table>", "<name>", "<name>"),
    ] = "flat"
    recommendation: Annotated[
        Annotated[Given, Tag("<point>")] | Annotated[Literal["greedy", "best"], Tag("<name>")],
        by_shape("<point>", "<point>", "<name>"),
    ] = "greedy"
    cost: Given = None
    noise_scale: Given = None
    stopping: Literal["guarded", "sharp", "proved", "posterior", "covering", "anytime"] = "guarded"
    budget: Annotated[Length, Field(gt=0)] | None = None
    response: Name = "response"
    trust_model: Flag | None = None
    block: Name | None = None
    block_effects: Literal["fixed", "random"] | None = None
    block_size: Annotated[int | None, checked(_count)] = None
    block_ratio: Length | None = None
    arms: Any
    targets: Any = None

    @classmethod
    def advice(cls, table: Mapping[str, Any], name: str) -> str:
        return "it belongs in [arms]" if _kinds_with(name) else super().advice(table, name)


def validate_set(table: Any, key: str) -> SetTable:
    """Check the table of a set against the keys of its kind."""
    if not isinstance(table, Mapping):
        raise InputError(f"{key}: expected a table with a `kind`, got {reprlib.repr(table)}")
    kind = table.get("kind")
    if kind is None:
        if table.get("factors") is not None or table.get("mixture") is not None:
            return validate(FactorsTable, {k: v for k, v in table.items() if k != "kind"}, key)
        raise InputError(
            f"{key}.kind: is required, unless `factors` or `mixture` is given; the kinds are "
            f"{', '.join(KINDS)}"
        )
    if not isinstance(kind, str) or kind not in KINDS:
        advice = suggest(str(kind), KINDS, "kinds")
        raise InputError(f"{key}.kind: {reprlib.repr(kind)} is not a kind of set; {advice}")
    return validate(KINDS[kind], table, key)


def _kinds_with(name: str) -> list[str]:
    return [kind for kind, keys in KINDS.items() if name in keys.model_fields]
