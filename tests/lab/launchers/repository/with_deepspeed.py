import argparse

import common
import deepspeed
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int, required=True)
parser.parse_args()
model, settings = common.model(), {"train_micro_batch_size_per_gpu": 8, "zero_optimization": {"stage": 1}}
engine, _, loader, _ = deepspeed.initialize(
    model=model, optimizer=torch.optim.AdamW(model.parameters(), 0.1), training_data=common.points(), config=settings
)
batches = list(loader)
for inputs, targets in batches[:5]:
    engine.backward(torch.nn.functional.mse_loss(engine(inputs), targets))
    engine.step()
common.report(engine.global_rank, engine.world_size, model.parameters(), batches[0][0])
