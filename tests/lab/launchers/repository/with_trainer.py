"""It goes on from the last checkpoint in ./outputs. With PAUSE_AT set, it waits at that step of its first try."""

import os
import time
from pathlib import Path

import common
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

seen = []
last = get_last_checkpoint("outputs") if Path("outputs").is_dir() else None


class Pause(TrainerCallback):
    def on_step_end(self, _arguments, state, *_, **__):
        if str(state.global_step) == os.environ.get("PAUSE_AT") and not last:
            print("paused", flush=True)
            time.sleep(600)


def batch_of(rows):
    seen.append(torch.stack(rows))
    return {"input_ids": seen[-1], "labels": seen[-1]}


arguments = TrainingArguments("outputs", max_steps=20, save_steps=5, logging_steps=5, learning_rate=0.01)
set_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2))
rows = list(torch.randint(64, (1024, 1)) + torch.arange(16))
trainer = Trainer(model, arguments, batch_of, [row % 64 for row in rows], callbacks=[Pause()])
print("going on from", last)
trainer.train(resume_from_checkpoint=last)
common.report(arguments.process_index, arguments.world_size, model.parameters(), seen[0] * torch.arange(8)[:, None])
