"""The baseline of an `up` with no change: a Python stack with one ConfigMap, on Pulumi's Kubernetes provider."""

import shutil
from pathlib import Path

from tests.workspace import Workspace
from trainyard.client.build.catalog import GO
from trainyard.client.build.golang import GoProgram
from trainyard.client.build.recipe import ensure_built
from trainyard.spec.platform.cluster import Sources

_HERE = Path(__file__).parent
_PROVIDER = GoProgram("kubernetes-provider", _HERE / "kubernetes-provider", GO, {"pulumi-resource-kubernetes": "."})


def prepare(workspace: Workspace) -> Path:
    """The project shares the workspace's CLI, virtual environment and backend."""
    project = workspace.root.parent / "one-object"
    shutil.copytree(_HERE / "one-object", project)
    (project / "provider").symlink_to(ensure_built(_PROVIDER, Sources(), print) / "bin")
    (project / ".venv").symlink_to(workspace.root / ".venv")
    workspace.run("pip", "install", "--quiet", "--no-deps", "--require-hashes", "-r", project / "sdk.txt")
    workspace.run("pulumi", "stack", "init", "one", "--cwd", project)
    return project
