"""Trains a small denoiser with Lightning. Run it again, and it resumes in the middle of the epoch.

python examples/lightning_resume.py songs/ runs/lightning
"""

import argparse
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import shardwave
from shardwave.lightning import DataModule


class Denoiser(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Conv1d(1, 8, 9, padding=4), nn.GELU(), nn.Conv1d(8, 1, 9, padding=4))

    def training_step(self, batch: shardwave.Batch) -> torch.Tensor:
        clean = batch["audio"]
        errors: torch.Tensor = (self.net(torch.round(clean * 8) / 8) - clean).square().mean(dim=(1, 2))
        loss = errors.sum() * self.trainer.world_size / batch.global_size
        self.print(
            f"step {batch.step} epoch {batch.epoch} rows {batch['row'].tolist()} loss {loss.item():.7f}"
        )
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--global-batch-size", type=int, default=16)
    parser.add_argument("--checkpoint-every", type=int, default=20)
    parser.add_argument("--devices", type=int, default=1)
    args = parser.parse_args()

    def make_loader() -> shardwave.Loader:
        return shardwave.Loader(
            args.source,
            global_batch_size=args.global_batch_size,
            seconds=0.5,
            sample_rate=16_000,
            channels=1,
            framework="torch",
            pin_memory=torch.cuda.is_available(),
        )

    torch.manual_seed(0)
    trainer = lightning.Trainer(
        max_steps=args.steps,
        devices=args.devices,
        callbacks=[ModelCheckpoint(args.run, every_n_train_steps=args.checkpoint_every, save_last=True)],
        logger=False,
        enable_progress_bar=False,
    )
    last = args.run / "last.ckpt"
    trainer.fit(Denoiser(), DataModule(make_loader), ckpt_path=last if last.exists() else None)


if __name__ == "__main__":
    main()
