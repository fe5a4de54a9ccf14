"""The supervisor's verbs. Each imports only what it needs, since several run before every command."""

import json
import os
import sys

from trainyard.pod.api import PLAN_VARIABLE, Plan
from trainyard.pod.supervisor.environment import best_shell, restore_environment


def main(verb: str, words: list[str]) -> int:
    restore_environment()
    if verb == "prepare":
        from trainyard.pod.supervisor.preparation import prepare

        return prepare(json.loads(words[0]))
    plan: Plan = json.loads(os.environ.get(PLAN_VARIABLE, "{}"))
    if verb in ("run", "shell"):
        from trainyard.pod.supervisor.supervision import supervise

        return supervise(plan, words, is_text=verb == "shell")
    from trainyard.pod.supervisor import steps

    match verb:
        case "ranks":
            steps.start_ranks(words[0], words[1:])
        case "launcher":
            steps.start_launcher(words)
        case "bash":
            steps.exec_command([best_shell(), "-c", *words])
        case "turn" | "once":
            return steps.run_with_lock(plan, words, may_exist=verb == "once")
        case "keep":
            return steps.keep_now(plan)
    sys.exit(f"This cluster's supervisor has no verb {verb!r}. Upgrade the stack that built the cluster.")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
