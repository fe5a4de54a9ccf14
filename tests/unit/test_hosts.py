"""Which hosts a change concerns, which changes are refused, and what is said when Ansible fails."""

import pytest

from tests.unit.conftest import HOSTS, Load
from trainyard.hosts.digests import host_digests
from trainyard.hosts.events import EventReader
from trainyard.provider.fleet import refusals


@pytest.mark.parametrize(
    ("config", "changed"),
    [
        (f"{HOSTS}trainyard:runs: {{a: {{job: pytorch_ddp}}}}", []),
        (HOSTS.replace("192.0.2.3, gpus: 8", "192.0.2.3, gpus: 4"), ["gpu2"]),
        (HOSTS.replace("trainyard:volumes", "  gpu3: {address: 192.0.2.4}\ntrainyard:volumes"), ["gpu3"]),
        (f"{HOSTS}trainyard:cluster: {{ntp: [clock]}}", ["gpu1", "gpu2", "head"]),
    ],
)
def test_a_change_concerns_only_its_hosts(load: Load, config: str, changed: list[str]) -> None:
    before, after = (host_digests(stack.site, stack.project) for stack in (load(HOSTS), load(config)))
    assert sorted(name for name in after if before.get(name) != after[name]) == changed


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("gpu2", "gpu3", "gpu2 cannot be removed"),
        ("192.0.2.3", "192.0.2.9", "gpu2 cannot leave its address"),
        ("master: head", "master: head, path: /srv/other", "would look empty"),
        ("master: head", "master: head, chunkservers: [gpu1]", "has data on head"),
        ("master: head", "master: head, chunkservers: [head, gpu1]", None),
    ],
)
def test_changes_that_would_lose_hosts_or_data_are_refused(load: Load, old: str, new: str, refused: str | None) -> None:
    found = refusals(load(HOSTS).site, load(HOSTS.replace(old, new)).site)
    assert [refused in each for each in found if refused] == [True] if refused else found == []


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        ({"msg": "No package matching 'x'", "invocation": {"module_args": "dump"}}, "No package matching 'x'"),
        ({"msg": "The command exited with a non-zero return code.", "stderr": "no room", "cmd": "dump"}, "no room"),
        ({"msg": "One or more items failed", "results": [{}, {"failed": True, "msg": "this one"}]}, "this one"),
        ({"censored": "hidden"}, "failed; its output is withheld, since the task handles secrets."),
    ],
)
def test_a_failed_task_is_host_task_and_message(result: dict[str, object], shown: str) -> None:
    reader = EventReader(lambda message: None)
    reader({"event": "runner_on_failed", "event_data": {"host": "gpu1", "task": "Install", "res": result}})
    assert reader.explanation() == f"gpu1: Install: {shown}"
