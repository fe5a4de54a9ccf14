"""Unquoted YAML values, read as Pulumi reads them.

Pulumi rewrites a stack file with the values it read: `3e-4` comes back as `0.0003`, and `1.30` as `1.3`. The first is
the same number, and is read as that. The second is refused, since it may have been meant as text.
"""

import re
from typing import Any

Scalar = str | int | float | bool | None

_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[0-9]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Spellings that nobody means as text. A commit's id, such as 1234e5, is not among them.
_ONLY_A_NUMBER = re.compile(r"-?(\d+(\.\d+)?[eE][-+]\d\d?|\d(\.\d+)?[eE]\d\d?|0?\.\d{0,14}[1-9])", re.ASCII)
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_LARGEST_EXACT = 2**53


class UnstableTextError(ValueError):
    """Signals that Pulumi would misread or rewrite the text."""


class Capitalized(str):
    """Holds `True` or `False` where a program gets it as text. Pulumi would rewrite it in lower case."""

    __slots__ = ()


def as_rewritten(value: Any) -> Any:
    """Returns the data as it is after Pulumi has rewritten the file."""
    if isinstance(value, dict):
        return {key: as_rewritten(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_rewritten(item) for item in value]
    return value.lower() == "true" if isinstance(value, Capitalized) else value


def read_plain(text: str, spelling_matters: bool) -> Scalar:
    """Returns an unquoted scalar's value. Raises `UnstableTextError` if it would not survive Pulumi's rewrite."""
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return Capitalized(text) if spelling_matters and not text.islower() else text.lower() == "true"
    if ":\N{NO-BREAK SPACE}" in text or text.startswith("\N{NO-BREAK SPACE}"):
        raise UnstableTextError("has a no-break space, as text copied from a web page does. Type a plain space.")
    if _DATE.fullmatch(text):
        raise UnstableTextError(f'Pulumi would rewrite {text} as a time stamp. Put it in quotes: "{text}".')
    digits = text.replace("_", "") if text[0] in "+-.0123456789" else text
    if not (_INTEGER.fullmatch(digits) or _FLOAT.fullmatch(digits) or _NOT_FINITE.fullmatch(text)):
        return text
    if re.fullmatch(r"0|-?[1-9][0-9]{0,15}", text) and abs(int(text)) <= _LARGEST_EXACT:
        return int(text)
    if _FLOAT.fullmatch(text) and not float(text).is_integer() and repr(float(text)) == text:
        return float(text)
    if _ONLY_A_NUMBER.fullmatch(text) and abs(number := float(text)) <= _LARGEST_EXACT:
        return int(number) if number.is_integer() else number
    raise UnstableTextError(
        f'Pulumi would read {text} as a number and rewrite it in another form. Put it in quotes: "{text}".'
    )
