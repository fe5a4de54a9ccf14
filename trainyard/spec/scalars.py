"""Unquoted YAML values, read as Pulumi reads them.

Pulumi rewrites a stack file with the values it read: `1.30` comes back as `1.3`. Such text is refused,
since no reader can later tell what was typed.
"""

import re

Scalar = str | int | float | bool | None

_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[0-9]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_LARGEST_EXACT = 2**53


class UnstableTextError(ValueError):
    """The text would not survive Pulumi."""


def read_plain(text: str, spelling_matters: bool) -> Scalar:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        if spelling_matters and not text.islower():
            raise UnstableTextError(f'Pulumi would rewrite {text} as {text.lower()}. Put it in quotes: "{text}".')
        return text.lower() == "true"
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
    raise UnstableTextError(
        f'Pulumi would read {text} as a number and rewrite it in another form. Put it in quotes: "{text}".'
    )
