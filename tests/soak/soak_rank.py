"""One rank of a PyTorch job on a mixture. It notes a hash of each batch, and resumes from its checkpoint."""

import hashlib
import json
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import shardwave


def train(run, notes, steps, pause, timeout_s, options):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", timeout=timedelta(seconds=timeout_s))
    loader = shardwave.Loader(
        **options,
        global_batch_size=16,
        seconds=0.5,
        sample_rate=16_000,
        channels=1,
        gain_db=(-6, 0),
        endless=True,
        on_bad_row="substitute",
        framework="torch",
    )
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv1d(1, 4, 32, stride=32), nn.Tanh(), nn.Conv1d(4, 1, 3, padding=1))
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    parts = {"net": net, "optimizer": optimizer, "loader": loader}
    checkpoint = Path(run, "checkpoint.pt")
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)
    model = nn.parallel.DistributedDataParallel(net)

    with Path(notes, f"batches-{dist.get_rank()}.txt").open("a", buffering=1) as log:
        while loader.step < steps:
            batch = loader.next_endless()
            content = b"".join(batch[key].numpy().tobytes() for key in ("audio", "source", "row", "start_s"))
            log.write(f"{batch.step} {hashlib.sha256(content).hexdigest()} {len(batch.bad_rows)}\n")
            optimizer.zero_grad()
            (model(batch["audio"]) - batch["audio"][..., ::32]).square().mean().backward()
            optimizer.step()
            if dist.get_rank() == 0 and loader.step % 20 == 0:
                partial = checkpoint.with_suffix(".partial")
                torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
                partial.replace(checkpoint)
            time.sleep(pause)
    dist.destroy_process_group()


if __name__ == "__main__":
    train(**json.loads(sys.argv[1]))
