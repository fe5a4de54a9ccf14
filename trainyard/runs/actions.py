"""What a person may ask of a run by name."""

from trainyard.errors import TrainyardError
from trainyard.hosts.connection import Connection
from trainyard.kube.client import Kube
from trainyard.kube.kinds import RUN, Object
from trainyard.run_api import has_ended, is_training, status_of
from trainyard.runs import ending
from trainyard.runs.declaration import declarations, owner_of, run_images
from trainyard.runs.plan import require_owner
from trainyard.runs.submission import submit
from trainyard.spec.problems import suggestion
from trainyard.spec.stack import Stack
from trainyard.system.progress import Report


def find_run(stack: Stack, name: str) -> tuple[Kube, Object]:
    kube, namespace = Connection.of(stack.name, stack.site).kube(), stack.site.cluster.namespace
    runs = {run["metadata"]["name"]: run for run in kube.find(RUN, namespace)}
    if name not in runs:
        advice = "`pulumi up` submits it." if name in stack.runs else suggestion(name, runs)
        raise TrainyardError(f"The cluster has no run {name!r}. {advice}")
    return kube, runs[name]


def stop_run(stack: Stack, name: str) -> str:
    kube, run = find_run(stack, name)
    require_owner(run, owner_of(stack.name))
    if has_ended(run):
        return f"{name} has ended already: {status_of(run)['state']}."
    ending.stop(kube, run)
    return f"{name} is stopped, and its GPUs are free. `trainyard rerun {name} -s {stack.name}` starts a new attempt."


def rerun_run(stack: Stack, name: str, report: Report) -> str:
    if name not in stack.runs:
        raise TrainyardError(f"The stack {stack.name} declares no run {name!r}. {suggestion(name, stack.runs)}")
    connection, declared, spec = (
        Connection.of(stack.name, stack.site),
        declarations(stack)[name],
        stack.runs[name].spec,
    )
    kube = connection.kube()
    if live := kube.get(RUN, name, declared.namespace):
        require_owner(live, declared.owner)
        if is_training(live):
            raise TrainyardError(f"{name} is training. End it first with `trainyard stop {name} -s {stack.name}`.")
        if live["spec"]["fingerprint"] != declared.fingerprint:
            raise TrainyardError(f"The declaration of {name} has changed. `pulumi up` starts its next attempt.")
    elif spec.secret_paths():
        raise TrainyardError(
            f"The cluster has neither {name} nor its secrets, which only Pulumi can read. "
            "Take the run out of the stack file for one `pulumi up`, and then put it back."
        )
    if spec.built_image and (registry := connection.registry()):
        registry.publish(run_images(stack)[spec.built_image], stack.site.cluster.mirrors, report)
    attempt = submit(kube, declared, live, {})["spec"]["attempt"]
    return f"Started attempt {attempt} of {name}. Follow it with `trainyard logs {name} -f -s {stack.name}`."
