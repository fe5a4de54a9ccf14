import common
import torch
from accelerate import Accelerator

accelerator, model = Accelerator(), common.model()
loader = torch.utils.data.DataLoader(common.points(), 8)
model, optimizer, loader = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1), loader)
batches = list(loader)
for inputs, targets in batches[:5]:
    optimizer.zero_grad()
    accelerator.backward(torch.nn.functional.mse_loss(model(inputs), targets))
    optimizer.step()
print("precision:", accelerator.mixed_precision)
common.report(accelerator.process_index, accelerator.num_processes, model.parameters(), batches[0][0])
accelerator.end_training()
