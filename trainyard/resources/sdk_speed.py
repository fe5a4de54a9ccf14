"""Two costs of Pulumi's Python SDK that only a stack of hundreds of resources notices."""

import asyncio

import pulumi
from pulumi.runtime.sync_await import _sync_await


def drop_debug_lines() -> None:
    """The SDK sends three for each resource, shown or not, and all else waits for the engine's answer."""
    pulumi.log.debug = lambda *_, **__: None


def begin_registering() -> None:
    """The provider then starts while the rest is declared.

    Also, if nothing has begun when the program returns, the SDK waits on all outputs anew after each one.
    """
    _sync_await(asyncio.sleep(0.05))
