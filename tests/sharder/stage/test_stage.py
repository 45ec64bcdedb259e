"""`stage`, against numpy's slices of the source."""

import csv
import fcntl
import gzip
import json
import os
import shutil
import subprocess
import tarfile
import time
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
import xxhash
from prepared import contents, read_lines, write_clips, write_lines, write_memmaps


def node(rank, nodes):
    return ["--node-rank", str(rank), "--nodes", str(nodes)]


def files_of(folder):
    return {
        name: content for name, content in contents(folder).items() if not name.startswith(".shardwave-stage")
    }


def times_of(folder):
    return {file: file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file()}


def assert_holds(folder, config, values, rows):
    keys = json.loads(config.read_text())
    for split, chosen in [("train", rows), ("val", range(3))]:
        assert read_lines(folder / keys[f"{split}_metas_filename"]) == [
            values[split]["metas"][row] for row in chosen
        ]
        for kind in ("vae", "semantic", "codec"):
            assert (folder / keys[f"{split}_{kind}_memmap_filename"]).read_bytes() == values[split][kind][
                list(chosen)
            ].tobytes()
    assert (folder / "done.txt").read_bytes() == b""


@contextmanager
def as_the_rank_that_copies(folder):
    (folder / ".shardwave-stage").mkdir(parents=True, exist_ok=True)
    with open(folder / ".shardwave-stage/lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield


def wait_until_queued(ranks, folder):
    def has_lock_open(rank):
        try:
            return any(
                os.readlink(link) == f"{folder}/.shardwave-stage/lock"
                for link in os.scandir(f"/proc/{rank.pid}/fd")
            )
        except FileNotFoundError:
            return False

    while not all(rank.poll() is not None or has_lock_open(rank) for rank in ranks):
        time.sleep(0.01)


@pytest.fixture
def local(tmp_path):
    return tmp_path / "local"


@pytest.fixture
def data(tmp_path):
    return write_memmaps(tmp_path / "data")


def test_rows_are_rounded_with_ties_to_even(shardwave, data, tmp_path):
    for rank, rows in enumerate([range(2), range(2, 5), range(5, 8), range(8, 10)]):
        folder = tmp_path / f"node{rank}"
        result = shardwave.json("stage", data[0], folder, *node(rank, 4))
        assert result["splits"]["train"] == {"rows": len(rows), "whole_rows": 10, "first_row": rows[0]}
        assert_holds(folder, *data, rows)
        np.testing.assert_array_equal(
            shardwave.array(folder, 1, "--column=codec"), data[1]["train"]["codec"][rows[1]]
        )
        assert max(times_of(folder).values()) == times_of(folder)[folder / "done.txt"]


def test_kinds_come_from_keys_and_rows_hold_all_codebooks_and_names_may_nest(shardwave, tmp_path, local):
    names = {
        "train_vae": "festival_eval.bin",
        "train_metas": "deep/metas_vae.jsonl",
        "train_codec": "semantic.bin",
    }
    config, values = write_memmaps(tmp_path / "data", 11, semantic_codebooks=3, **names)
    shardwave("stage", config, local, *node(1, 3))
    assert_holds(local, config, values, range(4, 7))


@pytest.mark.parametrize(
    "env",
    [
        {
            "SLURM_NODEID": "1",
            "SLURM_NNODES": "4",
            "SLURM_PROCID": "7",
            "SLURM_NTASKS": "9",
            "CUDA_VISIBLE_DEVICES": "0",
        },
        {"GROUP_RANK": "1", "GROUP_WORLD_SIZE": "4", "SLURM_NODEID": "0", "SLURM_NNODES": "1"},
    ],
)
def test_the_node_comes_from_the_launcher_and_not_from_ranks_or_gpus(shardwave, data, local, env):
    shardwave("stage", data[0], local, env=env)
    assert_holds(local, *data, range(2, 5))


def test_all_ranks_may_call_it_and_a_late_one_changes_nothing(shardwave, data, local):
    ranks = [
        subprocess.Popen([shardwave.path, "stage", data[0], local, "--json"], stdout=subprocess.PIPE)
        for _ in range(6)
    ]
    assert sorted(json.loads(rank.communicate()[0])["was_reused"] for rank in ranks) == [False] + [True] * 5
    before = times_of(local)
    assert shardwave.json("stage", data[0], local)["was_reused"]
    assert times_of(local) == before
    assert_holds(local, *data, range(10))


def test_a_changed_source_node_count_or_copy_is_noticed(shardwave, data, local):
    config, values = data
    shardwave("stage", config, local, *node(0, 2))
    values["train"]["vae"] += 1
    values["train"]["vae"].tofile(config.parent / "train_vae.bin")
    assert not shardwave.json("stage", config, local, *node(0, 2))["was_reused"]
    assert_holds(local, *data, range(5))
    shardwave("stage", config, local, *node(1, 4))
    assert_holds(local, *data, range(2, 5))

    kept = times_of(local)[local / "train_vae.bin"]
    (local / "val_vae.bin").unlink()
    (local / "train_codec.bin").write_bytes(bytes(48))
    assert not shardwave.json("stage", config, local, *node(1, 4))["was_reused"]
    assert_holds(local, *data, range(2, 5))
    assert times_of(local)[local / "train_vae.bin"] == kept
    for record in read_lines(local / ".shardwave-stage/files.jsonl")[:-1]:
        assert record["xxh3"] == xxhash.xxh3_64_hexdigest((local / record["name"]).read_bytes())


def test_files_that_disagree_and_nodes_without_a_row_are_refused(shardwave, data, local):
    config, values = data
    assert "10 rows to train on, too few for 11 nodes" in shardwave.error(
        "stage", config, local, *node(0, 11), status=2
    )
    values["train"]["codec"][:9].tofile(config.parent / "train_codec.bin")
    assert "has 9 rows, but" in shardwave.error("stage", config, local)
    assert not local.exists()


def test_nothing_of_the_users_is_removed(shardwave, data, local, tmp_path):
    config = data[0]
    before = contents(config.parent)
    for folder in (config.parent, tmp_path):
        assert "part of the source" in shardwave.error("stage", config, folder, status=2)
    assert contents(config.parent) == before

    local.mkdir()
    for name in ("train_vae.bin", "done.txt"):
        (local / name).write_text("mine")
        assert f"{name}: is in the way" in shardwave.error("stage", config, local, status=2)
        (local / name).rename(local / f"my {name}")
    shardwave("stage", config, local)
    write_clips(tmp_path / "clips", 2)
    shardwave("stage", tmp_path / "clips", local)
    assert sorted(files_of(local)) == [
        "clip 000.flac",
        "clip 001.wav",
        "dataset.json",
        "done.txt",
        "files.jsonl",
        "my done.txt",
        "my train_vae.bin",
    ]
    assert "inside the source" in shardwave.error(
        "stage", tmp_path / "clips", tmp_path / "clips/copy", status=2
    )


def test_a_file_put_there_after_a_failure_is_not_taken_for_a_copy(shardwave, tmp_path, local):
    write_clips(tmp_path / "clips", 2, frames=9000)
    limited = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh", shardwave.path, "stage", tmp_path / "clips", local]
    assert subprocess.run(limited, capture_output=True, check=False).returncode != 0
    (local / "clip 001.wav").write_text("mine")
    assert "clip 001.wav: is in the way" in shardwave.error("stage", tmp_path / "clips", local, status=2)
    shardwave("stage", write_memmaps(tmp_path / "data")[0], local)
    assert (local / "clip 001.wav").read_text() == "mine"


def test_other_bytes_under_the_same_names_sizes_and_times_are_noticed(shardwave, tmp_path, local):
    for value in (1, 2):
        np.save(tmp_path / "rows.npy", np.full((4, 100), value))
        os.utime(tmp_path / "rows.npy", (0, 0))
        shardwave("stage", tmp_path / "rows.npy", local)
        assert np.load(local / "rows.npy").min() == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rows.csv", "note,path\n{path}.txt,{staged}\n"),
        (
            "rows.jsonl",
            '{{"note": "{path}.txt", "snr": NaN, "id": 1234567890123456789012345, "path": "{staged}"}}\n',
        ),
    ],
)
def test_renaming_changes_nothing_else_in_a_row(shardwave, tmp_path, local, name, text):
    path = tmp_path / next(iter(write_clips(tmp_path, 1)))
    (tmp_path / name).write_text(text.format(path=path, staged=path))
    shardwave("stage", tmp_path / name, local)
    assert (local / name).read_text() == text.format(path=path, staged=f"{local}/outside{path}")


def test_another_nodes_folder_is_refused_until_a_new_launch(shardwave, data, local):
    launch = {"SLURM_JOB_ID": "7"}
    shardwave("stage", data[0], local, *node(0, 2), env=launch)
    assert "in use by node 0 of 2" in shardwave.error(
        "stage", data[0], local, *node(1, 2), env=launch, status=2
    )
    assert_holds(local, *data, range(5))
    shardwave("stage", data[0], local, *node(1, 2), env=launch | {"SLURM_RESTART_COUNT": "1"})
    assert_holds(local, *data, range(5, 10))
    shardwave("stage", data[0], local, *node(0, 2), "--replace", env=launch | {"SLURM_RESTART_COUNT": "1"})
    assert_holds(local, *data, range(5))


def test_waiting_has_a_deadline(shardwave, data, local):
    with as_the_rank_that_copies(local):
        assert "still staging here after 0.1 s" in shardwave.error(
            "stage", data[0], local, "--timeout-seconds=0.1"
        )


def test_one_failure_reaches_all_ranks_and_does_not_outlive_its_cause(shardwave, data, local):
    with as_the_rank_that_copies(local):
        (local / "val_vae.bin").write_text("mine")
        ranks = [
            subprocess.Popen([shardwave.path, "stage", data[0], local], stderr=subprocess.PIPE)
            for _ in range(3)
        ]
        wait_until_queued(ranks, local)
    assert len({rank.communicate()[1] for rank in ranks}) == 1
    assert [rank.returncode for rank in ranks] == [2, 2, 2]
    assert not (local / "done.txt").exists()
    (local / "val_vae.bin").unlink()
    shardwave("stage", data[0], local)
    assert_holds(local, *data, range(10))


def test_a_shuffle_deals_each_row_to_one_node(shardwave, tmp_path):
    config, values = write_memmaps(tmp_path / "data", 50)
    dealt = []
    for rank in range(3):
        shardwave("stage", config, tmp_path / f"node{rank}", *node(rank, 3), "--shuffle-seed=5")
        rows = [
            values["train"]["metas"].index(row)
            for row in read_lines(tmp_path / f"node{rank}/train_metas.jsonl")
        ]
        assert_holds(tmp_path / f"node{rank}", config, values, rows)
        assert max(rows) - min(rows) > 30
        dealt += rows
    assert sorted(dealt) == list(range(50))


@pytest.mark.parametrize("dtype", [">f4", "f2", "i2", "u8"])
def test_hdf5_keeps_its_name_key_and_metas(shardwave, tmp_path, dtype):
    traces = np.arange(6 * 50 * 3).reshape(6, 50, 3).astype(dtype)
    source, local = tmp_path / "data/quakes.h5", tmp_path / "local"
    source.parent.mkdir()
    with h5py.File(source, "w") as file:
        file.create_dataset("sets/clean", data=traces, compression="gzip").attrs["sampling_rate"] = 100
    source.with_suffix(".csv").write_text(
        "station;depth\n" + "".join(f'"s;{row}";1,{row}\n' for row in range(6))
    )
    shardwave("stage", source, local, *node(1, 2), "--channels-last")
    with h5py.File(local / "quakes.h5") as file:
        np.testing.assert_array_equal(file["sets/clean"], traces[3:])
        assert file["sets/clean"].dtype.name == traces.dtype.name
    assert list(csv.reader((local / "quakes.csv").read_text().splitlines(), delimiter=";"))[:2] == [
        ["station", "depth"],
        ["s;3", "1,3"],
    ]
    np.testing.assert_array_equal(shardwave.array(local, 2, "--offset=0.2"), traces[5, 20:].T)


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz", "rows.json", "rows.tsv"])
def test_a_manifests_paths_cannot_lead_outside(shardwave, tmp_path, name):
    clips = list(write_clips(tmp_path / "audio", 6).items())
    (tmp_path / "data").mkdir()
    shutil.copytree(tmp_path / "audio", tmp_path / "data/wavs")
    starts = ["wavs/", "../audio/", f"{tmp_path}/audio/"]
    rows = [{"path": starts[row % 3] + clip, "offset": 0.05} for row, (clip, _) in enumerate(clips)]
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    table = "path\toffset\n" + "".join(f"{row['path']}\t0.05\n" for row in rows)
    text = {
        "rows.jsonl": lines,
        "rows.jsonl.gz": gzip.compress(lines),
        "rows.json": json.dumps(rows).encode(),
        "rows.tsv": table.encode(),
    }
    (tmp_path / "data" / name).write_bytes(text[name])
    local = tmp_path / "node/local"
    shardwave("stage", tmp_path / "data" / name, local, *node(1, 2))
    assert os.listdir(tmp_path / "node") == ["local"]
    assert len(files_of(local)) == 3 + 3
    shutil.rmtree(tmp_path / "audio")
    shutil.rmtree(tmp_path / "data")
    for row in range(3):
        for source in (local, local / name):
            np.testing.assert_array_equal(shardwave.array(source, row), clips[3 + row][1][:, 400:])


@pytest.mark.parametrize("kind", ["folder", "prepared", "tar", "npy", "numbered files"])
def test_the_shares_of_any_source_add_up_to_it(shardwave, tmp_path, kind):
    clips = write_clips(tmp_path / "clips", 5)
    expected, source, options, column = list(clips.values()), tmp_path / "clips", [], "audio"
    if kind == "prepared":
        shardwave("prepare", source, source := tmp_path / "packed", "--shard-bytes=5000")
    if kind == "tar":
        with tarfile.open(source := tmp_path / "clips.tar", "w") as tar:
            for name in clips:
                tar.add(tmp_path / "clips" / name, f"../{name}")
    if kind == "npy":
        np.save(source := tmp_path / "rows.npy", expected := np.arange(30).reshape(5, 6))
        column = "array"
    if kind == "numbered files":
        source, options, column = (
            write_lines(tmp_path / "rows.jsonl", [{"text": "a"}] * 5),
            ["--files=mean={row}.npy"],
            "mean",
        )
        for row, clip in enumerate(expected):
            np.save(tmp_path / f"{row}.npy", clip)
    staged = []
    for rank in range(2):
        rows = shardwave.json("stage", source, tmp_path / f"node{rank}", *node(rank, 2), *options)["splits"][
            "train"
        ]["rows"]
        assert shardwave.json("stage", source, tmp_path / f"node{rank}", *node(rank, 2), *options)[
            "was_reused"
        ]
        staged += [shardwave.array(tmp_path / f"node{rank}", row, "--column", column) for row in range(rows)]
    for ours, theirs in zip(staged, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_share_that_another_program_has_open_is_not_replaced(shardwave, data, local):
    shardwave("stage", data[0], local, *node(0, 2))
    largest = max(local.glob("*.bin"), key=lambda file: file.stat().st_size)
    mapped = np.memmap(largest, mode="r")
    assert shardwave.json("stage", data[0], local, *node(0, 2))["was_reused"]
    assert f"process {os.getpid()} reads it" in shardwave.error("stage", data[0], local, *node(0, 3))
    del mapped
    assert not shardwave.json("stage", data[0], local, *node(0, 3))["was_reused"]


def test_each_folder_for_training_is_divided(shardwave, tmp_path):
    (tmp_path / "corpus").mkdir()
    for split in ("train-clean", "train-other", "dev-clean"):
        write_clips(tmp_path / "corpus" / split, 4)
    shardwave("stage", tmp_path / "corpus", tmp_path / "node", "--nodes=2", "--node-rank=1")
    splits = shardwave.json("inspect", tmp_path / "node")["splits"]
    assert {name: split["rows"] for name, split in splits.items()} == {
        "train-clean": 2,
        "train-other": 2,
        "dev-clean": 4,
    }
    for split in splits:
        assert shardwave.json("show", tmp_path / "node", "--row=0", "--split", split)["metas"][
            "path"
        ].startswith(split)
