"""One add-on of a stack file: a Helm chart, manifests, or both."""

from pydantic import Field, JsonValue

from trainyard.spec.secret import Variable
from trainyard.spec.values import Flag, ImageName, Line, Name, ObjectName, SecretKey, Section, Url


class AddonSpec(Section):
    chart: Line | None = None
    """A Helm chart: its folder or `.tgz` file in the project, its name in `repository`, or an `oci://` address."""
    repository: Url | None = None
    """The Helm repository that has the chart. Its login, if it needs one, goes under `trainyard:registries`."""
    version: Line | None = None
    """The chart's exact version. It is required for a chart from a repository or a registry."""
    values: dict[str, JsonValue] = Field(default_factory=dict)
    """The chart's values. Any text among them may be a Pulumi secret."""
    values_files: list[Line] = Field(default_factory=list)
    """Files with more values. A later file overrides an earlier one, and `values` overrides them all."""
    manifests: list[Line] = Field(default_factory=list)
    """YAML files with Kubernetes objects, or folders of such files."""
    secrets: dict[ObjectName, dict[SecretKey, Variable]] = Field(default_factory=dict)
    """Kubernetes Secrets to make in the namespace, as `NAME: {KEY: VALUE}`. A value may be a Pulumi secret."""
    namespace: Name | None = None
    """The namespace for objects that name none. It is made if it is missing. Default: the add-on's name."""
    after: list[Name] = Field(default_factory=list)
    """The add-ons that must be ready before this one is installed."""
    before_runs: Flag = True
    """Whether runs need it. They are then submitted once it is ready, and it is not removed until all have ended."""
    images: list[ImageName] = Field(default_factory=list)
    """For a bundle: images that no pod template names, such as those that an operator is given in a variable."""

    @property
    def is_remote(self) -> bool:
        """Returns whether the chart comes from a repository or a registry."""
        return bool(self.repository) or (self.chart or "").startswith("oci://")

    @property
    def paths(self) -> list[str]:
        """Returns the files and folders of the project that the add-on reads, as they are written."""
        return [*([self.chart] if self.chart and not self.is_remote else []), *self.values_files, *self.manifests]
