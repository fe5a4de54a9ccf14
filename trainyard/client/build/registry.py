"""Pushes a built image to a registry, by the OCI distribution protocol."""

import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import httpx2

from trainyard.client.build.catalog import CONTROLLER, DEBIAN, SUPERVISOR, reference
from trainyard.client.build.image import Image
from trainyard.client.build.recipe import Build
from trainyard.client.build.registry_auth import RegistryError, checked
from trainyard.client.system.progress import Report
from trainyard.common.api.run import HELPER_TAG, PYTHON_TAG, REPOSITORY, SUPERVISOR_TAG
from trainyard.common.errors import TrainyardError

Result = TypeVar("Result")
_REPORT_SECONDS = 3
# One lock for each image key. The registry may refuse a manifest while another push writes the same files.
_pushing: dict[str, threading.Lock] = {}


def fixed_tags() -> dict[str, str]:
    """Returns the second tags of the images that pods name without a key, by the images' keys."""
    return {DEBIAN.key: HELPER_TAG, CONTROLLER.key: PYTHON_TAG, SUPERVISOR.key: SUPERVISOR_TAG}


@dataclass(frozen=True)
class Registry:
    """Holds a registry's address and login, and pushes images to it."""

    url: str
    ca: str
    user: str
    password: str = field(repr=False)
    path: str = REPOSITORY.partition("/")[2]
    top: str = field(default="/v2", repr=False)
    known_tags: dict[str, str] | None = field(default=None, repr=False)
    """What `fixed_tags` returns, for a builder, which lacks the files to work that out."""

    def _client(self) -> AbstractContextManager[httpx2.Client]:
        return self._new_client((self.user, self.password) if self.user else None)

    def _new_client(self, auth: httpx2.Auth | tuple[str, str] | None) -> httpx2.Client:
        trust = ssl.create_default_context(cadata=self.ca or None)
        timeout = httpx2.Timeout(600, connect=10)
        return httpx2.Client(base_url=self.url, verify=trust, auth=auth, timeout=timeout, trust_env=not self.ca)

    def _with_client(self, work: Callable[[httpx2.Client], Result]) -> Result:
        with self._client() as client:
            return work(client)

    def _attempt(self, doing: str, work: Callable[[httpx2.Client], Result]) -> Result:
        try:
            return self._with_client(work)
        except RegistryError as error:
            raise TrainyardError(f"Could not {doing} at {self.url}: {error}") from None
        except httpx2.HTTPError as error:
            raise TrainyardError(f"The registry at {self.url} does not answer: {error}") from None

    def _place(self, image: Image) -> str:
        return f"{self.top}/{self.path}/{image.repository}"

    def publish(self, image: Image, build: Build, report: Report) -> None:
        """Builds and pushes the image and its base. An image that the registry has is neither built nor pushed."""
        with _pushing.setdefault(image.key, threading.Lock()):
            if not self.has(reference(image)):
                self.require_writable(image)
                build(image)
                if image.base:
                    self.publish(image.base, build, report)
                self.push(image, report)

    def require_writable(self, image: Image) -> None:
        """Raises if a push is known to fail, so that nobody waits for a build first."""

    def has(self, image_reference: str) -> bool:
        """Returns whether the registry has the image."""
        repository, _, tag = image_reference.removeprefix(REPOSITORY).rpartition(":")
        place = f"{self.top}/{self.path}{repository}"
        return self._attempt(f"look for {self.path}{repository}", lambda client: self._has(client, place, tag))

    def _has(self, client: httpx2.Client, place: str, tag: str) -> bool:
        accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
        answer = client.head(f"{place}/manifests/{tag}", headers=accept)
        return answer.status_code != httpx2.codes.NOT_FOUND and (answer.is_redirect or checked(answer).is_success)

    def push(self, image: Image, report: Report, alias: str = "") -> None:
        """Pushes a built image under its key, and also under its fixed tag if it has one, or else under `alias`."""
        descriptor = image.layout.descriptor()
        fixed = self.known_tags or fixed_tags()

        def send(client: httpx2.Client) -> None:
            for part in image.layout.parts():
                self._push_blob(client, image, part["digest"], report)
            manifest = image.layout.blob(descriptor["digest"]).read_bytes()
            headers = {"Content-Type": descriptor["mediaType"]}
            # The key comes last: `has` looks for it.
            for tag in filter(None, [fixed.get(image.key, alias), image.key]):
                checked(client.put(f"{self._place(image)}/manifests/{tag}", content=manifest, headers=headers))

        self._attempt(f"push {self.path}/{image.repository}", send)

    def _push_blob(self, client: httpx2.Client, image: Image, digest: str, report: Report) -> None:
        found = client.head(f"{self._place(image)}/blobs/{digest}")
        if found.is_success or found.is_redirect:  # a registry on an object store points to the blob there
            return
        # If the registry has the base image, it mounts the base's layers from there, with no upload.
        origin = {"mount": digest, "from": f"{self.path}/{(image.base or DEBIAN).repository}"}
        started = client.post(uploads := f"{self._place(image)}/blobs/uploads/", params=origin)
        if started.is_client_error:  # some refuse a mount from a repository that does not exist
            started = client.post(uploads)
        if checked(started).status_code == httpx2.codes.CREATED:
            return
        upload = httpx2.URL(started.headers["Location"]).copy_add_param("digest", digest)
        blob = image.layout.blob(digest)
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(blob.stat().st_size)}
        checked(client.put(upload, content=_chunks(blob, f"pushing {image.repository}", report), headers=headers))


def _chunks(blob: Path, activity: str, report: Report) -> Iterator[bytes]:
    size, reported = blob.stat().st_size, 0.0
    with blob.open("rb") as file:
        while chunk := file.read(2**20):
            if size > len(chunk) and time.monotonic() - reported > _REPORT_SECONDS:
                report(f"{activity}: {file.tell() >> 20} of {size >> 20} MiB")
                reported = time.monotonic()
            yield chunk
    if reported:
        report(f"{activity}: the registry is storing {size >> 20} MiB")
