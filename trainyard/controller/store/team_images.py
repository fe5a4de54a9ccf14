"""Pushes the images that a team builds to a repository of the team's own in the cluster's registry.

The registry has one password for all it holds. A member who had it could replace what every host runs, so the
controller pushes for them.
"""

import base64
import copy
import os
import re
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

import httpx2

from trainyard.common.api.job_kinds import pod_sets
from trainyard.common.api.run import PUSH_PORT, REPOSITORY, SYSTEM_NAMESPACE
from trainyard.common.api.settings import HOST_VARIABLE
from trainyard.common.api.team import QUEUE, REGISTRY_SECRET, TEAM_IMAGES, images_path, rules_of
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import LOCAL_QUEUE, SECRET, Object

_SHARED, _TEAMS = REPOSITORY.partition("/")[2], TEAM_IMAGES.partition("/")[2]
_NAME = r"[a-z0-9]+(?:[-_.]+[a-z0-9]+)*"
_BUILT = re.compile(rf"{re.escape(REPOSITORY)}/({_NAME}):([0-9a-f]{{16}})")
_REQUEST = re.compile(
    rf"(?P<top>/images/(?P<team>[-a-z0-9]+)/[-0-9a-f]+)/{_SHARED}/(?P<name>{_NAME})/"
    r"(?P<rest>manifests/\w[-\w.]*|blobs/sha256:[0-9a-f]{64}|blobs/uploads/[-0-9a-f]*)",
    re.ASCII,
)
_MANIFEST = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
_PASSED_ON = ("Accept", "Content-Length", "Content-Type")


@dataclass(frozen=True)
class Reply:
    status: int
    text: str = ""
    location: str = ""


class TeamImages:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    @cached_property
    def _registry(self) -> httpx2.Client:
        """Returns a client for the registry on the controller's own host."""
        if (secret := self._kube.get(SECRET, REGISTRY_SECRET, SYSTEM_NAMESPACE)) is None:
            raise KubeError("The registry's login is missing. `pulumi up` on the cluster's own stack repairs that.")
        login = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
        return httpx2.Client(
            base_url=f"https://{os.environ[HOST_VARIABLE]}:{PUSH_PORT}/v2/",
            verify=ssl.create_default_context(cadata=login["ca"]),
            auth=(login["user"], login["password"]),
            timeout=httpx2.Timeout(120, connect=3),
            trust_env=False,
        )

    def own_images(self, job: Object) -> dict[str, str]:
        """Maps each built image of the job that the shared repository lacks to its reference in the team's."""
        images = {container.get("image", "") for container in _containers(job)}
        built = filter(None, map(_BUILT.fullmatch, sorted(images)))
        try:
            own = [each for each in built if not self._is_shared(each[1], f"manifests/{each[2]}")]
        except httpx2.HTTPError as error:
            raise KubeError(f"The registry does not answer: {error}") from None
        return {each[0]: f"{TEAM_IMAGES}/{job['metadata']['namespace']}/{each[1]}:{each[2]}" for each in own}

    def forward(self, method: str, url: str, headers: Mapping[str, str], body: Iterable[bytes]) -> Reply:
        """Forwards a request of a push, addressed to the shared repository, to the team's own repository."""
        path, query = url.partition("?")[0], dict(httpx2.URL(url).params)
        request = _REQUEST.fullmatch(path)
        queue = request and self._kube.get(LOCAL_QUEUE, QUEUE, request["team"])
        if not (request and queue and rules_of(queue).get("isTeam") and images_path(queue) == request["top"]):
            return Reply(HTTPStatus.FORBIDDEN, "This is no address of a team's images.")
        own = f"{_TEAMS}/{request['team']}"
        try:
            if (
                method == "HEAD"
                and "manifests/" in request["rest"]
                and self._is_shared(request["name"], request["rest"])
            ):
                return Reply(HTTPStatus.OK)
            if base := re.fullmatch(rf"{_SHARED}/({_NAME})", query.pop("from", "")):
                is_shared = re.fullmatch(r"\w+:\w+", query.get("mount", "")) and self._is_shared(
                    base[1], f"blobs/{query['mount']}"
                )
                query["from"] = f"{_SHARED if is_shared else own}/{base[1]}"
            passed = {name: headers[name] for name in _PASSED_ON if name in headers}
            content = body if int(passed.get("Content-Length", 0)) else None
            response = self._registry.request(
                method, f"{own}/{request['name']}/{request['rest']}", params=query, headers=passed, content=content
            )
        except httpx2.HTTPError as error:
            return Reply(HTTPStatus.BAD_GATEWAY, f"The registry does not answer: {error}")
        location = response.headers.get("Location", "").partition(f"/v2/{own}/")[2]
        return Reply(response.status_code, response.text, location and f"{request['top']}/{_SHARED}/{location}")

    def _is_shared(self, name: str, rest: str) -> bool:
        answer = self._registry.head(f"{_SHARED}/{name}/{rest}", headers=_MANIFEST, timeout=5)
        return answer.status_code != HTTPStatus.NOT_FOUND and answer.raise_for_status().is_success


def with_images(job: Object, moved: Mapping[str, str]) -> Object:
    """Returns a copy of the job with its image references replaced as `moved` says."""
    job = copy.deepcopy(job)
    for container in (each for each in _containers(job) if each.get("image") in moved):
        container["image"] = moved[container["image"]]
    return job


def _containers(job: Object) -> list[Object]:
    pods = (each.template["spec"] for each in pod_sets(job))
    return [container for pod in pods for container in (*pod.get("initContainers", []), *pod["containers"])]
