"""A stack as Pulumi resources. Their types, names and inputs stand in users' state, so they never change."""

from trainyard.resources.own_run import Run
from trainyard.resources.program import deploy

__all__ = ["Run", "deploy"]
