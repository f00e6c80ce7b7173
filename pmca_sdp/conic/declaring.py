"""`arm_set`, which also takes a CVXPY variable and its constraints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pmca_sdp.formats.problem import loading
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.sets import ArmSet


def arm_set(
    source: loading.SetSource | Any,
    constraints: Iterable[Any] | None = None,
    *,
    variables: Sequence[str] | None = None,
    features: Any = None,
) -> ArmSet:
    """Read and check a set: an [arms] table, or the arms of anything that `load_problem` takes.

    A file may hold an [arms] table and nothing else. `source` may also be a CVXPY variable, with
    its `constraints`; `variables` then names its entries, and `features` is as in a table.

    >>> arm_set({"kind": "sphere", "dim": 3})
    ArmSet(sphere, dim=3, linear features)
    """
    if constraints is None and not type(source).__module__.startswith("cvxpy"):
        if variables is not None or features is not None:
            raise InputError("variables, features: go with a CVXPY variable; a table has its own")
        return loading.arm_set(source)
    from pmca_sdp.conic.translation import as_table

    return loading.arm_set(as_table(source, constraints, variables) | {"features": features})
