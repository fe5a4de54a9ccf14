"""Gets a run's files onto a local disk, where closing a file does not wait for it as on a network volume."""

import ctypes
import fcntl
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# From linux/fs.h and linux/magic.h.
_GET_FLAGS, _SET_FLAGS, _SYNCHRONOUS = 0x80086601, 0x40086602, 0x8
_EXT4, _XFS = 0xEF53, 0x58465342


def write_through(folder: Path) -> None:
    """Does `chattr +S`, which all that is later created below the folder inherits. It leaves other file systems alone.

    Lustre would accept the attribute too, and then cross the network for every write.
    """
    descriptor, facts = os.open(folder, os.O_RDONLY), (ctypes.c_long * 32)()
    with suppress(OSError):  # the folder may belong to another user
        if ctypes.CDLL(None).fstatfs(descriptor, facts) == 0 and facts[0] in (_EXT4, _XFS):
            (flags,) = struct.unpack("i", fcntl.ioctl(descriptor, _GET_FLAGS, bytes(4)))
            fcntl.ioctl(descriptor, _SET_FLAGS, struct.pack("i", flags | _SYNCHRONOUS))
    os.close(descriptor)


def sync_file_systems(folders: Iterable[Path]) -> None:
    """Waits until all that was written to the folders' file systems is on disk."""
    for folder in folders:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            ctypes.CDLL(None).syncfs(descriptor)
            os.close(descriptor)
