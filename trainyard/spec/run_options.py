"""The sections of a run that have keys of their own."""

from typing import Literal

from pydantic import Field

from trainyard.spec.values import (
    AbsolutePath,
    Count,
    Flag,
    Line,
    Name,
    PositiveCount,
    RelativePath,
    ResourceName,
    Section,
    Size,
)


class Elastic(Section):
    """The limits of an elastic PyTorch run."""

    min_nodes: PositiveCount = 1
    """Training starts, and goes on, with this many of the run's `nodes`."""
    restarts: Count = 3
    """How often the ranks regroup after a failure before the run fails."""


class Parallel(Section):
    """How a model is divided among the ranks."""

    data: PositiveCount | None = None
    """Copies of the model. Default: as many as the ranks make."""
    tensor: PositiveCount = 1
    """Ranks that share each layer: MindSpore's model parallelism. Scripts read `TRAINYARD_TENSOR_PARALLEL`."""
    pipeline: PositiveCount = 1
    """Stages that the layers are divided among. Scripts read `TRAINYARD_PIPELINE_PARALLEL`."""

    def variables(self) -> dict[str, str]:
        """Returns the environment variables that give scripts the tensor and pipeline sizes."""
        return {"TRAINYARD_TENSOR_PARALLEL": str(self.tensor), "TRAINYARD_PIPELINE_PARALLEL": str(self.pipeline)}


class Containers(Section):
    """Alike processes that YARN starts."""

    count: PositiveCount = 1
    """How many."""
    cpu: PositiveCount = 1
    """Cores for each."""
    memory: Size | None = None
    """Java's heap, for each. Default: `1Gi` for an executor, `2Gi` for a server."""


class Mount(Section):
    """Where a run's pods see a volume."""

    path: AbsolutePath
    """The mount path in the pod."""
    folder: RelativePath | None = None
    """The only folder of the volume to show there. Unless it is read-only, it is made if it is missing."""
    read_only: Flag = False
    """Whether the pod may only read it."""


class Shard(Section):
    """How a data set is divided among the pods."""

    volume: Name
    """The volume that holds the data set."""
    folder: RelativePath | None = None
    """The data set's folder on that volume. Default: the top."""
    by: Literal["files", "lines", "folders"] | None = None
    """What is divided. Default: folders such as `part-0`, or else files. A layout that is ambiguous is refused."""
    pattern: Line = "*"
    """The files that count, such as `*.jsonl`. Hidden ones never do."""
    header: Flag = False
    """With `by: lines`: each file's first line is no record, and every piece of the file starts with it."""
    local_copy: Flag = False
    """Copy the pod's part to its host's disk first. Later runs use the copy again."""
    copy_limit: Size = "100Gi"
    """The most that the copies of all runs in the namespace take on one host."""


class Nccl(Section):
    """NCCL's settings. A key that is left out leaves the choice to NCCL."""

    interface: Line | None = Field(default=None, serialization_alias="NCCL_SOCKET_IFNAME")
    """The network interfaces to use, such as `bond0` or `^docker`."""
    debug: Literal["VERSION", "WARN", "INFO", "TRACE"] | None = Field(default=None, serialization_alias="NCCL_DEBUG")
    disable_ib: Flag | None = Field(default=None, serialization_alias="NCCL_IB_DISABLE")
    """Use sockets, and not InfiniBand or RoCE."""
    disable_p2p: Flag | None = Field(default=None, serialization_alias="NCCL_P2P_DISABLE")
    """No direct transfers between the GPUs of one host."""
    adapters: Line | None = Field(default=None, serialization_alias="NCCL_IB_HCA")
    """The RDMA adapters to use, such as `mlx5_0,mlx5_1`."""
    gid_index: Count | None = Field(default=None, le=255, serialization_alias="NCCL_IB_GID_INDEX")
    traffic_class: Count | None = Field(default=None, le=255, serialization_alias="NCCL_IB_TC")
    gpu_direct: Literal["LOC", "PIX", "PXB", "PHB", "SYS"] | None = Field(
        default=None, serialization_alias="NCCL_NET_GDR_LEVEL"
    )
    """The greatest distance between GPU and adapter at which GPUDirect RDMA is used."""

    def variables(self) -> dict[str, str]:
        """Returns the `NCCL_*` environment variables for the keys that are set."""
        given = self.model_dump(by_alias=True, exclude_none=True)
        return {name: str(int(value) if isinstance(value, bool) else value) for name, value in given.items()}


class Rdma(Section):
    """The RDMA devices that a run's pods ask for."""

    resource: ResourceName
    """What the cluster's RDMA device plugin offers, such as `rdma/hca`. Pods also get the capability `IPC_LOCK`."""
    count: PositiveCount = 1
    """How many of that resource each pod gets."""
    networks: list[Line] = Field(default_factory=list)
    """Multus networks to attach."""
