"""The Pulumi program of a stack file."""

import sys
from typing import NoReturn

import pulumi

from trainyard.client.system.orphans import exit_with_parent
from trainyard.common.errors import TrainyardError
from trainyard.resources._private.startup import drop_debug_lines, start_provider

# With this exit status Pulumi fails the update, and adds no message or traceback of its own.
_EXPLAINED = 32


def deploy() -> None:
    """Declares all the resources in the current stack's file."""
    exit_with_parent()
    drop_debug_lines()
    start_provider()

    # These imports come late, so that they run while the provider's process does its own.
    from trainyard.resources._private.stack import declare_stack
    from trainyard.spec.loading.stack import load_named
    from trainyard.spec.project import Project

    try:
        declare_stack(load_named(Project.current(), pulumi.get_stack()), _abort)
    except TrainyardError as error:
        _abort(str(error))


def _abort(message: str) -> NoReturn:
    pulumi.log.error(message)
    sys.exit(_EXPLAINED)
