"""The start of a Pulumi program. It imports nothing of trainyard's, so that it can come first."""

import asyncio
import functools
from collections.abc import Iterator
from contextlib import contextmanager

import pulumi
from pulumi import _types
from pulumi.runtime import resource
from pulumi.runtime.proto import source_pb2
from pulumi.runtime.settings import get_root_resource
from pulumi.runtime.sync_await import _sync_await


@functools.cache
def provider() -> pulumi.ProviderResource:
    """Returns an explicit provider. The default one would copy all `trainyard:` config into the state."""
    return pulumi.ProviderResource("trainyard", "trainyard")


def _drop_debug_lines() -> None:
    """Turns off the SDK's debug log. It sends three lines a resource, shown or not, and each blocks on the engine."""
    pulumi.log.debug = lambda *_, **__: None


def _cache_output_types() -> None:
    """Has the SDK evaluate a resource class's annotations once, and not for each of a thousand runs."""
    _types.resource_types = functools.cache(_types.resource_types)


@contextmanager
def without_stack_trace() -> Iterator[None]:
    """Keeps the SDK from storing the program's stack trace with a resource. That would be half of a run's state."""
    usual, resource._get_stack_trace = resource._get_stack_trace, source_pb2.StackTrace
    try:
        yield
    finally:
        resource._get_stack_trace = usual


@functools.cache
def start_provider() -> None:
    """Registers the provider now, so that its process starts while the stack file is read.

    This also avoids a slow path: if nothing has begun when the program returns, the SDK waits on all outputs anew after
    each one.
    """
    if (root := get_root_resource()) is None:  # no Pulumi program is running
        return
    _drop_debug_lines()
    _cache_output_types()
    provider()
    _sync_await(root.urn.future())  # the request names the stack as its parent
    _sync_await(asyncio.sleep(0.005))
