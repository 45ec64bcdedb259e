"""Trains a small separator with accelerate, on stems that are remixed between tracks.

torchrun --nproc-per-node 2 examples/separator.py musdb18hq/ runs/separator

The source has the folders train and test, and in them a folder for each track with its mixture and its stems.
Run it again, and it resumes from its last checkpoint.
"""

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn

import shardwave
from shardwave import transforms as T

STEMS = ["bass", "drums", "other", "vocals"]


class Separator(nn.Module):
    """Masks a learnt filter bank once for each stem."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.encode = nn.Conv1d(2, width, 16, stride=8, padding=4)
        self.mask = nn.Sequential(
            nn.Conv1d(width, width, 5, padding=2),
            nn.GELU(),
            nn.Conv1d(width, width * len(STEMS), 1),
            nn.Sigmoid(),
        )
        self.decode = nn.ConvTranspose1d(width, 2, 16, stride=8, padding=4)

    def forward(self, mixture: torch.Tensor) -> torch.Tensor:
        bands = self.encode(mixture)
        masked = self.mask(bands).unflatten(1, (len(STEMS), -1)) * bands[:, None]
        stems: torch.Tensor = self.decode(masked.flatten(0, 1)).unflatten(0, (-1, len(STEMS)))
        return stems


def save(accelerator: Accelerator, folder: Path) -> None:
    """save_state writes in place, so the folder gets its name only when it is whole."""
    draft = folder.with_name("draft")
    accelerator.save_state(str(draft))
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        draft.rename(folder)
    accelerator.wait_for_everyone()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("run", type=Path)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--global-batch-size", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--checkpoint-every", type=int, default=100)
    args = parser.parse_args()

    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    torch.manual_seed(0)
    model = Separator()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    # data: begin
    options = {"row_per": "folder", "seconds": args.seconds, "sample_rate": 16_000, "channels": 2}
    options |= {"global_batch_size": args.global_batch_size}
    train = shardwave.Loader(args.source, split="train", transforms=[T.Remix(STEMS)], **options)
    held_out = shardwave.Loader(args.source, split="test", evaluate=True, **options)
    model, optimizer, train, held_out = accelerator.prepare(model, optimizer, train, held_out)

    def errors_of(batch: shardwave.Batch) -> torch.Tensor:
        stems = torch.stack([batch[name] for name in STEMS], dim=1)
        return nn.functional.l1_loss(model(batch["mixture"]), stems, reduction="none").mean(dim=(1, 2, 3))

    # data: end

    if checkpoints := sorted(args.run.glob("step-*")):
        accelerator.load_state(str(checkpoints[-1]))
    while train.epoch < args.epochs:
        for batch in train:
            # The ranks' shares may differ by a row, and their gradients are averaged.
            accelerator.backward(errors_of(batch).sum() * accelerator.num_processes / batch.global_size)
            optimizer.step()
            optimizer.zero_grad()
            if train.step % args.checkpoint_every == 0:
                save(accelerator, args.run / f"step-{train.step:09}")

    with torch.no_grad():
        errors = torch.cat([accelerator.gather_for_metrics(errors_of(batch)) for batch in held_out])
    accelerator.print(f"mean error: {errors.mean():.5f} on {len(errors)} tracks")
    accelerator.save_model(model, args.run / "final")
    accelerator.end_training()


if __name__ == "__main__":
    main()
