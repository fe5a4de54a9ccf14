"""It says nothing of devices, nodes or a strategy, unless the command does."""

import sys

import common
import lightning
import torch


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.line, self.batches = common.model(), []

    def training_step(self, batch, _):
        self.batches.append(batch[0])
        loss = torch.nn.functional.mse_loss(self.line(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


model, sizes = Line(), {"devices": int(sys.argv[1])} if sys.argv[1:] else {}
trainer = lightning.Trainer(max_steps=5, log_every_n_steps=1, **sizes)
trainer.fit(model, torch.utils.data.DataLoader(common.points(), 8))
common.report(trainer.global_rank, trainer.world_size, model.parameters(), model.batches[0])
