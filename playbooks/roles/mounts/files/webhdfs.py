"""WebHDFS. Like a hard mount it waits for a NameNode that is away, and it goes round a DataNode that is."""

import errno
import hashlib
import http.client
import json
import os
import queue
import string
import time
import urllib.parse
from collections.abc import Callable
from contextlib import closing
from typing import IO, Any

# A DataNode itself takes a minute to give up on another.
_ANSWER_SECONDS = 180
# A host with GPUs can take a quarter of an hour to reboot.
_DATA_SECONDS = 3600
_ABANDONED_SECONDS = 30
_MOST_REFUSALS = 60
_ERRORS = {
    "FileNotFoundException": errno.ENOENT,
    "AccessControlException": errno.EACCES,
    "SecurityException": errno.EACCES,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "PathIsNotEmptyDirectoryException": errno.ENOTEMPTY,
    "DSQuotaExceededException": errno.EDQUOT,
    "NSQuotaExceededException": errno.EDQUOT,
    "IllegalArgumentException": errno.EINVAL,
    "InvalidPathException": errno.EINVAL,
    "UnsupportedOperationException": errno.EINVAL,
}
_NOT_YET = ("SafeModeException", "RetriableException", "StandbyException")


class RefusalError(OSError):
    """Trying again would not help."""


def _raise_for(answer: http.client.HTTPResponse) -> None:
    if answer.status < 400:
        return
    try:
        error = json.loads(answer.read())["RemoteException"]
    except (ValueError, KeyError):
        raise RefusalError(errno.EACCES if answer.status == 401 else errno.EIO, answer.reason) from None
    if error["exception"] in _NOT_YET:
        raise ConnectionError(error["message"])
    if error["exception"] in _ERRORS or "is not empty" in error["message"]:
        raise RefusalError(_ERRORS.get(error["exception"], errno.ENOTEMPTY), error["message"])
    raise OSError(errno.EIO, error["message"])


class WebHdfs:
    def __init__(self, hosts: "list[str]", port: int, user: str) -> None:
        self.hosts, self.host, self.port, self.user = hosts, hosts[0], port, user
        self.idle: queue.SimpleQueue[http.client.HTTPConnection] = queue.SimpleQueue()

    def ask(self, method: str, path: str, operation: str, **parameters: object) -> Any:
        query = urllib.parse.urlencode({"op": operation, "user.name": self.user} | parameters)
        while True:
            try:
                connection = self.idle.get_nowait()
            except queue.Empty:
                connection = http.client.HTTPConnection(self.host, self.port, timeout=_ANSWER_SECONDS)
            was_open = connection.sock is not None
            try:
                connection.request(method, f"/webhdfs/v1{urllib.parse.quote(path)}?{query}")
                _raise_for(answer := connection.getresponse())
                return json.loads(answer.read() or "null")
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, RefusalError) or getattr(error, "errno", None) == errno.EIO:
                    raise
                connection.close()
                if not was_open:  # another NameNode may have taken over
                    self.host = self.hosts[(self.hosts.index(connection.host) + 1) % len(self.hosts)]
                connection.host = self.host
                time.sleep(0 if was_open else 1)  # it may only have closed an idle connection
            finally:
                self.idle.put(connection)

    def room(self) -> "tuple[int, int]":
        """In all, and free. Before Hadoop 3.4 neither is known."""
        try:
            found = self.ask("GET", "/", "GETSTATUS")["FsStatus"]
        except RefusalError:
            return 0, 0
        return found["capacity"], found["remaining"]

    def stream(self, path: str, offset: int) -> http.client.HTTPResponse:
        return self._through_datanode("GET", path, "OPEN", lambda: None, offset=offset)

    def rpc_address(self) -> "tuple[str, int]":
        """Returns where this very NameNode takes calls in its own protocol. A gateway does not tell."""
        with closing(http.client.HTTPConnection(self.host, self.port, timeout=5)) as connection:
            connection.request("GET", "/jmx?qry=Hadoop:service=NameNode,name=NameNodeStatus")
            (found,) = json.load(connection.getresponse())["beans"]
        if found["State"] != "active":
            raise ConnectionError("The NameNode stands by.")
        return connection.host, int(found["HostAndPort"].rpartition(":")[2])

    def file_id(self, path: str) -> "int | None":
        try:
            return int(self.ask("GET", path, "GETFILESTATUS")["FileStatus"]["fileId"])
        except RefusalError as error:
            if error.errno != errno.ENOENT:
                raise
        return None

    def upload(self, path: str, file: IO[bytes], replaces: "int | None") -> "int | None":
        """Stores the file, and returns its id. Fails if another writer has put a file there other than `replaces`.

        It goes under another name first, so that readers see the old file or the new one, whole.
        """
        size, folder = os.fstat(file.fileno()).st_size, path.rpartition("/")[0]
        unfinished = f"{folder}/.trainyard-unfinished-{os.urandom(8).hex()}"

        def body() -> IO[bytes]:
            file.seek(0)
            return file

        try:
            self._through_datanode("PUT", unfinished, "CREATE", body, size, overwrite="true").close()
            new = self.file_id(unfinished)
            if replaces is not None:
                unfinished = self._take_turn(unfinished, path)
            is_ours = replaces is not None and self.file_id(path) == replaces
            self.ask("PUT", unfinished, "RENAME", destination=path, renameoptions="OVERWRITE" if is_ours else "NONE")
        except OSError as error:
            self.ask("DELETE", unfinished, "DELETE")
            if error.errno == errno.EEXIST:
                raise RefusalError(errno.EBUSY, f"another host has written {path} meanwhile") from None
            raise
        return new

    def _take_turn(self, unfinished: str, path: str) -> str:
        """Renames the file to a name that only one writer of `path` can have at a time, and returns that name."""
        folder, _, name = path.rpartition("/")
        turn = f"{folder}/.trainyard-unfinished-{hashlib.sha256(name.encode()).hexdigest()[:20]}"
        holder, since = None, time.monotonic()
        while True:
            try:
                self.ask("PUT", unfinished, "RENAME", destination=turn, renameoptions="NONE")
            except RefusalError as error:
                if error.errno != errno.EEXIST:
                    raise
            else:
                return turn
            if holder != (holder := self.file_id(turn)):
                since = time.monotonic()
            elif time.monotonic() - since > _ABANDONED_SECONDS:
                self.ask("DELETE", turn, "DELETE")
            time.sleep(0.05)

    def _through_datanode(
        self,
        method: str,
        path: str,
        operation: str,
        body: "Callable[[], IO[bytes] | None]",
        size: int = 0,
        **given: object,
    ) -> http.client.HTTPResponse:
        deadline, failed, refusals = time.monotonic() + _DATA_SECONDS, list[str](), 0
        while True:
            place = None
            try:
                avoided = {"excludedatanodes": ",".join(failed)} if failed else {}
                place = urllib.parse.urlsplit(
                    self.ask(method, path, operation, noredirect="true", **given, **avoided)["Location"]
                )
                connection = http.client.HTTPConnection(place.netloc, timeout=5, blocksize=2**20)
                connection.connect()
                connection.sock.settimeout(_ANSWER_SECONDS if method == "PUT" else 30)
                headers = {"Content-Length": str(size), "Connection": "close"}
                # The NameNode escapes only what is ASCII.
                target = urllib.parse.quote(f"{place.path}?{place.query}", safe=string.punctuation)
                connection.request(method, target, body(), headers)
                _raise_for(answer := connection.getresponse())
            except RefusalError:
                raise
            except (OSError, http.client.HTTPException) as error:
                total, free = self.room() if size else (0, 0)
                # A DataNode takes a block only if it has room for a whole one. Other people's may keep more free.
                refusals += "could only be written to 0 of" in str(error) and "are 0 datanode(s)" not in str(error)
                if (total and free < size + 2**28) or refusals > _MOST_REFUSALS:
                    raise RefusalError(errno.ENOSPC, str(error)) from None
                if time.monotonic() > deadline:
                    raise RefusalError(errno.EIO, str(error)) from None
                failed = [*failed, str(place.hostname)] if place and place.hostname not in failed else []
                time.sleep(0 if failed else 1)
            else:
                return answer
