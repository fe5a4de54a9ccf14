"""Rules that span several keys of a run, or a run and the rest of the stack."""

import graphlib
from collections.abc import Collection, Iterator, Mapping

from trainyard.errors import TrainyardError
from trainyard.spec.cluster import Site
from trainyard.spec.code import snapshot
from trainyard.spec.job_modules import ResolvedRun
from trainyard.spec.problems import Finding, suggestion
from trainyard.spec.project import Project
from trainyard.spec.run import RunSpec

OWN_FOLDER = "/trainyard"
"""In a pod: holds the code."""


def run_findings(run: ResolvedRun, project: Project) -> Iterator[Finding]:
    """What can be told from the run alone. Paths are below the run's own key."""
    spec = run.spec
    if spec.image is None:
        yield ("image",), "is required. Name a folder in images/, or give an image reference."
    elif spec.built_image and not _has_containerfile(project, spec.built_image):
        hint = suggestion(spec.image, project.names("images", "Containerfile"))
        yield (("image",), f"there is no images/{spec.image}/Containerfile. {hint} An outside image needs a tag.")
    if not spec.command and (spec.launch != "none" or spec.setup):
        yield ("command",), "is required. Add it, or set `launch: none` to run the image's own."
    if run.code_folder and not run.code_folder.is_dir():
        yield ("code",), f"{run.code_folder} is not a folder. Paths are relative to the project's root."
    elif run.code_folder:
        try:
            snapshot(run.code_folder)
        except TrainyardError as error:
            yield ("code",), str(error)
    yield from _mounts(spec)


def _has_containerfile(project: Project, image: str) -> bool:
    folder = project.find("images", image)
    return folder is not None and (folder / "Containerfile").is_file()


def _mounts(spec: RunSpec) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for volume, path in spec.volumes.items():
        if path in ("/", "/dev/shm") or f"{path}/".startswith(f"{OWN_FOLDER}/"):
            yield ("volumes", volume), f"{path} is in use in every pod. Mount it elsewhere, such as /data."
        elif volume.startswith("trainyard-"):
            yield (("volumes", volume), "names that start with `trainyard-` are in use in every pod. Rename it.")
        elif owners.setdefault(path, volume) != volume:
            yield ("volumes", volume), f"{path} is also where {owners[path]} is mounted. Choose another path."


def fit_findings(spec: RunSpec, site: Site) -> Iterator[Finding]:
    """Whether the declared hosts and volumes can carry the run."""
    named = [(("volumes", name), name) for name in spec.volumes]
    for path, name in [*named, *([(("output",), spec.output)] if spec.output else [])]:
        if name not in site.volumes:
            yield path, f"there is no volume {name!r}. {suggestion(name, site.volumes)}"
    gpus = [host.gpus for host in site.hosts.values() if "worker" in host.roles]
    if not gpus:
        yield (), "no host can run it. Give one the role `worker`."
    elif spec.gpus > max(gpus):
        yield ("gpus",), f"asks for {spec.gpus} GPUs a node, and no worker has over {max(gpus)}. Lower it."
    elif spec.spread and spec.nodes > (hosts := sum(count >= spec.gpus for count in gpus)):
        yield ("nodes",), f"with `spread`, {spec.nodes} pods need as many hosts, and {hosts} fit. Lower it."
    elif spec.gpus and spec.nodes > (pods := sum(count // spec.gpus for count in gpus)):
        yield ("nodes",), f"the workers' GPUs fit {pods} pods of {spec.gpus}, not {spec.nodes}. Lower it."


def order_findings(runs: Mapping[str, ResolvedRun], declared: Collection[str]) -> Iterator[Finding]:
    for name, run in runs.items():
        for index, earlier in enumerate(run.spec.after):
            if earlier not in declared:
                yield (("runs", name, "after", index), f"there is no run {earlier!r}. {suggestion(earlier, declared)}")
    try:
        graphlib.TopologicalSorter({name: run.spec.after for name, run in runs.items()}).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield (("runs", cycle[0], "after"), f"these wait for each other: {' after '.join(cycle)}. Remove a link.")
