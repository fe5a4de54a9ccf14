"""The years after the first build: each change is an edit and an `up`, while a run trains."""

import json
import shutil
import urllib.parse
import urllib.request
from typing import Any

from tests.lab import machine
from tests.lab.metal import QUICK, Metal, on
from tests.workspace import UP, eventually

STEADY = {"image": "pytorch", "code": "code", "command": ["python", "steady.py"], "nodes": 2, "gpus": 2, "grace": "2s"}
SERVICES = "systemctl show --property=InvocationID containerd kubelet chrony trainyard-firewall"


def versions(site: Metal) -> dict[str, str]:
    return {name: node["status"]["nodeInfo"]["kubeletVersion"][:5] for name, node in site.nodes().items()}


def metric(site: Metal, query: str) -> list[Any]:
    path = f"/api/v1/nodes/http:head:19090/proxy/api/v1/query?query={urllib.parse.quote(query)}"
    return list(json.loads(site.run("kubectl", "get", f"--raw={path}"))["data"]["result"])


def test_doctor_names_what_would_spoil_a_build(site: Metal) -> None:
    site.deliver(m1={}, m2={"gpus": 2}, m3={"gpus": 2}, m4={"gpus": 2, "system": "debian-13"})
    site.cluster(kubernetes="1.33", firewall=True, monitoring=True, wait_for_idle="3s")
    site.hosts(head=site.at("m1", roles=["control"]), **{"gpu[1:2]": site.at("m2", gpus=2, labels={"rack": "a"})})
    assert list(site.doctor()) == [("cluster", "site")]

    site.sudo("m1", "systemd-run --unit=squatter python3 -m http.server 5000; ip route add 10.244.7.0/24 dev eth0")
    site.sudo("m3", "ip link set eth0 mtu 1400")
    site.cluster(mirrors=site.mirrors("misspelt"))
    site.hosts(gpu1={"gpus": 3}, absent={"address": str(site.lab.address(99))})
    found = site.doctor()
    expected = {("ports", "head"), ("subnets", "head"), ("mtu", "gpu2"), ("driver", "gpu1"), ("ssh", "absent")}
    assert set(found) == {("cluster", "site"), *expected, *(("mirrors", host) for host in ("head", "gpu1", "gpu2"))}
    site.sudo("m1", "systemctl stop squatter; ip route del 10.244.7.0/24")
    site.sudo("m3", "ip link set eth0 mtu 1500")
    site.cluster(mirrors=site.mirrors())
    site.hosts(gpu1=None, absent=None)


def test_the_cluster_is_built_and_trains(site: Metal) -> None:
    site.declare("volumes", "site", data={"kind": "hostpath", "hosts": ["gpu[1:2]"], "path": "/srv/small"})
    site.sudo("m2", "mkdir -p /srv/small; mountpoint -q /srv/small || mount -t tmpfs -o size=10m small /srv/small")
    site.write_runs(steady=STEADY | {"pod": on("gpu1", "gpu2")})
    site.up()
    assert versions(site) == dict.fromkeys(["gpu1", "gpu2", "head"], "v1.33")
    assert {key: each for key, each in site.doctor().items() if key[0] != "alerts"} == {}


def test_a_new_host_costs_the_others_only_their_allow_list(site: Metal) -> None:
    reach = f"python3 -c 'import socket; print(socket.socket().connect_ex((\"{site.lab.host_address('m2')}\", 10250)))'"
    assert site.sudo("m4", f"timeout 2 {reach} || echo dropped") == "dropped\n"
    site.hosts(gpu3=site.at("m4", gpus=2))
    said = site.run("pulumi", "preview")
    assert ("Hosts to prepare: gpu3\n" in said, "only reload their allow list: gpu1, gpu2, head" in said) == (
        True,
        True,
    )
    before = site.sudo("m2", SERVICES)
    with site.unnoticed():
        site.write_runs(new=QUICK | {"gpus": 2})
        site.up()
    assert (site.sudo("m2", SERVICES), site.sudo("m4", reach)) == (before, "0\n")
    assert "trixie" in site.nodes()["gpu3"]["status"]["nodeInfo"]["osImage"]
    assert site.runs("site")["new"]["pods"][0]["node"] == "gpu3"


def test_labels_taints_and_maintenance_need_no_login(site: Metal) -> None:
    logins = machine.ssh_logins(site, "m2")
    site.run("kubectl", "label", "--overwrite", "node", "gpu1", "theirs=stays")
    with site.unnoticed():
        site.hosts(gpu1={"maintenance": True, "labels": {"rack": "b", "old": "1"}, "taints": ["team=nlp:NoSchedule"]})
        site.up()
        node = site.nodes()["gpu1"]
        assert (node["spec"]["unschedulable"], node["metadata"]["labels"]["rack"]) == (True, "b")
        assert {"key": "team", "value": "nlp", "effect": "NoSchedule"} in node["spec"]["taints"]
        site.hosts(gpu1=None)
        site.up()
    node = eventually(lambda: "taints" not in (found := site.nodes()["gpu1"])["spec"] and found)
    labels = node["metadata"]["labels"]
    assert (labels["rack"], labels["theirs"], "old" in labels, "unschedulable" in node["spec"]) == (
        "a",
        "stays",
        False,
        False,
    )
    assert machine.ssh_logins(site, "m2") == logins


def test_drift_is_found_and_repaired_and_a_foreign_runtime_survives(site: Metal) -> None:
    site.run("pulumi", "up", "--refresh", "--yes", "--skip-preview", "--expect-no-changes")
    runtime = (
        '[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"'
    )
    site.sudo("m2", f"echo '{runtime}' >> /etc/containerd/config.toml")
    site.sudo("m1", "systemctl stop trainyard-registry@push")
    site.run("kubectl", "label", "node", "gpu2", "rack-")
    site.run("kubectl", "scale", "deployment", "-n", "kubeflow", "training-operator", "--replicas=0")
    with site.unnoticed():
        said = site.run("pulumi", "refresh", "--yes", "--skip-preview")
        for drift in (
            "gpu1 has drifted, in: Run containerd",
            "head has drifted",
            "of gpu2",
            "Deployment training-operator",
        ):
            assert drift in said
        assert "Hosts to prepare: gpu1, head\n" in site.up()
    assert "io.containerd.kata.v2" in site.sudo("m2", "containerd config dump")
    assert site.sudo("m1", "systemctl is-active trainyard-registry@push") == "active\n"
    assert site.nodes()["gpu2"]["metadata"]["labels"]["rack"] == "a"
    assert site.kubectl("get", "deployment", "-n", "kubeflow", "training-operator")["status"]["readyReplicas"] == 1


def test_monitoring_alerts_on_a_lost_gpu_a_stuck_run_and_a_filling_volume(site: Metal) -> None:
    inventory = "/usr/lib/x86_64-linux-gnu/simulated-gpus"
    site.sudo("m4", f"echo m4 1 > {inventory}")
    site.sudo("m2", "head --bytes=9700k /dev/zero > /srv/small/large")
    site.write_runs(stuck=QUICK | {"image": "registry.trainyard.internal/nothing:1", "wait": "submitted"})
    site.attempt(*UP)
    wanted = {"GpuLost", "RunStuck", "VolumeFilling"}
    eventually(
        lambda: wanted <= {each["metric"]["alertname"] for each in metric(site, 'ALERTS{alertstate="firing"}')}, 180
    )
    found = site.doctor()
    assert found["alerts", "GpuLost"]["message"] == "gpu3 has lost 1 of its GPUs."
    assert ("driver", "gpu3") in found
    assert len(metric(site, "node_memory_MemTotal_bytes")) == 4
    assert len(metric(site, 'trainyard_gpu_memory_bytes{model="Simulated GPU"}')) == 5
    assert float(metric(site, 'trainyard_run_metric{run="steady",name="step"}')[0]["value"][1]) > 0
    site.sudo("m4", f"echo m4 2 > {inventory}")
    site.write_runs(stuck=None)


def test_certificates_are_renewed_and_snapshots_taken(site: Metal) -> None:
    served = "echo | openssl s_client -connect 127.0.0.1:6443 2> /dev/null | openssl x509 -noout -serial"
    before = site.sudo("m1", served), (site.root / ".trainyard/kubeconfig").read_text()
    site.cluster(certificates={"generation": 1}, etcd={"snapshot_every": "15s", "keep": 2})
    with site.unnoticed():
        assert "Hosts to prepare: head\n" in site.up()
    eventually(lambda: site.sudo("m1", served) != before[0])
    assert (site.root / ".trainyard/kubeconfig").read_text() != before[1]
    first = eventually(lambda: site.sudo("m1", "ls /var/lib/trainyard/snapshots || true").split())[0]
    eventually(lambda: first not in site.sudo("m1", "ls /var/lib/trainyard/snapshots"))
    assert len(site.sudo("m1", "ls /var/lib/trainyard/snapshots").split()) == 2


def test_a_lost_control_host_comes_back_from_a_snapshot(site: Metal) -> None:
    site.run("sh", "-c", "kubectl create configmap kept --dry-run=client -o yaml | kubectl apply -f -")
    site.sudo("m1", "systemctl stop trainyard-snapshot.timer; systemctl start trainyard-snapshot")
    folder = site.lab.folder / "hosts/m1/root/var/lib/trainyard/snapshots"
    snapshot = max(folder.glob("*.zst"))
    shutil.copy(snapshot, site.root)
    with site.unnoticed():
        site.reinstall("m1")
        site.cluster(etcd=None)
        assert "set `restore` under" in site.fails(*UP, "--refresh")
        folder.mkdir(parents=True)
        shutil.copy(site.root / snapshot.name, folder)
        site.cluster(etcd={"restore": snapshot.name})
        site.run("pulumi", "up", "--yes", "--refresh")
    site.kubectl("get", "configmap", "kept")
    site.write_runs(restored=QUICK)
    site.up()


def test_an_upgrade_goes_host_by_host_and_waits_for_busy_ones(site: Metal) -> None:
    site.cluster(kubernetes="1.34")
    with site.unnoticed():
        assert "gpu1 is left for the next `up`. It waits until it is idle: it is training steady" in site.fails(*UP)
    assert versions(site) == {"head": "v1.34", "gpu3": "v1.34", "gpu1": "v1.33", "gpu2": "v1.33"}
    assert not any(node["spec"].get("unschedulable") for node in site.nodes().values())
    assert "needs it idle" in site.fails("ansible-playbook", "site.yml", "-e", "stack=site", "--limit", "gpu1")

    site.cluster(wait_for_idle=None)
    with site.start(*UP) as up:
        assert any("waiting for gpu1: it is training steady" in line for line in up.stdout or [])
        site.run("trainyard", "stop", "steady", "-s", "site")
        said, _ = up.communicate(timeout=900)
    assert up.returncode == 0, said
    assert set(versions(site).values()) == {"v1.34"}
    site.run("kubectl", "rollout", "status", "-n", "kube-system", "daemonset/kube-proxy", "--timeout=120s")
    site.cluster(kubernetes="1.33")
    assert "cannot go back from 1.34 to 1.33" in site.fails("pulumi", "preview")
    site.cluster(kubernetes="1.34")


def test_an_all_reduce_names_the_slow_host(site: Metal) -> None:
    drop = "udp dport 8472 limit rate over 2 mbytes/second drop"
    site.sudo(
        "m3",
        f"nft 'table ip slow {{ chain in {{ type filter hook input priority -9; {drop}; }}; }}'",
    )
    found = site.doctor("--all-reduce")
    site.sudo("m3", "nft delete table ip slow")
    levels = {host: each["level"] for (check, host), each in found.items() if check == "all-reduce"}
    assert levels == {"gpu1": "note", "gpu2": "problem", "gpu3": "note", "site": "note"}
    assert "by Gloo over TCP" in found["all-reduce", "gpu1"]["message"]
    assert "trainyard-doctor" not in site.run("kubectl", "get", "runs")
    site.run("trainyard", "rerun", "steady", "-s", "site")


def test_a_dead_host_blocks_no_other_and_comes_back_by_itself(site: Metal) -> None:
    with site.unnoticed():
        site.cut_power("m4")
        site.cluster(mirrors=site.mirrors() | {"registry": f"http://{site.lab.gateway}:1"})
        site.write_runs(meanwhile=QUICK | {"pod": on("gpu1")})
        assert set(site.planned().values()) <= {"same", "update", "create"}
        assert "gpu3 is left for the next `up`" in site.fails(*UP)
    assert site.runs("site")["meanwhile"]["state"] == "Succeeded"
    assert "io.containerd.kata.v2" in site.sudo(
        "m2", "cat /etc/containerd/certs.d/_default/hosts.toml; containerd config dump"
    )
    eventually(lambda: "gpu3" not in site.ready())
    site.switch_on()
    eventually(lambda: "gpu3" in site.ready())
    assert "Hosts to prepare: gpu3\n" in site.run("pulumi", "preview")


def test_a_dead_host_is_removed(site: Metal) -> None:
    site.cut_power("m4")
    site.hosts(gpu3=None)
    with site.unnoticed():
        assert "gpu3 was removed without being reset" in site.up()
    assert site.lab.host_address("m4") not in site.sudo("m2", "nft list table inet trainyard")
    assert sorted(site.nodes()) == ["gpu1", "gpu2", "head"]


def test_lost_state_resets_nothing(site: Metal) -> None:
    before = [site.sudo(name, SERVICES) for name in ("m1", "m2")]
    with site.unnoticed():
        site.run("pulumi", "stack", "rm", "--yes", "--force", "--preserve-config", "site")
        site.run("pulumi", "stack", "init", "site")
        site.up()
    assert [site.sudo(name, SERVICES) for name in ("m1", "m2")] == before


def test_a_host_that_trains_is_removed_only_with_consent(site: Metal) -> None:
    site.declare("volumes", "site", data=None)
    site.hosts(gpu1=site.at("m2", gpus=2), spare={"address": str(site.lab.address(99)), "gpus": 2, "maintenance": True})
    site.hosts(**{"gpu[1:2]": None})
    with site.unnoticed():
        for command in (("pulumi", "preview"), UP):
            assert "gpu2 is training steady" in site.fails(*command)
    site.cluster(interrupt=["gpu2"])
    site.attempt(*UP)
    assert sorted(site.nodes()) == ["gpu1", "head"]
    assert ((run := site.runs("site")["steady"])["state"], run["restarts"], "retry" in run) == ("Pending", 1, False)
    assert site.sudo("m3", "systemctl is-active kubelet trainyard-firewall || true").split() == ["inactive"] * 2
