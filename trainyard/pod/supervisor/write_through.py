"""Makes writes to a local disk wait for it, as closing a file on a network volume does."""

import ctypes
import fcntl
import os
import struct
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
