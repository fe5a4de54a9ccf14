"""WebHDFS. Like a hard mount it waits for a NameNode that is away, and it goes round a DataNode that is."""

import errno
import http.client
import json
import os
import queue
import string
import time
import urllib.parse
from collections.abc import Callable
from typing import IO, Any

# A DataNode itself takes a minute to give up on another.
_ANSWER_SECONDS = 180
_DATA_SECONDS = 600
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
    def __init__(self, host: str, port: int, user: str) -> None:
        self.host, self.port, self.user = host, port, user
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

    def upload(self, path: str, file: IO[bytes]) -> None:
        """Under another name first, so that readers see the old file or the new one, whole."""
        size, folder = os.fstat(file.fileno()).st_size, path.rpartition("/")[0]
        unfinished = f"{folder}/.trainyard-unfinished-{os.urandom(8).hex()}"

        def body() -> IO[bytes]:
            file.seek(0)
            return file

        try:
            self._through_datanode("PUT", unfinished, "CREATE", body, size, overwrite="true", permission="777").close()
            self.ask("PUT", unfinished, "RENAME", destination=path, renameoptions="OVERWRITE")
        except OSError:
            self.ask("DELETE", unfinished, "DELETE")
            raise

    def _through_datanode(
        self,
        method: str,
        path: str,
        operation: str,
        body: "Callable[[], IO[bytes] | None]",
        size: int = 0,
        **given: object,
    ) -> http.client.HTTPResponse:
        deadline, failed = time.monotonic() + _DATA_SECONDS, list[str]()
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
                if total and free < size + 2**28:  # a DataNode takes a block only if it has room for a whole one
                    raise RefusalError(errno.ENOSPC, str(error)) from None
                if time.monotonic() > deadline:
                    raise RefusalError(errno.EIO, str(error)) from None
                failed = [*failed, str(place.hostname)] if place and place.hostname not in failed else []
                time.sleep(0 if failed else 1)
            else:
                return answer
