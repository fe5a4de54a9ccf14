"""A stack as Pulumi resources. Their types and names stand in users' state, and old inputs must stay readable."""

from trainyard.system.startup import collect_seldom

collect_seldom()

from trainyard.resources.own_run import Run  # noqa: E402
from trainyard.resources.program import deploy  # noqa: E402

__all__ = ["Run", "deploy"]
