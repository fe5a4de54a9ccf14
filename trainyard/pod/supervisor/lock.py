"""A lock among the pods that share a folder. On some volumes, `flock` holds only within one host."""

import itertools
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BEAT_SECONDS = 2
ABANDONED_SECONDS = 30


@contextmanager
def with_lock(lock: Path) -> Iterator[None]:
    """Holds the lock, which is a folder. The holder writes a heartbeat there, so that others notice if it dies."""
    _acquire(lock)
    done = threading.Event()

    def beat() -> None:
        for count in itertools.count():
            with suppress(OSError):
                (lock / "beat").write_text(f"{os.uname().nodename} {count}")
            if done.wait(_BEAT_SECONDS):
                return

    (heartbeat := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        heartbeat.join()
        shutil.rmtree(lock, ignore_errors=True)


def _acquire(lock: Path) -> None:
    """Renames a folder into place, which fails while the holder's is there. On HDFS, `mkdir` would not fail."""
    (own := lock.with_name(f"{lock.name}.{os.urandom(8).hex()}")).mkdir()
    with suppress(OSError):  # the pods of a run may have different users
        own.chmod(0o777)
    (own / "beat").write_text(own.name)
    last, since = "", time.monotonic()
    while True:
        try:
            own.rename(lock)
            return
        except OSError:
            if time.monotonic() - since > ABANDONED_SECONDS and not last and not lock.exists():
                raise
        beat = ""
        with suppress(OSError):
            beat = (lock / "beat").read_text()
        if beat != last:
            last, since = beat, time.monotonic()
        elif time.monotonic() - since > ABANDONED_SECONDS:
            shutil.rmtree(lock, ignore_errors=True)
            since = time.monotonic()
        time.sleep(0.1)
