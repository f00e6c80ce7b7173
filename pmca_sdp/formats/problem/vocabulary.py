"""What the names in a formula stand for: variables, logarithms and indicators of levels."""

import re
import unicodedata
from functools import cached_property

from pmca_sdp.formats import values
from pmca_sdp.formats.problem import syntax
from pmca_sdp.formats.wording import shorten, suggest
from pmca_sdp.problem.algebra.polynomials import ONE, combined
from pmca_sdp.problem.algebra.quadratic import Polynomial
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.factors import Factors


class Vocabulary:
    """A set's names. In a `term`, a factor with text levels stands for all its indicators."""

    def __init__(self, factors: Factors, term: bool = False) -> None:
        self.factors, self._term = factors, term

    def meaning(self, token: str, rest: str = "") -> Polynomial:
        """What a name stands for. `rest` is the text after it, which helps to explain a mistake."""
        name, logged, level = syntax.parts_of(token)
        if name not in self._indices:
            raise InputError(f"`{shorten(name)}` is not a variable; {self._advice(name, rest)}")
        factor, place = self.factors[self._indices[name]], self.factors.places[self._indices[name]]
        if logged != (factor.scale == "log"):
            if logged:
                raise InputError(f'`log10({name})` needs scale = "log" on that factor')
            raise InputError(
                f"`{name}` has a log scale, so the model does not see its plain value; "
                f"write `log10({name})`"
            )
        every: Polynomial = {(column,): ONE for column in range(place.start, place.stop)}
        if factor.is_number:
            if level is not None:
                raise InputError(f"`{name}` has no text levels; group with round brackets")
            return every
        if level is None:
            if self._term:
                return every
            raise InputError(f"`{name}` is text; write an indicator, such as `{factor.columns[0]}`")
        if index := values.level(factor, level):
            return {(place.start + index - 1,): ONE}
        if self._term:
            raise InputError(f"`{factor.names[0]}` is the base level of {name}, and has no term")
        return {(): ONE} | dict.fromkeys(every, -ONE)

    def simplified(self, polynomial: Polynomial) -> Polynomial:
        """An indicator is its own square, and two of one factor are never both 1."""
        if not (choices := self.factors.choices):
            return polynomial
        parts = []
        for monomial, value in polynomial.items():
            chosen = {i for i in monomial if i in choices}
            if len({choices[i] for i in chosen}) == len(chosen):
                others = [i for i in monomial if i not in choices]
                parts.append((value, {tuple(sorted([*others, *chosen])): ONE}))
        return combined(parts)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {unicodedata.normalize("NFC", f.name): k for k, f in enumerate(self.factors)}

    def _advice(self, name: str, rest: str) -> str:
        names = self._indices
        quoted = [v for v in names if v.startswith(name) and not re.fullmatch(syntax.WORD, v)]
        if rest.lstrip().startswith("("):
            if any(factor.scale == "log" for factor in self.factors):
                return "the only function is `log10`, of one factor with a log scale"
            return "a formula has no functions, only + - * / and ^"
        if name.endswith(("²", "³")):
            return f"write `{shorten(name[:-1])}^{unicodedata.digit(name[-1])}`"
        if quoted:
            return f"put backticks around a name such as `{quoted[0]}`"
        return suggest(name, names, "variables")
