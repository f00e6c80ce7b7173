"""A program's CVXPY variables, as the entries of one vector x."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

import cvxpy as cp
import numpy as np

from pmca_sdp.formats import limits
from pmca_sdp.problem.arrays import Array, as_array
from pmca_sdp.problem.errors import InputError

_TAKEN = ("nonneg", "nonpos", "pos", "neg", "bounds", "boolean")


class Variables:
    """Each variable's entries follow the last one's, and a matrix runs down its columns."""

    def __init__(self, named: Mapping[str, Any]) -> None:
        self._named, ends = named, [0, *accumulate(each.size for each in named.values())]
        self.size: int = ends[-1]
        #: Each variable's entries in x, by its id.
        self.places = {
            each.id: slice(*pair) for each, pair in zip(named.values(), pairwise(ends), strict=True)
        }
        if not self.size:
            raise InputError("it has no variable")
        limits.check(self.size, limits.DIMENSION, "it", "variables")
        for key, variable in named.items():
            for name, given in variable.attributes.items():
                partly = name == "boolean" and given is not True
                if (name not in _TAKEN or partly) and given not in (False, None):
                    raise InputError(
                        f"{key}: cannot be {'partly ' * partly}{name}; "
                        "for levels, declare `factors` in a table"
                    )

    @staticmethod
    def of(variables: Iterable[Any]) -> "Variables":
        """The distinct ones, in the order in which they were made."""
        made = sorted({each.id: each for each in variables}.items())
        repeats = len({each.name() for _, each in made}) < len(made)
        return Variables({each.name() + f" ({key})" * repeats: each for key, each in made})

    def domain(self) -> Iterator[tuple[str, Any]]:
        """The constraints that their attributes stand for, each with its variable's name."""
        for key, variable in self._named.items():
            yield from ((key, constraint) for constraint in variable.domain)
            if variable.attributes["boolean"]:
                yield key, cp.multiply(variable, variable) == variable

    def stacked(self, start: Any) -> Any:
        """x, from a dict of a value for each variable. Anything else is x already."""
        if not isinstance(start, Mapping):
            return start
        given, parts = {getattr(key, "id", None): value for key, value in start.items()}, []
        for key, variable in self._named.items():
            if variable.id not in given:
                raise InputError(f"start: has no value for {key}")
            parts.append(as_array(given[variable.id], f"start[{key}]", variable.shape).ravel("F"))
        return np.concatenate(parts)

    def set_to(self, point: Array) -> None:
        """Give each variable its value."""
        for variable in self._named.values():
            value = point[self.places[variable.id]].reshape(variable.shape, order="F")
            variable.value = variable.project(value.copy())
