"""Which cluster a stack works on, and the way to it. It holds no credentials, so it can stand in the state."""

import functools
import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from trainyard.client.connection.credentials import Access
from trainyard.client.hosts.ssh.tunnel import Tunnel
from trainyard.client.lab.record import Lab, labs_folder
from trainyard.client.system.waiting import wait_until
from trainyard.common.errors import TrainyardError
from trainyard.spec.platform.cluster import PlatformSpec
from trainyard.spec.project import Project

if TYPE_CHECKING:
    from trainyard.client.build.registry import Registry
    from trainyard.common.kube.client import Kube

_START_SECONDS = 180
_making_client = threading.Lock()


@dataclass(frozen=True)
class Connection:
    stack: str
    source: Literal["lab", "hosts", "kubeconfig"]
    kubeconfig: str = ""
    """As the stack file has it. Empty for the current one."""

    @classmethod
    def of(cls, stack: str, platform: PlatformSpec) -> Self:
        if not platform.hosts:
            return cls(stack, "kubeconfig", platform.cluster.kubeconfig or "")
        return cls(stack, "lab" if platform.cluster.lab else "hosts")

    @property
    def access(self) -> Access:
        return Access.of(Project.current(), self.stack, self.source == "lab")

    def not_ready_reason(self) -> str | None:
        """Why no request can be made now. Found without making one."""
        file = self._file
        if file.is_relative_to(labs_folder()):
            lab = Lab.named(file.relative_to(labs_folder()).parts[0])
            if not lab.is_reachable():
                return "The lab is not running. `pulumi up` starts it."
        if file.is_file():
            return None
        if self.source == "kubeconfig":
            return f"There is no kubeconfig at {file}. Set `kubeconfig` under `trainyard:cluster`, or KUBECONFIG."
        return (
            f"This machine has no credentials for the cluster of {self.stack}. `pulumi up` builds the cluster or "
            f"fetches them; so does `ansible-playbook site.yml -e stack={self.stack} --tags access` on a built one."
        )

    def kube(self) -> "Kube":
        file = self._opened()
        with _making_client:  # or each thread would make its own
            return _client(file, file.stat().st_mtime_ns, self._uses_proxy())

    def _opened(self) -> Path:
        if not_ready_reason := self.not_ready_reason():
            raise TrainyardError(not_ready_reason)
        if tunnel := Tunnel.beside(file := self._file):
            tunnel.open()
        return file

    def kubectl_environment(self) -> dict[str, str]:
        return {"KUBECONFIG": str(self._file)} | ({} if self._uses_proxy() else {"NO_PROXY": "*", "no_proxy": "*"})

    def _uses_proxy(self) -> bool:
        """Hosts that SSH reaches directly need none, and one set for package downloads would not know them."""
        return self.source == "kubeconfig" and not self._file.with_name(Access.REGISTRY_FILE).is_file()

    def wait_for_server(self) -> None:
        wait_until(self.kube().not_ready_reason, _START_SECONDS, interval=0.5)

    def registry(self) -> "Registry | None":
        """A stack of runs has one only if the registry's credentials lie beside its kubeconfig."""
        from trainyard.client.build.registry import Registry

        file = self._opened().with_name(Access.REGISTRY_FILE)
        return Registry(**json.loads(file.read_text())) if file.is_file() else None

    @functools.cached_property
    def _file(self) -> Path:
        if self.source != "kubeconfig":
            return self.access.kubeconfig
        if self.kubeconfig:
            return (Project.current().root / Path(self.kubeconfig).expanduser()).resolve()
        listed = [Path(each) for each in os.environ.get("KUBECONFIG", "").split(os.pathsep) if each]
        files = listed or [Path.home() / ".kube/config"]
        return next((file for file in files if file.is_file()), files[0]).resolve()


@functools.cache
def _client(file: Path, _version: int, use_proxy: bool) -> "Kube":
    from trainyard.common.kube.client import Kube  # takes a tenth of a second, which `check` and `render` can save

    return Kube.from_file(file, use_proxy)
