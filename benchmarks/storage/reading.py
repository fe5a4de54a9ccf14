"""reading write|read FOLDER: one large file and many small ones, each read with none of it in this host's cache."""

import json
import os
import sys
import time
from pathlib import Path

LARGE_MB, SMALL_FILES, SMALL_BYTES = 256, 200, 100_000
# A fast volume is read several times, or the figure would be mostly noise.
LEAST_SECONDS = 1


def passes_a_second(files: list[Path]) -> float:
    passes, seconds, buffer = 0, 0.0, bytearray(2**20)
    while seconds < LEAST_SECONDS:
        started = time.perf_counter()
        for file in files:
            with file.open("rb", buffering=0) as stream:
                while stream.readinto(buffer):
                    pass
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        passes, seconds = passes + 1, seconds + time.perf_counter() - started
    return passes / seconds


def main() -> None:
    folder = Path(sys.argv[2])
    large, small = folder / "large", [folder / f"small-{number}" for number in range(SMALL_FILES)]
    if sys.argv[1] == "write":
        large.write_bytes(os.urandom(10**6) * LARGE_MB)
        for file in small:
            file.write_bytes(os.urandom(SMALL_BYTES))
        os.sync()
    else:
        print(json.dumps({"large": LARGE_MB * passes_a_second([large]), "small": SMALL_FILES * passes_a_second(small)}))


if __name__ == "__main__":
    main()
