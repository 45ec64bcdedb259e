"""Trains a small denoiser with PyTorch's DDP. Run it again, on any number of ranks, and it resumes.

torchrun --standalone --nproc-per-node 2 examples/ddp.py songs/ runs/ddp
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import shardwave


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("run", type=Path)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--global-batch-size", type=int, default=16)
    parser.add_argument("--checkpoint-every", type=int, default=20)
    args = parser.parse_args()

    has_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
    if has_gpu:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if has_gpu else "gloo")

    # No sampler, no workers and no set_epoch: the loader takes its rank from the process group.
    loader = shardwave.Loader(
        args.source,
        global_batch_size=args.global_batch_size,
        seconds=0.5,
        sample_rate=16_000,
        channels=1,
        endless=True,
        framework="torch",
        pin_memory=has_gpu,
    )

    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv1d(1, 8, 9, padding=4), nn.GELU(), nn.Conv1d(8, 1, 9, padding=4)).to(device)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    checkpoint = args.run / "checkpoint.pt"
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loader"])
    model = nn.parallel.DistributedDataParallel(net)

    while loader.step < args.steps:
        batch = loader.next_endless().to(device)
        clean = batch["audio"]
        coarse = torch.round(clean * 8) / 8
        # Ranks' shares may differ by one, so each row counts for 1 / global_size. DDP then takes a mean.
        share = (model(coarse) - clean).square().mean(dim=(1, 2)).sum() / batch.global_size
        optimizer.zero_grad()
        (share * dist.get_world_size()).backward()
        optimizer.step()

        loss = share.detach()
        dist.all_reduce(loss)
        if dist.get_rank() != 0:
            continue
        print(f"step {batch.step} epoch {batch.epoch} loss {loss.item():.7f}", flush=True)
        if loader.step % args.checkpoint_every == 0 or loader.step == args.steps:
            args.run.mkdir(parents=True, exist_ok=True)
            parts = {
                "net": net.state_dict(),
                "optimizer": optimizer.state_dict(),
                "loader": loader.state_dict(),
            }
            torch.save(parts, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
