"""Mounts whose locks hold on one node only, and mounts without locks."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from built import package

CLIPS = 60


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "poor_locks.so"
    source = Path(__file__).with_name("poor_locks.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {library}", "ASAN_OPTIONS": sanitizer}


@pytest.fixture
def own_nodes(shim, tmp_path):
    return shim | {"SHARDWAVE_INDEX_DIR": str(tmp_path / "indexes")}


@pytest.fixture
def no_locks(own_nodes):
    return own_nodes | {"LOCKS_FAIL_WITH": str(errno.ENOSYS)}


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    for row in range(CLIPS):
        soundfile.write(tmp_path / f"clips/{row:03}.wav", np.full(800 + row, row / 128), 8000)
    return tmp_path / "clips"


def start(command, env):
    return subprocess.Popen(
        list(map(str, command)),
        env=os.environ | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def at_once(commands, env):
    """The status, output and errors of each."""
    processes = [start(command, env) for command in commands]
    outputs = [process.communicate(timeout=300) for process in processes]
    return [(process.returncode, *output) for process, output in zip(processes, outputs, strict=True)]


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_nodes_that_share_an_index_folder_all_succeed(shardwave, own_nodes, clips, tmp_path):
    commands = [
        [shardwave.path, "show", clips, "--row", row, "-o", tmp_path / f"{row}.npy"] for row in range(24)
    ]
    for row, (status, _, errors) in enumerate(at_once(commands, own_nodes)):
        assert status == 0, errors
        np.testing.assert_array_equal(np.load(tmp_path / f"{row}.npy"), np.full((1, 800 + row), row / 128))
    assert not list((tmp_path / "indexes").glob(".*"))


@pytest.mark.parametrize("attempt", range(3))
def test_tasks_on_such_nodes_give_the_bytes_of_one_run(shardwave, own_nodes, clips, tmp_path, attempt):
    shardwave("prepare", clips, tmp_path / "alone", "--shard-bytes=8000")
    command = [shardwave.path, "prepare", clips, tmp_path / "out", "--shard-bytes=8000"]
    for status, _, errors in at_once([[*command, f"--task={task}/8"] for task in range(8)], own_nodes):
        assert status == 0, errors
    assert files_in(tmp_path / "out") == files_in(tmp_path / "alone")


def test_rival_jobs_on_such_nodes_do_not_mix_their_shards(shardwave, own_nodes, clips, tmp_path):
    options = [["--shard-bytes=2000", f"--sample-rate={rate}"] for rate in (8000, 16000, 24000, 32000)]
    results = at_once(
        [[shardwave.path, "prepare", clips, tmp_path / "out", *own] for own in options], own_nodes
    )
    (winner,) = [own for own, (status, _, _) in zip(options, results, strict=True) if status == 0]
    shardwave("prepare", clips, tmp_path / "alone", *winner)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "alone")


def test_another_node_finishes_what_a_killed_one_left(shardwave, own_nodes, clips, tmp_path):
    soundfile.write(clips / "000.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 4_000_000), 8000)
    arguments = ["prepare", clips, tmp_path / "out", "--sample-rate=44100", "--encoding=flac"]
    with start([shardwave.path, *arguments], own_nodes) as killed:
        while not list((tmp_path / "out").glob("*/claim-*")) and killed.poll() is None:
            time.sleep(0.002)
        killed.kill()
    assert killed.returncode == -signal.SIGKILL
    shardwave(*arguments, env=own_nodes)
    assert shardwave.json("verify", tmp_path / "out")["rows"] == CLIPS
    assert not [file for file in (tmp_path / "out").iterdir() if file.is_dir() or file.suffix == ".partial"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_one_process_needs_no_locks(shardwave, no_locks, clips, tmp_path, code):
    env = no_locks | {"LOCKS_FAIL_WITH": str(code)}
    cache = tmp_path / "cache"
    for command in [
        ("index", clips, "--index-beside"),
        ("prepare", clips, tmp_path / "packed"),
        ("stage", tmp_path / "packed", tmp_path / "staged"),
        ("bench", tmp_path / "staged", "--seconds=0.05", "--duration=0.2", "--cache-dir", cache),
        ("cache", "status", cache),
        ("cache", "clear", cache),
    ]:
        assert "lock" not in shardwave(*command, env=env).stderr
    np.testing.assert_array_equal(
        shardwave.array(tmp_path / "staged", 7, env=env), np.full((1, 807), 7 / 128)
    )
    assert list((tmp_path / "indexes").glob("*.index"))


def test_without_locks_a_second_process_is_told_the_mount_option(shardwave, no_locks, clips, tmp_path):
    package()
    cache = tmp_path / "cache"
    script = f"""
import shardwave
options = dict(batch_size=4, seconds=0.05, cache_dir={str(cache)!r})
loaders = [shardwave.Loader({str(clips)!r}, **options) for _ in range(2)]
rows = lambda loader: sorted(round(128 * float(x)) for batch in loader for x in batch["audio"][:, 0, 0])
print([rows(loader) for loader in loaders], flush=True)
input()
"""
    with start([sys.executable, "-c", script], no_locks) as first:
        assert json.loads(first.stdout.readline() or first.stderr.read()) == [list(range(CLIPS))] * 2
        for command in [("cache", "clear", cache), ("bench", clips, "--seconds=0.05", "--cache-dir", cache)]:
            assert "the option flock" in shardwave.error(*command, env=no_locks)
        first.communicate("\n")
    shardwave("cache", "clear", cache, env=no_locks)
