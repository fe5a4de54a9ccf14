"""A built cluster's credentials on this machine. They are copies: the control host holds the originals."""

import base64
import json
import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

import yaml

from trainyard.client.connection.kubeconfig import kubeconfig
from trainyard.client.hosts.ssh import tunnel
from trainyard.client.hosts.ssh.tunnel import Tunnel
from trainyard.client.lab.record import Lab
from trainyard.client.system.files import replace_link, write_private
from trainyard.spec.project import Project

_REFETCH_BEFORE_EXPIRY = timedelta(days=60)
_PROVIDER_KUBECONFIG, _EXEC_CREDENTIAL = "provider-kubeconfig", "exec-credential.json"
_EXEC_API: dict[str, Any] = {"apiVersion": "client.authentication.k8s.io/v1"}


@dataclass(frozen=True)
class Credentials:
    """Manages the folder with one cluster's kubeconfig, registry login and tunnel settings."""

    REGISTRY_FILE: ClassVar = "registry.json"

    folder: Path
    stack: str
    provider_kubeconfig: Path
    """The kubeconfig for Pulumi's Kubernetes provider. It is in the project, and holds no credential."""
    lab_link: str = ""
    """For a lab: the network interface that leads to it."""

    @classmethod
    def of(cls, project: Project, stack: str, in_lab: bool) -> Self:
        """Returns a stack's credentials. A lab's are deleted with the lab, so no tool keeps using its addresses."""
        own = project.private / "clusters" / stack
        if in_lab:
            return cls((lab := Lab.of(project, stack)).folder / "access", stack, own / _PROVIDER_KUBECONFIG, lab.link)
        return cls(own, stack, own / _PROVIDER_KUBECONFIG)

    @classmethod
    def of_inventory(cls, variables: Mapping[str, Any]) -> Self:
        """Returns the credentials of the stack that Ansible's variables describe."""
        project = Project(Path(variables["project_root"]))
        return cls.of(project, str(variables["stack_name"]), variables["cluster"]["lab"])

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def registry_file(self) -> Path:
        return self.folder / self.REGISTRY_FILE

    def exists(self) -> bool:
        """Returns whether this machine has the kubeconfigs and the registry's login."""
        files = (self.kubeconfig, self.registry_file, self.provider_kubeconfig, self.folder / _EXEC_CREDENTIAL)
        return all(file.is_file() for file in files)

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
        wanted |= self._for_provider(config, namespace, bool(jump))
        stale = {file: text for file, text in wanted.items() if not file.is_file() or file.read_text() != text}
        if not dry_run:
            for file, text in stale.items():
                write_private(file, text)
            # Plain `kubectl` reads this link, and so uses the cluster that was worked on last.
            replace_link(Project.current().private / "kubeconfig", self.kubeconfig)
        return bool(stale)

    def save_registry_login(self, registry: Mapping[str, str]) -> None:
        """Writes the registry's login alone, for a cluster that has no API server yet and needs no tunnel."""
        write_private(self.registry_file, json.dumps(dict(registry)))

    def forget(self) -> None:
        """Closes the tunnel, and deletes the credentials from this machine."""
        if opened := Tunnel.beside(self.kubeconfig):
            opened.close()
        for file in (self.kubeconfig, self.registry_file, self.folder / tunnel.FILE, self.folder / _EXEC_CREDENTIAL):
            file.unlink(missing_ok=True)

    def _for_provider(self, config: dict[str, Any], namespace: str, has_tunnel: bool) -> dict[Path, str]:
        """Returns the files of a kubeconfig that gets its certificate from a command.

        A refresh starts the provider with none of trainyard's code before it. So that command opens the tunnel, and
        keeps the provider away from the address of a lab that is down.
        """
        (cluster,), (user,) = config["clusters"], config["users"]
        parts = {"clientCertificateData": "client-certificate-data", "clientKeyData": "client-key-data"}
        status = {key: base64.b64decode(user["user"][part]).decode() for key, part in parts.items()}
        steps = [["grep", "-qw", self.lab_link, "/proc/net/dev"]] if self.lab_link else []
        steps += [[sys.executable, "-m", tunnel.__name__, str(self.kubeconfig)]] if has_tunnel else []
        script = " && ".join(map(shlex.join, [*steps, ["cat", str(self.folder / _EXEC_CREDENTIAL)]]))
        command = _EXEC_API | {"command": "sh", "args": ["-c", f"{script} 2>&-"], "interactiveMode": "Never"}
        own = kubeconfig(cluster["name"], cluster["cluster"], user["name"], {"exec": command}, namespace)
        return {
            self.folder / _EXEC_CREDENTIAL: json.dumps(_EXEC_API | {"kind": "ExecCredential", "status": status}),
            self.provider_kubeconfig: json.dumps(own),
            self.provider_kubeconfig.with_name("api-host"): f"{urlsplit(cluster['cluster']['server']).hostname}\n",
        }

    def _renamed_kubeconfig(self, admin_conf: str, namespace: str) -> dict[str, Any]:
        """Returns admin.conf under the stack's name. kubeadm's names would clash with the user's other clusters."""
        given, name = yaml.safe_load(str(admin_conf)), f"trainyard-{self.stack}"
        return kubeconfig(name, given["clusters"][0]["cluster"], name, given["users"][0]["user"], namespace)
