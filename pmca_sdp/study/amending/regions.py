"""The region that a verdict is about, and the limits that only an amendment has set."""

import json
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pmca_sdp.formats.problem.loading import build_problem
from pmca_sdp.formats.wording import counted
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.sets import ArmSet, declared_range
from pmca_sdp.study.amending.problems import carrier, differences
from pmca_sdp.study.analysis.limits import merit, prices
from pmca_sdp.study.analysis.optimum import binding_limits, in_words, is_range
from pmca_sdp.study.joint import Joint
from pmca_sdp.study.reports import shown_cell
from pmca_sdp.study.storage import Revision


def described(arms: ArmSet) -> str:
    """Each factor's range or levels, and the set's other limits."""
    factors, parts = arms.factors, []
    ends = declared_range(arms) if factors.separable else None
    for factor, place in zip(factors, factors.places, strict=True):
        if factor.names:
            parts.append(f"{factor.name} = {' or '.join(factor.names)}")
        elif ends is not None and np.isfinite(pair := np.array(ends)[:, place]).all():
            low, high = map(shown_cell, factor.decode(pair).tolist())
            parts.append(f"{factor.name} from {low} to {high} {factor.unit}".strip())
    parts += [in_words(each) for each in arms.constraints if not is_range(each, factors)]
    if arms.points is not None:
        parts.append(counted(len(arms.points), "listed setting"))
    elif arms.pieces:
        parts.append(counted(len(arms.pieces), "piece"))
    return "; ".join(parts[:40] + ["…"] * (len(parts) > 40)) or f"a {arms.kind}"


def earlier_problems(history: Sequence[Revision]) -> list[Problem]:
    """The study's problems with other targets than its present one, under which it had results."""

    def targets(revision: Revision) -> dict[str, object]:
        table = json.loads(revision.problem)
        return dict(table.get("targets") or table["arms"], features=None)

    found = {}
    for before, after in pairwise(history):
        changes = differences(targets(before), targets(history[-1])) if after.results else []
        if any(not key.endswith((".unit", ".scale")) for key in changes):
            found[before.problem] = build_problem(json.loads(before.problem), None, draft=True)
    return list(found.values())


def amended_limit(joint: Joint, earlier: Sequence[Problem]) -> str | None:
    """A limit that holds the best setting back, if an earlier region went beyond it."""
    problem, priced = joint.surface.problem, prices(joint) if earlier else []
    limits = [each for each in binding_limits(joint, priced) if each.holds_back] if earlier else []
    for before in earlier if limits else ():
        surface = Surface(before, joint.surface.options)
        settings = before.arms.factors.decode(surface.cloud)
        settings = np.array(list(map(carrier(before, problem), settings)))
        # A setting that a new log scale cannot encode lies beyond any that it can.
        with np.errstate(divide="ignore", invalid="ignore"):
            points = np.nan_to_num(problem.arms.factors.encode(settings), nan=-1e3, neginf=-1e3)
        if problem.targets.points is not None and (best := joint.certified) is not None:
            points = points[merit(joint, priced, points) > merit(joint, priced, best[None])]
        for limit in limits:
            if limit.is_broken_by(points).any():
                return limit.sentence
    return None
