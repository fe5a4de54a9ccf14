"""Plots the runs that the variables CURVE_1, CURVE_2 and so on name, by their number of nodes."""

import json
import os
from pathlib import Path

from common import say
from matplotlib.figure import Figure

folders = {int(name.removeprefix("CURVE_")): each for name, each in os.environ.items() if name.startswith("CURVE_")}
curves = {nodes: json.loads(Path(folders[nodes], "curve.json").read_text()) for nodes in sorted(folders)}
seconds = {nodes: curve["seconds"][-1] for nodes, curve in curves.items()}

figure = Figure(figsize=(10, 4.2), layout="constrained")
times, losses = figure.subplots(1, 2)
times.bar_label(times.bar(list(map(str, seconds)), list(seconds.values())), fmt="%.1f")
times.set(xlabel="Nodes", ylabel="Seconds from the first step to the last")
for nodes, curve in curves.items():
    losses.semilogy(curve["seconds"], curve["losses"], label=str(nodes))
losses.set(xlabel="Seconds", ylabel="Loss")
losses.legend(title="Nodes")
figure.suptitle(
    "One model on the same rows. Nodes that share cores, as a lab's do, say nothing of a cluster's speed-up."
)
figure.savefig(Path(os.environ["TRAINYARD_OUTPUT"], "scaling.png"))
last_losses = {nodes: curve["losses"][-1] for nodes, curve in curves.items()}
say(f"trainyard-result {json.dumps({'seconds': seconds, 'losses': last_losses})}")
