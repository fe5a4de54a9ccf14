"""Requests to the API server. lightkube reads the kubeconfig and supplies TLS and credentials."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import httpx2
from lightkube import ConfigError, KubeConfig
from lightkube.config.client_adapter import ConnectionParams

from trainyard.common.errors import TrainyardError
from trainyard.common.kube.kinds import POD, SERVICE, Kind, Object, path_of

_WATCH_SECONDS = 300


class KubeError(TrainyardError):
    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """The HTTP status, or None when the server gave no answer."""

    @property
    def is_transient(self) -> bool:
        return self.code is None or self.code >= 500 or self.code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT)


class Kube:
    def __init__(self, http: httpx2.Client, namespace: str | None = None) -> None:
        self.http = http
        self.namespace = namespace
        """The one that the kubeconfig names."""

    @classmethod
    def from_file(cls, file: Path, use_proxy: bool) -> Self:
        try:
            return cls._from_config(KubeConfig.from_file(file), use_proxy)
        except (ConfigError, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            # Only the kind of a parser's error: its text may quote the file, keys and all.
            cause = error if isinstance(error, ConfigError | OSError) else type(error).__name__
            raise TrainyardError(f"The kubeconfig {file} cannot be used: {cause}") from None

    @classmethod
    def in_cluster(cls) -> Self:
        return cls._from_config(KubeConfig.from_service_account(), use_proxy=False)

    @classmethod
    def _from_config(cls, config: KubeConfig, use_proxy: bool) -> Self:
        parameters = ConnectionParams(timeout=httpx2.Timeout(60, connect=5), trust_env=use_proxy)
        if (context := config.get()) is None:
            raise ConfigError("it has no current context")
        # With a limit, requests for the logs of a silent host would use up the connections.
        http = httpx2.Client(**parameters.httpx_params(context), limits=httpx2.Limits(max_keepalive_connections=20))
        return cls(http, context.context.namespace)

    def not_ready_reason(self) -> str | None:
        """Why the server cannot take requests yet."""
        try:
            with self._explained():
                _check(self.http.get("/readyz"))
        except KubeError as error:
            return str(error).splitlines()[-1]
        return None

    def require(self, kind: Kind) -> None:
        """Raises with 404 unless the server knows the kind's group."""
        self._send("GET", kind.path().rpartition("/")[0])

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        return self._unless_missing("GET", kind.path(namespace, name))

    def current(self, value: Object) -> Object | None:
        return self._unless_missing("GET", path_of(value))

    def find(
        self, kind: Kind, namespace: str | None = None, labels: Mapping[str, str] | None = None, fields: str = ""
    ) -> list[Object]:
        """With no namespace, in all. A kind that the cluster does not know has no objects."""
        selector = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
        parameters = {"labelSelector": selector, "fieldSelector": fields}
        listing = self._unless_missing("GET", kind.path(namespace), params=parameters)
        return (
            [{"apiVersion": kind.api_version, "kind": kind.name} | each for each in listing["items"]] if listing else []
        )

    def create(self, value: Object, dry_run: bool = False) -> Object:
        parameters = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        return self._send(
            "POST", Kind.of(value).path(value["metadata"].get("namespace")), json=value, params=parameters
        )

    def apply(self, value: Object, dry_run: bool = False) -> Object:
        parameters = {"fieldManager": "trainyard", "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self._send("PATCH", path_of(value), json=value, params=parameters, headers=headers)

    def replace(self, value: Object, part: str = "") -> Object:
        """Refused with a conflict if the object has changed since it was read."""
        return self._send("PUT", path_of(value) + (part and f"/{part}"), json=value)

    def merge(self, value: Object, change: Object, part: str = "") -> Object:
        headers = {"Content-Type": "application/merge-patch+json"}
        return self._send("PATCH", path_of(value) + (part and f"/{part}"), json=change, headers=headers)

    def issue_token(self, account: Object, seconds: int) -> Object:
        """It has `token` and `expirationTimestamp`."""
        asked = {"spec": {"expirationSeconds": seconds}}
        issued: Object = self._send("POST", f"{path_of(account)}/token", json=asked)["status"]
        return issued

    def delete(self, value: Object, dependents_first: bool = False, at_once: bool = False) -> None:
        """`at_once` does not wait for a pod's kubelet."""
        options: Object = {"propagationPolicy": "Foreground" if dependents_first else "Background"}
        options |= {"gracePeriodSeconds": 0} if at_once else {}
        self._unless_missing("DELETE", path_of(value), json=options)

    def watch(self, kind: Kind, label: str = "", namespace: str | None = None) -> Iterator[Object]:
        """Every object of the kind, then each again as it changes or goes, for some minutes."""
        parameters = {"watch": "true", "labelSelector": label, "timeoutSeconds": _WATCH_SECONDS}
        for line in self._lines(kind.path(namespace), parameters, _WATCH_SECONDS + 30):
            event = json.loads(line)
            if event["type"] == "ERROR":
                return
            yield event["object"]

    def log(
        self,
        pod: Object,
        container: str,
        last: int | None = None,
        since: str = "",
        follow: bool = False,
        previous: bool = False,
    ) -> Iterator[str]:
        """Each line starts with its time and a space. `since` goes by whole seconds."""
        given = {"tailLines": last, "sinceTime": since, "follow": follow, "previous": previous}
        parameters = {"container": container, "timestamps": True} | {key: each for key, each in given.items() if each}
        path = POD.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
        return self._lines(f"{path}/log", parameters, None if follow else 15)

    def ask_service(self, namespace: str, name: str, method: str, path: str, content: bytes | None = None) -> bytes:
        """Through the API server, so that the Service need not be reachable from here."""
        return self._answer(method, f"{SERVICE.path(namespace, name)}/proxy{path}", content=content).content

    def _lines(self, path: str, parameters: Mapping[str, Any], patience: float | None) -> Iterator[str]:
        timeout = httpx2.Timeout(patience, connect=5)
        answer = self._answer("GET", path, stream=True, params=parameters, timeout=timeout)
        with self._explained(), closing(answer):
            # Not `iter_lines`, which also splits at the carriage returns of progress bars.
            rest = ""
            for chunk in answer.iter_text():
                *lines, rest = (rest + chunk).split("\n")
                yield from lines
            if rest:
                yield rest

    def _unless_missing(self, method: str, path: str, **options: Any) -> Object | None:
        try:
            return self._send(method, path, **options)
        except KubeError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    def _send(self, method: str, path: str, **options: Any) -> Object:
        value: Object = self._answer(method, path, **options).json()
        return value

    def _answer(self, method: str, path: str, stream: bool = False, **options: Any) -> httpx2.Response:
        request = self.http.build_request(method, path, **options)
        with self._explained():
            answer = self.http.send(request, stream=stream)
            # A server that has just started forbids everything, until it has read its roles.
            if answer.status_code == HTTPStatus.FORBIDDEN:
                answer.close()
                if not_ready_reason := self.not_ready_reason():
                    raise KubeError(f"The API server is not ready: {not_ready_reason}", HTTPStatus.SERVICE_UNAVAILABLE)
                answer = self.http.send(request, stream=stream)
            _check(answer)
        return answer

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            cause = str(error) or type(error).__name__
            raise KubeError(f"The cluster at {self.http.base_url} does not answer: {cause}") from None


def retry_transient(not_ready_reason: Callable[[], str | None]) -> str | None:
    """For a wait: an error that may pass is one more obstacle."""
    try:
        return not_ready_reason()
    except KubeError as error:
        if not error.is_transient:
            raise
        return str(error)


def _check(answer: httpx2.Response) -> None:
    if answer.is_success:
        return
    answer.read()
    try:
        message = answer.json()["message"]
    except (ValueError, KeyError, TypeError):
        message = answer.text.strip() or answer.reason_phrase
    if answer.status_code == HTTPStatus.UNAUTHORIZED:
        message = f"The cluster does not accept these credentials ({message}). They have expired, or were revoked."
    raise KubeError(message, answer.status_code)
