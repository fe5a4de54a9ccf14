"""Puts a matrix's values into shell text so that they stay text."""

import re
import shlex
from collections.abc import Callable

from trainyard.spec.derive.programs import PYTHON, SHELL
from trainyard.spec.derive.shell import Edit, edited, encoded, nodes_above, tree_of, words_of

_HARMLESS = re.compile(r"[\w@%+=:,./-]*", re.ASCII)
_STAND_IN = "TRAINYARDMATRIX"
_READ_AGAIN = ("eval", "ssh", "su", "trap")


class UnquotableError(ValueError):
    """Signals that a value would be read as code, however it is quoted."""


def filled_as_text(text: str, placeholder: re.Pattern[str], value_of: Callable[[str], str]) -> str:
    """Replaces each placeholder in shell text with its value, quoted to suit its position.

    A placeholder outside quotes is split into words at its spaces, as a variable would be.
    """
    keys = placeholder.findall(text)
    if all(_HARMLESS.fullmatch(value_of(key)) for key in keys):
        return placeholder.sub(lambda found: value_of(found[1]), text)
    marked = placeholder.sub(_STAND_IN, text)
    places = re.finditer(_STAND_IN.encode(), encoded(marked))
    edits: list[Edit] = [
        (*found.span(), _quoted(marked, found.span(), key, value_of(key)))
        for found, key in zip(places, keys, strict=False)
    ]
    return edited(marked, edits)


def _quoted(text: str, span: tuple[int, int], key: str, value: str) -> str:
    if _HARMLESS.fullmatch(value):
        return value
    tree = tree_of(text)
    above = list(nodes_above(tree.descendant_for_byte_range(*span) or tree))
    kinds = [node.type for node in above if node.type not in ("concatenation", "command_name")]
    words = [
        word.value or "" for node in above if node.type == "command" for word in words_of(node) if word.start < span[0]
    ]
    has_interpreter = any(SHELL.fullmatch(word) or PYTHON.fullmatch(word) for word in words)
    is_code = words[:1] in ([name] for name in _READ_AGAIN) or (
        has_interpreter and any(re.fullmatch(r"-[a-z]*c", word) for word in words[-2:])
    )
    if kinds[0] == "comment":
        return ""
    if not (tree.has_error or is_code or any(kind.endswith("expansion") for kind in kinds) or b"`" in encoded(text)):
        if kinds[0] == "raw_string":
            return value.replace("'", "'\\''")
        if kinds[0] == "string_content":
            return re.sub(r'([$`"\\])', r"\\\1", value)
        if kinds[:2] == ["word", "command"]:
            return " ".join(map(shlex.quote, value.split()))
        if kinds[0] == "word":
            return shlex.quote(value)
    raise UnquotableError(f'the value {value!r} would be read as code here. Write "${key}" for ${{matrix.{key}}}.')
