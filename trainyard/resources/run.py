"""The `Run` resource."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Unpack

import pulumi
from pydantic import TypeAdapter, ValidationError

from trainyard.client.build.run_images import image_sources
from trainyard.client.connection.cluster import Connection
from trainyard.client.runs.declaration import StackContext, declare, owner_of
from trainyard.client.runs.inputs import to_inputs
from trainyard.common.errors import TrainyardError
from trainyard.resources._private import program
from trainyard.resources._private.outcomes import RunWaiter, WaitGoal
from trainyard.resources._private.runs import roster_without_cluster, run_inputs
from trainyard.resources._private.secrets import reveal, run_secrets
from trainyard.resources._private.startup import provider, without_stack_trace
from trainyard.resources._private.values import as_output, settings_of
from trainyard.resources.cluster import Cluster
from trainyard.spec.derive.members import full_name, with_full_names
from trainyard.spec.loading.job_modules import ResolvedRun
from trainyard.spec.loading.run_entries import single_run
from trainyard.spec.loading.stack import Stack
from trainyard.spec.platform.cluster import Cluster as ClusterSpec
from trainyard.spec.platform.registries import Login, docker_config
from trainyard.spec.project import Project
from trainyard.spec.run import RunSpec
from trainyard.spec.values import RegistryHost

if TYPE_CHECKING:
    from trainyard.resources.args import Login as LoginArgs
    from trainyard.resources.args import RunArgs

_PLAIN_INPUTS = ("fingerprint", "job", "declaration", "images", "repository", "mirrors")
_SECRET_INPUTS = ("secrets", "logins", "build_logins")


class Run(pulumi.CustomResource):
    """A training run. It takes the keys that a run has in a stack file, and any value may be an output.

    The outputs are known once it has got as far as `wait` says. Without `cluster`, the keywords from `kubeconfig` to
    `registries` say where it goes.
    """

    name: str
    _fingerprint: pulumi.Input[str]
    _has_output: pulumi.Input[bool]
    _summary: pulumi.Output[dict[str, Any]]
    _waiter: pulumi.Output[RunWaiter]
    _goal: tuple[str, WaitGoal] | pulumi.Output[tuple[str, WaitGoal]]
    """The run's name in the cluster, and what to wait for."""

    def __init__(
        self,
        name: str,
        spec: RunSpec | ResolvedRun | None = None,
        *,
        cluster: Cluster | None = None,
        after: Sequence["Run"] = (),
        inputs: Mapping[str, "Run"] | None = None,
        kubeconfig: pulumi.Input[str] = "",
        context: pulumi.Input[str] = "",
        namespace: pulumi.Input[str] = "",
        registries: "Mapping[str, LoginArgs] | None" = None,
        opts: pulumi.ResourceOptions | None = None,
        **settings: "Unpack[RunArgs]",
    ) -> None:
        self.name, self._cluster = name, cluster._resources if cluster else None
        self._full_name: str | None = None
        """Its name in the cluster, if a member's name is not to be put before `name`."""
        if wrong := [each for each in (*after, *(inputs or {}).values()) if not isinstance(each, Run)]:
            program.abort(f"{name}: `after` and `inputs` take Run objects, such as cluster.runs[{wrong[0]!r}].")
        if cluster and (kubeconfig != "" or context != "" or namespace != "" or registries):
            program.abort(f"{name}: its cluster gives `kubeconfig`, `context`, `namespace` and `registries`.")
        if cluster:
            self._waiter = cluster._resources.waiting
        if isinstance(spec, ResolvedRun):
            if after or inputs or settings:
                program.abort(f"{name} has its settings from the stack file. Make your changes there.")
            properties, own = self._of_file(spec)
        else:
            links = {"after": list(after), "inputs": dict(inputs or {})}
            written = settings_of(spec, settings) | {key: value for key, value in links.items() if value}
            self._full_name = name if written.get("defaults") is False else None
            place = {"kubeconfig": kubeconfig, "context": context, "namespace": namespace}
            properties, own = self._of_program(written, [*after, *(inputs or {}).values()], place, registries or {})
        own.provider = provider()
        if cluster is None:  # in a state of 276991b, the run is the child of a component
            component = pulumi.create_urn(name, "trainyard:index:Training", opts.parent if opts else None)
            own.aliases = [pulumi.create_urn(name, "trainyard:index:Run", component)]
        options = pulumi.ResourceOptions.merge(opts, own) if opts else own
        with without_stack_trace():
            super().__init__("trainyard:index:Run", name, properties | {"submitted": None}, options)
        self._summary = self._waiter.apply(self._wait)
        if cluster is None:  # a cluster fails the update itself, at its very end
            self._unless_failed()

    def _of_file(self, run: ResolvedRun) -> tuple[dict[str, Any], pulumi.ResourceOptions]:
        """Takes no detour through outputs, since a stack file may have thousands of runs."""
        cluster = self._cluster
        if cluster is None or (stack := cluster.entries.file) is None:
            program.abort(f"{self.name} is from the stack file, so give it the cluster that is from that file.")
        earlier = {name: cluster.entries.component("runs", name) for name in (*run.spec.earlier, run.spec.resume_from)}
        if missing := [name for name in run.spec.earlier if not earlier[name]]:
            program.abort(f"{self.name} comes after {missing[0]}, which the program has not declared before it.")
        cluster.entries.add("runs", run.name, self, None)
        self.name, self._full_name = stack.written_names.get(run.name, run.name), run.name
        try:
            declared = declare(run, _context_of(stack), [earlier[name]._fingerprint for name in run.spec.earlier])
        except TrainyardError as error:
            program.abort(str(error))
        self._fingerprint = declared.fingerprint
        self._has_output = run.spec.output is not None
        self._goal = run.name, WaitGoal(run.spec.wait, run.spec.suspend)
        titles = [source.title for source in image_sources(run, stack.project)]
        after = cluster.needs().apply(
            lambda needs: [*needs, *(cluster.images[each] for each in titles), *filter(None, earlier.values())]
        )
        own = {"joined": cluster.joined.apply(lambda number_of: number_of(run.name))}
        own |= run_inputs(declared, run.spec, stack.registries)
        return cluster.place | own, pulumi.ResourceOptions(depends_on=after)

    def _of_program(
        self, written: dict[str, Any], earlier: list["Run"], place: dict[str, Any], registries: Mapping[str, Any]
    ) -> tuple[dict[str, Any], pulumi.ResourceOptions]:
        self._earlier = {run.name: run for run in earlier}
        facts = {run.name: {"fingerprint": run._fingerprint, "has_output": run._has_output} for run in earlier}
        given = {"written": as_output(written, ("runs", self.name)), "earlier": facts}
        options = pulumi.ResourceOptions()
        # A run waits only until the earlier ones are submitted. The cluster starts it even if the program ends.
        if cluster := self._cluster:
            cluster.entries.add("runs", self.name, self, written)
            stack = cluster.served.apply(lambda scope: scope.stack)
            planned = pulumi.Output.all(stack, given).apply(
                lambda both: self._plan(_context_of(both[0]), both[0], **both[1])
            )
            joined = pulumi.Output.all(cluster.joined, planned["name"]).apply(lambda both: both[0](both[1]))
            properties: dict[str, Any] = cluster.place | {"joined": joined}
            options.depends_on = cluster.needs().apply(lambda needs: [*needs, *earlier])
        else:
            located = as_output(place, ("runs", self.name)).apply(self._locate)
            logins = as_output(registries, ("runs", self.name, "registries")).apply(self._logins)
            context = pulumi.Output.all(located["namespace"], logins).apply(
                lambda both: StackContext(Project.current(), both[0], _own_owner(), both[1])
            )
            planned = pulumi.Output.all(context, given).apply(lambda both: self._plan(both[0], None, **both[1]))
            self._waiter = located.apply(lambda at: RunWaiter(Connection(**at["connection"]), at["namespace"]))
            properties = {"connection": located["connection"], "lab": "", "cluster": "", "joined": 0}
            listing = {key: located[key] for key in ("connection", "namespace")} | {"owner": _own_owner()}
            options.depends_on = [*roster_without_cluster(self.name, tuple(place.values()), listing), *earlier]
        self._fingerprint, self._has_output, self._goal = (
            planned[key] for key in ("fingerprint", "has_output", "goal")
        )
        properties |= {key: planned[key] for key in _PLAIN_INPUTS}
        return properties | {key: pulumi.Output.secret(planned[key]) for key in _SECRET_INPUTS}, options

    def _locate(self, place: dict[str, Any]) -> dict[str, Any]:
        if not all(isinstance(each, str) for each in place.values()):
            raise pulumi.RunError("`kubeconfig` is a path, and `context` and `namespace` are names. None is secret.")
        connection = Connection(pulumi.get_stack(), "kubeconfig", place["kubeconfig"], place["context"])
        return {"connection": connection.as_input(), "namespace": place["namespace"] or ClusterSpec().namespace}

    def _logins(self, registries: dict[str, Any]) -> dict[str, Login]:
        try:
            return TypeAdapter(dict[RegistryHost, Login]).validate_python(registries)
        except ValidationError as error:  # its own text would quote the password
            problems = "; ".join(f"{detail['loc'][-1]}: {detail['msg']}" for detail in error.errors())
            raise pulumi.RunError(f"{self.name}: registries: {problems}") from None

    def _plan(
        self, context: StackContext, stack: Stack | None, written: dict[str, Any], earlier: dict[str, Any]
    ) -> dict[str, Any]:
        cluster, project = stack.platform.cluster if stack else ClusterSpec(), context.project
        try:
            run = single_run(self.name, written, project, stack.platform if stack else None)
            for name in (
                name for name in run.spec.inputs.values() if stack and not earlier.get(name, {}).get("has_output")
            ):
                raise TrainyardError(f"{self.name}.inputs: {name} has no `output`. Give it one.")
            if member := cluster.member:
                others = {name: each._name_in_cluster(member) for name, each in self._earlier.items()}
                (run,) = with_full_names(member, {run.name: run}, others).values()
            declared = declare(run, context, [each["fingerprint"] for each in earlier.values()])
        except TrainyardError as error:
            raise pulumi.RunError(str(error)) from None
        if left_out := run.excluded_files():
            pulumi.log.info(left_out)
        if self._cluster:
            self._cluster.entries.save_entry("runs", self.name, written)
        return {
            **to_inputs(declared),
            **run_secrets(run.spec, context.registries),
            "name": run.name,
            "has_output": run.spec.output is not None,
            "build_logins": docker_config(context.registries, reveal),
            "images": [asdict(source) for source in image_sources(run, project)],
            "repository": cluster.repository,
            "mirrors": cluster.sources.model_dump(exclude_none=True),
            "goal": (run.name, WaitGoal(run.spec.wait, run.spec.suspend)),
        }

    def _name_in_cluster(self, member: str | None) -> str:
        return self._full_name or full_name(member, self.name)

    def _wait(self, waiter: RunWaiter) -> pulumi.Output[dict[str, Any]]:
        if isinstance(self._goal, pulumi.Output):
            return self._goal.apply(lambda goal: waiter.of(goal[0], self, goal[1]))
        return waiter.of(self._goal[0], self, self._goal[1])

    def _unless_failed(self) -> pulumi.Output[dict[str, Any]]:
        """Returns the summary. It raises after a failure, so that nothing is made from results that never came."""

        def checked(both: list[Any]) -> dict[str, Any]:
            if failed := both[0].failed:
                raise pulumi.RunError(f"{', '.join(failed)} did not succeed.")
            return dict(both[1])

        return pulumi.Output.all(self._waiter, self._summary).apply(checked)

    def _fact(self, key: str, default: Any = None) -> pulumi.Output[Any]:
        def of(both: list[Any]) -> Any:
            summary, (_, goal) = both
            # A preview does not wait, and `up` will give what the run has at its end.
            is_to_come = pulumi.runtime.is_dry_run() and goal.wait == "finished" and "finished" not in summary
            return pulumi.UNKNOWN if is_to_come else summary.get(key, default)

        return pulumi.Output.all(self._unless_failed(), self._goal).apply(of)

    @property
    def state(self) -> pulumi.Output[str | None]:
        """Returns the run's state, such as `Running` or `Succeeded`."""
        return self._fact("state")

    @property
    def attempt(self) -> pulumi.Output[int | None]:
        """Returns the attempt's number, which starts at 1."""
        return self._fact("attempt")

    @property
    def started(self) -> pulumi.Output[str | None]:
        """Returns when the attempt started."""
        return self._fact("started")

    @property
    def finished(self) -> pulumi.Output[str | None]:
        """Returns when the attempt ended."""
        return self._fact("finished")

    @property
    def output(self) -> pulumi.Output[dict[str, str] | None]:
        """Returns the output's `volume`, its `folder` on that volume, and its `hostPath`."""
        return self._fact("output")

    @property
    def results(self) -> pulumi.Output[dict[str, Any]]:
        """Returns the values of the run's `trainyard-result` lines."""
        return self._fact("results", {})


def _context_of(stack: Stack) -> StackContext:
    return StackContext(stack.project, stack.platform.cluster.namespace, owner_of(stack.name), stack.registries)


def _own_owner() -> str:
    return f"{pulumi.get_project()}/{pulumi.get_stack()}"
