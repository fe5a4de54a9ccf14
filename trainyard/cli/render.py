from trainyard.cli.common import StackFile
from trainyard.spec.loading.stack import load_stack


def render(file: StackFile) -> None:
    """Print the volumes, and the job that each run's first attempt would get, as YAML."""
    from trainyard.client.observe.render import rendered

    print(rendered(load_stack(file)), end="")
