"""The kernel modules that Kubernetes needs. Lab hosts share this machine's kernel, and cannot load any."""

from pathlib import Path

from trainyard.client.system.commands import run
from trainyard.client.system.progress import Report
from trainyard.common.errors import TrainyardError


def load_modules(report: Report) -> None:
    """Loads the missing modules. Raises instead if loading br_netfilter would affect this machine's own bridges."""
    file_systems = Path("/proc/filesystems").read_text().split()
    present = {
        "overlay": "overlay" in file_systems,
        "fuse": "fuse" in file_systems,
        "br_netfilter": Path("/proc/sys/net/bridge").is_dir(),
    }
    missing = [module for module, found in present.items() if not found]
    if "br_netfilter" in missing and run("ip", "link", "show", "type", "bridge").strip():
        raise TrainyardError(
            "The lab needs the kernel module br_netfilter. It would make this machine's firewall see the traffic "
            "on its own bridges too, so it is for you to load:\n  modprobe br_netfilter"
        )
    if missing:
        report(f"loading the kernel modules {', '.join(missing)}")
        run("modprobe", "--all", *missing)
