"""The supervisor's plan for one role's pods, and the variables that go with it."""

import graphlib
from contextlib import suppress

from trainyard.pod.api import OWN_FOLDER, Plan
from trainyard.spec.derive.command_text import command_text, declared_names
from trainyard.spec.derive.roles import training_pods
from trainyard.spec.derive.variables import split_env
from trainyard.spec.run import RoleName, RunSpec
from trainyard.spec.secret import Secret
from trainyard.spec.values import seconds_of

# The controller ends a hold. The pod's own limit is a little longer, and matters only if the controller is down.
_HOLD_MARGIN_SECONDS = 60


def plan_and_env(spec: RunSpec, role: RoleName, frameworks_part: Plan) -> tuple[Plan, dict[str, str | Secret]]:
    """Returns the plan, and what is left of the run's `env` for Kubernetes to set."""
    plan, env = Plan(folder=OWN_FOLDER), dict[str, str | Secret](spec.env)
    if spec.hold_on_failure:
        plan["hold"] = seconds_of(spec.hold_on_failure) + _HOLD_MARGIN_SECONDS
    if not spec.defaults:
        return plan, env
    texts = {name: value for name, value in env.items() if isinstance(value, str) and "$" in value}
    known, templates = dict[str, str](), dict[str, str]()
    with suppress(graphlib.CycleError):  # a run with such a cycle is never submitted
        known, templates = split_env(texts, declared_names(spec))
    env = {name: known.get(name, value) for name, value in env.items() if name not in templates}
    plan |= Plan(keeps=True, leads=role == next(iter(training_pods(spec)), None), env=templates)
    command = command_text(spec)
    if any(step.call.program == "uv" for step in command.steps) and ".venv" not in command.text + (spec.setup or ""):
        env.setdefault("UV_PROJECT_ENVIRONMENT", "/tmp/uv-environment")  # each pod's own, and on a fast disk
    return plan | frameworks_part, env
