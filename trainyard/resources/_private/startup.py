"""The start of a Pulumi program. It imports nothing of trainyard's, so that it can come first."""

import asyncio
import functools

import pulumi
from pulumi.runtime.sync_await import _sync_await


@functools.cache
def provider() -> pulumi.ProviderResource:
    """The default provider would take all of `trainyard:` as its settings, and put them in the state."""
    return pulumi.ProviderResource("trainyard", "trainyard")


def drop_debug_lines() -> None:
    """The SDK sends three for each resource, shown or not, and all else waits for the engine's answer."""
    pulumi.log.debug = lambda *_, **__: None


def start_provider() -> None:
    """It then starts while the stack file is read.

    Also, if nothing has begun when the program returns, the SDK waits on all outputs anew after each one.
    """
    provider()
    _sync_await(asyncio.sleep(0.05))
