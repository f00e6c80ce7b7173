"""The keys that say how a response is distributed, and how its runs are blocked."""

from pmca_sdp.formats.problem import schema
from pmca_sdp.problem.algebra.links import Binomial, Link, Logarithm, Poisson
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.sets import ArmSet

#: The column of blocks, where only a hard-to-change factor says that there is one.
DEFAULT_BLOCK = "block"


def build_link(keys: schema.ProblemTable | schema.LimitTable, prefix: str = "") -> Link:
    """The link of the goal, or of a limit whose key starts with `prefix`."""
    if keys.trials is not None and keys.family != "binomial":
        raise InputError(f'{prefix}trials: goes with family = "binomial"')
    if keys.family == "gaussian":
        return Link() if keys.transform is None else Logarithm()
    for key in (key for key in ("transform", "noise_sd") if getattr(keys, key) is not None):
        raise InputError(
            f'{prefix}{key}: does not go with family = "{keys.family}", which has its own link, '
            "and whose noise follows from its mean"
        )
    return Poisson() if keys.family == "poisson" else Binomial(keys.trials or 1)


def goal_link(table: schema.ProblemTable) -> Link:
    """The goal's link. Raises if it has no goal to apply to, or an ε in other units."""
    link = build_link(table)
    if link.bends and (table.question not in ("best", "top") or table.objective is not None):
        raise InputError(
            f"{link.declared.split()[0]}: here it is of the goal, which this problem does not "
            "measure; put it in the table of the limit that it describes"
        )
    if isinstance(link, Binomial) and (table.epsilon or 0.0) >= 1:
        raise InputError(
            f"epsilon: for a binomial it is a proportion, such as 0.02; got {table.epsilon:g}"
        )
    return link


def check_ends(link: Link, lower: float | None, upper: float | None, key: str) -> None:
    """Refuse a limit that every mean keeps, or that none can."""
    ends = [float(link.linear(end)) for end in (lower, upper) if end is not None]
    if isinstance(link, Binomial) and max(lower or 0.0, upper or 0.0) > 1:
        raise InputError(f"{key}: for a binomial its ends are proportions, from 0 to 1")
    if ends[0] == float("inf") or ends[-1] == -float("inf") or min(map(abs, ends)) == float("inf"):
        means = "between 0 and 1" if isinstance(link, Binomial) else "positive"
        raise InputError(
            f"{key}: under {link.declared} every mean is {means}, so no runs could tell one "
            "setting from another by this limit; give an end within that range"
        )


def block_column(table: schema.ProblemTable, arms: ArmSet) -> str | None:
    """The name of the column of blocks. Raises if the keys on blocks contradict each other."""
    hard = [factor.name for factor in arms.factors if factor.hard_to_change]
    if hard and table.block_effects == "fixed":
        raise InputError(
            f'block_effects: must be "random", since fixed blocks would absorb `{hard[0]}`, '
            "which is hard to change"
        )
    if hard and not arms.factors.separable:
        raise InputError("arms.factors: `hard_to_change` needs features that are terms")
    for each in (each for each in arms.constraints if each.is_equality and hard):
        used = each.function.b != 0 if each.function.A is None else each.function.A.any(axis=0)
        if (used & arms.factors.hard).any() and (used & ~arms.factors.hard).any():
            raise InputError(
                f"{each.label}: ties a factor that is hard to change to one that is not; mark all "
                "of its factors, or none"
            )
    if table.block_effects is not None and table.block is None and not hard:
        raise InputError("block_effects: needs `block`, the name of the column of blocks")
    for key in (key for key in ("block_size", "block_ratio") if getattr(table, key) is not None):
        if not hard and table.block_effects != "random":
            raise InputError(
                f'{key}: goes with block_effects = "random", or a factor that is `hard_to_change`'
            )
    return table.block or (DEFAULT_BLOCK if hard else None)
