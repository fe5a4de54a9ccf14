"""A lab and a run in a virtual machine with Debian's own kernel, systemd and cgroup v2, whatever this machine has."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.workspace import Workspace
from trainyard.artifacts import catalog
from trainyard.artifacts.debian import DebianRoot
from trainyard.artifacts.recipe import cache_folder, ensure_built
from trainyard.spec.cluster import Mirrors
from trainyard.spec.stack import load_stack
from trainyard.workspace.building import recipes_of

GUEST = DebianRoot(
    "guest-root",
    (
        *("linux-image-cloud-amd64", "systemd", "systemd-sysv", "udev", "dbus", "kmod", "procps", "python3"),
        *("ca-certificates", "iproute2", "nftables", "openssh-client", "runc"),
    ),
)
SCRIPT = """
exec > /dev/ttyS0 2>&1
trap 'systemctl poweroff --force --force' EXIT
echo "cgroup: $(stat --file-system --format=%T /sys/fs/cgroup)"
cd "{project}" && . .venv/bin/activate
export HOME=/root TRAINYARD_CACHE="{cache}"
pulumi stack select lab && pulumi up --yes --skip-preview --non-interactive --color=never
echo "facts: $(trainyard status --json | tr -d '\\n')"
trainyard lab down
echo "left: $(find /sys/fs/cgroup -name 'trainyard-*' | wc -l) $(grep -c trainyard/labs /proc/mounts)"
"""
# In a mount namespace of its own: the guest's root, with the given folders where this machine has them.
MAKE_DISK = """
root=$1; shift
mkdir -p work merged
mount -t overlay -o "lowerdir=$root,upperdir=upper,workdir=work" overlay merged
for folder in "$@"; do mkdir -p "merged$folder" && mount --bind "$folder" "merged$folder"; done
mkfs.ext4 -q -d merged disk 30G
"""


def test_a_lab_under_cgroup_v2(project: Workspace, tmp_path: Path) -> None:
    if not shutil.which("qemu-system-x86_64"):
        install = "apt-get update -qq && apt-get install -qq --no-install-recommends qemu-system-x86 e2fsprogs"
        subprocess.run(["sh", "-c", install], check=True, timeout=900)
    # One host and a run that computes nothing, since the guest's processor may be emulated.
    project.declare("hosts", node2=None)
    project.declare("volumes", data={"kind": "moosefs", "master": "node1"})
    report = 'echo "trainyard-result {\\"limit\\": $(cat /sys/fs/cgroup/memory.max)}" | tee "$TRAINYARD_OUTPUT/result"'
    run = {"image": "debian", "command": report, "gpus": 1, "memory": "64Mi", "output": "data", "wait": "finished"}
    project.declare("runs", digits=None, limited=run)
    # The guest has no network, so the packages that its lab installs must be in the mirror's cache.
    project.run("trainyard", "lab", "up")
    project.run("ansible-playbook", "site.yml", "--tags", "mirrors,packages")
    project.run("trainyard", "lab", "down")

    root = ensure_built(GUEST, Mirrors(), print) / "root"
    recipes = [*catalog.TOOLS, catalog.DEBIAN, *recipes_of(load_stack(project.stack_file()))]
    folders = {project.root, cache_folder() / "apt", *(ensure_built(each, Mirrors(), print) for each in recipes)}
    (tmp_path / "upper").mkdir()
    (tmp_path / "upper/demo").write_text(SCRIPT.format(project=project.root, cache=cache_folder()))
    make_disk = ["unshare", "--mount", "sh", "-ec", MAKE_DISK, "-", root, *folders]
    subprocess.run(make_disk, cwd=tmp_path, check=True, timeout=900)

    boot = 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.run="/bin/bash /demo"'
    boot += " systemd.mask=systemd-tmpfiles-setup.service"  # it would empty /tmp, where the project may lie
    has_kvm = Path("/dev/kvm").exists() and {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    processor = ("-accel", "kvm", "-cpu", "host") if has_kvm else ("-accel", "tcg", "-cpu", "Westmere")
    qemu = [
        *("qemu-system-x86_64", *processor, "-smp", "2", "-m", "8G"),
        *("-nic", "none", "-display", "none", "-no-reboot", "-serial", "file:console"),
        *("-drive", "file=disk,format=raw,if=virtio,cache=unsafe", "-append", boot),
        *("-kernel", str(next(root.glob("boot/vmlinuz-*"))), "-initrd", str(next(root.glob("boot/initrd.img-*")))),
    ]
    try:
        subprocess.run(qemu, cwd=tmp_path, check=True, timeout=2400)
    finally:
        (tmp_path / "disk").unlink()

    console = (tmp_path / "console").read_text(errors="replace")
    assert "cgroup: cgroup2fs" in console, console[-4000:]
    assert '"Succeeded"' in console, console[-8000:]
    status = json.loads(console.rpartition("facts: ")[2].splitlines()[0])
    assert status["runs"]["limited"]["results"] == {"limit": 64 * 2**20}
    assert "left: 0 0" in console
