"""Brings images to a new cluster's hosts while kubeadm and the add-ons start, both of which mostly wait.

Nothing depends on it: the resources push, and the pods pull, whatever has not arrived.
"""

import json
import threading
from contextlib import suppress
from pathlib import Path

from trainyard.client.addons.selection import addons_of
from trainyard.client.build.catalog import DEBIAN, SUPERVISOR, reference
from trainyard.client.build.image import Image
from trainyard.client.build.registry import Registry
from trainyard.client.build.run_images import image_sources, run_image
from trainyard.client.project.prebuild import depends_on_gpus
from trainyard.client.system.progress import Report
from trainyard.client.system.waiting import wait_until
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import Stack

_HOSTS_SECONDS = 3600


def early_images(stack: Stack) -> dict[str, list[Image]]:
    """Returns, for each host, the images to pull. They are built already, and do not depend on where pods will go.

    The first control host gets the add-ons' images. The workers get those of the runs that need them all at once.
    """
    platform, workers = stack.platform, stack.platform.in_service("worker")
    of_addons = [image for addon in addons_of(platform, stack.project) for image in addon.images]
    at_once = (run for run in stack.runs.values() if not (run.spec.suspend or run.spec.earlier or run.spec.roles))
    everywhere = (run for run in at_once if run.spec.nodes >= len(workers))
    sources = {source for run in everywhere for source in image_sources(run, stack.project)}
    of_runs = [run_image(stack.project, each) for each in sorted(sources) if not depends_on_gpus(stack, each)]
    of_runs += [SUPERVISOR, DEBIAN] if of_runs else []
    control = platform.in_service("control")[0]
    wanted = {control: of_addons} | {name: (of_addons if name == control else []) + of_runs for name in workers}
    return {name: [image for image in images if image.folder.is_dir()] for name, images in wanted.items()}


def start_pushing(stack: Stack, login: Path, report: Report) -> dict[str, list[str]]:
    """Pushes the early images once Ansible has saved the registry's login. Returns what each host is to pull."""
    by_host = early_images(stack)

    def push() -> None:
        with suppress(TrainyardError):
            wait_until(lambda: None if login.exists() else "the registry does not run", _HOSTS_SECONDS)
            registry = Registry(**json.loads(login.read_text()))
            for image in {image.key: image for images in by_host.values() for image in images}.values():
                registry.publish(image, lambda each: each.folder, report)

    threading.Thread(target=push, daemon=True).start()
    return {name: list(map(reference, images)) for name, images in by_host.items()}
