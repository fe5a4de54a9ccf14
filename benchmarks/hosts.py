"""What the number of hosts costs: adding one, an `up` with no change, and Ansible's memory.

Three hosts are real. Two cores cannot carry 197 more, so those are lighter:
- For the times, each is an entry in the stack file and in Pulumi's state, and a Node object with no kubelet.
  Neither operation logs in to them, and it would fail if it tried.
- For the memory, each is one more address of a blank host, on which Ansible checks what it would do.
"""

import json
from typing import Any

from benchmarks.measuring import Goal, Sample, comparison, new_project, sample
from tests.lab.metal import Metal
from tests.workspace import UP
from trainyard.client.hosts.digests import fleet_digests
from trainyard.common.kube.kinds import NODE
from trainyard.spec.loading.stack import load_stack

_HOSTS, _SHORT_ROUNDS = 200, 7
# The lab's subnet, less its real hosts, its gateway and its link to this machine.
_FREE = [*range(20, 127), *range(130, 250)]


def measure(rounds: int) -> list[Goal]:
    with new_project() as workspace:
        return in_project(Metal(workspace.root), rounds)


def in_project(site: Metal, rounds: int) -> list[Goal]:
    site.deliver(m1={}, m2={}, m3={})
    site.hosts(head=site.at("m1", roles=["control"]), first=site.at("m2"))
    print("Building a cluster of two")
    site.up()
    unchanged_few = [sample(site, *UP) for _ in range(_SHORT_ROUNDS)]
    adding_few = [_add(site, remove=True) for _ in range(rounds)]
    memory = _memory(site)
    print("Growing it")
    _grow(site, {f"light{number}": {"address": str(site.lab.address(number))} for number in _FREE[: _HOSTS - 3]})
    adding_many = [_add(site, remove=number < rounds - 1) for number in range(rounds)]
    unchanged_many = [sample(site, *UP, "--expect-no-changes") for _ in range(_SHORT_ROUNDS)]
    return [
        comparison(f"adding host {_HOSTS}, over adding host 3", adding_many, adding_few, 1.5),
        comparison(f"up with no change at {_HOSTS} hosts, over at 2", unchanged_many, unchanged_few, 3),
        Goal(f"peak memory of Ansible on {_HOSTS} hosts, MB", round(memory.peak_mb), 4000, {"seconds": memory.seconds}),
    ]


def _add(site: Metal, remove: bool) -> Sample:
    site.hosts(added=site.at("m3"))
    print(f"Added a host in {(result := sample(site, *UP)).seconds:.1f} s")
    if remove:
        site.hosts(added=None)
        site.up()
        site.reinstall("m3")
    return result


def _grow(site: Metal, light: dict[str, dict[str, Any]]) -> None:
    site.hosts(**light)
    stack = load_stack(site.stack_file("site"))
    state = json.loads(site.run("pulumi", "stack", "export"))
    [fleet] = (each for each in state["deployment"]["resources"] if each["type"].endswith(":Fleet"))
    fleet["outputs"]["prepared"] = fleet_digests(stack.platform, stack.project)["hosts"]
    site.write("state.json", json.dumps(state))
    site.run("pulumi", "stack", "import", "--file=state.json")
    site.write("nodes.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": list(map(NODE.new, light))}))
    site.run("kubectl", "create", "--filename=nodes.json")
    site.up()


def _memory(site: Metal) -> Sample:
    print(f"Checking {_HOSTS} hosts")
    addresses = [str(site.lab.address(number)) for number in _FREE[:_HOSTS]]
    adding = "; ".join(f"ip address add {address}/32 dev eth0" for address in addresses)
    site.sudo("m3", f"{adding}; echo 'MaxStartups 100' > /etc/ssh/sshd_config.d/many.conf; systemctl restart ssh")
    route = ("nsenter", f"--net={site.lab.switch_namespace}", "ip", "route")
    site.run(*route, "add", f"{site.lab.address(128)}/25", "dev", "bridge")
    hosts = {f"host{number}": {"address": address} for number, address in enumerate(addresses)}
    cluster = load_stack(site.stack_file("site")).platform.cluster.model_dump(mode="json", exclude_unset=True)
    site.declare("cluster", "many", **cluster)
    site.declare("hosts", "many", **hosts | {"host0": hosts["host0"] | {"roles": ["control"]}})
    result = sample(site, "ansible-playbook", "site.yml", "-e", "stack=many", "--check", "--tags", "kernel")
    site.reinstall("m3")
    return result
