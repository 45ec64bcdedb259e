"""A state knows the bytes of its data, wherever they lie, and the changes that a script made."""

import io
import json
import os
import shutil
import tarfile

import h5py
import numpy as np
import pytest
import soundfile
from python_inputs import RATE, samples_of, take, write_manifest

import shardwave as sw

ROWS = 40


def values(changed):
    """float32 (rows, 1, frames). `changed` alters one row."""
    rows = np.stack([samples_of(row, 400) for row in range(ROWS)])
    rows[17, 0, 123] *= -1 if changed else 1
    return rows


def wav_bytes(samples):
    file = io.BytesIO()
    soundfile.write(file, samples.T, RATE, format="WAV", subtype="PCM_16")
    return file.getvalue()


def files(folder, changed):
    for row, samples in enumerate(values(changed)):
        (folder / f"{row:02}.wav").write_bytes(wav_bytes(samples))
    return "."


def long_files(folder, changed):
    for row in range(2):
        (folder / f"{row}.wav").write_bytes(wav_bytes(samples_of(row * (1 + changed), 200_000)))
    return "."


def tar(folder, changed):
    with tarfile.open(folder / "clips.tar", "w") as archive:
        for row, samples in enumerate(values(changed)):
            member, data = tarfile.TarInfo(f"{row:02}.wav"), wav_bytes(samples)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return "clips.tar"


def npy(folder, changed):
    np.save(folder / "rows.npy", values(changed))
    return "rows.npy"


def fortran_npy(folder, changed):
    np.save(folder / "rows.npy", np.asfortranarray(values(changed)))
    return "rows.npy"


def large_memmap(folder, changed):
    with open(folder / "rows.bin", "wb") as file:
        file.seek(2**32 - 1)
        file.write(b"b" if changed else b"a")
    column = {"storage": "memmap", "path": "rows.bin", "dtype": "uint8", "shape": [2**20]}
    description = {
        "format": "shardwave-dataset",
        "version": 1,
        "splits": {"train": {"columns": {"x": column}}},
    }
    (folder / "dataset.json").write_text(json.dumps(description))
    return "dataset.json"


def hdf5(folder, changed):
    with h5py.File(folder / "rows.h5", "w") as file:
        file.create_dataset("waveforms", data=values(changed), chunks=(3, 1, 100))
    return "rows.h5"


def virtual_hdf5(folder, changed):
    hdf5(folder, changed)
    if not (folder / "view.h5").exists():
        layout = h5py.VirtualLayout((ROWS, 1, 400), np.float32)
        layout[:] = h5py.VirtualSource("rows.h5", "waveforms", (ROWS, 1, 400))
        with h5py.File(folder / "view.h5", "w") as file:
            file.create_virtual_dataset("waveforms", layout)
    return "view.h5"


def shards(folder, changed):
    np.save(folder.parent / "unpacked.npy", values(changed))
    shutil.rmtree(folder / "packed", ignore_errors=True)
    sw.prepare(folder.parent / "unpacked.npy", folder / "packed")
    return "packed"


@pytest.mark.parametrize(
    "write", [files, long_files, tar, npy, fortran_npy, large_memmap, hdf5, virtual_hdf5, shards]
)
def test_data_rewritten_at_the_same_size_is_other_data_and_a_copy_is_not(tmp_path, write):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        source = write(tmp_path / name, False)
    loader = sw.Loader(tmp_path / "here" / source, batch_size=2)
    loader.seek(3)
    state, planned = loader.state_dict(), loader.plan(3)

    for file in (tmp_path / "there").rglob("*"):
        os.utime(file, (10**9, 10**9))
    copy = sw.Loader(tmp_path / "there" / source, batch_size=2)
    copy.load_state_dict(state)
    assert copy.state_dict() == state

    loader.close()
    del loader
    write(tmp_path / "here", True)
    rewritten = sw.Loader(tmp_path / "here" / source, batch_size=2)
    with pytest.raises(sw.UsageError, match=r"other data.*new_data"):
        rewritten.load_state_dict(state)
    rewritten.load_state_dict(state, new_data=True)
    assert rewritten.plan(rewritten.step) == planned


def as_shards(manifest, folder):
    """Shards have the same identity in all versions of a state. tests/stored has old states of files."""
    sw.prepare(manifest, folder)
    return folder


def as_first_release(state):
    sources = [{key: value for key, value in one.items() if key != "content"} for one in state["sources"]]
    return state | {"version": 2, "sources": sources}


def test_a_list_goes_on_with_the_equal_weights_that_the_first_release_gave_it(
    manifest, other_manifest, tmp_path
):
    manifest, other_manifest = as_shards(manifest, tmp_path / "a"), as_shards(other_manifest, tmp_path / "b")
    options = {"batch_size": 4, "seconds": 0.1}
    old = sw.Loader({manifest: 1, other_manifest: 1}, **options)
    take(old, 3)
    state = as_first_release(old.state_dict())
    for _ in range(2):
        resumed = sw.Loader([manifest, other_manifest], **options)
        resumed.load_state_dict(state)
        assert take(resumed, 5) == take(old, 5)
        state = resumed.state_dict()


def test_the_refusal_of_an_old_state_names_the_option_for_its_rows(tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        files(tmp_path / split, False)
    state = as_first_release(sw.Loader(tmp_path, split="all", batch_size=2).state_dict())
    with pytest.raises(sw.UsageError, match=r'0\.1\.0.*80 rows then, 40 now.*split="all"'):
        sw.Loader(tmp_path, batch_size=2).load_state_dict(state)


def test_a_transcript_that_must_now_be_named_does_not_stop_a_resume(manifest, tmp_path):
    manifest = as_shards(manifest, tmp_path / "a")
    options = {"batch_size": 4, "seconds": 0.1, "columns": ["audio", "text"], "whole_columns": "text"}
    old = sw.Loader(manifest, **options)
    take(old, 3)
    state, expected = as_first_release(old.state_dict()), take(old, 2)
    for recorded in ({}, {"whole_columns": ["text"]}):
        settings = {key: value for key, value in state["settings"].items() if key != "whole_columns"}
        resumed = sw.Loader(manifest, **options)
        resumed.load_state_dict(state | {"settings": settings | recorded})
        assert take(resumed, 2) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "seconds": 0.1},
        {"batch_seconds": 1.5},
        {"batch_size": 4, "seconds": 0.1, "by_duration": True},
    ],
)
def test_new_data_keeps_the_order_where_only_a_length_is_read_otherwise(tmp_path, options):
    source = write_manifest(tmp_path)
    old = sw.Loader(source, **options)
    take(old, 2)
    state, expected = as_first_release(old.state_dict()), take(old, 9)
    soundfile.write(tmp_path / "0001.wav", samples_of(1)[0, :-1], RATE)
    resumed = sw.Loader(source, **options)
    with pytest.raises(sw.UsageError, match="new_data"):
        resumed.load_state_dict(state)
    resumed.load_state_dict(state, new_data=True)
    assert [(b["epoch"], b["row"]) for b in take(resumed, 9)] == [(b["epoch"], b["row"]) for b in expected]


def change(loader):
    loader.set_weights([1, 3], from_step=0)
    loader.set_weights([5, 1], from_step=9)
    loader.exclude_rows([2, 3], source=1, from_step=0)
    loader.skip_steps(1, 3)
    loader.skip_steps(12, 14)


@pytest.mark.parametrize("weights", [(None, None), (2, 1)])
@pytest.mark.parametrize("changes_first", [True, False])
def test_a_restarted_script_repeats_its_changes(manifest, other_manifest, caplog, weights, changes_first):
    def start(state):
        sources = [
            sw.Source(path, weight) for path, weight in zip((manifest, other_manifest), weights, strict=True)
        ]
        loader = sw.Loader(sources, batch_size=4, seconds=0.1)
        if changes_first:
            change(loader)
        if state:
            loader.load_state_dict(state)
        if not changes_first:
            change(loader)
        return loader

    unbroken, state = start(None), None
    for _ in range(4):
        loader = start(state)
        assert take(loader, 4) == take(unbroken, 4)
        for running in (loader, unbroken):
            running.exclude_rows([running.step])
        state = loader.state_dict()
    assert not caplog.records


def test_changes_that_a_script_has_gained_hold_from_the_resume_on(manifest, other_manifest):
    def start():
        return sw.Loader([manifest, other_manifest], batch_size=4, seconds=0.1)

    first = start()
    take(first, 3)
    state = first.state_dict()
    first.exclude_rows(range(12))
    first.skip_steps(4, 6)
    first.set_weights([3, 1])

    second = start()
    second.exclude_rows(range(12))
    second.skip_steps(4, 6)
    second.set_weights([3, 1])
    with pytest.raises(sw.UsageError, match=r"not with 3:1.*new_weights"):
        second.load_state_dict(state)
    second.load_state_dict(state, new_weights=True)
    assert take(second, 8) == take(first, 8)


def test_many_changes_of_weights_give_what_their_state_gives(tmp_path):
    for source in range(3):
        np.save(tmp_path / f"{source}.npy", np.zeros((10 + 40 * source, 2), np.float32))
    sources = sorted(tmp_path.iterdir())
    loader = sw.Loader(sources, batch_size=3)
    random, drawn = np.random.default_rng(0), []
    for _ in range(40):
        step = loader.step
        loader.set_weights(random.integers(1, 9, 3), from_step=step + int(random.integers(0, 4)))
        loader.plan(step + 5)
        drawn += [loader.plan(step), loader.plan(step + 1)]
        loader.seek(step + 2)
    fresh = sw.Loader(sources, batch_size=3)
    fresh.load_state_dict(loader.state_dict())
    assert repr([fresh.plan(step) for step in range(79, -1, -1)]) == repr(drawn[::-1])


@pytest.mark.parametrize(("condition", "rows"), [("split!=test", [0, 1, 3, 4]), ("split=val", [1, 4])])
def test_a_condition_on_the_split_chooses_among_all_rows(tmp_path, condition, rows):
    soundfile.write(tmp_path / "a.wav", np.zeros(80), 8000)
    (manifest := tmp_path / "m.csv").write_text("path,split\n" + "a.wav,train\na.wav,val\na.wav,test\n" * 2)
    with sw.Loader(manifest, batch_size=2, evaluate=True, where=condition) as loader:
        assert [row for batch in loader for row in batch["row"]] == rows
    with pytest.raises(sw.UsageError, match='split="all"'):
        sw.Loader(sw.Dataset(manifest), batch_size=2, where=condition)
