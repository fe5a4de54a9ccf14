"""The main container's first process: it starts the command, watches it, and ends as the command did."""

import json
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from trainyard.pod.api import LONG_LOG_MARK, OWN_FOLDER, SIGNALLED, Ending, Plan
from trainyard.pod.supervisor.environment import SettingsError, best_shell, keeps_on_volume, set_variables, try_facts
from trainyard.pod.supervisor.event_files import EventFiles
from trainyard.pod.supervisor.gpu_use import has_real_gpus, watch_gpu_use
from trainyard.pod.supervisor.group import GroupWatch, await_other_pods, enter_group
from trainyard.pod.supervisor.host_network import fit_host_network
from trainyard.pod.supervisor.processes import Terminator, adopt_orphans, kill_descendants
from trainyard.pod.supervisor.record import Record
from trainyard.pod.supervisor.relay import LOG, Relay, write_line
from trainyard.pod.supervisor.software import SoftwareReporter
from trainyard.pod.supervisor.syncing import sync_file_systems
from trainyard.pod.supervisor.working_folder import FolderSync
from trainyard.pod.volumes.written import MOVED

_TERMINATED = 128 + signal.SIGTERM
_SAVE_SECONDS = 30
_EVENT_SECONDS = 10
_MOVED_SECONDS = 2
# The kubelet serves only the newest file of a long log, so the controller may never see its start.
_LONG_LOG_BYTES = 16 * 2**20
# A `tee` in the background may still have the command's last lines.
_DRAIN_SECONDS = 1


def supervise(plan: Plan, words: list[str], is_text: bool) -> int:
    """Runs the command and returns the container's exit status. With `is_text`, the first word is shell text.

    After a failure, it first waits for as long as the plan's `hold` says.
    """
    signal.signal(signal.SIGTERM, lambda *_: os._exit(_TERMINATED))  # a first process has no default handler
    own = Path(plan.get("folder", OWN_FOLDER))
    LOG.mask(os.environb.get(os.fsencode(name), b"") for name in try_facts().get("secrets", []))
    try:
        status, ending = _Supervision(plan, own).run([best_shell(), "-c", *words] if is_text else words)
    except SettingsError as error:
        status, ending = 127, Ending(cause="settings", message=str(error))
    if ending and ending["message"]:
        write_line(f"trainyard: {ending['message']}", 2)
    if ending:
        with suppress(OSError):
            (own / "ending").write_text(json.dumps(ending))
    if status not in (0, _TERMINATED) and "hold" in plan:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(_TERMINATED))
        write_line(f"trainyard-held {status}")  # the controller reads this line in place of the container's end
        time.sleep(plan["hold"])
    return status


class _Supervision:
    def __init__(self, plan: Plan, own: Path) -> None:
        self._plan, self._own = plan, own
        self._keeper = FolderSync(plan) if plan.get("keeps") else None
        is_on_volume = self._keeper and keeps_on_volume()
        self._record = Record(own / "kept", own / "supervisor/log", try_facts()) if is_on_volume else None
        self._watch: GroupWatch | None = None
        self._is_told_to_stop = self._watches_gpus = False
        self._is_over = threading.Event()
        self._threads: list[threading.Thread] = []
        self._dropped = ""

    def run(self, words: list[str]) -> tuple[int, Ending | None]:
        """Runs the command and saves its files. Returns the exit status, and a termination message if there is one."""
        self._prepare()
        if self._record and (results := self._record.earlier_results()) is not None:
            LOG.write(
                1, b"trainyard: this attempt has trained to its end before, and does not train again.\n" + results
            )
            return 0, None
        if self._watches_gpus:
            self._threads.append(thread := threading.Thread(target=watch_gpu_use, args=[self._is_over], daemon=True))
            thread.start()
        status = self._follow(words)
        self._is_over.set()
        for thread in self._threads:
            thread.join()
        status, ending = self._outcome(status)
        if status == 0 and not ending:
            sync_file_systems(map(Path, try_facts().get("writable", [])))
            if self._record:
                self._record.finish()
        return status, ending

    def _outcome(self, status: int) -> tuple[int, Ending | None]:
        if self._is_told_to_stop:
            return status, Ending(cause=SIGNALLED, message="")
        if self._watch and self._watch.refusal:
            return status or 1, Ending(cause="settings", message=self._watch.refusal)
        if self._watch and status == 0 and self._plan.get("audits") and self._watch.failed:
            names = ", ".join(sorted(self._watch.failed))
            return 1, Ending(cause="exit", message=f"{names} failed, and the shell script around it went on.")
        if self._keeper and status == 0:
            self._keeper.link_into_output()
        if (not_kept := self._own / "supervisor/not-kept").exists():  # from an MPI launcher's workers
            self._dropped = self._dropped or not_kept.read_text().strip()
        return status, Ending(cause="not-kept", message=self._dropped) if self._dropped and status == 0 else None

    def _prepare(self) -> None:
        group = self._plan.get("group")
        if self._keeper:
            try:
                self._keeper.restore()
                self._keeper.note_image()
            except OSError as error:
                raise SettingsError(f"the files of its earlier tries could not be put back: {error}") from None
        set_variables(self._plan.get("env", {}))
        if try_facts().get("hostNetwork"):
            fit_host_network()
        if try_facts().get("gpus") and has_real_gpus():
            os.environ["TRAINYARD_REAL_GPUS"] = "1"  # for the hook in PyTorch
            self._watches_gpus = True
        if group:
            enter_group(group, events := self._own / "supervisor/events")
            self._watch = GroupWatch(group, events)
        if self._keeper:
            self._start_keeping(self._keeper)
        if self._record:
            LOG.copy = self._record.add
            self._repeat(self._record.flush, _SAVE_SECONDS)
            threading.Thread(target=self._end_when_moved, daemon=True).start()
        self._repeat(_mark_long_log, _EVENT_SECONDS)
        if group and group["meets"]:
            await_other_pods(group)

    def _start_keeping(self, sync: FolderSync) -> None:
        def save() -> None:
            before = self._dropped
            try:
                self._dropped = sync.save()
            except OSError as error:
                self._dropped = f"its files could not be kept: {error}"
            if self._dropped and not (before or self._is_over.is_set()):
                write_line(f"trainyard: {self._dropped} If that is still so at the end, the run fails.", 2)

        def report_events() -> None:
            with suppress(OSError):  # the volume may be unreachable
                for line in files.new_lines():
                    write_line(line)

        is_first = self._plan.get("leads", False) and os.environ.get("TRAINYARD_POD", "0") in ("", "0")
        files = EventFiles(sync.folders(with_shared=is_first), sync.left_out)
        self._repeat(save, _SAVE_SECONDS)
        self._repeat(report_events, _EVENT_SECONDS)
        if url := try_facts().get("software"):
            pod = f"{try_facts().get('role')}-{os.environ.get('TRAINYARD_POD') or 0}"
            self._repeat(SoftwareReporter(url, pod, with_packages=is_first).report, _EVENT_SECONDS)

    def _end_when_moved(self) -> None:
        """Ends the command at once if a later try has taken the files over, while this host was away."""
        while not self._is_over.wait(_MOVED_SECONDS):
            if os.path.lexists(self._own / "kept" / MOVED):
                kill_descendants()
                os._exit(_TERMINATED)

    def _repeat(self, task: Callable[[], None], seconds: float) -> None:
        """Runs a task periodically in a thread, and once more at the end. A slow task runs less often."""

        def repeat() -> None:
            pause = seconds
            while not self._is_over.wait(pause):
                began = time.monotonic()
                task()
                pause = max(seconds, 10 * (time.monotonic() - began))
            task()

        self._threads.append(thread := threading.Thread(target=repeat, daemon=True))
        thread.start()

    def _follow(self, words: list[str]) -> int:
        """Returns the command's status. After SIGTERM, it waits for all that the command has started."""
        adopt_orphans()
        wakeup_read, wakeup_write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup_write, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_told_to_stop", True))
        try:
            child = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        except OSError as error:
            raise SettingsError(f"its command could not start: {words[0]}: {error.strerror}.") from None
        assert child.stdout
        assert child.stderr
        relays = {child.stdout.fileno(): Relay(1), child.stderr.fileno(): Relay(2)}
        terminator, status, deadline = Terminator(), None, float("inf")
        while (relays or status is None or self._is_told_to_stop) and time.monotonic() < deadline:
            expires_soon = self._is_told_to_stop or status is not None
            for descriptor in select.select([wakeup_read, *relays], [], [], 0.1 if expires_soon else 1)[0]:
                data = os.read(descriptor, 2**16)
                if descriptor in relays:
                    relays[descriptor].feed(data) if data else relays.pop(descriptor).finish()
            for relay in relays.values():
                relay.show_progress()
            ended, has_children = _reap()
            status = ended.get(child.pid, status)
            if self._is_told_to_stop and has_children:
                terminator.signal_new()
            elif status is not None:
                deadline = min(deadline, time.monotonic() + (_DRAIN_SECONDS if relays else 0))
            for line in self._watch.new_lines() if self._watch else ():
                write_line(line)
        for relay in relays.values():
            relay.finish()
        return _TERMINATED if self._is_told_to_stop or status is None else status


def _mark_long_log() -> None:
    if LOG.size > _LONG_LOG_BYTES:
        write_line(LONG_LOG_MARK)


def _reap() -> tuple[dict[int, int], bool]:
    """Returns the status of each child that has ended, as a shell would state it, and whether others are left."""
    ended: dict[int, int] = {}
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            status = os.waitstatus_to_exitcode(found[1])
            ended[found[0]] = status if status >= 0 else 128 - status
    except ChildProcessError:
        return ended, False
    return ended, True
