"""Stack file -> typed, checked model. Imports no other part."""

from trainyard.spec.run import Role, RunSpec

__all__ = ["Role", "RunSpec"]
