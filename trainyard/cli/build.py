from pathlib import Path
from typing import Annotated

import typer

from trainyard.cli.common import StackName, chosen_stack, report


def build(
    stack: StackName = None,
    lock: Annotated[
        Path | None, typer.Option(help="Build nothing, but write this folder's lock from its conda.txt or pom.xml.")
    ] = None,
) -> None:
    """Build the stack's programs and images now, so that `pulumi up` need not."""
    from trainyard.client.build.conda import write_lock
    from trainyard.client.build.maven import write_jar_lock
    from trainyard.client.project.prebuild import build_all

    loaded = chosen_stack(stack)
    if lock and (lock / "pom.xml").exists():
        print("Wrote", write_jar_lock(lock))
    elif lock:
        print(f"Wrote {write_lock(lock, loaded.platform.cluster.sources)}")
    else:
        print(f"All that {loaded.name} needs is in {build_all(loaded, report)}")
