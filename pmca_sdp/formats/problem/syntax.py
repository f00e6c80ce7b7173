"""The grammar of formulas, and what to say when a text breaks it.

A name can be a keyword or in any script, and a number keeps its exact decimal value.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from pmca_sdp.formats.wording import shorten
from pmca_sdp.problem.errors import InputError

WORD = r"""[^\s\-+*\/^()<>=!−–×·≤≥`,;:&|%@~'"\[\]{}\\]+"""
_VARIABLE = rf"(`[^`]*`|{WORD})"
_NAME = rf"log10\s*\(\s*{_VARIABLE}\s*\)|{_VARIABLE}(?:\s*\[(`[^`]*`|[^\]`]*)\])?"
_GRAMMAR = rf"""
    chain: sum (COMPARISON sum)*
    ?sum: product (SIGN product)*
    ?product: signed | product (TIMES | OVER) signed
    ?signed: power | SIGN signed
    ?power: atom | atom _POWER signed
    ?atom: NUMBER | NAME | "(" sum ")"
    COMPARISON: "<=" | ">=" | "==" | "≤" | "≥"
    SIGN: "+" | "-" | "−" | "–"
    TIMES: "*" | "×" | "·"
    OVER: "/"
    _POWER.2: "**" | "^"
    NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    NAME: /{_NAME}/
    %ignore /\s+/
"""
_ADVICE = {
    "<": "a set includes its boundary; write `<=`",
    ">": "a set includes its boundary; write `>=`",
    "=": "write `==` for an equality",
    "=<": "write `<=`",
    "=>": "write `>=`",
    "!=": "compare with `<=`, `>=` or `==`",
    ",": "write decimals with a point, and each constraint as its own formula",
    "&": "write each constraint as its own formula",
    "`": "a quoted name needs a backtick at each end",
    "[": "group with round brackets",
    "{": "group with round brackets",
}


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="chain", parser="lalr", lexer="basic")


def parse(text: str, check: Callable[[str, str], object]) -> list[Any]:
    """The sides of a formula as Lark's trees, with its comparisons between them.

    `check` is given each name, with the text after it, and raises if it is unknown.
    """
    from lark import UnexpectedCharacters, UnexpectedToken

    parser, before = _parser().parse_interactive(text), None
    try:
        for token in parser.lexer_thread.lex(parser.parser_state):
            parser.feed_token(token)
            if token.type == "NAME":
                check(token, text[token.end_pos :][:20])
            before = token
        return list(parser.feed_eof(before).children)
    except UnexpectedCharacters as error:
        two = text[error.pos_in_stream :][:2]
        sign = two if two in _ADVICE else error.char
        advice = _ADVICE.get(sign, "use numbers, variables, brackets and + - * / ^")
        raise InputError(f"`{sign}` is not allowed: {advice}") from None
    except UnexpectedToken as error:
        raise InputError(_misplaced(before, error.token)) from None


def parts_of(token: str) -> tuple[str, bool, str | None]:
    """The variable that a token names, whether it takes the logarithm, and any level."""
    found = re.fullmatch(_NAME, token)
    assert found is not None
    name = unicodedata.normalize("NFC", (found[1] or found[2]).strip("`"))
    return name, bool(found[1]), found[3] and found[3].strip("`")


def _misplaced(before: Any, token: Any) -> str:
    if before is None or before.type not in ("NUMBER", "NAME", "RPAR"):
        if token.type == "$END":
            return "it ends where a number or a variable should come"
        return f"a number or a variable is missing before `{token}`"
    if token in ("and", "or"):
        return f"`{token}` is not allowed: list each constraint as its own formula; all must hold"
    between = f"between `{shorten(before)}` and `{shorten(token)}`"
    return {
        "$END": "a `(` is never closed",
        "RPAR": "a `)` has no `(` before it",
        "COMPARISON": f"`{token}` is inside brackets; close them before it",
    }.get(token.type, f"an operator is missing {between}; for a product, write `*`")
