"""The last two steps of scripts/demo: building, and `pulumi up`. The screen gets their progress, and a log the rest."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from trainyard.client.build.estimate import BuildEstimate
from trainyard.client.build.golang import GoModule
from trainyard.client.build.lanes import build_in_lanes
from trainyard.client.build.recipe import Recipe
from trainyard.client.project.demo_stack import STACK, bring_up
from trainyard.client.project.prebuild import BuildPlan
from trainyard.client.system.progress import Report
from trainyard.client.system.step_display import rough_time, show_step
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.stack import load_without_invitations
from trainyard.spec.project import Project

LOG = ".trainyard/demo.log"
_UP_SECONDS = 110  # on two cores, from no lab to the run's end
# Such as ` +  trainyard:index:Host node1 creating (3s) Install packages`.
_RESOURCE_LINE = re.compile(r"trainyard:\S+:(\w+ \S+) (?:creating|updating) \(\d+s\) (\S.*)")


def run_demo(project: Project) -> None:
    """Builds what the demo lacks, and brings its stack up. After an interruption, it goes on from what is there."""
    project.private.mkdir(mode=0o700, exist_ok=True)
    plan = BuildPlan.of(load_without_invitations(project, STACK), with_tools=True)
    advice = f"The full log is {LOG}. Run scripts/demo again, and it goes on from here."
    with (project.root / LOG).open("a", buffering=1, encoding="utf-8") as file:

        def log(line: str) -> None:
            file.write(f"{time.strftime('%H:%M:%S')} {line}\n")

        try:
            _build(plan, log)
            _up(project, log)
        except KeyboardInterrupt:
            raise TrainyardError(f"\nInterrupted. {advice}") from None
        except TrainyardError as error:
            log(str(error))
            raise TrainyardError(f"{error}\n\n{advice}") from None


def _build(plan: BuildPlan, log: Report) -> None:
    if not plan.recipes:
        return print("[2/3] Programs and images: all are in the cache", flush=True)
    programs = [each for each in plan.recipes if isinstance(each, GoModule)]
    with ThreadPoolExecutor(len(plan.recipes)) as threads:  # each server that is silent costs seconds
        servers = list(threads.map(lambda each: each.official_server(plan.sources_for(each)), programs))
    downloaded = [each.name for each, server in zip(programs, servers, strict=True) if server]
    compiled = [each.name for each in programs if each.name not in downloaded]
    estimate = BuildEstimate((each.name for each in plan.recipes), downloaded)
    running, finished = list[str](), list[str]()

    def time_left() -> str:
        return rough_time(estimate.seconds_left(list(running), list(finished)) + _UP_SECONDS)

    def report(line: str) -> None:
        log(line)
        if line.endswith(" instead."):  # a download has failed, so the plan on the screen no longer holds
            failure, *cause, consequence = line.splitlines()
            print("     ", failure, cause[0] if len(cause) == 1 else "The log says why.", consequence, flush=True)

    def build(recipe: Recipe) -> None:
        running.append(recipe.name)
        plan.build(recipe, report)
        running.remove(recipe.name)
        finished.append(recipe.name)

    title = [f"[2/3] Programs and images: {len(plan.recipes)} to build. The demo ends in {time_left()}."]
    title += [f"      From official builds: {', '.join(downloaded)}"] * bool(downloaded)
    title += [f"      Compiled: {', '.join(compiled)}"] * bool(compiled)

    def describe() -> str:
        return f"{len(finished)} of {len(plan.recipes)} built, {time_left()} left: {', '.join(running)}"

    with show_step("\n".join(title), describe):
        build_in_lanes(plan.recipes, build)
    return None


def _up(project: Project, log: Report) -> None:
    started, activity = time.monotonic(), "starting Pulumi"

    def watch(line: str) -> None:
        nonlocal activity
        log(line)
        if found := _RESOURCE_LINE.search(line):
            activity = f"{found[1]}: {found[2]}"

    def describe() -> str:
        left = _UP_SECONDS - (time.monotonic() - started)
        return f"{f'{rough_time(left)} left' if left > 0 else 'longer than usual'}: {activity}"

    with show_step("[3/3] Hosts, cluster and training: pulumi up", describe):
        bring_up(project, watch)
