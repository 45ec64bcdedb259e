"""What makes pinned batches safe, with ordinary tensors standing in for PyTorch's pinned ones."""

import threading
import weakref

import pytest
from python_inputs import plain, take

import shardwave as sw

CROPS = {"batch_size": 4, "seconds": 0.1}


@pytest.fixture
def allocations(torch, monkeypatch):
    """A weak reference to the storage of each."""
    from shardwave import _pinning

    made = []

    def allocate(size):
        assert threading.current_thread() is threading.main_thread()
        buffer = torch.full((size,), 255, dtype=torch.uint8)
        made.append(weakref.ref(buffer.untyped_storage()))
        return buffer

    monkeypatch.setattr(_pinning, "allocate", allocate)
    monkeypatch.setattr(_pinning, "is_available", lambda: True)
    return made


def living(allocations):
    return [storage for reference in allocations if (storage := reference()) is not None]


@pytest.mark.parametrize("options", [CROPS, {"batch_seconds": 1.5}])
def test_each_tensor_has_an_allocation_to_itself(torch, manifest, allocations, options):
    loader = sw.Loader(manifest, framework="torch", pin_memory=True, **options)
    batches = [loader.next_endless() for _ in range(60)]
    assert [plain(batch) for batch in batches] == take(sw.Loader(manifest, **options), 60)
    addresses = [value.data_ptr() for batch in batches for value in batch.values() if torch.is_tensor(value)]
    assert len(set(addresses)) == len(addresses)
    assert set(addresses) <= {storage.data_ptr() for storage in living(allocations)}
    # A copy has its exact size, and a buffer that was lent to the threads a power of two.
    sizes = [batch["audio"].untyped_storage().nbytes() for batch in batches]
    assert sum(size.bit_count() == 1 for size in sizes) >= 40


def test_buffers_go_back_to_the_allocator(manifest, allocations):
    loader = sw.Loader(manifest, framework="torch", pin_memory=True, prefetch_batches=2, **CROPS)
    most = 0
    for step in range(300):
        if step % 10 == 0:
            loader.seek(7 * step)
        batch = loader.next_endless()
        most = max(most, len(living(allocations)))
    assert most < 50
    values = plain(batch)
    del loader
    assert plain(batch) == values
    del batch
    assert living(allocations) == []


def test_on_this_machine(torch, manifest, caplog):
    loader = sw.Loader(manifest, framework="torch", pin_memory=True, **CROPS)
    has_gpu = torch.cuda.is_available()
    assert ("there is no GPU" in caplog.text) != has_gpu
    moved = []
    for _ in range(100):
        batch = loader.next_endless()
        assert batch["audio"].is_pinned() == has_gpu
        moved.append(batch.to("cuda" if has_gpu else "cpu"))
    assert [plain(batch) for batch in moved] == take(sw.Loader(manifest, **CROPS), 100)
