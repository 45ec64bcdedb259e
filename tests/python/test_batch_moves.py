import pytest
import torch
from accelerate.utils import send_to_device
from lightning.pytorch.utilities import move_data_to_device
from torch.utils import _pytree

import shardwave as sw

MOVERS = {
    "to": lambda batch: batch.to("meta"),
    "keywords": lambda batch: batch.to(device=torch.device("meta"), non_blocking=False),
    "accelerate": lambda batch: send_to_device(batch, "meta"),
    "lightning": lambda batch: move_data_to_device(batch, "meta"),
    "pytree": lambda batch: _pytree.tree_map(lambda leaf: torch.as_tensor(leaf).to("meta"), batch),
    "paths": lambda batch: _pytree.tree_map_with_path(
        lambda path, _: torch.as_tensor(batch[path[0].key]).to("meta"), batch
    ),
}


@pytest.fixture(params=["numpy", "torch"])
def batch(manifest, request):
    options = {"batch_size": 5, "seconds": 0.1, "text_fields": "lang", "evaluate": True}
    return list(sw.Loader(manifest, framework=request.param, **options))[-1]


@pytest.mark.parametrize("mover", MOVERS)
def test_a_batch_moves_whole(batch, mover):
    moved = MOVERS[mover](batch)
    assert all(moved[name].is_meta for name in ("audio", "audio_length", "row", "mask"))
    assert (list(moved), moved["lang"], moved.step, moved.size, moved.bad_rows) == (
        list(batch),
        batch["lang"],
        4,
        5,
        [],
    )
    assert not getattr(batch["audio"], "is_meta", False)


def test_a_type_is_for_floats_alone_and_the_cpu_needs_no_copy(batch):
    for cast in (batch.to(torch.float16), batch.to("cpu", dtype=torch.float16)):
        assert (cast["audio"].dtype, cast["row"].dtype) == (torch.float16, torch.int64)
    assert batch.cpu()["audio"].data_ptr() == torch.as_tensor(batch["audio"]).data_ptr()


def test_cuda_and_pinning_reach_every_array(batch, monkeypatch):
    """There may be no GPU, so this notes what PyTorch is asked for."""
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: False)
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, **others: device)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: "pinned")
    for moved, mark in [(batch.cuda(), "cuda"), (batch.cuda(1), 1), (batch.pin_memory(), "pinned")]:
        assert (moved["audio"], moved["row"], moved["lang"]) == (mark, mark, batch["lang"])


def test_without_padding_keeps_the_rows(batch):
    rows = batch.without_padding()
    assert (rows["row"].tolist(), rows["lang"], rows.size) == ([20, 21, 22], ["en", "de", "en"], 3)
    assert rows["audio"].tolist() == batch["audio"][:3].tolist()
