"""hdfs_mount PLACE NAMENODES PORT FOLDER USER: HDFS as a folder, through WebHDFS and FUSE.

HDFS cannot change a file in place. One that is open for writing lies on this host's disk, and `close` and
`fsync` return only when HDFS has it. They fail if another host has written the file since it was opened here.
"""

import errno
import itertools
import os
import stat
import sys
import threading
import time
from pathlib import Path
from typing import Any

import fusepy
from hdfs_handles import SPOOL, Draft, Reader  # type: ignore[import-not-found]
from hdfs_lookups import Lookups  # type: ignore[import-not-found]
from hdfs_namenode import NameNode  # type: ignore[import-not-found]
from webhdfs import RefusalError, WebHdfs  # type: ignore[import-not-found]

_BLOCK = 4096
_CHANGE_FOLDERS = {"create", "mkdir", "rename", "rmdir", "unlink", "utimens"}


class HdfsFiles(fusepy.Operations):
    """HDFS has names for owners, and Linux numbers. So all may do all here that the volume's `user` may do there."""

    use_ns = True
    getxattr = listxattr = access = None

    def __init__(self, hdfs: WebHdfs, top: str) -> None:
        self.hdfs, self.namenode, self.top = hdfs, NameNode(hdfs), top.rstrip("/")
        self.drafts_lock = threading.Lock()  # fusepy would take a `lock` for the operation of that name
        self.folders: dict[str, dict[str, Any]] = {}
        self.folders_expire = 0.0
        self.lookups = Lookups()
        self.drafts: dict[str, Draft] = {}
        self.handles: dict[int, Reader | Draft] = {}
        self.held: dict[int, tuple[str, int]] = {}  # the path and file id of each reader that the kernel still serves
        self.numbers = itertools.count(1)

    def __call__(self, operation: str, *values: Any) -> Any:
        try:
            return super().__call__(operation, *values)
        finally:
            if operation in _CHANGE_FOLDERS:
                self.folders, self.lookups = {}, Lookups()

    def status(self, path: str) -> "dict[str, Any]":
        """Keeps that of a folder for up to a second, since the kernel asks for each one on the way to a file."""
        if time.monotonic() > self.folders_expire:
            self.folders, self.folders_expire = {}, time.monotonic() + 1
        folders, lookups = self.folders, self.lookups  # an answer that a change has overtaken is dropped with these
        asked = time.monotonic()
        found: dict[str, Any] = folders.get(path) or self.namenode.status(self.top + path)
        if found["type"] == "DIRECTORY":
            folders[path] = found
        else:
            lookups.add(path, asked, found)
        return found

    def _replaces_open_file(self, path: str, found: "dict[str, Any]") -> bool:
        return any(name == path and file != found["fileId"] for name, file in self.held.copy().values())

    def getattr(self, path: str, handle: "int | None" = None) -> "dict[str, int]":
        """libfuse has one inode for a name, so a file that replaces an open one would share its size and pages.

        Only a change of type makes the kernel give an inode up, and fail its handles with EIO. So the new file
        poses as a link until `readlink` shows that this has happened.
        """
        if draft := self.drafts.get(path):
            own = os.fstat(draft.file.fileno())
            kind, size, changed = stat.S_IFREG, own.st_size, own.st_mtime_ns
        else:
            found = self.status(path)
            kind = stat.S_IFDIR if found["type"] == "DIRECTORY" else stat.S_IFREG
            if kind == stat.S_IFREG and self._replaces_open_file(path, found):
                if handle is not None:
                    raise fusepy.FuseOSError(errno.ESTALE)
                kind = stat.S_IFLNK
            size, changed = found["length"], found["modificationTime"] * 10**6
        times = dict.fromkeys(("st_atime", "st_mtime", "st_ctime"), changed)
        # Whoever asks, since the kernel lets only an owner do what `cp -p` does.
        owner = dict(zip(("st_uid", "st_gid"), fusepy.fuse_get_context(), strict=False))
        return times | owner | {"st_mode": kind | 0o777, "st_nlink": 1, "st_size": size, "st_blocks": -(-size // 512)}

    def readlink(self, path: str) -> str:
        with self.drafts_lock:
            self.held = {number: each for number, each in self.held.items() if each[0] != path}
        raise fusepy.FuseOSError(errno.ESTALE)  # see `getattr`; the kernel looks the name up again

    def statfs(self, path: str) -> "dict[str, int]":
        total, free = (each // _BLOCK for each in self.hdfs.room())
        return {
            "f_bsize": _BLOCK,
            "f_frsize": _BLOCK,
            "f_blocks": total,
            "f_bfree": free,
            "f_bavail": free,
            "f_namemax": 255,
        }

    def readdir(self, path: str, handle: int) -> "list[Any]":
        stored = self.hdfs.ask("GET", self.top + path, "LISTSTATUS")["FileStatuses"]["FileStatus"]
        kinds = {each["pathSuffix"]: stat.S_IFDIR if each["type"] == "DIRECTORY" else stat.S_IFREG for each in stored}
        kinds |= {Path(each).name: stat.S_IFREG for each in list(self.drafts) if str(Path(each).parent) == path}
        return [".", "..", *((name, {"st_mode": kind}, 0) for name, kind in kinds.items())]

    def create(self, path: str, mode: int, _: object = None) -> int:
        if ":" in path:  # HDFS would refuse it only at `close`
            raise fusepy.FuseOSError(errno.EINVAL)
        return self.open(path, os.O_WRONLY | os.O_TRUNC | os.O_CREAT)

    def open(self, path: str, flags: int) -> int:
        number, is_new = next(self.numbers), False
        with self.drafts_lock:
            if path not in self.drafts and flags & os.O_ACCMODE != os.O_RDONLY:
                self.drafts[path], is_new = Draft(self.top + path), True
                self.drafts[path].lock.acquire()  # until it has the file's bytes
            if draft := self.drafts.get(path):
                draft.users += 1
        self.handles[number] = draft or self._reader(path, number)
        if draft and is_new:
            try:
                self._fill(draft, path, flags)
            except OSError:
                draft.is_saved = True  # so that half a file is never stored
                self.release(path, number)
                raise
            finally:
                draft.lock.release()
        elif draft:
            with draft.lock:
                if flags & os.O_TRUNC:
                    draft.file.truncate(0)
                    draft.is_saved = False
        return number

    def _reader(self, path: str, number: int) -> Reader:
        found = self.lookups.latest(path) or self.status(path)
        with self.drafts_lock:
            if self._replaces_open_file(path, found):
                raise fusepy.FuseOSError(errno.ESTALE)  # replaced since the lookup, which the kernel now repeats
            self.held[number] = path, found["fileId"]
        return Reader(self.hdfs, self.namenode, found)

    def _fill(self, draft: Draft, path: str, flags: int) -> None:
        if flags & os.O_TRUNC:
            draft.file_id = None if flags & os.O_CREAT else self.hdfs.file_id(draft.path)
        else:
            reader, offset = Reader(self.hdfs, self.namenode, found := self.status(path)), 0
            draft.file_id = found["fileId"]
            while data := reader.read(2**20, offset):
                offset += os.pwrite(draft.file.fileno(), data, offset)
            draft.is_saved = True

    def read(self, path: str, size: int, offset: int, handle: int) -> bytes:
        try:
            return bytes(self.handles[handle].read(size, offset))
        except RefusalError as error:
            raise fusepy.FuseOSError(errno.ESTALE if error.errno == errno.ENOENT else error.errno) from None

    def write(self, path: str, data: bytes, offset: int, handle: int) -> int:
        draft = self.handles[handle]
        assert isinstance(draft, Draft)
        with draft.lock:
            draft.is_saved = False
            return os.pwrite(draft.file.fileno(), data, offset)

    def truncate(self, path: str, length: int, handle: "int | None" = None) -> None:
        number = self.open(path, os.O_WRONLY | (0 if length else os.O_TRUNC))
        try:
            with (draft := self.drafts[path]).lock:
                draft.file.truncate(length)
                draft.is_saved = False
            if handle is None:
                draft.save(self.hdfs)
        finally:
            self.release(path, number)

    def flush(self, path: str, handle: int) -> None:
        if isinstance(draft := self.handles[handle], Draft):
            draft.save(self.hdfs)

    def fsync(self, path: str, _: int, handle: int) -> None:
        self.flush(path, handle)

    def release(self, path: str, handle: int) -> None:
        if isinstance(opened := self.handles[handle], Reader):
            with self.drafts_lock:
                del self.handles[handle]
                self.held.pop(handle, None)
            opened.close()
            return
        with self.drafts_lock:
            opened.users -= 1
            is_last = not opened.users
        try:
            if is_last and not opened.is_saved:  # what a mapping wrote comes after `close`
                opened.save(self.hdfs)
        finally:
            with self.drafts_lock:
                del self.handles[handle]
                if not opened.users:
                    self.lookups = Lookups()  # the draft has answered them meanwhile
                    self.drafts = {key: each for key, each in self.drafts.items() if each is not opened}

    def rename(self, old: str, new: str) -> None:
        moved = {path: draft for path, draft in self.drafts.copy().items() if f"{path}/".startswith(f"{old}/")}
        for draft in moved.values():
            draft.save(self.hdfs)
        self.hdfs.ask("PUT", self.top + old, "RENAME", destination=self.top + new, renameoptions="OVERWRITE")
        with self.drafts_lock:
            for number, (path, file) in self.held.items():
                if f"{path}/".startswith(f"{old}/"):
                    self.held[number] = new + path.removeprefix(old), file
            for path, draft in moved.items():
                if self.drafts.pop(path, None):
                    self.drafts[renamed := new + path.removeprefix(old)] = draft
                    draft.path = self.top + renamed

    def mkdir(self, path: str, mode: int) -> None:
        self.hdfs.ask("PUT", self.top + path, "MKDIRS")

    def unlink(self, path: str) -> None:
        self.hdfs.ask("DELETE", self.top + path, "DELETE")

    rmdir = unlink

    def utimens(self, path: str, times: "tuple[int, int] | None" = None) -> None:
        if path not in self.drafts:
            changed = (times[1] if times else time.time_ns()) // 10**6
            self.hdfs.ask("PUT", self.top + path, "SETTIMES", modificationtime=changed)

    def chmod(self, path: str, *_: int) -> None:
        """Taken, and ignored."""

    chown = chmod

    def symlink(self, path: str, target: str) -> None:
        raise fusepy.FuseOSError(errno.EPERM)

    link = symlink


if __name__ == "__main__":
    place, host, port, folder, user = sys.argv[1:]
    SPOOL.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = HdfsFiles(WebHdfs(host.split(","), int(port), user), folder)
    try:
        files.status("/")
    except RefusalError as error:
        sys.exit(f"{host}:{port}: {error.strerror}")
    switches = dict.fromkeys(("foreground", "allow_other", "big_writes", "atomic_o_trunc", "sync_read"), True)
    # With a cached name, `open` keeps a size from before another host wrote, and reads or appends by it.
    fusepy.FUSE(files, place, fsname=f"hdfs:{files.hdfs.hosts[0]}", entry_timeout=0, **switches)
