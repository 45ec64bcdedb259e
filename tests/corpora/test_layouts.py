"""Small copies of the corpora that are published as folders, through the loader."""

import json
import zlib

import numpy as np
import pytest
import soundfile

import shardwave as sw

RATE = 8000


def samples_of(name, channels=1, frames=None):
    seed = zlib.crc32(str(name).encode())
    shape = (channels, frames or 400 + seed % 200)
    return (np.random.default_rng(seed).integers(-9000, 9000, shape) / 32768).astype(np.float32)


def clip(root, name, **form):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    samples = samples_of(name, **form)
    soundfile.write(root / name, (samples.T * 32768).astype(np.int16), RATE)
    return samples


def put(file, *lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines))


def loaded(source, fields, columns=("audio",), **options):
    """Each row's columns and fields, in the order of the rows."""
    rows = {}
    settings = {"batch_size": 1, "evaluate": True, "columns": list(columns), "text_fields": list(fields)}
    with sw.Loader(source, **settings, **options) as loader:
        for batch in loader:
            row = {name: batch[name][0] for name in (*columns, *fields)}
            for name in columns:
                if name != "text":
                    row[name] = np.asarray(row[name])[:, : int(batch[f"{name}_length"][0])]
            rows[int(batch["row"][0])] = row
    return [rows[row] for row in range(len(rows))]


def assert_rows(source, expected, **options):
    columns = [name for name, value in expected[0].items() if name == "text" or not isinstance(value, str)]
    fields = [name for name in expected[0] if name not in columns]
    np.testing.assert_equal(loaded(source, fields, columns, **options), expected)


def test_librispeech(tmp_path):
    root = tmp_path / "LibriSpeech"
    expected = {}
    for split, speaker, chapter in [
        ("dev-clean", 84, 121),
        ("train-clean-100", 19, 198),
        ("train-clean-100", 198, 7),
    ]:
        folder = f"{split}/{speaker}/{chapter}"
        ids = [f"{speaker}-{chapter}-{n:04}" for n in range(2)]
        put(root / folder / f"{speaker}-{chapter}.trans.txt", *(f"{id} IT'S  {id}" for id in ids))
        labels = {"speaker": str(speaker), "chapter": str(chapter), "gender": "M" if speaker == 198 else "F"}
        for id in ids:
            row = {"audio": clip(root, f"{folder}/{id}.flac"), "text": f"IT'S  {id}", "id": id}
            expected.setdefault(split, []).append(row | labels)
    put(
        root / "SPEAKERS.TXT",
        "; Some pipe(|) separated metadata",
        ";ID  |SEX| SUBSET           |MINUTES| NAME",
        "19   | F | train-clean-100  | 25.19 | Kara",
        "84   | F | dev-clean        |  8.02 | |CBW|Simon",
        "198  | M | train-clean-100  | 25.04 | Heather",
    )
    for name in ["BOOKS.TXT", "CHAPTERS.TXT", "LICENSE.TXT", "README.TXT"]:
        put(root / name, "About the corpus")
    assert sw.Dataset(root, split="dev-clean").splits == list(expected)
    for split, rows in expected.items():
        assert_rows(tmp_path, rows, split=split)
    assert [row["text"] for row in sw.Dataset(root / "dev-clean/84/121")] == [
        row["text"] for row in expected["dev-clean"]
    ]


def test_mls(tmp_path):
    expected = {}
    for split, speaker in [("dev", 10), ("test", 20), ("train", 30)]:
        ids = [f"{speaker}_{book}_000001" for book in (5, 6)]
        put(tmp_path / split / "transcripts.txt", *(f"{id}\tgrüße aus {id}" for id in reversed(ids)))
        put(tmp_path / split / "segments.txt", *(f"{id}\tbook.mp3\t1.0\t2.0" for id in ids))
        expected[split] = [
            {
                "audio": clip(tmp_path, f"{split}/audio/{speaker}/{book}/{id}.flac"),
                "text": f"grüße aus {id}",
                "speaker": str(speaker),
                "chapter": str(book),
                "gender": "F",
            }
            for book, id in zip((5, 6), ids, strict=True)
        ]
    put(
        tmp_path / "metainfo.txt",
        " SPEAKER   |   GENDER   | PARTITION  |  MINUTES   |  BOOK ID   |  TITLE  |  CHAPTER",
        *(f"  {speaker}  |  F  | x | 1.0 | {book} | A | B" for speaker in (10, 20, 30) for book in (5, 6)),
    )
    for split, rows in expected.items():
        assert_rows(tmp_path, rows, split=split)


@pytest.mark.parametrize("name", ["", "metadata.csv"])
def test_ljspeech(tmp_path, name):
    texts = {"LJ001-0001": '"Printing, in 1455', "LJ001-0002": 'he said, "no"', "LJ002-0001": 'ends here"'}
    put(tmp_path / "metadata.csv", *(f"{id}|{text}|{text.upper()}" for id, text in texts.items()))
    put(tmp_path / "README", "The LJ Speech Dataset")
    expected = [
        {"audio": clip(tmp_path, f"wavs/{id}.wav"), "text": text, "normalized_text": text.upper(), "id": id}
        for id, text in texts.items()
    ]
    assert_rows(tmp_path / name, expected)


def test_libritts_r(tmp_path):
    expected = {}
    for split, speaker in [("dev-clean", 84), ("train-clean-100", 19)]:
        folder = f"LibriTTS_R/{split}/{speaker}/198"
        ids = [f"{speaker}_198_000000_00000{n}" for n in range(2)]
        put(tmp_path / folder / f"{speaker}_198.trans.tsv", *(f'{id}\t"Dr. {id}\t"Doctor {id}' for id in ids))
        put(tmp_path / folder / f"{speaker}_198.book.tsv", *(f"{id}\ta\tb\ttrue\t0\t1\t9.5" for id in ids))
        for id in ids:
            (tmp_path / folder / f"{id}.original.txt").write_text(f'"Dr. {id}')
            (tmp_path / folder / f"{id}.normalized.txt").write_text(f'"Doctor {id}')
            row = {"text": f'"Doctor {id}', "original_text": f'"Dr. {id}', "speaker": str(speaker)}
            expected.setdefault(split, []).append({"audio": clip(tmp_path, f"{folder}/{id}.wav")} | row)
    for split, rows in expected.items():
        assert_rows(tmp_path, rows, split=split)


@pytest.mark.parametrize(
    ("tree", "endings", "prefix"),
    [("wav48", [".wav"], ""), ("wav48_silence_trimmed", ["_mic1.flac", "_mic2.flac"], "p")],
)
def test_vctk(tmp_path, caplog, tree, endings, prefix):
    expected = []
    for speaker, accent in [("p225", "English"), ("p315", "American")]:
        for id in (f"{speaker}_001", f"{speaker}_002"):
            # The corpus has no texts for p315.
            text = "" if speaker == "p315" else f"Please call {id}."
            if text:
                put(tmp_path / f"txt/{speaker}/{id}.txt", text)
            labels = {"text": text, "speaker": speaker, "accent": accent}
            expected += [{"audio": clip(tmp_path, f"{tree}/{speaker}/{id}{end}")} | labels for end in endings]
    put(
        tmp_path / "speaker-info.txt",
        "ID  AGE  GENDER  ACCENTS  REGION  ",
        f"{prefix}225  23  F    English    Southern  England",
        f"{prefix}315  18  M    American  New  England",
    )
    assert_rows(tmp_path, expected)
    assert "no text for" in caplog.text


def test_voxceleb(tmp_path):
    people = {"id10001": "Ireland", "id10002": "New Zealand"}
    header = "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet"
    put(tmp_path / "vox1_meta.csv", header, *(f"{id}\tA_B\tm\t{land}\tdev" for id, land in people.items()))
    expected = [
        {
            "audio": clip(tmp_path, f"wav/{id}/{video}/00001.wav"),
            "speaker": id,
            "video": video,
            "nationality": land,
        }
        for id, land in people.items()
        for video in ("-1zcIwhmdeo", "J9lHsKG98_8")
    ]
    assert_rows(tmp_path, expected, path_fields="{speaker}/{video}/*")


def test_musdb18_hq(tmp_path):
    stems = ["mixture", "bass", "drums", "other", "vocals"]
    for split, tracks in {"train": ["A Band - No. 1", "B - Two"], "test": ["C - Three"]}.items():
        for track in tracks:
            for stem in stems:
                clip(tmp_path, f"{split}/{track}/{stem}.wav", channels=2, frames=500)
    expected = [
        {stem: samples_of(f"train/{track}/{stem}.wav", 2, 500) for stem in stems} | {"folder": track}
        for track in ["A Band - No. 1", "B - Two"]
    ]
    assert_rows(tmp_path, expected, row_per="folder")
    with sw.Loader(tmp_path, row_per="folder", batch_size=2, seconds=0.01) as loader:
        batch = loader.next()
    for slot, row in enumerate(batch["row"]):
        first = round(float(batch["start_s"][slot]) * RATE)
        for stem in stems:
            np.testing.assert_array_equal(batch[stem][slot], expected[row][stem][:, first : first + 80])


def test_slakh(tmp_path):
    tracks = {
        "train/Track00001": ["S00", "S02"],
        "train/Track00002": ["S01"],
        "validation/Track01501": ["S03"],
    }
    expected = []
    for frames, (track, stems) in enumerate(tracks.items(), 300):
        row = {"mix": clip(tmp_path, f"{track}/mix.flac", frames=frames), "UUID": f"a{frames}"}
        row |= {f"S0{n}": np.zeros((1, frames), np.float32) for n in range(4)}
        row |= {stem: clip(tmp_path, f"{track}/stems/{stem}.flac", frames=frames) for stem in stems}
        described = [
            f"  {stem}:\n    inst_class: Bass\n    is_drum: false\n    program_num: 33" for stem in stems
        ]
        put(tmp_path / track / "metadata.yaml", f"UUID: a{frames}", "stems:", *described)
        for name in ["all_src", *(f"MIDI/{stem}" for stem in stems)]:
            put(tmp_path / track / f"{name}.mid", "MThd")
        expected.append(row)
    assert_rows(tmp_path, expected[:2], row_per="folder")
    assert_rows(tmp_path, expected[2:], row_per="folder", split="validation")
    metas = sw.Dataset(tmp_path, row_per="folder").metas(1)
    assert metas["stem_names"] == ["mix", "S01"]
    assert metas["stems"] == {"S01": {"inst_class": "Bass", "is_drum": False, "program_num": 33}}
    sw.prepare(tmp_path, tmp_path / "prepared", row_per="folder")
    assert_rows(tmp_path / "prepared", expected[:2])


def test_dns(tmp_path):
    names = [
        "clean_fullband/german_speech/M-AILABS/a.wav",
        "clean_fullband/read_speech/book_00000_chp_0009_reader_06709_0.wav",
        "impulse_responses/SLR26/simulated_rirs_48k/smallroom/Room001/Room001-00001.wav",
        "noise_fullband/door_Freesound_validated_1_0.wav",
    ]
    expected = [{"audio": clip(tmp_path, name), "kind": name.split("/")[0]} for name in names]
    assert_rows(tmp_path, expected, path_fields="{kind}/**")
    with sw.Loader(tmp_path, path_fields="{kind}/**", where=["kind=noise_fullband"], batch_size=1) as loader:
        assert [int(batch["row"][0]) for batch in loader] == [3]


def test_kaldi(tmp_path):
    one, two = (clip(tmp_path, f"downloads/{name}", frames=RATE) for name in ("a.flac", "b.wav"))
    train, dev = tmp_path / "data/train", tmp_path / "data/dev"
    put(train / "wav.scp", f"a flac -c -d -s {tmp_path}/downloads/a.flac |", "b downloads/b.wav")
    put(train / "segments", "ann-1 a 0.25 0.5", "ann-2 b 0 0.125", "bob-1 a 0.5 -1")
    put(train / "text", "ann-1 one, two", 'ann-2 "three', "bob-1 four")
    put(train / "utt2spk", "ann-1 ann", "ann-2 ann", "bob-1 bob")
    put(train / "spk2utt", "ann ann-1 ann-2", "bob bob-1")
    put(train / "spk2gender", "ann f", "bob m")
    put(train / "split2/1/wav.scp", "b downloads/b.wav")
    put(dev / "wav.scp", "b sox downloads/b.wav -t wav - |")
    put(dev / "text", "b five")
    expected = [
        {"audio": one[:, 2000:4000], "text": "one, two", "speaker": "ann", "gender": "f"},
        {"audio": two[:, :1000], "text": '"three', "speaker": "ann", "gender": "f"},
        {"audio": one[:, 4000:], "text": "four", "speaker": "bob", "gender": "m"},
    ]
    for source in (tmp_path / "data", train, train / "wav.scp"):
        assert_rows(source, expected)
    assert_rows(tmp_path / "data", [{"audio": two, "text": "five", "id": "b"}], split="dev")


def test_hugging_face_audio_folders(tmp_path):
    put(
        tmp_path / "data/train/metadata.csv",
        "file_name,transcription,age",
        'x/b.wav,"two, ""2""",30',
        "a.wav,one,20",
    )
    put(tmp_path / "data/test/metadata.jsonl", json.dumps({"file_name": "a.wav", "transcription": "three"}))
    train = [
        {"audio": clip(tmp_path, "data/train/a.wav"), "text": "one", "age": "20"},
        {"audio": clip(tmp_path, "data/train/x/b.wav"), "text": 'two, "2"', "age": "30"},
    ]
    test = [{"audio": clip(tmp_path, "data/test/a.wav"), "text": "three"}]
    assert_rows(tmp_path, train)
    assert_rows(tmp_path, test, split="test")


@pytest.mark.parametrize("splits", [[""], ["test/", "train/"]])
def test_class_folders(tmp_path, splits):
    for split in splits:
        expected = [
            {"audio": clip(tmp_path, f"{split}{name}/1.wav"), "label": name} for name in ("cat", "dog")
        ]
    assert_rows(tmp_path, expected)


def test_audiocraft_and_stable_audio_tools(tmp_path):
    music, sounds = [], []
    for name in ("electro_1", "electro_2.v2"):
        info = {
            "key": "",
            "artist": "Voyager",
            "description": f"A {name}",
            "duration": 15.0,
            "moods": ["epic"],
        }
        put(tmp_path / f"music/{name}.json", json.dumps(info, indent=1))
        put(tmp_path / f"sounds/{name}.txt", f"A {name}")
        music.append(
            {"audio": clip(tmp_path, f"music/{name}.flac"), "text": f"A {name}", "artist": "Voyager"}
        )
        sounds.append({"audio": clip(tmp_path, f"sounds/{name}.wav"), "text": f"A {name}"})
    assert_rows(tmp_path / "music", music)
    assert_rows(tmp_path / "sounds", sounds)
