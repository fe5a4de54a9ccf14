"""Parses the values in a line that a script prints, in the formats that people commonly use."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

_NUMBER = r"[-+]?(\d+\.?\d*([eE][-+]?\d+)?|\.\d+([eE][-+]?\d+)?|nan|inf)"
_WRAPPED_NUMBER = re.compile(rf"(?:tensor|Array|array|np\.\w+)\((?P<number>{_NUMBER})(,[^()]*)?\)")
_BARE_NOT_FINITE = re.compile(r"(?<=: )(-?inf|nan)(?=[,}])")
_KEY = re.compile(r"(?:^|[,;]? +)([^\s=,]+) ?= ?")


def _json(text: str) -> Any:
    """Parses JSON. NaN and infinity are common in training but are not JSON, so they are kept as text."""
    return json.loads(text, parse_constant=str, parse_float=lambda t: float(t) if math.isfinite(float(t)) else t)


def as_value(text: str) -> Any:
    """Returns the text parsed as JSON, or else the text itself. `.5` and `5.` count as numbers."""
    with suppress(ValueError):
        return _json(
            re.sub(r"^(-?)\.(?=\d)|(?<=\d)\.$", lambda found: f"{found[1]}0." if found[1] is not None else "", text)
        )
    return text


def values_in(text: str) -> dict[str, Any]:
    """Reads a JSON object, a Python dict, or pairs of the form KEY=VALUE."""
    text = _WRAPPED_NUMBER.sub(r"\g<number>", text.strip())
    if not text.startswith("{"):
        first, *parts = _KEY.split(text)
        return (
            {}
            if first
            else {key: as_value(value.rstrip(",;")) for key, value in zip(parts[::2], parts[1::2], strict=True)}
        )
    text = text[: text.rfind("}") + 1]
    with suppress(ValueError, RecursionError):
        return dict(_json(text))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return dict(_json(json.dumps(ast.literal_eval(_BARE_NOT_FINITE.sub(r"'\1'", text)))))
    return {}
