"""Ranks of torch.distributed whose views of a source differ."""

import socket

import pytest
from python_inputs import output_of, start_script, write_manifest

RANK = """
import os, shutil, torch.distributed as dist
from pathlib import Path
rank, root = int(sys.argv[1]), Path(sys.argv[2])
dist.init_process_group("gloo", init_method=f"file://{root}/store", rank=rank, world_size=2)
source = root / "clips"

def first_batch(source, **options):
    sw.Loader(source, batch_size=2, seconds=0.1, **options).next()

def grow():
    shutil.copy(source / "0001.wav", source / f"more{len(list(source.iterdir()))}.wav")

# Neither is a collective.
def tell(word):
    dist.distributed_c10d._get_default_store().set(word, "")

def hear(word):
    dist.distributed_c10d._get_default_store().wait([word])

# Ranks that open just before and after a change.
if rank == 0:
    first_batch(source)
    grow()
    tell("grown")
else:
    hear("grown")
    try:
        first_batch(source)
    except sw.UsageError as error:
        print(error)
dist.barrier()

# A loader on one rank alone, and then on all after a change, twice.
if rank == 0:
    first_batch(source)
for _ in range(2):
    if rank == 0:
        grow()
    dist.barrier()
    first_batch(source)
    dist.barrier()

# Filters of their own, and then one list of rows that the ranks read differently.
first_batch(source, min_seconds=(None, 0.001)[rank])
if rank == 1:
    hear("filtered")
(root / "bad.txt").write_text(f"{rank}\\n")
try:
    first_batch(source, exclude=root / "bad.txt")
except sw.UsageError:
    print("other rows")
tell("filtered")
dist.barrier()

# Sources of their own, and a process that has only inherited the group.
first_batch(root / ("clips", "others")[rank])
if os.fork() == 0:
    first_batch(source)
    os._exit(0)
print("fine", os.wait()[1])
dist.barrier()
dist.destroy_process_group()
"""


@pytest.mark.usefixtures("torch")
def test_ranks_refuse_different_rows_and_nothing_else(tmp_path):
    write_manifest(tmp_path / "clips")
    write_manifest(tmp_path / "others", rows=9)
    ranks = [start_script(RANK, rank, tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"}) for rank in range(2)]
    first, second = (output_of(rank)[0].splitlines() for rank in ranks)
    assert first == ["fine 0"]
    refusal, filtered, end = second
    assert filtered == "other rows"
    assert refusal.startswith(f"{tmp_path}/clips: rank 1 finds 24 rows with the hash ")
    assert "but rank 0 found 23 rows" in refusal
    assert end == "fine 0"


@pytest.mark.usefixtures("torch")
def test_a_rank_reads_its_rows_after_rank_0_has_gone_with_the_store(tmp_path):
    code = """
        import os, time, torch.distributed as dist
        rank, port, source = int(sys.argv[1]), sys.argv[2], sys.argv[3]
        dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
        dist.barrier()
        while rank == 1 and not os.path.exists(sys.argv[4]):
            time.sleep(0.05)
        print(*sw.Loader(source, batch_size=2, seconds=0.1, evaluate=True).next()["row"], flush=True)
        os._exit(0)
        """
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    arguments = [port, write_manifest(tmp_path / "clips"), tmp_path / "gone"]
    first, second = (
        start_script(code, rank, *arguments, env={"GLOO_SOCKET_IFNAME": "lo"}) for rank in range(2)
    )
    try:
        assert output_of(first)[0].split() == ["0", "1"]
    finally:
        (tmp_path / "gone").touch()
    assert output_of(second)[0].split() == ["2", "3"]
