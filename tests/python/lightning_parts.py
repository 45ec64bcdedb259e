"""A Lightning module that knows nothing of masks, and whose metrics are of the rows' numbers."""

import lightning
import torch
import torchmetrics


class Learner(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(800, 1)
        self.trained = []

    def training_step(self, batch):
        self.trained.append(batch.step)
        loss = self.linear(batch["audio"]).mean()
        self.log("loss", loss, on_epoch=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Scorer(Learner):
    def __init__(self):
        super().__init__()
        self.total = torchmetrics.SumMetric()
        self.steps = []

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.log("mean", batch["row"].float().mean(), sync_dist=True)

    def test_step(self, batch):
        rows = batch["row"].float()
        self.steps.append(batch["row"].tolist())
        self.total.update(rows)
        self.log("mean", rows.mean(), sync_dist=True)
        self.log("sized mean", rows.mean(), batch_size=len(rows), sync_dist=True)
        self.log("count", float(len(rows)), reduce_fx="sum", sync_dist=True)
        self.log("total", self.total)

    def predict_step(self, batch):
        return batch["row"]


def trainer_of(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(
        accelerator="cpu", enable_checkpointing="callbacks" in options, **quiet | options
    )
