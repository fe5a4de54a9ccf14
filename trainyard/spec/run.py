"""A training run, as a stack file or a job module declares it."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, JsonValue, Tag

from trainyard.spec.values import (
    AbsolutePath,
    Cores,
    Count,
    Duration,
    Flag,
    FolderName,
    ImageName,
    Line,
    Name,
    PositiveCount,
    Section,
    Size,
    Text,
    VariableName,
)


class Secret(Section):
    """What `pulumi config set --secret` leaves in the file. The clear text never enters the model."""

    secure: str


# The tags name the branch in pydantic's error locations, from which `problems` drops them.
Command = Annotated[
    Annotated[list[Text], Tag("<list>")] | Annotated[Text, Tag("<text>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<text>"),
]
Variable = Annotated[
    Annotated[Secret, Tag("<secret>")] | Annotated[Text, Tag("<text>")],
    Discriminator(lambda value: "<secret>" if is_secret(value) else "<text>"),
]


def is_secret(value: object) -> bool:
    return isinstance(value, Secret) or (isinstance(value, dict) and list(value) == ["secure"])


class Role(Section):
    """What the pods of one role may have of their own."""

    cpu: Cores | None = None
    """Cores reserved for each pod."""
    memory: Size | None = None
    """Memory reserved for each pod, and its limit."""
    env: dict[VariableName, Variable] = Field(default_factory=dict)
    """Environment variables. A value may be a Pulumi secret."""
    pod: dict[str, JsonValue] = Field(default_factory=dict)
    """An overlay on the pod template. Lists of named items merge by name, and `null` removes a key."""


class RunSpec(Role):
    job: FolderName | None = None
    """A module in `jobs/`. The other keys override its settings."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments of the job module's `declare` function."""
    framework: Literal["pytorch"] = "pytorch"
    image: ImageName | None = None
    """A folder in `images/`, or an image reference with a tag, a digest or a slash in it."""
    code: Line | None = None
    """A folder that is shipped with the run and made its working folder."""
    workdir: AbsolutePath | None = None
    """The working folder, if not that of `code` or of the image."""
    setup: Text | None = None
    """A shell command, run once in each pod before `command`."""
    command: Command | None = None
    """A list of words, or one string for a shell."""
    launch: Literal["per-gpu", "per-node", "none"] | None = None
    """Default: `per-gpu` for `python SCRIPT`, else `per-node`."""
    nodes: PositiveCount = 1
    """Pods."""
    gpus: Count = 0
    """GPUs for each pod."""
    processes: PositiveCount | None = None
    """Ranks in each pod. Default: one for each GPU, or one."""
    spread: Flag = False
    """Put no two pods of the run on one host."""
    volumes: dict[Name, AbsolutePath] = Field(default_factory=dict)
    """Volume name: mount path."""
    output: Name | None = None
    """The volume that holds `$TRAINYARD_OUTPUT`: kept across retries, new for each attempt."""
    after: list[Name] = Field(default_factory=list)
    """Start only when these runs have succeeded."""
    retries: Count = 0
    """How often all ranks are started again after a failure."""
    deadline: Duration | None = None
    """The most running time that an attempt gets, retries included."""
    wait: Literal["submitted", "started", "finished"] = "started"
    """What `pulumi up` waits for."""
    roles: dict[Literal["master", "worker"], Role] = Field(default_factory=dict)
    """Overrides for the first pod (`master`) or the others (`worker`)."""

    def written(self) -> dict[str, Any]:
        """The keys that were given, as JSON data."""
        return self.model_dump(mode="json", exclude_unset=True)

    def for_role(self, role: Literal["master", "worker"]) -> Role:
        """The run's settings under the role's own. The two `pod` overlays apply in turn, so stay apart."""
        own = self.roles.get(role, Role())
        return Role(cpu=own.cpu or self.cpu, memory=own.memory or self.memory, env=self.env | own.env)

    def secret_paths(self) -> list[tuple[str, ...]]:
        """Where the run's secrets stand, as keys below the run's own."""
        sections: dict[tuple[str, ...], Role] = {(): self}
        sections |= {("roles", name): role for name, role in self.roles.items()}
        return sorted(
            (*path, "env", name)
            for path, section in sections.items()
            for name, value in section.env.items()
            if isinstance(value, Secret)
        )

    @property
    def built_image(self) -> str | None:
        """The folder in `images/` that the run names, unless it names an image from elsewhere."""
        return self.image if self.image and not set(self.image) & set("/:@") else None
