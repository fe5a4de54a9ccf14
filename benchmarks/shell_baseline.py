"""Lays out what the shell script uses: the same programs, images and manifests that trainyard does.

None of this is timed. The script's author would have downloaded the first two, and written the last.
"""

import base64
import json
import shutil
from pathlib import Path

from tests.workspace import Workspace
from trainyard.client.addons.selection import addons_of
from trainyard.client.addons.training_operator import generated_objects
from trainyard.client.build import catalog
from trainyard.client.build.host_archives import ImageArchive
from trainyard.client.build.recipe import ensure_built
from trainyard.client.build.run_images import run_image
from trainyard.client.observe.render import objects_of
from trainyard.client.runs.declaration import code_object, sources_of
from trainyard.client.runs.render.files import CODE_FILE
from trainyard.common.api.run import HELPER_REFERENCE, SUPERVISOR_REFERENCE
from trainyard.common.kube.kinds import CONFIG_MAP, NAMESPACE
from trainyard.spec.derive.code import snapshot
from trainyard.spec.loading.stack import load_stack
from trainyard.spec.platform.cluster import Sources


def prepare(workspace: Workspace) -> list[str | Path]:
    """Returns the command."""
    folder = workspace.root.parent / "by-hand"
    shutil.copytree(Path(__file__).parent / "by-hand", folder)
    stack = load_stack(workspace.stack_file())

    shared = [catalog.FLANNEL, catalog.DEVICE_PLUGIN, *(run_image(stack.project, each) for each in sources_of(stack))]
    images = {HELPER_REFERENCE: catalog.DEBIAN, SUPERVISOR_REFERENCE: catalog.SUPERVISOR}
    images |= {catalog.reference(image): image for image in shared}
    archives = catalog.archives_of(stack.platform) | {
        "training_images": ImageArchive("baseline-training-images", images),
        "operator_image": ImageArchive("baseline-operator", {catalog.reference(catalog.OPERATOR): catalog.OPERATOR}),
    }
    for name, archive in archives.items():
        ensure_built(archive, Sources(), print)
        (folder / name).symlink_to(archive.file)

    # It submits the job itself, and so does without the Run controller.
    addons = [
        value
        for addon in addons_of(stack.platform, stack.project)
        if addon.name != "run-controller"
        for value in addon.objects
    ]
    *volumes, job = objects_of(stack)
    namespace, code = stack.platform.cluster.namespace, snapshot(stack.runs["digits"].code_folder or Path())
    packed = {CODE_FILE: base64.b64encode(code.packed).decode()}
    code_map = CONFIG_MAP.new(code_object("digits", code.digest), namespace, binaryData=packed)
    items = [*addons, *generated_objects(), NAMESPACE.new(namespace), *volumes, code_map]
    (folder / "addons.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (folder / "job.json").write_text(json.dumps(job))
    return [folder / "build-and-train", workspace.root / ".trainyard/ssh_config"]
