"""Stack file -> typed, checked model. Imports no other part."""

from trainyard.spec.run import Role, RunSpec
from trainyard.spec.run_options import Elastic, Nccl, Rdma

__all__ = ["Elastic", "Nccl", "Rdma", "Role", "RunSpec"]
