"""The proof of a maximum of p/q: a floor under q, one point, and upper·q − p ≥ 0 on the set."""

import json
from fractions import Fraction

from pmca_sdp.designs.proving import claims, statement
from pmca_sdp.designs.proving.pieces import Exact
from pmca_sdp.designs.proving.statement import Json
from pmca_sdp.oracles.library.maxima import Maximand, all_over, size_on
from pmca_sdp.oracles.library.result import maximand_of
from pmca_sdp.oracles.prepare.preparation import EndlessError, prepare
from pmca_sdp.problem.algebra.quadratic import as_typed
from pmca_sdp.problem.errors import ProofError
from pmca_sdp.problem.options import Options
from pmca_sdp.proof import checker
from pmca_sdp.results.maxima import PlainMaximum
from pmca_sdp.sets.geometry import Geometry


def proof_of_maximum(found: PlainMaximum, options: Options) -> tuple[Json, Json, Json]:
    """The problem, the claim and the evidence."""
    posed, sign = found._posed, int(found._posed.sign)
    try:
        geometry = prepare(posed.arms, options)
    except EndlessError:
        raise ProofError(
            "no bound", "a proof needs a bounded set; add both bounds on each variable"
        ) from None
    point, maximand = posed.arms.factors.encode(found.point), maximand_of(posed, options)
    stated = statement.of_maximum(posed, point)
    read = checker.parse(json.dumps(stated))
    basis, p, q = checker.as_ratio(read, len(point))
    exact, evidence = Exact(posed.arms, read["arms"], basis, options), {}
    if maximand.bottom is not None:
        least = maximand.lowest_bottom(geometry, options.share(0.2))[0]
        if not least > 0:
            raise ProofError("degenerate", "the denominator comes too near zero for the set's size")
        floor, nodes = claims.first_proved(
            "the denominator's floor",
            (as_typed(least * share) for share in (0.5, 1e-3)),
            lambda floor: exact.nodes(checker.Matrix.of([-floor, *q[1:]])),
            options,
        )
        evidence["floor"] = {"least": statement.ratio(floor), "nodes": nodes}

    entry = exact.entry(point, f"the {found._name}")
    cell = exact.union.point(entry)
    z = cell.lifted(basis)
    if not z.least(q) > 0:
        raise ProofError("degenerate", "the denominator comes too near zero at the point")
    lower = min(z.least(p) / z.least(q), z.least(p) / z.greatest(q))
    size = _size(geometry, maximand)
    size = min(size, max(abs(float(lower)), size / 100)) or abs(float(lower)) or 1.0
    excess = claims.ceilings(0.0, sign * found.bound - float(lower), size, options.tol)
    upper, nodes = claims.first_proved(
        "the upper bound" if sign > 0 else "the lower bound",
        (as_typed(claims.interval(lower, lower + Fraction(e))["upper"]) for e in excess),
        lambda upper: exact.nodes(
            checker.Matrix.of([upper * b - a for a, b in zip(p, q, strict=True)])
        ),
        options,
    )
    ends = [sign * end + 0.0 for end in (claims.interval(lower, upper)["lower"], float(upper))]
    claim = dict(zip(("lower", "upper"), ends[::sign], strict=True))
    claim |= claims.stated_point("point", point, cell)
    return stated, claim, {"arms": exact.steps, **evidence, "point": entry, "nodes": nodes}


def _size(geometry: Geometry, maximand: Maximand) -> float:
    if maximand.bottom is None:
        return size_on(geometry, maximand.top)
    values = maximand(all_over(geometry))
    return float(values.max() - values.min()) / 2
