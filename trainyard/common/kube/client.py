"""Requests to the API server."""

import json
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import httpx2
from lightkube import KubeConfig
from lightkube.config.client_adapter import ConnectionParams

from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import POD, SERVICE, Kind, Object, path_of
from trainyard.common.kube.kubeconfig import KubeconfigError, read_context
from trainyard.common.kube.transport import LIMITS, TIMEOUT, http_client

_WATCH_SECONDS = 300


class KubeError(TrainyardError):
    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """The HTTP status, or None when the server gave no answer."""

    @property
    def is_transient(self) -> bool:
        """Returns whether the same request may succeed later."""
        return self.code is None or self.code >= 500 or self.code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT)


class Kube:
    def __init__(self, http: httpx2.Client, namespace: str | None = None, route: str = "") -> None:
        self.http = http
        self.namespace = namespace
        """The namespace that the kubeconfig names."""
        self._route = route

    @classmethod
    def from_file(cls, file: Path, use_proxy: bool, context: str = "", merged: Sequence[Path] = ()) -> Self:
        """Returns a client for a kubeconfig's context, by default the current one. `merged` is all of KUBECONFIG."""
        try:
            chosen = read_context(merged or [file], context)
            route = " through its `proxy-url`" if chosen.cluster.proxy_url else ""
            return cls(http_client(chosen, use_proxy), chosen.namespace, route)
        except (KubeconfigError, OSError, ValueError, httpx2.InvalidURL) as error:
            # A parser's error is shown only by its type, since its text may quote the file's private keys.
            cause = error if isinstance(error, KubeconfigError | OSError) else type(error).__name__
            raise TrainyardError(f"The kubeconfig {file} cannot be used: {cause}.") from None

    @classmethod
    def in_cluster(cls) -> Self:
        """Returns a client that uses the pod's service account."""
        account = KubeConfig.from_service_account().get()
        assert account
        parameters = ConnectionParams(timeout=TIMEOUT, trust_env=False).httpx_params(account)
        return cls(httpx2.Client(**parameters, limits=LIMITS), account.context.namespace)

    def not_ready_reason(self) -> str | None:
        """Returns why the API server cannot take requests yet, or None if it is ready."""
        try:
            with self._translate_errors():
                _raise_for_status(self.http.get("/readyz"))
        except KubeError as error:
            return str(error).splitlines()[-1]
        return None

    def require(self, kind: Kind) -> None:
        """Raises a `KubeError` with the code 404 unless the server knows the kind's API group and version."""
        self._send("GET", kind.path().rpartition("/")[0])

    def namespaced_kinds(self, api_version: str) -> dict[str, bool]:
        """Returns, for each kind that the server has in this API version, whether its objects have a namespace."""
        listing = self._send_or_none("GET", Kind(api_version, "").path().rpartition("/")[0]) or {"resources": []}
        return {each["kind"]: each["namespaced"] for each in listing["resources"] if "/" not in each["name"]}

    def api_versions(self) -> list[str]:
        """Returns the server's API versions, each as GROUP/VERSION."""
        groups = self._send("GET", "/apis")["groups"]
        return [
            "v1",
            *(each["groupVersion"] for group in groups for each in group["versions"]),
        ]

    def version(self) -> str:
        """Returns the server's version of Kubernetes."""
        return str(self._send("GET", "/version")["gitVersion"])

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        """Returns the named object, or None if it does not exist."""
        return self._send_or_none("GET", kind.path(namespace, name))

    def current(self, value: Object) -> Object | None:
        """Returns the object as the cluster has it now, or None if it does not exist."""
        return self._send_or_none("GET", path_of(value))

    def find(
        self, kind: Kind, namespace: str | None = None, labels: Mapping[str, str | None] | None = None, fields: str = ""
    ) -> list[Object]:
        """Lists the matching objects, in all namespaces if none is given. An unknown kind has no objects.

        A label whose value is None must be absent.
        """
        return list(self.each(kind, namespace, labels, fields, page=0))

    def each(
        self,
        kind: Kind,
        namespace: str | None = None,
        labels: Mapping[str, str | None] | None = None,
        fields: str = "",
        page: int = 200,
    ) -> Iterator[Object]:
        """Yields what `find` returns, a page at a time, so that a long list never lies in memory whole."""
        selector = ",".join(f"!{key}" if value is None else f"{key}={value}" for key, value in (labels or {}).items())
        parameters = {"labelSelector": selector, "fieldSelector": fields} | ({"limit": str(page)} if page else {})
        listing = self._send_or_none("GET", kind.path(namespace), params=parameters) or {"items": []}
        while True:
            yield from ({"apiVersion": kind.api_version, "kind": kind.name} | each for each in listing["items"])
            if not (token := listing.get("metadata", {}).get("continue")):
                return
            listing = self._send("GET", kind.path(namespace), params=parameters | {"continue": token})

    def create(self, value: Object, dry_run: bool = False) -> Object:
        """Creates the object and returns it. Unknown fields are refused."""
        parameters = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        return self._send(
            "POST", Kind.of(value).path(value["metadata"].get("namespace")), json=value, params=parameters
        )

    def apply(self, value: Object, dry_run: bool = False) -> Object:
        """Creates or updates the object by server-side apply, and takes over fields that others manage."""
        parameters = {"fieldManager": "trainyard", "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self._send("PATCH", path_of(value), json=value, params=parameters, headers=headers)

    def replace(self, value: Object, part: str = "") -> Object:
        """Replaces the object, or its subresource `part`. It fails with a conflict if the object has changed."""
        return self._send("PUT", path_of(value) + (part and f"/{part}"), json=value)

    def merge(self, value: Object, change: Object, part: str = "") -> Object:
        """Applies a JSON merge patch to the object, or to its subresource `part`."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return self._send("PATCH", path_of(value) + (part and f"/{part}"), json=change, headers=headers)

    def issue_token(self, account: Object, seconds: int) -> Object:
        """Requests a token for a ServiceAccount. The result has `token` and `expirationTimestamp`."""
        asked = {"spec": {"expirationSeconds": seconds}}
        issued: Object = self._send("POST", f"{path_of(account)}/token", json=asked)["status"]
        return issued

    def delete(self, value: Object, dependents_first: bool = False, at_once: bool = False) -> None:
        """Deletes the object if it exists. With `at_once`, a pod is removed without waiting for its kubelet."""
        options: Object = {"propagationPolicy": "Foreground" if dependents_first else "Background"}
        options |= {"gracePeriodSeconds": 0} if at_once else {}
        self._send_or_none("DELETE", path_of(value), json=options)

    def watch(self, kind: Kind, label: str = "", namespace: str | None = None) -> Iterator[Object]:
        """Yields every object of the kind, then each again as it changes or is deleted, for some minutes."""
        parameters = {"watch": "true", "labelSelector": label, "timeoutSeconds": _WATCH_SECONDS}
        for line in self._lines(kind.path(namespace), parameters, _WATCH_SECONDS + 30):
            event = json.loads(line)
            if event["type"] == "ERROR":
                return
            yield event["object"]

    def states(
        self, kind: Kind, namespace: str | None = None, fields: str = "", seconds: int = _WATCH_SECONDS
    ) -> Generator[dict[str, Object], None, None]:
        """Yields the matching objects by uid, and again after each change for so many seconds."""
        listing = self._send("GET", kind.path(namespace), params={"fieldSelector": fields})
        typed = {"apiVersion": kind.api_version, "kind": kind.name}
        yield (known := {each["metadata"]["uid"]: typed | each for each in listing["items"]})
        since = {"resourceVersion": listing["metadata"]["resourceVersion"], "timeoutSeconds": seconds}
        parameters = {"watch": "true", "fieldSelector": fields} | since
        for event in map(json.loads, self._lines(kind.path(namespace), parameters, seconds + 30)):
            if event["type"] == "ERROR":
                return
            known = known | {(uid := event["object"]["metadata"]["uid"]): event["object"]}
            if event["type"] == "DELETED":
                del known[uid]
            yield known

    def log(
        self,
        pod: Object,
        container: str,
        last: int | None = None,
        since: str = "",
        follow: bool = False,
        previous: bool = False,
    ) -> Iterator[str]:
        """Returns a container's log lines, each with its timestamp and a space in front. `since` has whole seconds."""
        given = {"tailLines": last, "sinceTime": since, "follow": follow, "previous": previous}
        parameters = {"container": container, "timestamps": True} | {key: each for key, each in given.items() if each}
        path = POD.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
        return self._lines(f"{path}/log", parameters, None if follow else 15)

    def proxy_request(self, namespace: str, name: str, method: str, path: str, content: bytes | None = None) -> bytes:
        """Sends a request to a Service through the API server, so that the Service need not be reachable from here."""
        return self._request(method, f"{SERVICE.path(namespace, name)}/proxy{path}", content=content).content

    def _lines(self, path: str, parameters: Mapping[str, Any], timeout_seconds: float | None) -> Iterator[str]:
        timeout = httpx2.Timeout(timeout_seconds, connect=5)
        response = self._request("GET", path, stream=True, params=parameters, timeout=timeout)
        with self._translate_errors(), closing(response):
            # Not `iter_lines`, which also splits at the carriage returns of progress bars.
            rest = ""
            for chunk in response.iter_text():
                *lines, rest = (rest + chunk).split("\n")
                yield from lines
            if rest:
                yield rest

    def _send_or_none(self, method: str, path: str, **options: Any) -> Object | None:
        try:
            return self._send(method, path, **options)
        except KubeError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    def _send(self, method: str, path: str, **options: Any) -> Object:
        value: Object = self._request(method, path, **options).json()
        return value

    def _request(self, method: str, path: str, stream: bool = False, **options: Any) -> httpx2.Response:
        request = self.http.build_request(method, path, **options)
        with self._translate_errors():
            response = self.http.send(request, stream=stream)
            # A server that has just started forbids everything, until it has read its roles.
            if response.status_code == HTTPStatus.FORBIDDEN:
                response.close()
                if reason := self.not_ready_reason():
                    raise KubeError(f"The API server is not ready: {reason}", HTTPStatus.SERVICE_UNAVAILABLE)
                response = self.http.send(request, stream=stream)
            _raise_for_status(response)
        return response

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # httpx passes on socksio's errors as they are. The controller's image has no such package to import.
            if not (isinstance(error, httpx2.TransportError) or type(error).__module__.startswith("socksio")):
                raise
            cause = str(error) or type(error).__name__
            raise KubeError(f"The cluster at {self.http.base_url} does not answer{self._route}: {cause}") from None


def transient_as_reason(not_ready_reason: Callable[[], str | None]) -> str | None:
    """Calls a readiness check, and returns a transient `KubeError` as its reason, so that the caller tries again."""
    try:
        return not_ready_reason()
    except KubeError as error:
        if not error.is_transient:
            raise
        return str(error)


def _raise_for_status(response: httpx2.Response) -> None:
    if response.is_success:
        return
    response.read()
    try:
        message = response.json()["message"]
    except (ValueError, KeyError, TypeError):
        message = response.text.strip() or response.reason_phrase
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        message = f"The cluster does not accept these credentials ({message}). They have expired, or were revoked."
    raise KubeError(message, response.status_code)
