"""Trains contrastive speaker embeddings with Lightning, from a folder of clips for each speaker.

python examples/speaker_embeddings.py speakers/ runs/speakers --devices 2

Run it again, and it resumes from its last checkpoint.
"""

import argparse
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import shardwave
from shardwave import transforms as T
from shardwave.lightning import DataModule


class Embedder(lightning.LightningModule):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            nn.InstanceNorm1d(80), nn.Conv1d(80, width, 5), nn.GELU(), nn.Conv1d(width, width, 3, dilation=2)
        )
        self.project = nn.Linear(2 * width, width)

    def forward(self, mel: torch.Tensor) -> torch.Tensor:
        pooled = torch.cat(torch.std_mean(self.frames(mel), dim=-1), dim=-1)
        return nn.functional.normalize(self.project(pooled), dim=-1)

    def training_step(self, batch: shardwave.Batch) -> torch.Tensor:
        """Draws each crop towards the others of its speaker on this rank, among them its own second view."""
        # data: begin
        mel = batch["mel"].flatten(0, 1)  # It was (size, views, bands, frames).
        speakers = batch["folder"].repeat_interleave(2)
        # data: end
        embeddings = self(mel)
        itself = torch.eye(len(mel), dtype=torch.bool, device=self.device)
        scores = (embeddings @ embeddings.T / 0.1).masked_fill(itself, -1e4).log_softmax(dim=1)
        is_match = (speakers[:, None] == speakers) & ~itself
        loss: torch.Tensor = -((scores * is_match).sum(dim=1) / is_match.sum(dim=1)).mean()
        self.log("loss", loss, prog_bar=True)
        return loss * batch.size * self.trainer.world_size / batch.global_size

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--global-batch-size", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--checkpoint-every", type=int, default=100)
    parser.add_argument("--devices", type=int, default=1)
    args = parser.parse_args()

    # data: begin
    def make_loader() -> shardwave.Loader:
        return shardwave.Loader(
            args.source,
            global_batch_size=args.global_batch_size,
            seconds=args.seconds,
            channels=1,
            views=2,
            balance="folder",
            class_fields="folder",
            transforms=[T.Mel("kaldi"), T.SpecAugment()],
        )

    # data: end

    torch.manual_seed(0)
    model = Embedder()
    saver = ModelCheckpoint(args.run, "{step:09}", every_n_train_steps=args.checkpoint_every)
    trainer = lightning.Trainer(max_steps=args.steps, devices=args.devices, callbacks=[saver], logger=False)
    trainer.fit(model, DataModule(make_loader), ckpt_path=max(args.run.glob("step=*.ckpt"), default=None))
    if trainer.is_global_zero:
        torch.save(model.state_dict(), args.run / "final.pt")


if __name__ == "__main__":
    main()
