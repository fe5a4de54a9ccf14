"""A virtual machine with Debian's own kernel, for what this machine's kernel may lack."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trainyard.client.build.debian import DebianRoot
from trainyard.client.build.recipe import ensure_built
from trainyard.spec.platform.cluster import Sources

# With a thread for each processor, QEMU 7.2 can hang at boot on a busy machine.
_EMULATED = ("-accel", "tcg,thread=single", "-cpu", "Westmere")
# In a mount namespace of its own: the guest's root, with the given folders where this machine has them.
_MAKE_DISK = """
root=$1; shift
mkdir -p work merged
mount -t overlay -o "lowerdir=$root,upperdir=upper,workdir=work" overlay merged
for folder in "$@"; do mkdir -p "merged$folder" && mount --bind "$folder" "merged$folder"; done
mkfs.ext4 -q -d merged disk 30G
"""


def _plug_into(switch: Path) -> None:
    """Makes the tap `guest` on a lab's bridge."""
    plug = "ip link delete guest 2> /dev/null; ip tuntap add guest mode tap && ip link set guest master bridge up"
    subprocess.run(["nsenter", f"--net={switch}", "sh", "-c", plug], check=True, timeout=30)


def run_guest(
    system: DebianRoot, work: Path, boot: str, folders: Sequence[Path] = (), network: Path | None = None
) -> str:
    """Runs a guest until it powers itself off, and returns its console."""
    with started_guest(system, work, boot, folders, network, on_reboot="shutdown") as qemu:
        assert qemu.wait(timeout=2400) == 0
    return (work / "console").read_text(errors="replace")


@contextmanager
def started_guest(
    system: DebianRoot,
    work: Path,
    boot: str,
    folders: Sequence[Path] = (),
    network: Path | None = None,
    on_reboot: str = "reset",
) -> Iterator["subprocess.Popen[bytes]"]:
    """Its files are those of `system` and of `work`/upper. With `network`, it is on the bridge of that namespace."""
    if not shutil.which("qemu-system-x86_64"):
        install = "apt-get update -qq && apt-get install -qq --no-install-recommends qemu-system-x86 e2fsprogs"
        subprocess.run(["sh", "-c", install], check=True, timeout=900)
    root = ensure_built(system, Sources(), print) / "root"
    subprocess.run(
        ["unshare", "--mount", "sh", "-ec", _MAKE_DISK, "-", root, *folders], cwd=work, check=True, timeout=900
    )
    has_kvm = Path("/dev/kvm").exists() and {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    processor = ("-accel", "kvm", "-cpu", "host") if has_kvm else _EMULATED
    qemu = [
        *(["nsenter", f"--net={network}"] if network else []),
        *("qemu-system-x86_64", *processor, "-smp", "2", "-m", "4G"),
        *("-nic", "tap,ifname=guest,script=no,downscript=no,model=virtio-net-pci" if network else "none"),
        *("-display", "none", "-action", f"reboot={on_reboot}", "-serial", "file:console"),
        *("-drive", "file=disk,format=raw,if=virtio,cache=unsafe"),
        *("-append", f"root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off {boot}"),
        *("-kernel", str(next(root.glob("boot/vmlinuz-*"))), "-initrd", str(next(root.glob("boot/initrd.img-*")))),
    ]
    if network:
        _plug_into(network)
    with subprocess.Popen(qemu, cwd=work) as process:
        try:
            yield process
        finally:
            process.kill()
            (work / "disk").unlink()
