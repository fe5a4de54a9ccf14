"""await_copies MASTER PORT COPIES SECONDS: ends well when every chunk has its copies on the disks that stay."""

import socket
import struct
import sys
import time

_ASK_FOR_MATRIX = 516
_SIDE = 11


def counts() -> "tuple[bool, int, int]":
    """Whether the master is still counting, the chunks with no copy at all, and those with too few that stay."""
    with (
        socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=60) as master,
        master.makefile("rb") as answer,
    ):
        master.sendall(struct.pack(">2L", _ASK_FOR_MATRIX, 0))
        data = answer.read(struct.unpack(">2L", answer.read(8))[1])
    if len(data) != struct.calcsize(layout := f">B{2 * _SIDE**2}L"):
        sys.exit("Data can be moved off a chunk server only with MooseFS 3.")
    is_counting, *cells = struct.unpack(layout, data)
    # Two tables of goal by copies: of all disks, and of the unmarked.
    missing = sum(cells[goal * _SIDE] for goal in range(1, _SIDE))
    # Files in the trash keep an earlier goal, which the hosts that stay may be too few for.
    needed = {goal: min(goal, int(sys.argv[3])) for goal in range(_SIDE)}
    short = sum(cells[(_SIDE + goal) * _SIDE + copies] for goal, count in needed.items() for copies in range(count))
    return bool(is_counting), missing, short


def main() -> None:
    deadline = time.monotonic() + int(sys.argv[4])
    while time.monotonic() < deadline:
        time.sleep(3)  # also for the master to hear of what has just been done
        is_counting, missing, short = counts()
        if missing and not is_counting:
            sys.exit(
                f"{missing} chunks are on no chunk server that answers. Bring the host back, or delete their files."
            )
        if not (short or is_counting):
            return
    sys.exit("The data is still being moved, or the other hosts have no room for it. The next `up` goes on.")


if __name__ == "__main__":
    main()
