"""A built cluster's credentials on this machine. They are copies: the control host holds the originals."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import yaml

from trainyard.lab.record import Lab
from trainyard.spec.project import Project
from trainyard.system.files import replace_link, write_private


@dataclass(frozen=True)
class Access:
    REGISTRY_FILE: ClassVar = "registry.json"

    folder: Path
    stack: str

    @classmethod
    def of(cls, project: Project, stack: str, in_lab: bool) -> Self:
        """A lab's credentials lie in the lab and go with it, so no tool is left pointing at its addresses."""
        folder = Lab.of(project, stack).folder / "access" if in_lab else project.private / "clusters" / stack
        return cls(folder, stack)

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def registry_file(self) -> Path:
        return self.folder / self.REGISTRY_FILE

    def exists(self) -> bool:
        return self.kubeconfig.is_file() and self.registry_file.is_file()

    def save(self, admin_conf: str, namespace: str, registry: Mapping[str, str], dry_run: bool) -> bool:
        """Returns whether anything differed."""
        wanted = {self.registry_file: json.dumps(dict(registry)), self.kubeconfig: self._renamed(admin_conf, namespace)}
        stale = {file: text for file, text in wanted.items() if not file.is_file() or file.read_text() != text}
        if not dry_run:
            for file, text in stale.items():
                write_private(file, text)
            # What plain `kubectl` reads: the cluster that was last worked on.
            replace_link(Project.current().private / "kubeconfig", self.kubeconfig)
        return bool(stale)

    def forget(self) -> None:
        for file in (self.kubeconfig, self.registry_file):
            file.unlink(missing_ok=True)

    def _renamed(self, admin_conf: str, namespace: str) -> str:
        """kubeadm gives every cluster the same names, which would clash with the user's other clusters."""
        given, name = yaml.safe_load(str(admin_conf)), f"trainyard-{self.stack}"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": given["clusters"][0]["cluster"]}],
            "users": [{"name": name, "user": given["users"][0]["user"]}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        }
        return json.dumps(config, indent=2)
