from trainyard.cli.common import report
from trainyard.spec.project import Project


def setup() -> None:
    """The last step of scripts/setup: tools, local state and the shell's settings."""
    from trainyard.client.project.setup import set_up

    set_up(Project.current(), report)
