"""A claim with its theoretical and measured values. A measurement of NaN never agrees."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """`agrees` is None for a figure that is reported and not judged."""

    claim: str
    theory: str
    measured: str
    agrees: bool | None = None

    @property
    def failed(self) -> bool:
        """Whether the measurement contradicts the claim."""
        return self.agrees is False


def at_most(claim: str, measured: float, limit: float, spec: str = ".4g") -> Check:
    """The measurement must not exceed the limit."""
    return Check(claim, f"≤ {limit:{spec}}", f"{measured:{spec}}", bool(measured <= limit))


def at_least(claim: str, measured: float, limit: float, spec: str = ".4g") -> Check:
    """The measurement must reach the limit."""
    return Check(claim, f"≥ {limit:{spec}}", f"{measured:{spec}}", bool(measured >= limit))


def near(claim: str, measured: float, theory: float, relative: float, spec: str = ".4g") -> Check:
    """The measurement must be within a relative tolerance of the theory."""
    agrees = bool(abs(measured - theory) <= relative * abs(theory))
    return Check(claim, f"{theory:{spec}} ± {100 * relative:g}%", f"{measured:{spec}}", agrees)


def reported(claim: str, measured: str, theory: str = "") -> Check:
    """A figure for the reader, on which the theory makes no promise."""
    return Check(claim, theory, measured)
