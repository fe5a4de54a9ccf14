"""Chooses the scenarios of `scripts/test --changed`, prints their names, and says which it has left out.

The choice depends on the commit alone: on the files that its recent history changed, and on the number of commits.
"""

import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

MINUTES = 8
"""What is left of CI's time after `scripts/test` on a machine with cold caches."""
RECENT_HOURS = 6


@dataclass(frozen=True)
class Scenario:
    minutes: int | None
    """With its own builds, on two cores. A scenario that has not been timed is never chosen."""
    paths: str
    """Words in the paths that it covers and `scripts/test` does not. Its own tests always count."""
    opening: tuple[int, int] | None = None
    """How many of its first tests run in its place if the whole does not fit, and their minutes."""


_RANKS = "pod/ranks frameworks/rendezvous spec/frameworks jobs/frameworks"
_ALONE = "start_alone frameworks/operator_job spec/frameworks jobs/frameworks"
SCENARIOS = {
    "alerts": Scenario(3, "roles/monitoring usage/metrics"),
    "angel": Scenario(48, "spark yarn angel"),
    "ansible": Scenario(13, "site.yml ansible.cfg playbooks/plugins hosts/inventory", opening=(3, 7)),
    "builder": Scenario(17, "build/build build/remote_build"),
    "cgroup2": Scenario(9, "client/lab/host roles/kubelet roles/containerd"),
    "day2": Scenario(
        50, "hosts/update client/doctor roles/etcd roles/monitoring roles/control_plane roles/kubelet", opening=(1, 5)
    ),
    "dev": Scenario(16, "/dev/ cli/dev dev-tools"),
    "disks": Scenario(16, "roles/reserves kubelet-limits", opening=(1, 8)),
    "existing": Scenario(3, "addon_existing provider/claim build/registry addons/selection"),
    "faults": Scenario(9, "controller/reconcile"),
    "federated": Scenario(25, "federat coordinator lab/link"),
    "gpu": Scenario(13, "nvidia device_plugin device-plugin simulated"),
    "guarded": Scenario(None, "hosts/ssh firewall nft_table proxy data_root"),
    "ha": Scenario(36, "roles/api_address roles/replicas roles/node roles/etcd roles/handover hosts/update"),
    "health": Scenario(9, "health repair host_faults lab/reboots simulated"),
    "hosts": Scenario(18, "project/init hosts/ssh hosts/events roles/preflight update/refusals", opening=(6, 6)),
    "jax": Scenario(9, f"jax {_ALONE}"),
    "kernel": Scenario(40, "roles/kernel roles/swap roles/time roles/mounts/files/mount-volume"),
    "killed": Scenario(13, "client/provider system/orphans trainyard_settings lab/startup", opening=(5, 5)),
    "lab": Scenario(3, "client/lab"),
    "launchers/groups": Scenario(
        21, "pod/supervisor supervisor/group trainyard_hooks spec/derive/launch", opening=(4, 6)
    ),
    "launchers/hugging_face": Scenario(9, "pod/supervisor trainyard_hooks images/pytorch"),
    "launchers/ordinary_runs": Scenario(8, "pod/supervisor spec/derive"),
    "launchers/requirements": Scenario(9, "pod/supervisor requirements_image with_requirements derive/requirements"),
    "libai": Scenario(20, "libai oneflow"),
    "manual": Scenario(23, "project/init project/scaffold cli/init"),
    "mindspore": Scenario(15, f"mindspore pangu {_RANKS}"),
    "neighbours": Scenario(8, "cluster_ports pod_filter encrypt shares fencing moving supervisor/record try_job"),
    "npu": Scenario(7, "ascend"),
    "offline": Scenario(10, "bundle roles/mirrors roles/packages"),
    "oneflow": Scenario(9, f"oneflow {_RANKS}"),
    "outside_builder": Scenario(6, "build/build build/remote_build"),
    "paddle": Scenario(12, f"paddle {_RANKS}"),
    "program": Scenario(16, "trainyard/resources/ provider/addon provider/volume provider/manifests client/charts"),
    "proxy": Scenario(3, "proxy_login roles/proxy build/proxy"),
    "queues": Scenario(30, "team kueue controller/queue pod_filter"),
    "ray": Scenario(None, "_ray ray_ /ray pod/ranks/rendezvous runs/token"),
    "rdma": Scenario(8, "rdma fabric"),
    "registries": Scenario(1, "build/registry build/outside_registry"),
    "releases": Scenario(None, "build/official build/releases build/golang"),
    "runs/frameworks": Scenario(20, "client/runs runs/frameworks runs/render doctor/all_reduce", opening=(3, 6)),
    "runs/gpu_runs": Scenario(8, "client/runs runs/cuda supervisor/gpu_use"),
    "runs/importing": Scenario(8, "client/runs runs/importing"),
    "runs/life": Scenario(20, "client/runs controller/reconcile pod/supervisor runs/submission"),
    "runs/observing": Scenario(9, "client/runs client/observe controller/store"),
    "runs/one_off": Scenario(6, "client/runs one_off cli/run runs/saving"),
    "runs/shipping": Scenario(12, "client/runs code_upload derive/code run_images jobs/pipeline"),
    "runs/why": Scenario(8, "client/runs common/diagnose observe/why"),
    "stock": Scenario(9, "roles/containerd roles/ufw roles/reset roles/time roles/packages trainyard_facts"),
    "ssh": Scenario(2, "hosts/ssh platform/ssh project/init"),
    "storage/a_kinds": Scenario(None, "volume roles/mounts roles/nfs roles/hdfs roles/moosefs hosts/storage"),
    "storage/b_clients": Scenario(11, "volume roles/mounts/files/mount-volume"),
    "storage/c_data": Scenario(None, "volume client/volumes pod/volumes/transfer pod/volumes/fill"),
    "storage/d_sharding": Scenario(None, "volume shard volumes/samples volumes/splitting volumes/copies"),
    "storage/e_trouble": Scenario(None, "volume watch_volumes diagnose/volumes"),
    "storage/f_keeping": Scenario(58, "volume update/volumes provider/volume"),
    "tensorflow": Scenario(9, f"tensorflow {_ALONE}"),
    "trainer": Scenario(13, "/trainer addons/managers"),
    "upgrade": Scenario(6, "trainyard/resources/ client/provider project/setup cli/main playbooks/roles"),
    "versions": Scenario(49, "images/kubernetes platform/versions roles/control_plane roles/kubelet"),
    "xgboost": Scenario(5, f"xgboost {_ALONE}"),
}
"""All but `rounds` and `spine`, which `scripts/test` always runs. Each module of a folder can run alone."""


def _git(checkout, *words):
    return subprocess.check_output(["git", *words], cwd=checkout, text=True, timeout=60)


def recent_changes(checkout):
    """Returns the files of the commits that were written in the hours before HEAD, and the number of all commits."""
    commits = [line.split() for line in _git(checkout, "log", "--format=%H %at").splitlines()]
    recent = [name for name, time in commits if int(commits[0][1]) - int(time) <= RECENT_HOURS * 3600]
    return set(_git(checkout, "show", "--name-only", "--format=", *recent).splitlines()) - {""}, len(commits)


def module_of(name):
    folder, slash, last = name.rpartition("/")
    return f"tests/lab/{folder}{slash}test_{last}.py"


def _changes_for(name, files, scenarios):
    words = scenarios[name].paths.split()
    covered = (file for file in files if not file.startswith(("docs/", "tests/")) and any(w in file for w in words))
    folder = name.rpartition("/")[0]
    helpers = (file for file in files if folder and file.startswith(f"tests/lab/{folder}/") and "/test_" not in file)
    return len([*covered, *helpers]) + (module_of(name) in files)


def choose(files, turn, scenarios=SCENARIOS):
    """Returns the scenarios that fit: first those with the most changed files, and then the next in turn.

    An opening is named as `NAME:TESTS`.
    """
    timed = [name for name, each in scenarios.items() if each.minutes]
    in_turn = timed[turn % len(timed) :] + timed[: turn % len(timed)]
    chosen, left = [], MINUTES
    for name in sorted(in_turn, key=lambda name: -_changes_for(name, files, scenarios)):
        whole, (tests, minutes) = scenarios[name].minutes, scenarios[name].opening or (0, math.inf)
        if whole <= left:
            chosen.append(name)
            left -= whole
        elif minutes <= left:
            chosen.append(f"{name}:{tests}")
            left -= minutes
    return chosen


def main():
    checkout = Path(__file__).resolve().parents[2]
    # A copy with no history has no changes, and gets the first turn.
    files, turn = recent_changes(checkout) if (checkout / ".git").exists() else (set(), 0)
    chosen = choose(files, turn)
    left_out = [name for name in SCENARIOS if name not in chosen]  # also those of which only the opening runs
    affected = [name for name in left_out if _changes_for(name, files, SCENARIOS)]
    print(f"Chosen: {' '.join(chosen)}", file=sys.stderr)
    print(f"Left out, though the changes can affect them: {' '.join(affected) or 'none'}", file=sys.stderr)
    print(f"Left out: {' '.join(name for name in left_out if name not in affected) or 'none'}", file=sys.stderr)
    print(*chosen, sep="\n")


if __name__ == "__main__":
    main()
