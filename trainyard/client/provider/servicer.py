"""Implements Pulumi's provider protocol by calling the handlers.

The provider does not accept secrets, so the engine passes them in clear text and encrypts them in the state itself.
"""

import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime.proto import engine_pb2, plugin_pb2, provider_pb2, provider_pb2_grpc, status_pb2

from trainyard.client.provider.bound import CLUSTER_IDS, require_same_cluster, with_cluster_ids
from trainyard.client.provider.command import destroys_all
from trainyard.client.provider.handler import Handler, PriorState, Properties
from trainyard.client.system import orphans
from trainyard.common.errors import TrainyardError, UnfinishedChangeError

# The module and the class of each resource type's handler.
_HANDLERS = {
    "Addon": ("addon", "AddonHandler"),
    "Binding": ("volume", "BindingHandler"),
    "Claim": ("claim", "ClaimHandler"),
    "Contents": ("contents", "ContentsHandler"),
    "Definitions": ("definitions", "DefinitionsHandler"),
    "GuestAddon": ("addon_existing", "ExistingClusterAddonHandler"),
    "Fleet": ("fleet", "FleetHandler"),
    "Image": ("image", "ImageHandler"),
    "Lab": ("lab", "LabHandler"),
    "Manifests": ("manifests", "ManifestsHandler"),
    "ProxyLogin": ("proxy_login", "ProxyLoginHandler"),
    "PullSecret": ("pull_secret", "PullSecretHandler"),
    "Receivers": ("notify", "ReceiversHandler"),
    "Roster": ("roster", "RosterHandler"),
    "Run": ("run", "RunHandler"),
    "Team": ("team", "TeamHandler"),
    "UserAddon": ("addon", "UserAddonHandler"),
    "Volume": ("volume", "VolumeHandler"),
}
# Threads that import different modules of one package at the same time can deadlock.
_importing = threading.Lock()


def handler_of(kind: str) -> type[Handler]:
    """Imports and returns the handler class of a resource type."""
    module, name = _HANDLERS[kind]
    with _importing:
        handler: type[Handler] = getattr(importlib.import_module(f"trainyard.client.provider.{module}"), name)
    return handler


def _handler_of_urn(urn: str) -> type[Handler]:
    return handler_of(urn.split("::")[2].rpartition(":")[2])


def _whole_numbers(value: Any) -> Any:
    """Turns whole floats into integers, since the protocol has only floats."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _from_struct(struct: struct_pb2.Struct) -> Properties:
    properties: Properties = _whole_numbers(json_format.MessageToDict(struct))
    return properties


def _to_struct(properties: Properties) -> struct_pb2.Struct:
    return json_format.ParseDict(properties, struct_pb2.Struct())


def _write(handler: Handler, prior: PriorState | None, inputs: Properties, is_preview: bool) -> Properties:
    if is_preview:
        return handler.preview(prior, inputs)
    if prior:
        require_same_cluster(prior, inputs)
    return with_cluster_ids(handler.apply(prior, inputs), inputs)


def _keep_in_state(context: Any, name: str, inputs: struct_pb2.Struct, message: str) -> None:
    """Has the engine record a resource whose creation is about to fail, with no outputs. The next `up` updates it."""
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message)
    status.details.add().Pack(provider_pb2.ErrorResourceInitFailed(id=name, reasons=[message], inputs=inputs))
    context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])


class Servicer(provider_pb2_grpc.ResourceProviderServicer):
    """Serves the engine's gRPC calls, and sends the handlers' messages to the engine's log."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._unstored: dict[str, Properties] = {}
        """By URN. The engine calls `Check` on this very process before it asks for anything that takes new inputs."""

    def _new_inputs(self, urn: str, checked: struct_pb2.Struct) -> Properties:
        return _from_struct(checked) | self._unstored.get(urn, {})

    def _log(self, urn: str, severity: Any, message: str, ephemeral: bool = False) -> None:
        self._engine.Log(engine_pb2.LogRequest(severity=severity, message=message, urn=urn, ephemeral=ephemeral))

    @contextmanager
    def _handler(self, urn: str, context: Any) -> Iterator[Handler]:
        try:
            yield _handler_of_urn(urn)(
                progress=partial(self._log, urn, engine_pb2.INFO, ephemeral=True),
                note=partial(self._log, urn, engine_pb2.INFO),
                warn=partial(self._log, urn, engine_pb2.WARNING),
            )
        except TrainyardError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        """Returns plugin information without a version."""
        return plugin_pb2.PluginInfo()

    def Configure(self, request: Any, context: Any) -> Any:
        """Refuses a `destroy` that would end training. Tells the engine to call `Create` and `Update` in previews."""
        if destroys_all():
            from trainyard.client.provider.destroy import check_destroy

            try:
                check_destroy(request.urn.split("::")[0].rpartition(":")[2], partial(self._log, "", engine_pb2.WARNING))
            except TrainyardError as error:
                context.abort(grpc.StatusCode.UNKNOWN, str(error))
        return provider_pb2.ConfigureResponse(supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Any:
        """Tells long work that it is cancelled."""
        orphans.cancelled.set()
        return empty_pb2.Empty()

    def Check(self, request: Any, context: Any) -> Any:
        """Accepts the inputs, and holds back those that the state is not to keep."""
        held = [key for key in _handler_of_urn(request.urn).UNSTORED if key in request.news]
        self._unstored[request.urn] = {key: request.news[key] for key in held}
        for key in held:
            del request.news[key]
        return provider_pb2.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        """Returns the inputs that have changed. It never asks for a replacement."""
        prior, inputs = (
            PriorState(_from_struct(request.old_inputs), _from_struct(request.olds)),
            self._new_inputs(request.urn, request.news),
        )
        with self._handler(request.urn, context) as handler:
            require_same_cluster(prior, inputs, may_be_down=True)
            keys = handler.diff(prior, inputs)
        answer = provider_pb2.DiffResponse
        return answer(changes=answer.DIFF_SOME if keys else answer.DIFF_NONE, diffs=keys)

    def Create(self, request: Any, context: Any) -> Any:
        """Creates the resource, or previews that. The resource's name becomes its id."""
        name = request.urn.rpartition("::")[2]
        with self._handler(request.urn, context) as handler:
            try:
                outputs = _write(handler, None, self._new_inputs(request.urn, request.properties), request.preview)
            except UnfinishedChangeError as error:
                _keep_in_state(context, name, request.properties, str(error))
                raise
        return provider_pb2.CreateResponse(id=name, properties=_to_struct(outputs))

    def Update(self, request: Any, context: Any) -> Any:
        """Updates the resource, or previews that."""
        prior = PriorState(_from_struct(request.old_inputs), _from_struct(request.olds))
        with self._handler(request.urn, context) as handler:
            outputs = _write(handler, prior, self._new_inputs(request.urn, request.news), request.preview)
        return provider_pb2.UpdateResponse(properties=_to_struct(outputs))

    def Read(self, request: Any, context: Any) -> Any:
        """Refreshes the resource's outputs. It refuses an import."""
        with self._handler(request.urn, context) as handler:
            if not request.inputs:
                raise TrainyardError("Nothing needs importing: declare it, and `pulumi up` adopts what exists.")
            prior = PriorState(_from_struct(request.inputs), _from_struct(request.properties))
            require_same_cluster(prior, prior.inputs, may_be_down=True)
            outputs = handler.refresh(prior) | {key: ids for key, ids in prior.outputs.items() if key == CLUSTER_IDS}
        return provider_pb2.ReadResponse(id=request.id, properties=_to_struct(outputs), inputs=request.inputs)

    def Delete(self, request: Any, context: Any) -> Any:
        """Deletes the resource."""
        prior = PriorState(_from_struct(request.old_inputs), _from_struct(request.properties))
        with self._handler(request.urn, context) as handler:
            require_same_cluster(prior, prior.inputs)
            handler.delete(prior)
        return empty_pb2.Empty()
