"""Small copies of the corpora that are published as archives, and of Lhotse's forms, through the loader."""

import io
import json
import subprocess
import tarfile
import zipfile

import h5py
import lhotse
import numpy as np
import pytest
import soundfile

import shardwave

RATE = 16_000


def encoded(seed, kind, seconds=0.25):
    """The bytes of a file, and its samples."""
    noise = np.random.default_rng(seed).integers(-9000, 9000, int(seconds * RATE)).astype("i2")
    file = io.BytesIO()
    soundfile.write(file, noise, RATE, format=kind)
    return file.getvalue(), soundfile.read(io.BytesIO(file.getvalue()), dtype="f4")[0]


def write_tar(path, members, mode="w:gz"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode) as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return path


def assert_rows(source, expected, label="text", column="audio", **options):
    """`expected` has the label and the values of each row."""
    wanted = {"columns": [column, "text"]} if label == "text" else {"text_fields": [label]}
    seen = {}
    with shardwave.Loader(source, batch_size=1, **wanted, **options) as loader:
        for batch in loader:
            seen[int(batch["row"][0])] = batch[label][0], np.array(batch[column][0])
    assert [seen[row][0] for row in sorted(seen)] == [text for text, _ in expected]
    for row, (_, values) in zip(sorted(seen), expected, strict=True):
        np.testing.assert_allclose(seen[row][1], np.atleast_2d(values), atol=1e-4)


def test_wavcaps(tmp_path):
    inner = "mnt/fast/nobackup/scratch4weeks/xm00178/WavCaps/data/waveforms/AudioSet_SL_flac"
    zips = tmp_path / "Zip_files/AudioSet_SL"
    (zips / inner).mkdir(parents=True)
    rows, expected = [], []
    for seed, name in enumerate(["Yb0RFKhbpFJA", "Y-0Gj8-vB1q4", "YNQNTnl0zaqU"]):
        content, samples = encoded(seed, "FLAC", 2)
        (zips / inner / f"{name}.flac").write_bytes(content)
        rows.append({"id": f"{name}.wav", "caption": f"Sound {seed}.", "audio": "wav_path", "duration": 2.0})
        expected.append((f"Sound {seed}.", samples))
    subprocess.run(["zip", "-qrm", "-s", "64k", "AudioSet_SL.zip", "mnt"], cwd=zips, check=True)
    assert (zips / "AudioSet_SL.z02").exists()
    table = tmp_path / "json_files/AudioSet_SL/as_final.json"
    table.parent.mkdir(parents=True)
    table.write_text(json.dumps({"num_captions_per_audio": 1, "data": rows}, indent=4))
    assert_rows(zips / "AudioSet_SL.zip", expected, metas=table)


def test_fma(tmp_path):
    lines = [
        ",album,set,set,track,track,track",
        ",title,split,subset,duration,genre_top,title",
        "track_id,,,,,,",
    ]
    expected = []
    with zipfile.ZipFile(tmp_path / "fma_small.zip", "w", zipfile.ZIP_BZIP2) as audio:
        audio.writestr("fma_small/README.txt", "This .zip archive is part of the FMA.")
        audio.writestr("fma_small/checksums", "0123  000/000002.mp3\n")
        for track, subset, genre in [(2, "small", "Folk"), (3, "medium", "Pop"), (1039, "small", "Rock")]:
            lines.append(f'{track},"An album, live",training,{subset},168,{genre},Song {track}')
            if subset == "small":
                content, samples = encoded(track, "MP3")
                audio.writestr(f"fma_small/{track // 1000:03}/{track:06}.mp3", content)
                expected.append((genre, samples))
    lines.append("5,,test,medium,206,Pop,Song 5")
    with zipfile.ZipFile(tmp_path / "fma_metadata.zip", "w", zipfile.ZIP_BZIP2) as metadata:
        metadata.writestr("fma_metadata/tracks.csv", "\n".join(lines) + "\n")
    table = tmp_path / "fma_metadata.zip/fma_metadata/tracks.csv"
    assert_rows(
        tmp_path / "fma_small.zip",
        expected,
        "track.genre_top",
        metas=table,
        split="training",
        where="set.subset=small",
    )


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("utf-16", "\r")])
def test_yodas(tmp_path, encoding, end):
    folder, expected = tmp_path / "data/en000", []
    for part in ["text", "duration"]:
        (folder / part).mkdir(parents=True)
    for number in range(2):
        clips = {
            f"Y-_video{number}-0000{n}-00000{n}00-00000{n}25": encoded(2 * number + n, "WAV")
            for n in range(2)
        }
        write_tar(
            folder / f"audio/{number:08}.tar.gz", {f"./{key}.wav": clips[key][0] for key in reversed(clips)}
        )
        (folder / f"text/{number:08}.txt").write_text(
            "".join(f'{key} "said" {key[-3:]}{end}' for key in clips), encoding
        )
        (folder / f"duration/{number:08}.txt").write_text("".join(f"{key} 0.25\n" for key in clips))
        expected += [(f'"said" {key[-3:]}', clips[key][1]) for key in clips]
    shardwave.prepare(folder, tmp_path / "out")
    assert_rows(tmp_path / "out", expected)


def test_yodas2(tmp_path):
    folder = tmp_path / "data/en000"
    content, samples = encoded(0, "WAV", 2)
    write_tar(folder / "audio/00000000.tar.gz", {"./Ya-b.wav": content})
    texts = {"Ya-b-00000-00000000-00000050": "first", "Ya-b-00001-00000125-00000200": "second"}
    for name, text in [
        ("text/00000000.json", json.dumps([{"audio_id": "Ya-b", "text": texts}])),
        ("duration/00000000.txt", "Ya-b 2\n"),
    ]:
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    shardwave.prepare(folder, tmp_path / "out")
    assert_rows(tmp_path / "out", [("first", samples[:8000]), ("second", samples[20_000:])])


def test_emilia(tmp_path):
    expected = []
    for number in range(2):
        key = f"EN_B0000{number}_S00000_W000000"
        content, samples = encoded(number, "MP3")
        fields = {
            "id": key,
            "wav": f"EN_B0000{number}/S/mp3/{key}.mp3",
            "text": f"Line {number}.",
            "duration": 0.25,
        }
        fields |= {"speaker": key[:16], "language": "en", "dnsmos": 3.2}
        members = {f"{key}.json": json.dumps(fields).encode(), f"{key}.mp3": content}
        write_tar(tmp_path / f"Emilia/EN/EN-B00000{number}.tar", members, "w")
        expected.append((fields["text"], samples))
    assert_rows(tmp_path / "Emilia/EN", expected)


def test_librispeech_from_its_archive(tmp_path):
    clips = [encoded(seed, "FLAC") for seed in range(2)]
    chapter = "LibriSpeech/train-clean-100/19/198"
    members = {f"{chapter}/19-198-000{n}.flac": content for n, (content, _) in enumerate(clips)}
    members |= {
        f"{chapter}/19-198.trans.txt": b"19-198-0000 ONE\n19-198-0001 TWO\n",
        "LibriSpeech/README.TXT": b"Hello.",
    }
    shardwave.prepare(write_tar(tmp_path / "train-clean-100.tar.gz", members), tmp_path / "out")
    assert_rows(tmp_path / "out", [("ONE", clips[0][1]), ("TWO", clips[1][1])])


@pytest.mark.parametrize("suffix", ["tar.bz2", "zip"])
def test_ljspeech_from_an_archive(tmp_path, suffix):
    clips = [encoded(seed, "WAV") for seed in range(2)]
    members = {f"LJSpeech-1.1/wavs/LJ001-000{n + 1}.wav": content for n, (content, _) in enumerate(clips)}
    members["LJSpeech-1.1/metadata.csv"] = b'LJ001-0001|"One|"One\nLJ001-0002|Two|Two\n'
    source = tmp_path / f"LJSpeech-1.1.{suffix}"
    if suffix == "zip":
        with zipfile.ZipFile(source, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        shardwave.prepare(write_tar(source, members, "w:bz2"), tmp_path / "out")
    assert_rows(
        source if suffix == "zip" else tmp_path / "out", [('"One', clips[0][1]), ("Two", clips[1][1])]
    )


def test_audiocraft_members_through_the_cache(tmp_path):
    clips = [encoded(seed, "WAV") for seed in range(3)]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for n, method in enumerate([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2]):
            archive.writestr(f"music/{n}.wav", clips[n][0], method)
    rows = [{"path": f"{tmp_path}/a.zip:music/{n}.wav", "duration": 0.25, "text": f"{n}"} for n in range(3)]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for _ in range(2):
        expected = [(f"{n}", clips[n][1]) for n in range(3)]
        assert_rows(tmp_path / "data.jsonl", expected, cache_dir=tmp_path / "cache", cache_limit="64MB")


def test_clips_in_hdf5(tmp_path):
    clips = [encoded(seed, "MP3") for seed in range(2)]
    with h5py.File(tmp_path / "a.hdf", "w") as file:
        array = file.create_dataset("mp3", (2,), h5py.vlen_dtype("u1"))
        for row, (content, _) in enumerate(clips):
            array[row] = np.frombuffer(content, "u1")
        file["audio_name"] = np.array([b"a.mp3", b"b.mp3"], "S20")
        file["target"] = np.eye(2, 66, dtype="u1")
    assert_rows(tmp_path / "a.hdf", [("a.mp3", clips[0][1]), ("b.mp3", clips[1][1])], "audio_name")


@pytest.fixture
def cuts(tmp_path):
    made = []
    with lhotse.LilcomChunkyWriter(tmp_path / "features") as storage:
        for seed in range(2):
            (tmp_path / f"{seed}.flac").write_bytes(encoded(seed, "FLAC", 0.5 + seed)[0])
            cut = lhotse.Recording.from_file(tmp_path / f"{seed}.flac").to_cut()
            cut.supervisions = [lhotse.SupervisionSegment(f"{seed}", f"{seed}", 0, 0.5, text=f"cut {seed}")]
            made.append(cut.compute_and_store_features(lhotse.Fbank(), storage))
    return made


def test_lhotse_cuts(tmp_path, cuts):
    a, b = cuts
    composed = [a, a.perturb_speed(1.1), b.perturb_volume(0.5).pad(2), a.mix(b, 0.1, snr=10)]
    lhotse.CutSet.from_cuts(composed).to_file(tmp_path / "cuts.jsonl.gz")
    texts = ["cut 0", "cut 0", "cut 1", "cut 0 cut 1"]
    expected = [(text, cut.load_audio()) for text, cut in zip(texts, composed, strict=True)]
    assert_rows(tmp_path / "cuts.jsonl.gz", expected, cache_dir=tmp_path / "cache", cache_limit="64MB")


def test_lhotse_features_leave_the_default_batches_and_states_alone(tmp_path, cuts):
    manifest = tmp_path / "cuts.jsonl.gz"
    lhotse.CutSet.from_cuts(cuts).to_file(manifest)
    assert_rows(
        manifest, [(f"cut {n}", cut.load_features()) for n, cut in enumerate(cuts)], column="features"
    )
    with (
        shardwave.Loader(manifest, batch_size=1, old_reading=True) as old,
        shardwave.Loader(manifest, batch_size=1) as new,
    ):
        old.next()
        new.load_state_dict(old.state_dict())
        before, after = old.next(), new.next()
        assert before.keys() == after.keys()
        np.testing.assert_array_equal(before["audio"], after["audio"])


def test_lhotse_shar(tmp_path, cuts):
    (tmp_path / "shar").mkdir()
    lhotse.CutSet.from_cuts(cuts).to_shar(
        tmp_path / "shar", {"recording": "flac", "features": "lilcom"}, shard_size=1
    )
    read = list(lhotse.CutSet.from_shar(in_dir=tmp_path / "shar"))
    assert_rows(tmp_path / "shar", [(f"cut {n}", cut.load_audio()) for n, cut in enumerate(read)])
    features = [(f"cut {n}", cut.load_features()) for n, cut in enumerate(read)]
    assert_rows(tmp_path / "shar", features, column="features")
