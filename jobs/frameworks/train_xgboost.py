"""Boosted trees over rows that stay in their pods. The master's pod also runs XGBoost's tracker."""

import os
import socket
from pathlib import Path
from typing import Any

import xgboost
from common import Progress, options, output, table
from xgboost.tracker import RabitTracker


def main() -> None:
    settings, rank, port = options(steps=40), int(os.environ["RANK"]), int(os.environ["MASTER_PORT"])
    tracker = None
    if rank == 0:
        own = socket.gethostbyname(socket.gethostname())
        (tracker := RabitTracker(int(os.environ["WORLD_SIZE"]), own, port, sortby="task")).start()
    address = own if tracker else os.environ["MASTER_ADDR"]
    data, progress = table(rank), Progress(rank)

    class Reporting(xgboost.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            progress.step(epoch + 1, evals_log["training"]["rmse"][-1] ** 2)
            return False

    device = "cuda" if xgboost.build_info()["USE_CUDA"] and Path("/dev/nvidiactl").exists() else "cpu"
    joining = {"dmlc_tracker_uri": address, "dmlc_tracker_port": port, "dmlc_task_id": f"{rank:06}", "dmlc_retry": 30}
    with xgboost.collective.CommunicatorContext(**joining):
        rows = xgboost.DMatrix(*data)
        watched = {"evals": [(rows, "training")], "verbose_eval": False, "callbacks": [Reporting()]}
        model = xgboost.train({"max_depth": 4, "device": device}, rows, settings.steps, **watched)
    if tracker:
        tracker.wait_for()
        if file := output("model.json"):
            model.save_model(file)
    progress.finish([model.save_raw()], data, device=device)


if __name__ == "__main__":
    main()
