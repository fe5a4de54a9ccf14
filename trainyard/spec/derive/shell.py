"""Parses shell text into the commands that it runs, and edits that text. Positions are byte offsets."""

import functools
import posixpath
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_PLAIN = ("command_name", "concatenation", "number", "raw_string", "string", "string_content", "word")
_LOOPS = ("c_style_for_statement", "for_statement", "while_statement")
_SEQUENCES = ("list", "pipeline", "program", "redirected_statement")

Edit = tuple[int, int, str]
"""A start offset, an end offset, and the text that replaces what lies between them."""


@dataclass(frozen=True)
class Word:
    text: str
    value: str | None
    """The word without its quotes, or None if it needs the shell to expand it."""
    start: int


@dataclass(frozen=True)
class Call:
    """Describes one simple command and its position in the shell text."""

    words: tuple[Word, ...]
    start: int
    end: int
    redirections_end: int
    folder: str
    """Where the `cd`s before it lead, as far as the text tells."""
    is_substituted: bool
    is_in_background: bool
    is_in_loop: bool
    reads_a_pipe: bool
    feeds_a_pipe: bool
    is_in_sequence: bool
    """Only `&&`, `;` and line ends lie between the start of the text and this command."""

    @property
    def is_piped(self) -> bool:
        return self.reads_a_pipe or self.feeds_a_pipe

    @property
    def program(self) -> str:
        """Returns the program's name without its folder, or an empty string if only the shell can tell it."""
        return posixpath.basename(self.words[0].value or "")


def encoded(text: str) -> bytes:
    """Returns the text as the bytes that offsets refer to."""
    return text.encode(errors="surrogatepass")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogatepass")


@functools.lru_cache(256)
def tree_of(text: str) -> Node:
    """Parses the text as bash, and returns the root of its syntax tree."""
    return Parser(_BASH).parse(encoded(text)).root_node


def nodes_below(top: Node) -> Iterator[Node]:
    """Yields the node and its descendants, in the order of the text."""
    unvisited = [top]
    while unvisited:
        yield (node := unvisited.pop())
        unvisited += reversed(node.children)


def nodes_above(node: Node) -> Iterator[Node]:
    """Yields the node and its ancestors."""
    at: Node | None = node
    while at:
        yield at
        at = at.parent


def word_of(node: Node) -> Word:
    """Returns the word that a syntax node holds."""
    text, is_plain = _text(node), all(each.type in _PLAIN for each in nodes_below(node) if each.is_named)
    try:
        value = "".join(shlex.split(text)) if is_plain else None
    except ValueError:
        value = None
    return Word(text, value, node.start_byte)


def words_of(command: Node) -> tuple[Word, ...]:
    """Returns the name and the arguments of a command node."""
    return tuple(word_of(each) for field in ("name", "argument") for each in command.children_by_field_name(field))


@functools.lru_cache(256)
def calls_in(text: str) -> tuple[Call, ...]:
    """Returns every simple command, except the calls of functions that the text defines."""
    nodes, folder, found = list(nodes_below(tree_of(text))), ".", []
    functions = {_text(each.named_children[0]) for each in nodes if each.type == "function_definition"}
    for node in nodes:
        if node.type == "command" and (words := words_of(node)) and words[0].text and words[0].value not in functions:
            found.append(call := _call(node, words, folder))
            if call.program in ("cd", "pushd") and words[1:] and words[-1].value and not call.is_substituted:
                folder = posixpath.normpath(posixpath.join(folder, words[-1].value))
    return tuple(found)


def _call(node: Node, words: tuple[Word, ...], folder: str) -> Call:
    above = list(nodes_above(node))
    # The grammar attaches a redirection to the whole list or pipeline that the command ends.
    redirected = (each for each in above if each.type == "redirected_statement")
    own = next((each for each in redirected if each.children[0].end_byte == node.end_byte), node)
    return Call(
        words=words,
        start=node.start_byte,
        end=node.end_byte,
        redirections_end=node.end_byte
        if any(each.type == "heredoc_redirect" for each in own.children)
        else own.end_byte,
        folder=folder,
        is_substituted=any(each.type.endswith("_substitution") for each in above),
        is_in_background=any(each.next_sibling and each.next_sibling.type == "&" for each in above),
        is_in_loop=any(each.type in _LOOPS for each in above),
        reads_a_pipe=any(_is_pipe(each.prev_sibling) for each in above if each.start_byte == node.start_byte),
        feeds_a_pipe=any(_is_pipe(each.next_sibling) for each in above if each.end_byte == own.end_byte),
        is_in_sequence=all(each.type in _SEQUENCES for each in above[1:])
        and not any(each.prev_sibling and each.prev_sibling.type[0] == "|" for each in above),
    )


def _is_pipe(node: Node | None) -> bool:
    return node is not None and node.type in ("|", "|&")


def assignments_in(nodes: Iterable[Node]) -> Iterator[tuple[str, str | None]]:
    """Yields the name and value of each variable assignment. The value is None if only the shell can tell it."""
    for node in nodes:
        if node.type == "variable_assignment":
            value = node.child_by_field_name("value")
            yield _text(node.children[0]), word_of(value).value if value else ""


def between(text: str, start: int, end: int) -> str:
    """Returns the text between two byte offsets."""
    return encoded(text)[start:end].decode(errors="surrogatepass")


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Returns the text with the edits applied. An edit that starts within another edit's range is dropped."""
    parts, place = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        if start >= place:
            parts += [between(text, place, start), new]
            place = end
    return "".join([*parts, between(text, place, len(encoded(text)))])
