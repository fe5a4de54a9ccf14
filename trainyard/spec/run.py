"""A training run, as a stack file or a job module declares it."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, JsonValue, Tag, model_validator

from trainyard.spec.federation import COORDINATOR, Federation
from trainyard.spec.frameworks import ON_YARN, FrameworkName
from trainyard.spec.platform.team import Priority
from trainyard.spec.run_options import Containers, Elastic, Mount, Nccl, Parallel, Rdma, Shard
from trainyard.spec.secret import Secret, Variable
from trainyard.spec.values import (
    AbsolutePath,
    AnyPort,
    ContainerName,
    Cores,
    Count,
    Duration,
    FilePattern,
    Flag,
    FolderName,
    ImageName,
    Line,
    Name,
    PositiveCount,
    ResumeSource,
    Section,
    Size,
    Text,
    VariableName,
)

RoleName = Literal["chief", "master", "worker", "ps", "evaluator", "launcher"]
Launch = Literal["per-gpu", "per-node", "once", "none"]

# The tags name the branch in pydantic's error locations, from which `problems` drops them.
_LIST_OR_TEXT = Discriminator(lambda value: "<list>" if isinstance(value, list) else "<text>")
Command = Annotated[Annotated[list[Text], Tag("<list>")] | Annotated[Text, Tag("<text>")], _LIST_OR_TEXT]
Requirements = Annotated[Annotated[list[Line], Tag("<list>")] | Annotated[Line, Tag("<text>")], _LIST_OR_TEXT]
MountOrPath = Annotated[
    Annotated[Mount, Tag("<mount>")] | Annotated[AbsolutePath, Tag("<text>")],
    Discriminator(lambda value: "<mount>" if isinstance(value, dict | Mount) else "<text>"),
]


class PodSettings(Section):
    """What a run sets for all its pods, and a role for its own."""

    image: ImageName | None = None
    """A folder in `images/`, or a reference with a tag, a digest or a slash in it. Required, unless `job` gives it."""
    command: Command | None = None
    """A list of words, or one string for bash. Required, unless `job` gives it or `launch` is `none`."""
    args: list[Text] | None = None
    """With `launch: none`: the container's arguments. In `spark` and `angel`: the application's."""
    cpu: Cores | None = None
    """Cores reserved for each pod. Default: a share of the host by its GPUs."""
    memory: Size | None = None
    """Memory reserved for each pod, and its limit. Give a unit, as in `16Gi`. Default: a share by its GPUs."""
    env: dict[VariableName, Variable] = Field(default_factory=dict)
    """Environment variables. A value may name others, as in `/x:$PATH`, or be a Pulumi secret."""
    container: ContainerName | None = None
    """The main container's name, where the kind of job leaves it free: in `batch` and `mpi`."""
    restart: Literal["Never", "OnFailure", "Always", "ExitCode"] | None = None
    """Has the operator restart single pods. `retries` restarts all ranks together. Default: `Never`."""
    pod: dict[str, JsonValue] = Field(default_factory=dict)
    """An overlay on the pod template. Lists of named items merge by name, and `null` removes a key.

    The main container has the framework's name, or `mpi` under `launch: once`.
    """


class Role(PodSettings):
    """The settings of one role's pods, under a run's `roles`."""

    nodes: Count | None = None
    """Pods of this role."""
    gpus: Count | None = None
    """GPUs for each of them."""
    npus: Count | None = None
    """NPUs for each of them."""


class SparkSettings(Section):
    """Of `spark` and `angel`. Files are named as the pod sees them, or by a URL."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    application: Line | None = None
    """The jar or the Python file. It is required."""
    main_class: Line | None = Field(default=None, validation_alias="class", serialization_alias="class")
    """The class to run. Default: the jar's own."""
    jars: list[Line] = Field(default_factory=list)
    """As for `spark-submit`."""
    py_files: list[Line] = Field(default_factory=list)
    """As for `spark-submit`."""
    files: list[Line] = Field(default_factory=list)
    """As for `spark-submit`."""
    archives: list[Line] = Field(default_factory=list)
    """Each may end in `#NAME`, the folder that it is unpacked to."""
    conf: dict[Line, Text] = Field(default_factory=dict)
    """Spark's own settings. They override what the other keys give."""
    executors: Containers | None = None
    """Spark's executors."""
    servers: Containers | None = None
    """Angel's parameter servers."""


class RunSpec(PodSettings, SparkSettings):
    """One run, with the keys that it has in a stack file."""

    job: FolderName | None = None
    """A module in `jobs/`. The other keys override its settings."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments of the job module's `declare` function."""
    steps: dict[Name, Self] = Field(default_factory=dict)
    """Overrides for single steps of a job module that declares several."""
    matrix: dict[VariableName, list[Text]] = Field(default_factory=dict)
    """One run for each combination. A value stands in for `${matrix.KEY}`, and is the variable KEY."""
    framework: FrameworkName = "pytorch"
    """What the script uses."""
    requirements: Requirements | None = None
    """Packages for the image: a list for pip, requirements.txt, pyproject.toml, uv.lock or environment.yml."""
    code: Line | None = None
    """A folder that is shipped with the run and made its working folder."""
    ship: list[FilePattern] = Field(default_factory=list)
    """Paths below `code` that travel although they are ignored or look private. `"!PATH"` leaves a path out."""
    workdir: AbsolutePath | None = None
    """The working folder, if not that of `code` or of the image."""
    setup: Text | None = None
    """A shell command, run once in each pod before `command`."""
    launch: Launch | None = None
    """How often the command is started. Default: `per-gpu` for its one Python program, else `per-node`."""
    nodes: PositiveCount = 1
    """Pods that train."""
    gpus: Count = 0
    """GPUs for each pod."""
    npus: Count = 0
    """Ascend NPUs for each pod."""
    processes: PositiveCount | None = None
    """Ranks in each pod. Default: one for each GPU or NPU, or one."""
    parallel: Parallel | None = None
    """How the ranks divide a model. The product of its keys must be the number of ranks."""
    rank_table: Flag = False
    """MindSpore on Ascend: ranks find each other by a rank table, and not through a scheduler."""
    elastic: Elastic | None = None
    """PyTorch goes on when pods come and go."""
    spread: Flag = False
    """Put no two pods of the run on one host."""
    host_network: Flag = False
    """Pods use their host's network."""
    nccl: Nccl | None = None
    """NCCL's settings."""
    rdma: Rdma | None = None
    """For a cluster that has an RDMA device plugin or Multus."""
    federation: Federation | None = None
    """Trains one model with other clusters, in rounds."""
    ports: list[AnyPort] = Field(default_factory=list)
    """What `trainyard forward` forwards."""
    volumes: dict[Name, MountOrPath] = Field(default_factory=dict)
    """Volume name: mount path. Or a mapping with the next three keys."""
    shard: Shard | None = None
    """Splits a data set among the ranks."""
    output: Name | None = None
    """The volume for the working folder and `$TRAINYARD_OUTPUT`. Default: a shared one that the cluster has."""
    resume_from: ResumeSource | None = None
    """A run, or a folder on the `output` volume. The output and the working folder start with its files."""
    inputs: dict[VariableName, Name] = Field(default_factory=dict)
    """`VARIABLE: RUN`. This run waits for RUN, and gets its output folder read-only, with the path in VARIABLE."""
    after: list[Name] = Field(default_factory=list)
    """Start only when these runs have succeeded."""
    retries: Count = 0
    """How often all ranks are started again after a failure. A lost host, an eviction or a failed GPU spends none."""
    deadline: Duration | None = None
    """The most running time that an attempt gets, retries included, as `90s`, `1h30m` or `2d`."""
    stall: Duration | None = None
    """If no rank prints for so long, their stacks are saved and the try fails. `retries` then defaults to 3."""
    host_timeout: Duration | None = None
    """How long a silent host may take to return, after the 50 s that Kubernetes takes to notice. Default: `10s`."""
    priority: Priority = "normal"
    """A run with a higher one starts first. On a cluster with teams, it also preempts a run with a lower one."""
    grace: Duration | None = None
    """The time between SIGTERM and SIGKILL. Default: `30s`."""
    hold_on_failure: Duration | None = None
    """How long the pods stay after the last failure, for `trainyard shell`. At most a day."""
    suspend: Flag = False
    """Ends the run's pods. When you remove this key, the same attempt goes on from its files."""
    wait: Literal["submitted", "started", "finished"] = "started"
    """What `pulumi up` waits for. A run that is queued counts as started."""
    roles: dict[RoleName, Role] = Field(default_factory=dict)
    """For the pods of one role: its own `nodes`, `gpus`, `npus`, and the keys of pods."""
    manifest: dict[str, JsonValue] = Field(default_factory=dict)
    """An overlay on the whole job object, as `pod` is on its pod templates."""
    defaults: Flag = True
    """`false` gives the job only what is written, and the run's own name."""

    @model_validator(mode="before")
    @classmethod
    def _with_sparks_image(cls, given: object) -> object:
        is_on_yarn = isinstance(given, dict) and given.get("framework") in ON_YARN
        return {"image": "spark"} | given if isinstance(given, dict) and is_on_yarn else given

    @model_validator(mode="before")
    @classmethod
    def _as_a_coordinator(cls, given: object) -> object:
        if not isinstance(given, dict) or "job" in given:
            return given
        part = given.get("federation")
        if not (part.get("coordinate") if isinstance(part, dict) else getattr(part, "coordinate", None)):
            return given
        own = {} if {"image", "command"} & given.keys() else {"image": "coordinator", "command": COORDINATOR}
        return {"framework": "batch", "retries": 10} | own | given

    def written(self) -> dict[str, Any]:
        """Returns the keys that were given, as JSON data."""
        return self.model_dump(mode="json", exclude_unset=True)

    @property
    def earlier(self) -> list[str]:
        """Returns the runs that must have succeeded before this one starts."""
        return sorted({*self.after, *self.inputs.values()})

    @property
    def mounts(self) -> dict[str, Mount]:
        """Returns `volumes` with each plain path turned into a `Mount`."""
        return {name: Mount(path=each) if isinstance(each, str) else each for name, each in self.volumes.items()}

    @property
    def images(self) -> list[str]:
        """Returns the images that the run and its roles name, sorted and without duplicates."""
        return sorted({each.image for each in (self, *self.roles.values()) if each.image})

    def secrets(self) -> dict[str, Secret]:
        """Returns the run's secrets, by their keys in its Kubernetes Secret."""
        sections: list[tuple[str | None, PodSettings]] = [(None, self), *self.roles.items()]
        return (self.federation.secrets() if self.federation else {}) | {
            secret_key(role, name): value
            for role, section in sections
            for name, value in section.env.items()
            if isinstance(value, Secret)
        }


def secret_key(role: str | None, variable: str) -> str:
    """Returns the key of a secret variable in the run's Kubernetes Secret."""
    return f"roles.{role}.env.{variable}" if role else f"env.{variable}"


def is_built(image: str) -> bool:
    """Returns whether the image names a folder in `images/`, and not an image from elsewhere."""
    return not set(image) & set("/:@")
