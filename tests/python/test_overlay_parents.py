"""An overlay opens only beside the data that it was made from."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import shardwave as sw


def write_clips(folder, seed, rows=range(5)):
    folder.mkdir(exist_ok=True)
    for row in rows:
        soundfile.write(folder / f"{row}.wav", np.random.default_rng([seed, row]).uniform(-1, 1, 800), 8000)
    (folder / "rows.jsonl").write_text("".join(json.dumps({"path": f"{row}.wav"}) + "\n" for row in range(5)))


def add_peaks(parent, out):
    return sw.add_column(
        parent, out, "peak", lambda data, rows: [data[row]["audio"].max(axis=1) for row in rows]
    )


def assert_fits(overlay):
    assert [row["peak"] for row in sw.Dataset(overlay)] == [
        row["audio"].max(axis=1) for row in sw.Dataset(overlay)
    ]


def assert_refused(shardwave, parent, overlay):
    with pytest.raises(sw.Error, match="was made from another 'audio'"):
        sw.Dataset(overlay)
    assert shardwave("verify", overlay, "--deep", check=False).returncode == 1
    with pytest.raises(sw.Error, match="made from other data"):
        add_peaks(parent, overlay)


@pytest.mark.parametrize("name", ["clips", "clips/rows.jsonl"])
def test_one_file_that_is_rewritten_at_its_size(shardwave, tmp_path, name):
    write_clips(tmp_path / "clips", seed=0)
    add_peaks(tmp_path / name, tmp_path / "peaks")
    write_clips(tmp_path / "clips", seed=1, rows=[3])
    assert_refused(shardwave, tmp_path / name, tmp_path / "peaks")
    write_clips(tmp_path / "clips", seed=0)
    assert_fits(tmp_path / "peaks")
    assert add_peaks(tmp_path / name, tmp_path / "peaks") == 0


@pytest.mark.parametrize(("seed", "options"), [(1, {}), (0, {"sample_rate": 16000}), (0, {"peak_db": -20})])
def test_a_parent_that_is_prepared_again(shardwave, tmp_path, seed, options):
    def prepare(seed, **options):
        write_clips(tmp_path / "clips", seed)
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        sw.prepare(tmp_path / "clips", tmp_path / "data", **options)

    prepare(0)
    add_peaks(tmp_path / "data", tmp_path / "peaks")
    prepare(seed, **options)
    assert_refused(shardwave, tmp_path / "data", tmp_path / "peaks")
    prepare(0)
    assert_fits(tmp_path / "peaks")


def test_the_parent_may_be_copied_and_its_audio_deleted(tmp_path):
    (old := tmp_path / "old").mkdir()
    write_clips(old / "clips", seed=0)
    add_peaks(old / "clips/rows.jsonl", old / "peaks")
    new = shutil.copytree(old, tmp_path / "new", copy_function=shutil.copy)
    assert_fits(new / "peaks")
    for file in new.glob("clips/*.wav"):
        file.unlink()
    assert sw.Dataset(new / "peaks").read(4, "peak") == sw.Dataset(old / "peaks")[4]["peak"]


@pytest.mark.parametrize("padding", [0, 1 << 29], ids=["small", "too large to be read at each start"])
def test_a_short_edit_in_a_long_file(shardwave, tmp_path, padding):
    (clips := tmp_path / "clips").mkdir()
    samples = np.random.default_rng(0).uniform(-1, 1, 160_000)

    def write():
        soundfile.write(clips / "talk.wav", samples, 16000)
        with (clips / "talk.wav").open("r+b") as file:
            file.truncate(file.seek(0, 2) + padding)

    write()
    add_peaks(clips, tmp_path / "peaks")
    with sw.Loader(clips, batch_size=1) as loader:
        state = loader.state_dict()
    write()
    assert_fits(tmp_path / "peaks")
    samples[16_000:17_000] = 0
    write()
    assert_refused(shardwave, clips, tmp_path / "peaks")
    if not padding:
        with sw.Loader(clips, batch_size=1) as loader, pytest.raises(sw.Error, match="other data"):
            loader.load_state_dict(state)
