"""All that the roles need to know of a host, in one round trip."""

import grp
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

DOCUMENTATION = """
module: trainyard_facts
short_description: Read what trainyard's roles need to know of a host
description: Sets the fact C(found), and returns C(settings_in_effect). Changes nothing.
author: trainyard
options:
  address:
    description: The host's declared address. The action plugin supplies it.
    type: str
  snapshot:
    description: The file to restore etcd from, if any. The action plugin supplies it.
    type: str
"""

STATE = Path("/var/lib/trainyard")
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
MODULES = Path("/lib/modules", platform.release(), "kernel/fs")
STOCK_SOURCES = ["/etc/apt/sources.list", *(f"/etc/apt/sources.list.d/{name}.sources" for name in ("debian", "ubuntu"))]
TIME_SERVICES = ("chrony", "systemd-timesyncd", "ntpsec", "ntp", "openntpd", "ntpd-rs")
KERNEL_FEATURES: dict[str, Callable[[], bool]] = {
    "overlay": lambda: "overlay" in read("/proc/filesystems").split(),
    "fuse": lambda: "fuse" in read("/proc/filesystems").split(),
    "br_netfilter": lambda: Path("/proc/sys/net/bridge").is_dir(),
}


# It runs on any host, to say which system that has, and so also on a Python before 3.10.
def read(path: "str | Path") -> str:
    return Path(path).read_text(errors="replace") if Path(path).is_file() else ""


def rows(path: str) -> list[list[str]]:
    return [line.split() for line in read(path).splitlines() if line.strip()]


def system() -> dict[str, str]:
    release = dict(line.split("=", 1) for line in read("/etc/os-release").splitlines() if "=" in line)
    return {key.lower(): release.get(key, "").strip('"') for key in ("ID", "VERSION_ID", "VERSION_CODENAME")}


def printed(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stdout


def packages() -> list[str]:
    listing = printed("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n")
    return [line.split()[1] for line in listing.splitlines() if line.startswith("installed ")]


def has_name_server() -> bool:
    # Under systemd-resolved, the kubelet gives pods the first of these files.
    resolver = rows("/run/systemd/resolve/resolv.conf") or rows("/etc/resolv.conf")
    return any(row[0] == "nameserver" for row in resolver)


def interface(address: str) -> dict[str, str]:
    """The one with the declared address."""
    for link in json.loads(printed("ip", "-json", "-4", "address") or "[]"):
        for each in link["addr_info"]:
            if each["local"] == address:
                return {"name": link["ifname"], "subnet": f"{each['local']}/{each['prefixlen']}"}
    return {}


def cluster(snapshot: Path) -> dict[str, object]:
    authority = read("/etc/kubernetes/pki/ca.crt").strip()
    certificate = "/etc/kubernetes/pki/apiserver.crt"
    names = read(certificate) and printed("openssl", "x509", "-noout", "-ext", "subjectAltName", "-in", certificate)
    servers = {name: re.search(r"server: (\S+)", read(f"/etc/kubernetes/{name}.conf")) for name in ("admin", "kubelet")}
    return {
        "is_node": Path("/etc/kubernetes/kubelet.conf").exists(),
        "is_control_plane": Path("/etc/kubernetes/trainyard-initialised").exists(),
        "encrypts_secrets": "encryption-provider-config" in read("/etc/kubernetes/manifests/kube-apiserver.yaml")
        and not Path("/etc/kubernetes/trainyard-encrypting").exists(),
        "authority": authority and hashlib.sha256(authority.encode()).hexdigest(),
        "api_addresses": re.findall(r"IP Address:([\d.]+)", names),
        "servers": {name: match[1] for name, match in servers.items() if match},
        "settled": json.loads(read("/etc/trainyard/settled.json") or '{"kubernetes": "1.34", "nvidia": {}}'),
        "has_snapshot": snapshot.is_file(),
        "restore_is_due": bool(snapshot.name) and snapshot.name not in read("/etc/trainyard/secrets/restored").split(),
    }


def containerd() -> dict[str, object]:
    """Where trainyard's containerd is. It has the usual names, unless another runtime was on the host first."""
    is_ours = "trainyard" in read("/etc/systemd/system/containerd.service")
    others = ["/usr/bin/containerd", "/usr/bin/dockerd", "/usr/local/bin/dockerd", "/usr/bin/crio"]
    if not is_ours and not Path("/etc/trainyard/identity.json").exists():
        others.append("/usr/local/bin/containerd")
    has_other = any(Path(path).exists() for path in others)
    is_beside = Path("/etc/trainyard/containerd").is_dir() or (has_other and not is_ours)
    name = "trainyard/containerd" if is_beside else "containerd"
    return {
        "is_beside_another": is_beside,
        "serves_another": has_other and not is_beside,
        "unit": name.replace("/", "-"),
        "programs": "/usr/local/lib/trainyard/containerd" if is_beside else "/usr/local/bin",
        "settings": f"/etc/{name}",
        "root": f"/var/lib/{name}",
        "state": f"/run/{name}",
        "socket": f"/run/{name}/containerd.sock",
    }


def file_state(path: str) -> "list[object] | None":
    try:
        found = Path(path).stat()
        content = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return [content, found.st_mode & 0o7777, grp.getgrgid(found.st_gid).gr_name]
    except (OSError, KeyError):
        return None


def settings_in_effect() -> list[str]:
    """Returns the digests of those tasks of `trainyard_settings` whose files and units are still as they left them."""
    records = [
        json.loads(read(file))
        for file in (STATE / "settings").glob("*.json")
        if file.stat().st_size and not (STATE / "pending" / file.stem).exists()  # a power cut can leave it empty
    ]
    units = sorted({unit for record in records for unit in record["units"]})
    shown = printed("systemctl", "show", "--property=UnitFileState,ActiveState", "--", *units) if units else ""
    states = dict(zip(units, (set(each.split()) for each in shown.split("\n\n"))))  # noqa: B905 (Python 3.9)
    return [
        record["digest"]
        for record in records
        if all(file_state(path) == state for path, state in record["files"].items())
        and all(states.get(unit, set()) >= set(wanted) for unit, wanted in record["units"].items())
    ]


def outcome(given: dict[str, Any], only_checks: bool) -> dict[str, object]:
    installed, runtime = packages(), containerd()
    found = {
        "system": system(),
        "architecture": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "mebibytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20,
        "has_systemd": Path("/run/systemd/system").is_dir(),
        "is_container": Path("/run/systemd/container").exists(),
        "has_default_route": any(row[1] == "00000000" for row in rows("/proc/net/route")),
        "has_name_server": has_name_server(),
        "packages": " ".join(installed),  # Ansible copies every value of the facts for every task
        "stock_sources": [path for path in STOCK_SOURCES if Path(path).exists()],
        "interface": interface(given["address"]),
        "ssh_ports": re.findall(r"(?m)^port (\d+)", printed("sshd", "-T")),
        "options": [file.stem for file in (STATE / "options").glob("*.json")],
        "missing_modules": [name for name, is_present in KERNEL_FEATURES.items() if not is_present()],
        "kernel_has": {
            name: name in read("/proc/filesystems").split() or (MODULES / name).is_dir() for name in ("nfs", "ceph")
        },
        "swap_is_on": len(rows("/proc/swaps")) > 1,
        "swap_in_fstab": any(row[2:3] == ["swap"] and row[0][0] != "#" for row in rows("/etc/fstab")),
        "identity": json.loads(read("/etc/trainyard/identity.json") or "{}"),
        "grants_sudo": Path("/etc/sudoers.d/trainyard").exists(),
        "time_service": next((name for name in TIME_SERVICES if name in installed), ""),
        "has_runc": bool(shutil.which("runc")),
        "containerd": runtime,
        "archives": {file.stem: read(file).strip() for file in (STATE / "archives").glob("*.installed")},
        "has_registry_mirror": "trainyard" in read(f"{runtime['settings']}/certs.d/_default/hosts.toml"),
        "has_nvidia_driver": (LIBRARIES / "libnvidia-ml.so.1").exists(),
        "has_nvidia_toolkit": Path("/usr/local/lib/trainyard/nvidia/nvidia-ctk").exists(),
        "gpus_are_simulated": (LIBRARIES / "simulated-gpus").exists(),
        "has_ascend_driver": Path("/usr/local/Ascend/driver/version.info").exists(),
        "has_ascend_runtime": Path("/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime").exists(),
        "has_ofed": bool(shutil.which("ofed_info")),
        **cluster(Path(given["snapshot"])),
    }
    config = read(f"{runtime['settings']}/config.toml")
    return {"ansible_facts": {"found": found}, "containerd_config": config, "settings_in_effect": settings_in_effect()}
