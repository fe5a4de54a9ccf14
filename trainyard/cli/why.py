import json
from dataclasses import asdict

from trainyard.cli.common import AsJson, RunName, StackName, chosen_target


def why(run: RunName, stack: StackName = None, as_json: AsJson = False) -> None:
    """Give the root cause of a run that is stuck or has failed, and the fix."""
    from trainyard.client.observe.why import explain

    target = chosen_target(stack)
    found = explain(target, target.run(run))
    print(json.dumps(asdict(found), indent=2) if as_json else found)
