"""A lab in a virtual machine with Debian's own kernel, systemd and cgroup v2, whatever this machine has.

The kubelet runs a pod by itself here: on an emulated processor, the API server misses kubeadm's deadline.
"""

import shutil
import subprocess
from pathlib import Path

from tests.lab import machine
from tests.workspace import Workspace
from trainyard.artifacts import catalog
from trainyard.artifacts.debian import DebianRoot
from trainyard.artifacts.recipe import cache_folder, ensure_built
from trainyard.lab.record import labs_folder
from trainyard.lab.teardown import stop
from trainyard.spec.cluster import Sources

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
export HOME=/root TRAINYARD_CACHE="{cache}" TRAINYARD_LABS="{labs}"
trainyard lab up
ssh -F .trainyard/ssh_config node1 sudo bash -s < run-pod
trainyard lab down
echo "left: $(find /sys/fs/cgroup -name 'trainyard-*' | wc -l) $(grep -c "{labs}" /proc/mounts)"
"""
RUN_POD = """
timeout 600 systemctl start containerd
image=$(ctr --namespace=k8s.io images list --quiet | grep kube-proxy)
mkdir /run/pods /run/result
cat > /run/pods/limited.yaml <<END
apiVersion: v1
kind: Pod
metadata: {name: limited}
spec:
  hostNetwork: true
  volumes: [{name: result, hostPath: {path: /run/result}}]
  containers:
    - name: limited
      image: $image
      command: [sh, -c, cat /sys/fs/cgroup/memory.max > /result/limit; sleep 600]
      resources: {limits: {memory: 64Mi}}
      volumeMounts: [{name: result, mountPath: /result}]
END
systemd-run kubelet --pod-manifest-path=/run/pods --cgroup-driver=systemd --eviction-hard= --enable-server=false
timeout 600 sh -c 'until [ -s /run/result/limit ]; do sleep 2; done' || journalctl --lines=40 --no-pager
echo "limit: $(cat /run/result/limit)"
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
    # The guest has no network and is slow, so its host is prepared here, and only switched on there.
    project.declare("hosts", node2=None)
    project.declare("volumes", data=None)
    project.declare("runs", digits=None)
    project.run("trainyard", "lab", "up")
    project.run("ansible-playbook", "site.yml", "--tags", "mirrors,packages,kernel,containerd,kubelet")
    project.ssh("node1", "sudo systemctl stop containerd")
    stop(lab := machine.lab_of(project))
    project.write("run-pod", RUN_POD)

    root = ensure_built(GUEST, Sources(), print) / "root"
    folders = [project.root, lab.folder, catalog.LAB_ROOT.folder, catalog.SIMULATED_NVML.folder]
    (tmp_path / "upper").mkdir()
    (tmp_path / "upper/demo").write_text(SCRIPT.format(project=project.root, cache=cache_folder(), labs=labs_folder()))
    make_disk = ["unshare", "--mount", "sh", "-ec", MAKE_DISK, "-", root, *folders]
    subprocess.run(make_disk, cwd=tmp_path, check=True, timeout=900)

    boot = 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.run="/bin/bash /demo"'
    boot += " systemd.mask=systemd-tmpfiles-setup.service"  # it would empty /tmp, where the project may lie
    has_kvm = Path("/dev/kvm").exists() and {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    processor = ("-accel", "kvm", "-cpu", "host") if has_kvm else ("-accel", "tcg", "-cpu", "Westmere")
    qemu = [
        *("qemu-system-x86_64", *processor, "-smp", "2", "-m", "4G"),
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
    assert f"limit: {64 * 2**20}" in console, console[-8000:]
    assert "left: 0 0" in console, console[-4000:]
