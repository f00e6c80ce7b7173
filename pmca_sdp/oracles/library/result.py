"""A maximum as users get it, which solves its Lagrange relaxation when that is asked for."""

from functools import cached_property

from pmca_sdp.formats.problem.objectives import Posed
from pmca_sdp.oracles.library.maxima import Bracket, Maximand, probes, size_on
from pmca_sdp.oracles.library.multipliers import Lagrangian, lagrangian
from pmca_sdp.oracles.library.unbounded import geometry_near, maximum_anywhere
from pmca_sdp.oracles.prepare.preparation import EndlessError, prepare
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array, frozen
from pmca_sdp.problem.options import Options
from pmca_sdp.results.maxima import PlainMaximum


class Maximum(PlainMaximum):
    __doc__ = PlainMaximum.__doc__

    @property
    def relaxation(self) -> float:
        """The certified bound of the Lagrange relaxation of the constraints as typed.

        It is infinite if no multipliers bound the objective, as for a nonconvex one on a polytope.
        """
        return self._posed.sign * self._lagrangian.bound

    @property
    def multipliers(self) -> Array | None:
        """That relaxation's multiplier for each constraint: negative on a lower side.

        They are a solver's estimates, and None if `relaxation` is infinite.
        """
        return self._lagrangian.multipliers

    @property
    def moments(self) -> Array | None:
        """Its matrix, which stands for (1, x)(1, x)ᵀ. It is None if `relaxation` is infinite."""
        return self._lagrangian.moments

    @cached_property
    def _lagrangian(self) -> Lagrangian:
        posed, options = self._posed, Options.start(time_limit=None)
        arms, point = posed.arms, posed.arms.factors.encode(self.point)
        if (
            arms.pieces
            or arms.points is not None
            or (arms._vertices is not None and not arms.constraints)
        ):
            return Lagrangian()
        maximand = maximand_of(posed, options)
        try:
            geometry = prepare(arms, Options.start())
        except EndlessError:
            geometry = prepare(maximum_anywhere(arms, maximand, Options.start(), point)[1])
        value = posed.sign * self.value
        found = Bracket(point, value, value, size_on(geometry, maximand.top))
        return lagrangian(arms.constraints, maximand, geometry, found, options)


def solved(posed: Posed, options: Options, start: Array | None = None) -> Maximum:
    """The answer to what was posed. `start` is x."""
    found = maximum_anywhere(posed.arms, maximand_of(posed, options), options, start)[0]
    sign, closed = posed.sign, found.closed(options.tol)
    return Maximum(
        frozen(posed.arms.factors.decode(found.point).copy()),
        sign * float(found.value) + 0.0,
        sign * float(found.bound) + 0.0,
        "optimal" if closed else "bounded",
        tuple(sign * each for each in found.iterates),
        _posed=posed,
        **options.account(closed),
    )


def maximand_of(posed: Posed, options: Options) -> Maximand:
    """What is to be maximised. One formula's common denominator may have either sign."""
    top, bottom = posed.functions()
    if bottom is not None and posed.bottom is None:
        assert isinstance(top, Quadratic)
        geometry = geometry_near(posed.arms, None, options)
        if bottom(geometry.to_user(probes(geometry))).max() < 0:
            top, bottom = -top, -bottom
    return Maximand(top, bottom, posed.is_rounded)
