"""Reports a falling loss, to TensorBoard and by printing, until the given step or until it is told to finish."""

import math
import os
import sys
import time
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

with SummaryWriter(os.environ["TRAINYARD_OUTPUT"]) as writer:
    for step in range(int(sys.argv[1])):
        writer.add_scalar("loss", loss := math.exp(-step / 20), step)
        writer.flush()
        print(f"trainyard-metric step={step} loss={loss}")
        if Path("/tmp/finish").exists():
            break
        time.sleep(0.1 if step < 50 else 1)
