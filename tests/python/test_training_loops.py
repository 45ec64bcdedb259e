"""The rows that each rank's model gets under the real frameworks. One launch serves many cases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from python_inputs import write_manifest
from torch.utils import data

import shardwave as sw

ROWS = list(range(24))
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("clips"), rows=len(ROWS))


def launch(job, manifest, folder, *launcher):
    """For each case, what each of the two ranks noted."""
    command = [sys.executable, *launcher, Path(__file__).with_name("loop_jobs.py"), job, manifest, folder]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=env, cwd=folder, timeout=600)
    assert result.returncode == 0, result.stderr
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    return {case: [rank.get(case) for rank in ranks] for case in ranks[0]}


def loader_of(manifest, **options):
    return sw.Loader(manifest, **{"batch_size": 3, "seconds": 0.1, "threads": 1} | options)


def rows_of(*batch_lists):
    return sorted(row for batches in batch_lists for batch in batches for row in batch)


@pytest.fixture(scope="module")
def shares(manifest):
    """Steps `first` up to `end` for two ranks that are told their places. An epoch has four."""
    loaders = [loader_of(manifest, rank=rank, world_size=2) for rank in range(2)]
    ranks = [[loader.next_endless()["row"].tolist() for _ in range(8)] for loader in loaders]
    assert rows_of(*(rank[:4] for rank in ranks)) == rows_of(*(rank[4:] for rank in ranks)) == ROWS
    assert ranks[0][:4] != ranks[0][4:]
    return lambda first, end: [rank[first:end] for rank in ranks]


@pytest.fixture(scope="module")
def accelerated(manifest, tmp_path_factory):
    return launch("accelerate", manifest, tmp_path_factory.mktemp("accelerate"), *TORCHRUN)


@pytest.mark.parametrize(
    "case",
    ["bare", "batches", "global size", "own ranks", "made in each pass", "rows", "not dispatched", "trainer"],
)
def test_under_accelerate_each_rank_gets_its_own_share(accelerated, shares, case):
    assert accelerated[case] == shares(0, 8)


def test_accelerate_leaves_the_state_and_other_wrappers_as_they_are(accelerated, shares):
    assert accelerated["state"][0]
    assert accelerated["steps of states"][0] == [1, 2, 3, 4]
    assert accelerated["not prepared"] == shares(0, 4)
    assert rows_of(*accelerated["buckets"]) == sorted(ROWS * 2)


def test_what_accelerate_would_cut_short_is_refused(accelerated):
    assert "set batch_size" in accelerated["uneven"][0]
    assert "rank=0 and world_size=1" in accelerated["noted length"][0]
    assert rows_of(*accelerated["one stream"]) == sorted(ROWS * 2)


def test_the_transformers_trainer_evaluates_all_rows_and_resumes(accelerated, shares):
    assert rows_of(*accelerated["trainer's evaluations"]) == sorted(ROWS * 2)
    assert accelerated["trainer from step 4"] == accelerated["bare from step 4"] == shares(4, 8)
    assert accelerated["trainer from step 6"] == shares(6, 8)


def test_a_loader_made_before_the_process_group_takes_its_ranks(manifest, shares, tmp_path):
    seen = launch("spawn", manifest, tmp_path)
    assert seen["length"] == [4, 4]
    assert seen["plain"] == shares(0, 8)
    assert seen["peeked"] == shares(1, 8)
    assert seen["changed"] == [[rank[0], *rank[2:]] for rank in shares(0, 4)]
    assert seen["restarted"] == [[rank[1], rank[3]] for rank in shares(0, 4)]
    assert seen["counted"] == shares(0, 4)
    assert seen["after the group"] == shares(4, 8)


@pytest.fixture(scope="module")
def lit(manifest, tmp_path_factory):
    return launch("lightning", manifest, tmp_path_factory.mktemp("lightning"))


def test_lightnings_own_launcher_gives_each_rank_its_share(lit, shares):
    assert lit["bare"] == lit["module"] == shares(0, 8)
    assert lit["resumed"] == shares(4, 8)
    # The first two batches are the sanity check's.
    assert rows_of(*(rank[2:] for rank in lit["validations"])) == sorted(ROWS * 2)


@pytest.mark.parametrize("case", ["peers", "peers of a module"])
def test_tensor_parallel_peers_get_the_same_batches(lit, case):
    first, second = lit[case]
    assert first == second
    assert rows_of(first[:8]) == rows_of(first[8:]) == ROWS


class Wrapper(data.IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return (batch["row"].tolist() for batch in self.make())


def through_workers(make, workers):
    context = "fork" if workers else None
    return data.DataLoader(
        Wrapper(make), batch_size=None, num_workers=workers, multiprocessing_context=context
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("workers", "options"), [(2, {}), (2, {"evaluate": True}), (2, {"rank": 0, "world_size": 1}), (1, {})]
)
def test_workers_that_would_repeat_rows_are_refused(manifest, workers, options):
    with pytest.raises(sw.UsageError, match="num_workers=0"):
        list(through_workers(lambda: loader_of(manifest, **options), workers))


@pytest.mark.filterwarnings("ignore")
def test_a_wrapper_works_without_workers_or_with_ranks_for_them(manifest):
    loader = loader_of(manifest)
    with pytest.raises(sw.UsageError, match="num_workers=0"):
        list(through_workers(lambda: loader, 2))
    wrapped = through_workers(lambda: loader, 0)
    first, second = list(wrapped), list(wrapped)
    assert rows_of(first) == rows_of(second) == ROWS
    assert first != second

    def as_a_rank():
        return loader_of(manifest, rank=data.get_worker_info().id, world_size=2)

    assert rows_of(through_workers(as_a_rank, 2)) == ROWS
    assert rows_of(through_workers(lambda: loader_of(manifest, evaluate=True), 1)) == ROWS
    with pytest.raises(sw.UsageError, match="in place of the DataLoader"):
        list(data.DataLoader(loader))
