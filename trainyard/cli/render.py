from trainyard.cli.common import StackFile, StackName, chosen_file
from trainyard.spec.loading.stack import load_with_program


def render(file: StackFile = None, stack: StackName = None) -> None:
    """Print the volumes, and the job that each run's first attempt would get, as YAML."""
    from trainyard.client.observe.render import rendered

    print(rendered(load_with_program(chosen_file(file, stack))), end="")
