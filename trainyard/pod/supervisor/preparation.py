"""In the init container: puts the supervisor, the code and the run's folders in place."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from trainyard.pod.api import Preparation, kept_folder, output_folder
from trainyard.pod.supervisor.environment import folder_name, keeps_on_volume, try_facts
from trainyard.pod.supervisor.lock import with_lock
from trainyard.pod.supervisor.moving import take_over
from trainyard.pod.supervisor.syncing import write_through
from trainyard.pod.supervisor.unpacking import unpack
from trainyard.pod.volumes.written import (
    COPIED,
    LOGS,
    OUTPUT,
    RESULTS,
    SHARED,
    SHIPPED,
    files_below,
    is_link_to_kept,
    stamp,
    written_files,
)


class _MissingError(Exception):
    """Means that the declaration names a folder that does not exist."""


def prepare(orders: Preparation) -> int:
    """Puts the supervisor, the code and the run's folders in place, and returns the init container's exit status."""
    os.umask(0)  # the run's image may have any user
    own = Path(orders["folder"])
    try:
        if (own / "supervisor").is_dir() and not (own / "supervisor/trainyard").exists():
            _copy_self(own / "supervisor")
        for volume, folder, must_exist in orders.get("folders", []):
            _provide_folder(own / "volumes" / volume, folder, must_exist)
        if orders.get("code") and (own / "code").is_dir():  # otherwise the controller has put it on the volume
            _unpack_code(own, own / "code")
        if orders.get("keeps") or orders.get("output"):
            _prepare_attempt(own, orders)
    except _MissingError as error:
        print(error, file=sys.stderr)
        return os.EX_NOINPUT
    except (OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return os.EX_CANTCREAT if getattr(error, "errno", 0) in (errno.EACCES, errno.EPERM, errno.EROFS) else 1
    return 0


def _copy_self(target: Path) -> None:
    """Copies the supervisor into the pod. Its executable comes last, as the sign that the copy is complete.

    The target folder keeps its mode, so any user may write there.
    """
    source = Path(__file__).parents[4]
    for name in ("app", "bin", "lib"):
        shutil.copytree(source / name, target / name, copy_function=shutil.copy, dirs_exist_ok=True)
    shutil.copy(source / "trainyard", target)


def _provide_folder(top: Path, folder: str, must_exist: bool) -> None:
    """Creates a mount's folder, or raises if it must exist.

    The kubelet would create even a mistyped folder, empty and owned by root.
    """
    if (top / folder).is_dir():
        return
    if must_exist:
        raise _MissingError(f"the volume {top.name} has no folder {folder}.")
    (top / folder).mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        os.chown(top / folder, top.stat().st_uid, top.stat().st_gid)


def _unpack_code(own: Path, target: Path) -> None:
    """Unpacks the code. Small code is in the ConfigMap; large code is downloaded from the address in it."""
    if not (archive := own / "packed/code.tar.gz").exists():
        url, digest = (own / "packed/address").read_text().split()
        archive = Path("/tmp/code.tar.gz")
        download = ["/usr/lib/apt/apt-helper", "-qq", "-o", "Acquire::Retries=9", "download-file"]
        subprocess.run([*download, url, archive, f"SHA256:{digest}"], check=True)
    unpack(archive, target)


def _prepare_attempt(own: Path, orders: Preparation) -> None:
    """Creates the attempt's folders. The first pod fills and then renames each, so no pod sees half of one."""
    top, attempt, earlier_names = own / "top", folder_name(), try_facts().get("folders", [])[:-1]
    output, kept = (top / folder(orders["name"]) / attempt for folder in (output_folder, kept_folder))
    due = [folder for folder, key in ((output, "output"), (kept, "keeps")) if orders.get(key)]
    for folder in due:
        folder.parent.mkdir(parents=True, exist_ok=True)
        if orders.get("output") or keeps_on_volume():  # otherwise the folder ends with the pod
            write_through(folder.parent)
    if all(folder.is_dir() for folder in due):
        return
    with with_lock(due[-1].with_name(f".lock-{attempt}")):
        if not (missing := [each for each in due if not (each.is_dir() or take_over(each, earlier_names))]):
            return
        earlier_output, earlier_kept = _earlier_attempt(top, orders, {attempt, *earlier_names})
        for folder in missing:
            shutil.rmtree(new := folder.with_name(f".new-{attempt}"), ignore_errors=True)
            new.mkdir()
            if folder == kept:
                _fill_kept(new, own, orders, earlier_kept)
            if earlier_output and folder == due[0]:
                _copy_output(earlier_output, new / OUTPUT if folder == kept else new)
            try:
                new.rename(folder)
            except OSError:  # NFS may have cached that the folder was missing
                if not folder.is_dir():
                    raise
                shutil.rmtree(new)


def _earlier_attempt(top: Path, orders: Preparation, own_names: set[str]) -> tuple[Path | None, Path | None]:
    """Returns the output folder and the kept folder that `rerun --resume` or `resume_from` means."""
    source = orders.get("resume_from", "").rstrip("/")
    if (try_facts().get("resumes") or source == orders["name"]) and (
        found := _last_attempt(top, orders["name"], own_names)
    ):
        return found
    if source in ("", orders["name"]) and "/" not in orders.get("resume_from", ""):
        return None, None
    if "/" in orders["resume_from"]:
        if not (top / source).is_dir():
            raise _MissingError(f"resume_from: there is no output at {source}.")
        return top / source, top / kept_folder(source.removeprefix("runs/"))
    if found := _last_attempt(top, source, set()):
        return found
    raise _MissingError(f"resume_from: there is no output at {output_folder(source)}.")


def _last_attempt(top: Path, run: str, left_out: set[str]) -> tuple[Path | None, Path] | None:
    """Returns the folders of the run's latest attempt that wrote any file."""
    outputs, kept = top / output_folder(run), top / kept_folder(run)
    names = {each.name for folder in (outputs, kept) for each in folder.glob("[0-9]*-*")} - left_out
    for name in sorted(names, key=lambda name: name.partition("-")[::-1], reverse=True):
        output = outputs / name if (outputs / name).is_dir() else kept / name / OUTPUT
        if any(output.glob("*")) or written_files(kept / name):
            print(f"going on from attempt {name} of {run}")
            return output if output.is_dir() else None, kept / name
    return None


def _copy_output(source: Path, target: Path) -> None:
    subprocess.run(["cp", "-R", "--reflink=auto", "--preserve=timestamps,links", f"{source}/.", target], check=True)
    subprocess.run(["chmod", "-R", "a+rwX", target], check=True)
    for link in filter(is_link_to_kept, list(target.iterdir())):
        link.unlink()


def _fill_kept(kept: Path, own: Path, orders: Preparation, earlier: Path | None) -> None:
    for name in (SHARED, COPIED, OUTPUT, LOGS, RESULTS):
        (kept / name).mkdir()
    is_shared = bool(orders.get("code")) and not (own / "code").is_dir()
    if is_shared:
        _unpack_code(own, kept / SHARED)
    shipped = {name: stamp(facts) for name, facts in files_below(kept / SHARED)}
    (kept / SHIPPED).write_text(json.dumps(shipped))
    for name, file in written_files(earlier).items() if earlier else ():
        if name not in shipped:  # the new code wins over an earlier attempt's file
            (copy := kept / (SHARED if is_shared else COPIED) / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            with suppress(OSError):  # scripts often take the newest checkpoint
                os.utime(copy, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
                copy.chmod(file.stat().st_mode | 0o666)
