"""From the table that declares a set to an ArmSet."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pmca_sdp.formats import labels, limits, values
from pmca_sdp.formats.problem import features, formulas, kernels, kinds, lists, schema
from pmca_sdp.formats.problem.factors import build_factors, mixed, ranges, with_components
from pmca_sdp.problem.algebra.quadratic import Constraint, Quadratic, Typed
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factor, Factors, Tabulated
from pmca_sdp.problem.plain import plain
from pmca_sdp.problem.sets import ArmSet, cut

#: The keys that a union gives for all its pieces.
_SHARED = ("features", "variables", "dim")


def build_sets(
    arms: Any, targets: Any, folder: Path | None, every_power: bool = False
) -> tuple[ArmSet, ArmSet]:
    """The arms and the targets that two tables declare. Without `targets`, they are the same.

    A `file` is relative to `folder`, and is refused if that is None. With `every_power`, presets
    keep the powers that a factor has too few levels to show.
    """
    if isinstance(arms, ArmSet) and arms._key == "arms" and arms.factors.separable:
        first = arms
    else:
        first = _build(arms, folder, "arms")
    sets = [first] if targets is None else [first, _build(targets, folder, "targets", first)]
    tabulated = features.is_tabulated(first._table.get("features"))
    for each in (each for each in sets if "rank" in each._table):
        if each is not first or not tabulated:
            raise InputError(f"{each._key}.rank: is for arms whose features come from a function")
    if tabulated:
        sets = _tabulated(sets)
    elif counts := _level_counts(sets):
        given, key = first._table.get("features", "linear"), "arms.features"
        terms = features.build_terms(given, first.factors, key, {} if every_power else counts)[1]
        sets = [_with_terms(each, terms) for each in sets]
    return sets[0], sets[-1]


def _level_counts(sets: list[ArmSet]) -> dict[int, int]:
    """For each variable with levels in every set and piece, how many it has in all."""
    parts = [part.factors for each in sets for part in each.pieces or [each]]
    counts = {}
    for k, place in enumerate(parts[0].places):
        levels = [own for factors in parts if (own := factors[k].levels) is not None]
        if place.start not in parts[0].choices and len(levels) == len(parts):
            counts[place.start] = len(np.unique(np.concatenate(levels)))
    return counts


def _with_terms(arms: ArmSet, terms: Terms) -> ArmSet:
    if terms.monomials == arms.terms.monomials:
        return arms
    return replace(arms, terms=terms, pieces=tuple(_with_terms(p, terms) for p in arms.pieces))


def _build(
    source: Any, folder: Path | None, key: str, like: ArmSet | None = None, piece: bool = False
) -> ArmSet:
    """One set. Targets are `like` the arms, and a `piece` of a union is like the first."""
    notes: tuple[str, ...] = ()
    if isinstance(source, ArmSet):
        source, notes = source._table, source.notes
    table = schema.validate_set(_by_variable(source, key, like), key)
    if like is not None:
        table = _share(table, like, key, piece)
    if isinstance(table, schema.UnionTable):
        return _union(table, folder, key, like)
    factors = None if like is None else like.factors
    if (stated := getattr(table, "factors", None)) is not None:
        if like is None and {"variables", "dim"} & table.model_fields_set:
            raise InputError(f"{key}.factors: names the variables; leave out `variables` and `dim`")
        stated = with_components(stated, table.mixture, f"{key}.mixture")
        factors = build_factors(stated, f"{key}.factors", factors)
    elif factors is not None:
        factors = _any_level(factors)
        if not factors.plain and table.kind != "finite":
            raise InputError(
                f"{key}.kind: with a log scale or text levels, give `factors` or a finite set"
            )
    if isinstance(table, schema.FiniteTable):
        table, read = lists.inline(table, folder, key, like, factors)
        notes += read
        factors = factors and _any_level(factors)
    dim = _dimension(table, key, like, factors)
    factors = factors or Factors(map(Factor, table.variables or default_variables(dim)))
    model = _model(table, factors, key) if like is None else (like.features, like.terms)

    constraints = kinds.implied(table, tuple(factor.name for factor in factors), key)
    if stated is not None and table.kind != "finite":
        constraints = ranges(factors, stated, f"{key}.factors")
    points, vertices = getattr(table, "points", None), kinds.vertices(table, dim)
    whole = ArmSet(table.kind, factors, *model, tuple(constraints), points, table.stated(), key)
    return _constrained(replace(whole, notes=notes, _vertices=vertices), table)


def _by_variable(source: Any, key: str, like: ArmSet | None) -> Any:
    """The table with each vector or matrix that has names in the order of the variables.

    If nothing else gives that order, the first of them does.
    """
    if not isinstance(source, Mapping):
        return source
    stated = source.get("variables", source.get("factors")) if like is None else like.variables
    names = list(map(str, stated)) if isinstance(stated, Mapping) or values.is_list(stated) else []

    def ordered(table: Mapping[str, Any], where: str, **ways: Any) -> dict[str, Any]:
        result = dict(table)
        for name in sorted(ways.keys() & table.keys()):
            find = labels.entries_of if ways[name] is labels.in_order else labels.columns_of
            if (given := find(table[name])) is not None:
                if not names:
                    default = default_variables(len(given))
                    names.extend(default if given.keys() == set(default) else map(str, given))
                result[name] = ways[name](table[name], names, f"{where}.{name}")
        return result

    vector, rows, square = labels.in_order, labels.rows_in_order, labels.square_in_order
    table = ordered(
        source,
        key,
        **{"lower": vector, "upper": vector, "center": vector, "matrix": square},
        **{"A": rows, "vertices": rows, "points": partial(rows, others=True)},
    )
    # As in a file, the columns of a list of points name the variables.
    if stated is None and any(labels.columns_of(source.get(k)) for k in ("points", "vertices")):
        table["variables"] = names
    if isinstance(listed := table.get("constraints"), list | tuple):
        table["constraints"] = [
            ordered(item, f"{key}.constraints[{k}]", A=square, b=vector)
            if isinstance(item, Mapping)
            else item
            for k, item in enumerate(listed)
        ]
    return table


def _constrained(whole: ArmSet, table: schema.SetTable) -> ArmSet:
    key, factors = whole._key, whole.factors
    more = [] if table.mixture is None else mixed(table.mixture, factors, f"{key}.mixture")
    more += _declared(table, factors, key)
    try:
        return cut(whole, more)
    except InputError as error:
        raise InputError("; ".join([str(error), *whole.notes])) from None


def _model(table: schema.SetTable, factors: Factors, key: str) -> tuple[str, Terms]:
    if not features.is_tabulated(table.features):
        return features.build_terms(table.features, factors, f"{key}.features")
    return "tabulated", Terms.preset("linear", len(factors.columns))


def _union(table: schema.UnionTable, folder: Path | None, key: str, like: ArmSet | None) -> ArmSet:
    if not table.pieces:
        raise InputError(f"{key}.pieces: is empty, so the set is too")
    built: list[ArmSet] = []
    shared = {name: item for name, item in table.stated().items() if name in _SHARED}
    for index, source in enumerate(table.pieces):
        if not built and like is None and isinstance(source, Mapping | ArmSet):
            source = dict(source._table if isinstance(source, ArmSet) else source)
            if source.get("features") is not None:
                raise InputError(f"{key}.pieces[0].features: give them once, on the union")
            source = shared | source
        built.append(_build(source, folder, f"{key}.pieces[{index}]", like, piece=True))
        like = like or built[0]
    assert like is not None
    if table.variables not in (None, like.variables) or table.dim not in (None, like.dim):
        raise InputError(f"{key}.pieces[0]: its variables differ from those of the union")
    own = [{k: item for k, item in each._table.items() if k != "features"} for each in built]
    pieces = tuple(piece for each in built for piece in each.pieces or [each])
    limits.check(len(pieces), limits.PIECES, f"{key}.pieces", "pieces")
    stated, notes = table.stated() | {"pieces": own}, sum((each.notes for each in built), ())
    model = _any_level(like.factors), like.features, like.terms
    return _constrained(ArmSet("union", *model, (), None, stated, key, notes, pieces), table)


def _any_level(factors: Factors) -> Factors:
    """The same encoding, without the steps and levels that belong to one set."""
    return Factors(
        replace(f, levels=np.arange(float(len(f.names))) if f.names else None) for f in factors
    )


def _tabulated(sets: list[ArmSet]) -> list[ArmSet]:
    """The sets with each point encoded as its features, which are then linear."""
    given, settings, tables = sets[0]._table["features"], [], []
    rows: list[Array] = []
    for each in sets:
        key, own = f"{each._key}.features", each._table.get("features")
        if each.points is None:
            raise InputError(f"{key}: a function of a point, or its values, needs a finite set")
        if own is None and not callable(given):
            raise InputError(f"{key}: is required, since the arms list theirs point by point")
        listed = features.tabulate(given if own is None else own, each._table["points"], key)
        if rows and listed.shape[1] != rows[0].shape[1]:
            raise InputError(
                f"{key}: has {listed.shape[1]} columns, but the arms' have {rows[0].shape[1]}"
            )
        tables.append({**each._table, "features": listed})
        settings.append(each.points)
        rows.append(listed if each._rows is None else listed[each._rows])
    if (rank := sets[0]._table.get("rank")) is not None:
        rows = kernels.projected(rows, rank)
    factors = Tabulated.of(sets[0].factors, np.vstack(settings), np.vstack(rows))
    for each, listed in zip(sets, rows, strict=True):
        assert each.points is not None
        if (differs := (factors.encode(each.points) != listed).any(axis=1)).any():
            point = factors.text(each.points[differs.argmax()])
            raise InputError(
                f"{each._key}.features: the point {point} is listed with two different rows"
            )
    terms = Terms.preset("linear", len(factors.columns))
    pairs = zip(sets, tables, strict=True)
    return [replace(each, factors=factors, terms=terms, _table=table) for each, table in pairs]


def in_own_variables(arms: ArmSet) -> ArmSet:
    """The set in its own variables, where features from a function have taken their place."""
    if not isinstance(factors := arms.factors, Tabulated):
        return arms
    terms = Terms.preset("linear", len(factors.given.columns))
    return replace(arms, features="linear", factors=factors.given, terms=terms)


def default_variables(dim: int) -> tuple[str, ...]:
    """x1, x2, …"""
    return tuple(f"x{index + 1}" for index in range(dim))


def _share(table: schema.SetTable, like: ArmSet, key: str, piece: bool) -> schema.SetTable:
    """The table with the variables and features of another set written into it."""
    shared = {"variables": like.variables, "features": like._table.get("features", "linear")}
    if like.features == "tabulated" and not piece:
        del shared["features"]
    for name, value in shared.items():
        if name in table.model_fields_set and plain(getattr(table, name)) != plain(value):
            other = "first piece" if piece else "arms"
            raise InputError(
                f"{key}.{name}: differ from those of the {other}; give them there only"
            )
    if "features" not in like._table:
        del shared["features"]
    if getattr(table, "factors", None) is not None:
        del shared["variables"]
    return table.model_copy(update=shared)


def _dimension(
    table: schema.SetTable, key: str, like: ArmSet | None, factors: Factors | None
) -> int:
    """The number of variables, on which every key that implies one must agree."""
    sizes: list[tuple[str, int]] = []
    if factors is not None:
        sizes.append((like._key if like else f"{key}.factors", len(factors)))
    elif table.variables is not None:
        sizes.append((f"{key}.variables", len(table.variables)))
    if table.dim is not None:
        sizes.append((f"{key}.dim", table.dim))
    if isinstance(table, schema.ArcTable):
        sizes.append((f"{key}.kind (arc)", 2))
    arrays = ((k, item) for k, item in table if isinstance(item, np.ndarray))
    sizes += [(f"{key}.{k}", item.shape[-1]) for k, item in arrays if k not in ("b", "features")]
    if not sizes:
        raise InputError(f"{key}.dim: is required, unless `variables` names the variables")
    first, dim = sizes[0]
    for other, size in sizes[1:]:
        if size != dim:
            raise InputError(f"{other}: has length {size}, but {first} gives {dim} variables")
    if dim == 0:
        raise InputError(f"{first}: is empty; a set needs at least one variable")
    limits.check(dim, limits.DIMENSION, first, "variables")
    return dim


def _declared(table: schema.SetTable, factors: Factors, key: str) -> list[Constraint]:
    constraints: list[Constraint] = []
    size = 0
    for index, item in enumerate(table.constraints or ()):
        where = f"{key}.constraints[{index}]"
        if isinstance(item, str):
            made = formulas.parse_constraints(item, factors, where)
        else:
            made = _from_table(item, len(factors.columns), where)
        for constraint in made:
            function = constraint.function
            size += function.b.size + (0 if function.A is None else function.A.size)
            limits.check(size, limits.COEFFICIENTS, f"{key}.constraints", "coefficients")
            constraints.append(constraint)
    return constraints


def _from_table(table: schema.ConstraintTable, dim: int, key: str) -> list[Constraint]:
    if table.lower is None and table.upper is None:
        raise InputError(f"{key}: a constraint needs `lower`, `upper` or both")
    lower = -math.inf if table.lower is None else table.lower
    upper = math.inf if table.upper is None else table.upper
    if lower > upper:
        raise InputError(f"{key}: lower, {lower!r}, is above upper, {upper!r}, so the set is empty")
    zero = frozen(np.zeros(dim))
    slope = zero if table.b is None else values.array(table.b, f"{key}.b", (dim,))
    square = None
    if table.A is not None:
        square = values.symmetric(values.array(table.A, f"{key}.A", (dim, dim)))
        square = square if square.any() else None
    if square is not None or slope.any():
        typed = Typed.between(lower, upper, table.A)
        return [Constraint(Quadratic(square, slope, table.c, zero), lower, upper, key, typed)]
    if not lower <= table.c <= upper:
        raise InputError(f"{key}: {formulas.NEVER_TRUE}")
    return []
