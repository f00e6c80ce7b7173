"""`design`: D-, A-, I-, G- and c-optimal designs, which need no response."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pmca_sdp.designs.certify import minimize
from pmca_sdp.designs.checking import Examiner
from pmca_sdp.designs.criteria.criterion import Certifiable
from pmca_sdp.designs.criteria.determinant import Determinant
from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.criteria.trace import Trace
from pmca_sdp.designs.criteria.variance import Variance
from pmca_sdp.designs.existing import in_hand
from pmca_sdp.formats import values
from pmca_sdp.formats.tables.designs import given_design, repeated
from pmca_sdp.numerics.decomposition import inverse_root
from pmca_sdp.numerics.rounding import norm2, triangle
from pmca_sdp.numerics.threads import one_thread_if_small
from pmca_sdp.oracles import forms
from pmca_sdp.oracles.forms import Forms
from pmca_sdp.oracles.whitening import Space, true_space
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.options import Options
from pmca_sdp.problem.problem import Problem, on_the_arms
from pmca_sdp.problem.sets import ArmSet
from pmca_sdp.results.plans import Aim, PlainPlan
from pmca_sdp.results.records import Status

#: The draws from which I's moments come, where a set does not have them exactly.
DRAWS = 20_000
# Two such samples each have half of their sum, within these: in any direction, and on average.
_ANY_SHARE, _MEAN_SHARE = 0.2, 0.025


def design_with(
    problem: Problem, aim: Aim, existing: ArrayLike | None, method: str, options: Options
) -> PlainPlan:
    """`design`, on checked options."""
    with one_thread_if_small(problem.arms):
        classical = ClassicalChecker.of(problem, aim, options)
        if existing is not None and (not values.is_list(existing) or len(existing)):  # type: ignore[arg-type]
            existing, counts = given_design(existing, problem, "existing")
            if counts is not None:
                existing = repeated(existing, counts, "existing[{}]".format)
            existing = frozen(existing.copy())
            in_hand(problem, classical.space, existing)
            return replace(classical.answer(method, options), existing=existing)
        return classical.answer(method, options)


@dataclass(frozen=True, eq=False)
class ClassicalChecker(Examiner):
    """A problem and an aim that its arms can serve."""

    aim: Aim
    criterion: Certifiable

    @staticmethod
    def of(problem: Problem, aim: Aim, options: Options) -> "ClassicalChecker":
        """Prepare the sets. Raises if no design has a finite value."""
        predicts = aim.name in ("I", "G")
        space = true_space(problem if predicts else on_the_arms(problem), options)
        if predicts and problem.targets is not problem.arms:
            forms.check_predictable(problem, space)
        if aim.name == "I" and aim.moments is None:
            if (exact := Forms.averaged(space.targets)) is not None:
                return ClassicalChecker(problem, space, aim, Trace(Information.on(space), exact))
            _check_uniform(problem.targets)
            aim = replace(aim, moments=sampled_moments(space, 0))
        return ClassicalChecker(problem, space, aim, _CRITERIA[aim.name](problem, space, aim))

    def fits_moments(self) -> bool:
        """Whether any moments that were given are about those of a new sample."""
        if self.aim.moments is None:
            return True
        if not forms.estimable(self.space, self.aim.moments).all():
            return False
        fresh = sampled_moments(self.space, 1)
        given, drawn = (Forms.of(self.space, rows).rows for rows in (self.aim.moments, fresh))
        root = inverse_root(np.vstack([given, drawn]), 1e-7 * norm2(drawn))[0]
        # In each direction, the two should have half of their sum each.
        shares = np.linalg.eigvalsh((given @ root.T).T @ (given @ root.T)) - 0.5
        return bool(np.abs(shares).max() < _ANY_SHARE and abs(shares.mean()) < _MEAN_SHARE)

    def answer(self, method: str, options: Options) -> PlainPlan:
        """The best design that the time allows."""
        # A solver overruns its own limit by up to an iteration, so a little time is held back.
        options = options.share(0.96)
        found = minimize(self, self.criterion, np.empty(0), method, options)
        status: Status = "optimal" if found.closed(options.tol) else "bounded"
        interval, best = (found.upper, found.lower, found.upper), (found.points, found.weights)
        plan = PlainPlan(
            self.problem,
            self.aim,
            status,
            *interval,
            *best,
            found.witness,
            **options.account(status == "optimal"),
        )
        return plan._converted(self.problem.arms.factors.decode)


def sampled_moments(space: Space, seed: int) -> Array:
    """Rows F with FᵀF the mean of φφᵀ over random targets."""
    rows = space.targets(space.targets.geometry.sample(DRAWS, np.random.default_rng(seed)))
    return frozen(triangle(rows) / np.sqrt(len(rows)) @ space.colour.T)


def _volume(problem: Problem, space: Space, aim: Aim) -> Certifiable:
    if not forms.only_sums_tie(space):
        raise _inestimable(problem, space)
    return Determinant(Information.on(space), forms.volume(space))


def _coefficients(problem: Problem, space: Space, aim: Aim) -> Certifiable:
    if space.rank < (size := len(problem.arms.terms)):
        raise _inestimable(problem, space)
    return Trace(Information.on(space), Forms.of(space, np.eye(size)))


def _average(problem: Problem, space: Space, aim: Aim) -> Certifiable:
    assert aim.moments is not None
    return Trace(Information.on(space), Forms.of(space, aim.moments))


def _largest(problem: Problem, space: Space, aim: Aim) -> Certifiable:
    return Variance.over(Information.on(space), space.targets)


def _contrast(problem: Problem, space: Space, aim: Aim) -> Certifiable:
    assert aim.c is not None
    if not forms.estimable(space, aim.c[None])[0]:
        raise InputError(
            "c: lies outside the span of the features on the arms, so no design can estimate "
            f"c·θ; {forms.dependence(problem, space)}"
        )
    return Trace(Information.on(space), Forms.of(space, aim.c[None]))


_CRITERIA: dict[str, Callable[[Problem, Space, Aim], Certifiable]] = {
    "D": _volume,
    "A": _coefficients,
    "I": _average,
    "G": _largest,
    "c": _contrast,
}


def _check_uniform(targets: ArmSet) -> None:
    if targets._vertices is not None and not targets.constraints:
        raise InputError(
            f"{targets._key}: the polytope has too many facets to be sampled uniformly, which I "
            "needs; list the points to average over as finite [targets]"
        )
    for piece in targets.pieces:
        _check_uniform(piece)


def _inestimable(problem: Problem, space: Space) -> InputError:
    advice = "leave such terms out, or widen the arms"
    if forms.only_sums_tie(space):
        advice = 'a mixture needs terms without the repeats, such as ["interactions", "-1"]'
    return InputError(
        f"{problem.arms._key}.features: no design can estimate all {len(problem.arms.terms)} "
        f"coefficients; {forms.dependence(problem, space)}; {advice}"
    )
