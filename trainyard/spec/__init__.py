"""Stack file -> typed, checked model. Imports no other part."""

from trainyard.spec.run import Role, RunSpec
from trainyard.spec.run_options import Elastic, Mount, Nccl, Rdma, Shard

__all__ = ["Elastic", "Mount", "Nccl", "Rdma", "Role", "RunSpec", "Shard"]
