"""Turns a stack file into a typed, checked model. Of trainyard, it imports only `common` and `pod`."""

from trainyard.spec.options import Options
from trainyard.spec.run import Role, RunSpec
from trainyard.spec.run_options import Elastic, Mount, Nccl, Parallel, Rdma, Shard

__all__ = ["Elastic", "Mount", "Nccl", "Options", "Parallel", "Rdma", "Role", "RunSpec", "Shard"]
