"""JSON data as YAML that Kubernetes reads as it was meant.

PyYAML's writer takes seconds over a thousand jobs, and leaves text bare that Kubernetes reads as a number or a boolean.
"""

import functools
import json
import re
from collections.abc import Iterable
from typing import Any

_PLAIN = re.compile(r"[A-Za-z/][-\w./]*(:[\w][-\w./]*)?|--?[A-Za-z][-\w./=]*", re.ASCII)
_SPECIAL_WORDS = {"y", "yes", "n", "no", "true", "false", "on", "off", "null"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_BLOCK = re.compile(r"[!-~][ -~]*(\n[ -~]*)*\n[ -~]*[!-~]")


def yaml_text(documents: Iterable[dict[str, Any]]) -> str:
    parts: list[str] = []
    for document in documents:
        parts.append("---")
        _write(document, "\n", "\n", parts)
        parts.append("\n")
    return "".join(parts)


def _write(value: Any, first: str, indent: str, parts: list[str]) -> None:
    """Each entry follows `indent`, which starts a line. The first follows `first`."""
    if value and isinstance(value, dict):
        for key, item in value.items():
            parts.append(f"{first}{_inline(key)}:")
            below = indent if isinstance(item, list) else f"{indent}  "
            _write(item, below, below, parts)
            first = indent
    elif value and isinstance(value, list):
        for item in value:
            parts.append(f"{first}-")
            _write(item, " ", f"{indent}  ", parts)
            first = indent
    elif isinstance(value, str):
        parts.append(_text(value, indent))
    else:
        # Without a dot, YAML 1.1 takes 1e-05 for text.
        parts.append(" " + re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value)))


@functools.lru_cache(maxsize=4096)
def _text(text: str, indent: str) -> str:
    return " |-" + f"\n{text}".replace("\n", indent) if _BLOCK.fullmatch(text) else f" {_inline(text)}"


@functools.lru_cache(maxsize=4096)
def _inline(text: str) -> str:
    if _PLAIN.fullmatch(text) and text.lower() not in _SPECIAL_WORDS:
        return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
