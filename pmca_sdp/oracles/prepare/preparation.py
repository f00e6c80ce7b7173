"""From a declared set to a prepared one: non-empty, bounded, free of linear equalities, scaled."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from pmca_sdp.oracles.kinds import oracle_of
from pmca_sdp.oracles.objectives.gram import Gram
from pmca_sdp.oracles.optimum import Goal
from pmca_sdp.oracles.pieces.over_levels import over_levels
from pmca_sdp.oracles.prepare.alternatives import alternatives, two_levels
from pmca_sdp.oracles.prepare.fitting import Fitting, UnboundedError, UndecidedError
from pmca_sdp.oracles.prepare.recognition import as_ball, as_cut_ball
from pmca_sdp.problem.algebra.quadratic import Constraint
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Dial, Factor, Factors
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.sets import ArmSet, EmptiedError
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.hull import Hull
from pmca_sdp.sets.pieces.lattice import Lattice
from pmca_sdp.sets.pieces.levels import Levels
from pmca_sdp.sets.pieces.union import union_of
from pmca_sdp.sets.region.boxes import as_box, as_simplex
from pmca_sdp.sets.region.region import Region
from pmca_sdp.sets.smooth import Smooth
from pmca_sdp.sets.system import EmptyError
from pmca_sdp.sets.typed.units import frame_at

#: Without a box and a point there is no interval to return, so those get this long in any case.
LEAST_SECONDS = 1.5
# The most time for a side question, such as which constraints conflict.
_ASIDE = 10.0
# Up to this dimension the whole work is so quick that a short time limit does not cut it.
_LARGEST_UNHURRIED = 20
# Up to this many settings, factors that all have levels are listed.
_MOST_LISTED = 20_000

_prepared: WeakKeyDictionary[ArmSet, Geometry] = WeakKeyDictionary()
_hurried: WeakSet[ArmSet] = WeakSet()
_endless: WeakKeyDictionary[ArmSet, str] = WeakKeyDictionary()
#: The prepared set if there is one, and else None.
prepared_already = _prepared.get


class EndlessError(InputError):
    """A set is not known to be bounded."""


def prepare(arms: ArmSet, options: Options | None = None) -> Geometry:
    """The prepared set. The work is done once, or again if a time limit cut it short."""
    geometry = _prepared.get(arms)
    if geometry is None and arms in _endless:
        raise EndlessError(_endless[arms])
    if geometry is None or (arms in _hurried and options is not None and not options.expired):
        options = (options or Options.start()).aside()
        needed = options.at_least(LEAST_SECONDS)
        wanted = needed if arms.dim <= _LARGEST_UNHURRIED else options.share(0.5)
        _hurried.discard(arms)
        geometry = _prepared[arms] = _explained(arms, needed, wanted)
    return geometry


def _explained(arms: ArmSet, needed: Options, wanted: Options) -> Geometry:
    """Prepare a set, or say why that cannot be done."""
    kind = InputError
    try:
        return _whole(arms, needed, wanted)
    except EmptyError:
        if arms.pieces:
            raise InputError(
                f"{arms._key}.pieces: every one is empty, so the union is too"
            ) from None
        stated = Levels.of(arms).relaxed() if arms.factors.dials else arms.constraints
        labels = list(dict.fromkeys(c.label for c in _conflict(stated, arms.terms.dim, needed)))
        cause = f"the set is empty; no point meets {labels[0]}"
        if len(labels) > 1:
            cause = "the set is empty; these constraints conflict: " + "; ".join(labels[:20])
            cause += "; …" * (len(labels) > 20)
    except UnboundedError as error:
        endless = np.array(arms.factors.columns)[error.endless][:10]
        cause = (
            f"the set is unbounded in {', '.join(endless)}, "
            "or no bound there could be proved; add a lower and an upper bound to the constraints"
        )
        cause += ", or raise time_limit" * needed.expired
        kind = EndlessError
        if not needed.expired:
            _endless[arms] = f"{arms._key}: {cause}"
    except UndecidedError:
        cause = (
            "the set is empty, or so degenerate that rounding decides which points meet all the "
            "constraints; state any implied equality as one, or widen the set"
        )
        if needed.expired:
            cause = "time ran out before a point of the set was found; raise time_limit"
    if needed.interrupted:
        raise KeyboardInterrupt
    raise kind(f"{arms._key}: {cause}")


def _whole(arms: ArmSet, needed: Options, wanted: Options) -> Geometry:
    """Any set, which may be made of others."""
    if arms.pieces:
        return _union(arms.pieces, needed, wanted)
    if arms.points is None and (levels := _with_implied(Levels.of(arms), arms)) is not None:
        # Between such levels the set may have no bound, as with x² = 1 and x·y = 1.
        with suppress(UnboundedError):
            return _at_levels(levels, arms.terms.multilinear, needed.share(0.5), wanted)
    if arms.points is None and arms.factors.dials:
        return _at_levels(Levels.of(arms), arms.terms.multilinear, needed, wanted)
    if pieces := alternatives(arms.constraints, arms.terms.dim):
        return _union(
            [replace(arms, kind="region", constraints=piece) for piece in pieces], needed, wanted
        )
    return _in_one_piece(arms, needed, wanted)


def _in_one_piece(arms: ArmSet, needed: Options, wanted: Options) -> Geometry:
    geometry = next(filter(None, (known(arms) for known in KNOWN_KINDS)), None)
    if geometry is not None:
        geometry.constraints = arms.constraints if geometry.listed is None else ()
        return geometry
    fitting = Fitting(arms.constraints, arms.terms.dim, needed, wanted)
    geometry = fitting.run(multilinear=arms.terms.multilinear)
    if wanted.expired:
        _hurried.add(arms)
    if arms._vertices is not None and isinstance(geometry, Region) and not geometry.in_doubt:
        geometry.know_vertices(arms._vertices)
    return geometry


def _union(pieces: Sequence[ArmSet], needed: Options, wanted: Options) -> Geometry:
    found = []
    for piece in pieces:
        with suppress(EmptyError, EmptiedError):
            found.append(_whole(piece, needed.at_least(LEAST_SECONDS), wanted.at_least(1.0)))
    if not found:
        raise EmptyError
    return union_of(found)


def _with_implied(levels: Levels, arms: ArmSet) -> Levels | None:
    """The factors' levels, and those that the constraints give to other variables, if any."""
    if not (implied := two_levels(levels.constraints)):
        return None
    dials = [
        Dial(arms.factors.columns[i], slice(i, i + 1), values[:, None], ordered=True)
        for i, (values, _) in implied.items()
    ]
    stated = [constraint for _, constraint in implied.values()]
    return Levels(
        levels.dim,
        tuple(sorted([*levels.dials, *dials], key=lambda dial: dial.columns.start)),
        tuple(c for c in levels.constraints if c not in stated),
    )


def _at_levels(levels: Levels, multilinear: bool, needed: Options, wanted: Options) -> Geometry:
    listed = levels.listed(_MOST_LISTED)
    if listed is None:
        relaxed = _in_one_piece(_plain(levels.relaxed(), levels.dim, multilinear), needed, wanted)
        if isinstance(relaxed, Smooth):
            lattice = Lattice(
                levels, relaxed, partial(_slice, multilinear=multilinear), multilinear
            )
            if not len(lattice.anchors):
                lattice.anchors = _first_point(lattice, needed)
            return lattice
        assert relaxed.listed is not None
        near = levels.snapped(settings := relaxed.to_user(relaxed.listed))
        listed = near[levels.holds(near, np.abs(settings).max(axis=0))]
    if not len(listed):
        raise EmptyError
    return Finite(listed)


def _first_point(lattice: Lattice, options: Options) -> Array:
    """One point, as a row, where rounding to the levels found none."""
    flat = Gram.along(np.zeros(lattice.dim))
    found = over_levels(lattice.slices, oracle_of, flat, None, Goal(above=-1.0), options)
    if found.value == -math.inf:
        raise EmptyError if found.bound == -math.inf else UndecidedError
    return found.point[None]


def _plain(constraints: Sequence[Constraint], dim: int, multilinear: bool) -> ArmSet:
    """Constraints as a set. Its terms say only whether scores will hold a variable's square."""
    factors, terms = (
        Factors(Factor(f"x{i + 1}") for i in range(dim)),
        Terms.of([(0,) * (2 - multilinear)], dim),
    )
    return ArmSet("region", factors, "listed", terms, tuple(constraints), None, {})


def _slice(constraints: Sequence[Constraint], dim: int, multilinear: bool) -> Geometry:
    options = Options().at_most(_ASIDE)
    try:
        return _whole(_plain(constraints, dim, multilinear), options, options)
    except (UnboundedError, UndecidedError):
        raise InputError(
            "arms: rounding decides which settings are allowed at some level"
        ) from None


def _hull(arms: ArmSet) -> Geometry | None:
    return None if arms.constraints or arms._vertices is None else Hull(arms._vertices)


def _list(arms: ArmSet) -> Geometry | None:
    return None if arms.points is None else Finite(arms.factors.encode(arms.points))


def _simplex(arms: ArmSet) -> Geometry | None:
    whole = arms.kind == "simplex" and len(arms.constraints) == arms.dim + 1 > 2
    return as_simplex(arms.constraints, arms.dim) if whole else None


def _box(arms: ArmSet) -> Geometry | None:
    flat = all(c.function.A is None for c in arms.constraints)
    return as_box(arms.constraints, arms.terms.dim, arms.terms.multilinear) if flat else None


def _ellipsoid(arms: ArmSet) -> Geometry | None:
    constraints = arms.constraints
    curved = [c for c in constraints if c.function.A is not None]
    if len(curved) != 1 or any(c.is_equality and c.function.A is None for c in constraints):
        return None
    frame = frame_at(curved, curved[0].function.origin)
    return as_ball(constraints, frame) or as_cut_ball(constraints, frame)


#: Each gives the geometry of a set that it knows without a search. Any other set is fitted.
KNOWN_KINDS: list[Callable[[ArmSet], Geometry | None]] = [_list, _hull, _simplex, _box, _ellipsoid]


def _conflict(constraints: Sequence[Constraint], dim: int, options: Options) -> list[Constraint]:
    """Drop each constraint in turn, and leave it out if the rest still conflict."""
    kept, options = list(constraints), options.at_most(_ASIDE)
    for constraint in constraints:
        rest = [other for other in kept if other is not constraint]
        if not rest or options.expired:
            break
        try:
            brief = options.share(1 / 3)
            Fitting(rest, dim, brief, brief).run(until_found=True)
        except EmptyError:
            kept = rest
        except (UnboundedError, UndecidedError):
            pass
    return kept
