"""A built cluster's credentials on this machine. They are copies: the control host holds the originals."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

from trainyard.client.connection.kubeconfig import kubeconfig
from trainyard.client.hosts.ssh import tunnel
from trainyard.client.hosts.ssh.tunnel import Tunnel
from trainyard.client.lab.record import Lab
from trainyard.client.system.files import replace_link, write_private
from trainyard.spec.project import Project

_REFETCH_BEFORE_EXPIRY = timedelta(days=60)


@dataclass(frozen=True)
class Credentials:
    """Manages the folder with one cluster's kubeconfig, registry login and tunnel settings."""

    REGISTRY_FILE: ClassVar = "registry.json"

    folder: Path
    stack: str

    @classmethod
    def of(cls, project: Project, stack: str, in_lab: bool) -> Self:
        """Returns a stack's credentials. A lab's are deleted with the lab, so no tool keeps using its addresses."""
        folder = Lab.of(project, stack).folder / "access" if in_lab else project.private / "clusters" / stack
        return cls(folder, stack)

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def registry_file(self) -> Path:
        return self.folder / self.REGISTRY_FILE

    def exists(self) -> bool:
        """Returns whether this machine has both the kubeconfig and the registry's login."""
        return self.kubeconfig.is_file() and self.registry_file.is_file()

    def expires_soon(self) -> bool:
        """Returns whether the client certificate ends within 60 days. The control hosts have renewed theirs by then."""
        from cryptography import x509  # slow to import

        user = yaml.safe_load(self.kubeconfig.read_text())["users"][0]["user"]
        certificate = x509.load_pem_x509_certificate(base64.b64decode(user["client-certificate-data"]))
        return certificate.not_valid_after_utc - datetime.now(UTC) < _REFETCH_BEFORE_EXPIRY

    def save(
        self, admin_conf: str, namespace: str, registry: Mapping[str, str], jump: Tunnel | None, dry_run: bool
    ) -> bool:
        """Writes the credentials, unless this is a dry run, and returns whether any file differed."""
        config, login = self._renamed_kubeconfig(admin_conf, namespace), dict(registry)
        wanted = {}
        if jump:  # the certificates of the API server and the registry are also valid for 127.0.0.1
            forwards = {}
            for settings, key in ((config["clusters"][0]["cluster"], "server"), (login, "url")):
                target = settings[key].removeprefix("https://")
                forwards[target] = tunnel.local_port(self.folder, target)
                settings[key] = f"https://127.0.0.1:{forwards[target]}"
            wanted[self.folder / tunnel.FILE] = json.dumps(asdict(replace(jump, forwards=forwards)))
        elif not dry_run:
            (self.folder / tunnel.FILE).unlink(missing_ok=True)
        wanted |= {self.registry_file: json.dumps(login), self.kubeconfig: json.dumps(config, indent=2)}
        stale = {file: text for file, text in wanted.items() if not file.is_file() or file.read_text() != text}
        if not dry_run:
            for file, text in stale.items():
                write_private(file, text)
            # Plain `kubectl` reads this link, and so uses the cluster that was worked on last.
            replace_link(Project.current().private / "kubeconfig", self.kubeconfig)
        return bool(stale)

    def forget(self) -> None:
        """Closes the tunnel, and deletes the credentials from this machine."""
        if opened := Tunnel.beside(self.kubeconfig):
            opened.close()
        for file in (self.kubeconfig, self.registry_file, self.folder / tunnel.FILE):
            file.unlink(missing_ok=True)

    def _renamed_kubeconfig(self, admin_conf: str, namespace: str) -> dict[str, Any]:
        """Returns admin.conf under the stack's name. kubeadm's names would clash with the user's other clusters."""
        given, name = yaml.safe_load(str(admin_conf)), f"trainyard-{self.stack}"
        return kubeconfig(name, given["clusters"][0]["cluster"], name, given["users"][0]["user"], namespace)
