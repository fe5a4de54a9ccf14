"""Makes shell text fail when any step in it does. `set -e` and `pipefail` alone miss some failures and add others."""

from collections.abc import Iterator

from tree_sitter import Node

from trainyard.spec.derive.command_text import CommandText
from trainyard.spec.derive.programs import Kind
from trainyard.spec.derive.shell import Edit, nodes_above, nodes_below, tree_of, words_of

# dash has no pipefail. All of it is on one line, so that the shell's messages have the user's line numbers.
_PIPEFAIL = "! (set -o pipefail) 2> /dev/null || set -o pipefail; "
_CHAINS = ("list", "pipeline", "redirected_statement")
_TESTS = (None, "[", "command", "grep", "hash", "pgrep", "test", "type", "which")
_JOBS = "trainyard_jobs"


def strict_start(command: CommandText) -> str:
    """Returns the prefix that turns on `pipefail` and `set -e`.

    Text that reads `$?` and calls `exit` handles failures by itself, and does not get `set -e`.
    """
    is_required = "$?" in command.text and any(step.call.program == "exit" for step in command.steps)
    return _PIPEFAIL + ("" if is_required else "set -e; ")


def strict_edits(command: CommandText) -> Iterator[Edit]:
    """Yields the edits that catch failures which `set -e` misses, and excuse harmless ones that `pipefail` adds."""
    if not (command.needs_shell and command.is_understood):
        return
    nodes = list(nodes_below(tree_of(command.text)))
    for node in nodes:
        if node.type in _CHAINS and node.parent and node.parent.type not in _CHAINS and _hides_failures(node):
            yield node.end_byte, node.end_byte, "; (exit $?)"
        # `$(ls checkpoints | tail -1)` is how a script finds out that there are none.
        if node.type == "command_substitution" and any(each.type == "|" for each in nodes_below(node)):
            yield node.children[0].end_byte, node.children[0].end_byte, "${BASH:+set +o pipefail}; "
    yield from _harmless_failure_edits(command)
    yield from _awaited_jobs(command, nodes)


def _links(chain: Node) -> Iterator[Node]:
    for child in chain.children:
        yield from _links(child) if child.type in _CHAINS else [child]


def _hides_failures(chain: Node) -> bool:
    """Tells whether a chain `a && b` would hide that `a` failed, as `set -e` allows. That is right only for a test."""
    links = list(_links(chain))
    kinds = [link.type for link in links]
    if "&&" not in kinds or {"||", "heredoc_redirect"} & set(kinds) or (chain.next_sibling or chain).type == "&":
        return False
    before_last = links[: len(kinds) - 1 - kinds[::-1].index("&&")]
    return not any(
        link.type in ("test_command", "negated_command")
        or (link.type == "command" and words_of(link)[0].value in _TESTS)
        for link in before_last
    )


def _harmless_failure_edits(command: CommandText) -> Iterator[Edit]:
    """Yields edits that accept harmless failures in pipes.

    `yes` and `nvidia-smi` die of SIGPIPE when their reader closes the pipe, and `env | grep X` may find nothing.
    """
    tree = tree_of(command.text)
    for call in (step.call for step in command.of_kind(Kind.ORDINARY) if not step.call.is_substituted):
        above = list(nodes_above(tree.descendant_for_byte_range(call.start, call.end) or tree))
        chain = next(
            node for node in above if not node.parent or node.parent.type not in (*_CHAINS, "command", "command_name")
        )
        is_a_line = (
            chain.parent == tree
            and chain.next_named_sibling
            and all(each.type not in ("&&", "||") for each in _links(chain))
        )
        if (
            call.program == "grep"
            and call.reads_a_pipe
            and is_a_line
            and not any("q" in w.text for w in call.words[1:2] if w.text[0] == "-")
        ):
            status = 1
        elif call.feeds_a_pipe and not any(each.type == "heredoc_redirect" for each in _links(chain)):
            status = 141
        else:
            continue
        yield call.start, call.start, "{ "
        yield call.redirections_end, call.redirections_end, f" || [ $? = {status} ]; }}"


def _awaited_jobs(command: CommandText, nodes: list[Node]) -> Iterator[Edit]:
    """Yields edits that make a bare `wait` fail if a background job has failed. By itself it always succeeds."""
    waits = [step.call for step in command.steps if step.call.program == "wait" and not step.call.words[1:]]
    if waits and not any(step.call.program == "kill" for step in command.steps):
        starts = (
            node for node in nodes if node.type == "&" and node.parent and node.parent.type != "binary_expression"
        )
        yield from ((node.end_byte, node.end_byte, f' {_JOBS}="${{{_JOBS}-}} $!";') for node in starts)
        each = f'{{ for trainyard_job in ${{{_JOBS}-}}; do wait "$trainyard_job" || exit; done; {_JOBS}=; }}'
        yield from ((call.start, call.end, each) for call in waits)
