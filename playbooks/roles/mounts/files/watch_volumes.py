"""Watches this host's volumes. It offers pods only those that are sound, mounts lost ones again, and tells the cluster.

With --check it only says whether each shared file system is there.
"""

import errno
import json
import os
import select
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

LINKS = Path("/run/trainyard-volumes")
KUBECONFIG = Path("/etc/kubernetes/kubelet.conf")
ANNOTATION = "trainyard.internal/volumes"
LOOK_SECONDS = 3
SILENT_SECONDS = 20
LOCAL_KINDS = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def mount_table() -> "dict[str, str]":
    """Each place's kind of file system. Reading it touches no server."""
    rows = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return {place: kind for _, place, kind, *_ in rows if kind != "autofs"}


def is_shared(path: str, table: "dict[str, str]") -> bool:
    return (
        table[max((place for place in table if f"{path}/".startswith(f"{place.rstrip('/')}/")), key=len)]
        not in LOCAL_KINDS
    )


class Volume:
    def __init__(self, settings: "dict[str, Any]") -> None:
        self.settings, self.name = settings, settings["name"]
        self.path = self.real_path = settings.get("link") or settings["files_folder"]
        self.answer, self.answered, self.was_mounted = "", time.monotonic(), False
        self.was_there = time.monotonic()
        threading.Thread(target=self._keep_asking, daemon=True).start()

    def _keep_asking(self) -> None:
        """In a thread, since the question hangs for as long as the server is away."""
        while True:
            try:
                room = os.statvfs(self.path)
                self.real_path = os.path.realpath(self.path)
                is_full = room.f_bavail * room.f_frsize < min(room.f_blocks * room.f_frsize / 100, 2**28)
                self.answer = "full" if is_full else ""
            except OSError as error:
                self.answer = {errno.ENOENT: "missing", errno.ESTALE: "stale", errno.ENOTCONN: "stale"}.get(
                    error.errno or 0, "silent"
                )
            self.answered = time.monotonic()
            time.sleep(LOOK_SECONDS)

    def state(self, table: "dict[str, str]") -> str:
        if self.settings.get("mount", "/") not in table or (
            self.settings.get("is_shared") and not is_shared(self.real_path, table)
        ):
            return "missing"
        return "silent" if time.monotonic() - self.answered > SILENT_SECONDS else self.answer

    def news(self, state: str) -> str:
        """Runs are failed for what the cluster is told, so a mount that is just being made is no news."""
        if state not in ("missing", "stale"):
            self.was_there = time.monotonic()
        return "" if state in ("missing", "stale") and time.monotonic() - self.was_there < SILENT_SECONDS else state

    def offer(self, is_sound: bool) -> None:
        link, files = LINKS / self.name, Path(self.settings["files_folder"])
        if "link" not in self.settings:  # its folder lies inside its mount
            return
        if not is_sound:
            link.unlink(missing_ok=True)
        elif not link.is_symlink():
            files.parent.mkdir(parents=True, exist_ok=True)
            files.unlink(missing_ok=True)
            files.symlink_to(link)
            link.symlink_to(self.path)

    def mend(self, state: str) -> None:
        """A service whose mount has gone or broken may not know of that."""
        if state not in ("missing", "stale"):
            self.was_mounted = True
        elif (
            self.was_mounted
            and "unit" in self.settings
            and (state == "stale" or self.settings["mount"] not in mount_table())
        ):
            self.was_mounted = False
            unit = self.settings["unit"]
            if subprocess.run(["systemctl", "--quiet", "is-active", unit]).returncode == 0:
                subprocess.run(["systemctl", "--no-block", "--job-mode=fail", "try-restart", unit])


def keep_telling(node: str, states: "dict[str, str]") -> None:
    told = None
    while True:
        text = json.dumps({name: state for name, state in states.items() if state})
        now = text, KUBECONFIG.exists() and KUBECONFIG.stat().st_mtime
        if now != told and now[1]:
            command = ["kubectl", f"--kubeconfig={KUBECONFIG}", "--request-timeout=10s", "patch", "node", node]
            change = json.dumps({"metadata": {"annotations": {ANNOTATION: None if text == "{}" else text}}})
            if subprocess.run([*command, f"--patch={change}"], capture_output=True).returncode == 0:
                told = now
            else:
                time.sleep(10)
        time.sleep(1)


def check(volumes: "list[dict[str, Any]]") -> None:
    for each in volumes:
        if each.get("is_shared") and not (
            Path(each["link"]).is_dir() and is_shared(os.path.realpath(each["link"]), mount_table())
        ):
            sys.exit(f"The volume {each['name']} is `shared`, but no shared file system has {each['link']} here.")


def main() -> None:
    settings = json.loads(Path("/etc/trainyard/volumes.json").read_text())
    if sys.argv[1:] == ["--check"]:
        return check(settings["volumes"])
    volumes = [Volume(each) for each in settings["volumes"]]
    states = {volume.name: "" for volume in volumes}
    threading.Thread(target=keep_telling, args=[settings["node"], states], daemon=True).start()
    with Path("/proc/self/mounts").open() as mounts:
        changes = select.poll()
        changes.register(mounts, select.POLLPRI)
        while True:
            table = mount_table()
            for volume in volumes:
                state = volume.state(table)
                states[volume.name] = volume.news(state)
                volume.offer(state in ("", "full"))
                volume.mend(state)
            changes.poll(LOOK_SECONDS * 1000)  # an unmount wakes it at once


if __name__ == "__main__":
    main()
