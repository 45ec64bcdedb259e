"""Files are scanned when their rows are wanted, and everything comes out as with a full index."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import time

import numpy as np
import pytest
import soundfile
from built import package

RATE = 8000
FILES = 600
DAMAGED = (7, 130, 131, 599)


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


def write_clips(folder, count, frames_of):
    folder.mkdir(parents=True)
    noise = np.random.default_rng(1).integers(-30_000, 30_000, 200_000, dtype=np.int16)
    for number in range(count):
        soundfile.write(folder / f"{number:04}.flac", noise[number : number + frames_of(number)], RATE)
    return folder


def write_manifest(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def damage(file):
    """In the middle, where only a scan finds it."""
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)


@pytest.fixture(autouse=True)
def use_indexes(tmp_path, monkeypatch):
    def use(name):
        monkeypatch.setenv("SHARDWAVE_INDEX_DIR", str(tmp_path / name))

    use("lazy")
    return use


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    root = tmp_path_factory.mktemp("sound")
    clips = write_clips(root / "clips", 2 * FILES, lambda number: 16_000 + 7 * number)
    rows = [{"path": f"clips/{file.name}", "odd": int(file.stem) % 2} for file in sorted(clips.iterdir())]
    write_manifest(root / "m.jsonl", rows)
    write_clips(root / "even", FILES, lambda _: 16_000)
    return root


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """The same files as a folder, as a manifest of segments and as a tar."""
    root = tmp_path_factory.mktemp("faulty")
    clips = write_clips(root / "clips", FILES, lambda number: 16_000 + 11 * number)
    for number in DAMAGED:
        damage(clips / f"{number:04}.flac")
    rows = [
        {"path": f"clips/{number:04}.flac", "offset": 0.4 * part, "duration": 0.5 + part / 9, "part": part}
        for number in range(FILES)
        for part in range(3)
    ]
    rows[50]["path"] = "clips/gone.flac"
    rows[61]["offset"] = 90
    write_manifest(root / "m.jsonl", rows)
    with tarfile.open(root / "all.tar", "w") as tar:
        for file in sorted(clips.iterdir()):
            tar.add(file, file.name)
    return root


def delivered(source, steps, world_size=1, **options):
    """All that the ranks' batches hold, and their states."""
    sw = package()
    found = []
    for rank in range(world_size):
        with sw.Loader(source, global_batch_size=12, rank=rank, world_size=world_size, **options) as loader:
            for _ in range(steps):
                batch = loader.next()
                arrays = [np.asarray(batch[name]) for name in ("row", "start_s", "audio", "audio_length")]
                found.append([(array.shape, array.tobytes()) for array in arrays] + [repr(batch.bad_rows)])
            found.append(json.dumps(loader.state_dict()))
    return found


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["clips", "m.jsonl", "all.tar"])
def test_batches_and_states_are_those_of_a_full_index(shardwave, faulty, use_indexes, source, seed):
    options = {"seed": seed, "world_size": seed + 1, "on_bad_row": "substitute", "endless": True}
    options |= [{"seconds": 0.3}, {}, {"seconds": 1.0, "sample_rate": 12_000, "shuffle": "none"}][seed]
    if source == "m.jsonl" and seed == 1:
        options["where"] = ["part>=1"]
    lazy = delivered(faulty / source, 15, **options)
    assert shardwave.json("index", faulty / source, "--task=0/1000")["unscanned_files"] > FILES / 3
    use_indexes("full")
    shardwave("index", faulty / source)
    assert delivered(faulty / source, 15, **options) == lazy


@pytest.mark.parametrize("name", ["clips", "even"])
@pytest.mark.parametrize(
    "options", [{}, {"evaluate": True}, {"gain_db": (-6, 0)}, {"select_channels": [0, 0]}]
)
def test_whole_rows_come_as_with_a_full_index(shardwave, sound, use_indexes, name, options):
    lazy = delivered(sound / name, 3, **options)
    use_indexes("full")
    shardwave("index", sound / name)
    assert delivered(sound / name, 3, **options) == lazy


@pytest.mark.parametrize("source", ["clips", "all.tar"])
def test_a_damaged_file_is_refused_in_its_turn_with_the_same_words(shardwave, faulty, source):
    sw = package()
    with sw.Loader(faulty / source, batch_size=4, shuffle="none") as loader:
        assert loader.next()["row"].tolist() == [0, 1, 2, 3]
        with pytest.raises(sw.DataError, match=r"0007\.flac") as met:
            loader.next()
    shardwave("index", faulty / source)
    with pytest.raises(sw.DataError) as known:
        sw.Loader(faulty / source, batch_size=4, shuffle="none")
    assert str(met.value) == str(known.value)


@pytest.mark.parametrize("times", [{}, {"offset": 0.5, "duration": 1.0}, {"offset": 70.0, "duration": 2.0}])
def test_stems_and_clips_that_are_cut_already_come_as_with_a_full_index(sound, tmp_path, use_indexes, times):
    sw = package()
    rows = [{"path": f"even/{number:04}.flac", "id": f"{number:04}"} | times for number in range(FILES)]
    manifest = write_manifest(tmp_path / "m.jsonl", rows)

    def batches(**options):
        dataset = sw.Dataset(manifest, root=sound, files={"stem": "clips/{id}.flac"})
        with sw.Loader(dataset, batch_size=4, **options) as loader:
            batch = loader.next()
            return [batch[name].tolist() for name in ("row", "audio", "stem")], loader.state_dict()

    lazy = batches()
    use_indexes("full")
    batches(min_seconds=0.1)
    assert batches() == lazy


def test_a_missing_file_is_refused_at_the_start(faulty):
    sw = package()
    with pytest.raises(sw.DataError, match=r"gone\.flac does not exist"):
        sw.Loader(faulty / "m.jsonl", batch_size=4)


@pytest.mark.parametrize(
    ("sources", "options"),
    [
        (["clips"], {}),
        (["clips"], {"seconds": 1.0}),
        (["m.jsonl"], {"where": ["odd=1"]}),
        (["clips", "even"], {"seconds": 1.0}),
        (["clips", "even"], {}),
    ],
)
def test_the_first_batch_takes_few_of_the_bytes(sound, sources, options):
    sw = package()
    before = bytes_read()
    with sw.Loader([sound / name for name in sources], batch_size=2, **options) as loader:
        loader.next()
        assert bytes_read() - before < 0.05 * size_of(sound / "clips")


def test_a_state_of_large_files_takes_few_of_their_bytes_and_notices_new_ones(
    shardwave, tmp_path, use_indexes
):
    sw = package()
    clips = write_clips(tmp_path / "clips", 1, lambda _: 150_000)
    for number in range(1, 1900):
        os.link(clips / "0000.flac", clips / f"{number:04}.flac")
    (clips / "last.flac").write_bytes((clips / "0000.flac").read_bytes())
    assert size_of(clips) > 2**29

    before = bytes_read()
    with sw.Loader(clips, batch_size=2) as loader:
        loader.next()
        state = loader.state_dict()
    assert bytes_read() - before < 0.2 * size_of(clips)
    shardwave("index", clips)
    with sw.Loader(clips, batch_size=2) as loader:
        loader.next()
        assert loader.state_dict() == state

    use_indexes("other")
    damage(clips / "last.flac")
    with sw.Loader(clips, batch_size=2) as loader, pytest.raises(sw.UsageError, match="other bytes"):
        loader.load_state_dict(state)


def test_a_state_notices_other_times_but_not_other_fields(sound, tmp_path):
    sw = package()

    def loader_with(**fields):
        rows = [{"path": f"even/{number:04}.flac", "duration": 1.0, "who": "a"} for number in range(FILES)]
        rows[300] |= fields
        return sw.Loader(write_manifest(tmp_path / "m.jsonl", rows), root=sound, batch_size=2)

    with loader_with() as loader:
        state = loader.state_dict()
    with loader_with(who="b") as loader:
        loader.load_state_dict(state)
    with loader_with(duration=1.5) as loader, pytest.raises(sw.UsageError, match="other data"):
        loader.load_state_dict(state)


def test_a_rate_that_differs_is_refused_when_it_is_met(shardwave, tmp_path):
    sw = package()
    clips = write_clips(tmp_path / "clips", 300, lambda _: 20_000)
    soundfile.write(clips / "0005.flac", np.zeros(900), 2 * RATE)
    with sw.Loader(clips, batch_size=4, shuffle="none") as loader:
        loader.next()
        with pytest.raises(sw.UsageError, match="rows differ in sample_rate") as met:
            loader.next()
    shardwave("index", clips)
    with pytest.raises(sw.UsageError) as known:
        sw.Loader(clips, batch_size=4)
    assert str(met.value) == str(known.value)


def test_times_that_mostly_lie_outside_their_files_are_refused_at_the_start(sound, tmp_path):
    sw = package()
    rows = [
        {"path": f"even/{number:04}.flac", "offset": offset, "duration": 0.5}
        for number in range(FILES)
        for offset in (0.1, 50, 70)
    ]
    with pytest.raises(sw.DataError, match="most rows fit no better"):
        sw.Loader(
            write_manifest(tmp_path / "m.jsonl", rows), root=sound, batch_size=2, on_bad_row="substitute"
        )


def test_scans_are_kept_and_an_epoch_completes_the_index(faulty):
    sw = package()
    delivered(faulty / "clips", FILES // 12, on_bad_row="substitute")
    before = bytes_read()
    with pytest.raises(sw.DataError, match=r"0007\.flac"):
        sw.Loader(faulty / "clips", batch_size=2)
    assert bytes_read() - before < 0.05 * size_of(faulty / "clips")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_scans_beside_its_parent(shardwave, sound):
    dataset = package().Dataset(sound / "even")
    dataset[0]
    child = os.fork()
    try:
        for row in range(1 if child else 2, 200, 2):
            assert dataset[row]["audio"].shape == (1, 16_000)
    except BaseException:
        if not child:
            os._exit(1)
        raise
    if not child:
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert shardwave.json("index", sound / "even", "--task=0/1000")["unscanned_files"] == FILES - 200


RANK = """
import sys
import shardwave as sw

def bytes_read():
    return int(open("/proc/self/io").readline().split()[1])

print(flush=True)
sys.stdin.readline()
before = bytes_read()
with sw.Loader(sys.argv[1], global_batch_seconds=40) as loader:
    print(bytes_read() - before, loader.plan(3))
"""


def start_ranks(source, count):
    command = [sys.executable, "-c", RANK, source]
    ranks = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for _ in range(count)
    ]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        print(file=rank.stdin, flush=True)
    return ranks


def outcomes_of(ranks):
    lines = [rank.communicate(timeout=600)[0].split(maxsplit=1) for rank in ranks]
    return sum(int(read) for read, _ in lines), {plan for _, plan in lines}


def test_ranks_share_a_full_scan_and_take_over_from_a_killed_one(sound, tmp_path, use_indexes):
    package()
    size = size_of(sound / "clips")
    read, plans = outcomes_of(start_ranks(sound / "clips", 3))
    assert size < read < 1.2 * size
    assert len(plans) == 1

    use_indexes("killed")
    (victim,) = start_ranks(sound / "clips", 1)
    while sum(file.stat().st_size for file in (tmp_path / "killed").glob("*.journal")) < 80_000:
        assert victim.poll() is None
        time.sleep(0.0005)
    victim.send_signal(signal.SIGSTOP)
    others = start_ranks(sound / "clips", 2)
    victim.kill()
    victim.communicate()
    read, later_plans = outcomes_of(others)
    assert read < size
    assert later_plans == plans


@pytest.mark.parametrize("beside", [[], ["--index-beside"]])
def test_tasks_divide_the_scan_and_the_last_completes_the_index(shardwave, tmp_path, use_indexes, beside):
    clips = write_clips(tmp_path / "clips", 900, lambda number: 16_000 + number)
    damage(clips / "0450.flac")
    assert shardwave.json("index", clips, "--task=2/3", *beside)["unscanned_files"] == 600
    array = {"SLURM_ARRAY_TASK_ID": "0", "SLURM_ARRAY_TASK_COUNT": "3"}
    assert "Task 0 of 3 is done" in shardwave("index", clips, *beside, env=array).stdout
    summary = shardwave.json("index", clips, "--task=1/3", *beside)
    assert summary["splits"]["train"]["columns"]["audio"]["unreadable_rows"] == 1
    assert (tmp_path / "lazy").exists() != bool(beside)
    use_indexes("alone")
    assert shardwave.json("index", clips) == summary
    assert "3" in shardwave.error("index", clips, "--task=3/3", status=2)
