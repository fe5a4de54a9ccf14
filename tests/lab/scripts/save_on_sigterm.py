"""Takes the given seconds over its checkpoint, which counts the times that it was told to stop."""

import os
import signal
import sys
import time
from pathlib import Path

checkpoint = Path(os.environ["TRAINYARD_OUTPUT"], f"rank-{os.environ.get('RANK', 0)}")
stops = int(checkpoint.read_text()) if checkpoint.exists() else 0


def save(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(int(sys.argv[1]))
    checkpoint.write_text(str(stops + 1))
    os.write(1, f"saved {stops + 1}\n".encode())
    sys.exit(0)


signal.signal(signal.SIGTERM, save)
os.write(1, f"began at {stops}\n".encode())
while not Path("/tmp/finish").exists():
    time.sleep(0.2)
