"""Declares the volumes and their initial contents."""

from typing import Any

import pulumi

from trainyard.client.addons.proxy import proxy_settings
from trainyard.client.build.catalog import reference
from trainyard.client.build.run_images import FETCHER, run_image
from trainyard.client.volumes.objects import volume_objects
from trainyard.resources._private.scope import Scope
from trainyard.resources._private.secrets import decrypter
from trainyard.spec.platform.volumes import HostPathVolume, Served, Volume, folder_of


def add_volumes(
    scope: Scope, images: dict[str, pulumi.Resource], addons: list[pulumi.Resource]
) -> list[pulumi.Resource]:
    """Declares and returns the volumes, and a Contents resource for each that has an `owner` or a `source`."""
    platform, made = scope.stack.platform, []
    for name, volume in sorted(platform.volumes.items()):
        inputs = scope.place | {"name": name, "objects": volume_objects(name, platform)}
        made.append(scope.add("Claim" if volume.kind == "claim" else "Volume", name, inputs))
        if volume.owner or volume.source:
            after = [made[-1], *addons, *([images[FETCHER.title]] if volume.source else [])]
            made.append(scope.add("Contents", name, _contents(scope, name, volume), after))
    if platform.volumes:
        pulumi.export("volumes", {name: _text(name, volume) for name, volume in sorted(platform.volumes.items())})
    return made


def _contents(scope: Scope, name: str, volume: Volume) -> dict[str, Any]:
    stack, source = scope.stack, volume.source
    cluster = stack.platform.cluster
    inputs = scope.place | {
        "name": name,
        "namespace": cluster.namespace,
        "hosts": sorted(set(volume.hosts)) if isinstance(volume, HostPathVolume) else [],
        "owner": volume.owner or "",
        "source": {key: value or "" for key, value in source.model_dump(exclude={"env"}).items()} if source else {},
        "image": reference(run_image(stack.project, FETCHER)),
        "settings": {
            **proxy_settings(stack.platform),
            **({"repository": cluster.repository} if cluster.repository else {}),
        },
    }
    if source and source.env:
        variables = {key: each if isinstance(each, str) else decrypter(stack)(each) for key, each in source.env.items()}
        inputs["secrets"] = pulumi.Output.secret(variables)
    return inputs


def _text(name: str, volume: Volume) -> str:
    if isinstance(volume, HostPathVolume):
        return f"hostpath, {volume.path} on {', '.join(sorted(set(volume.hosts))) or 'every worker'}"
    if isinstance(volume, Served):
        return f"{volume.kind}, {folder_of(name, volume)} on {', '.join(sorted(volume.ports_by_host())) or volume.lead}"
    return volume.kind
