"""Corpora that are published as a table beside their audio, each in its publisher's layout."""

import csv
import gzip
import io
import json
import zlib

import numpy as np
import pytest
import soundfile
from manifest_files import jsonl, saved

import shardwave

RATE = 16_000
OPUS_RATE = 48_000


def clip(file, seconds=0.25):
    """Writes noise of its own, and returns it as it decodes."""
    file.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(zlib.crc32("/".join(file.parts[-3:]).encode()))
    kind = {"format": "OGG", "subtype": "OPUS"} if file.suffix == ".opus" else {}
    rate = OPUS_RATE if kind else RATE
    soundfile.write(file, noise.uniform(-0.3, 0.3, round(seconds * rate)), rate, **kind)
    return soundfile.read(file, dtype="float32")[0]


def span(samples, start_s, end_s, rate=RATE):
    return samples[round(start_s * rate) : round(end_s * rate)]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def check(source, expected, columns=("audio", "text"), lossy=False, **options):
    """`expected` has for each row its columns, and then its `text_fields`."""
    names = [*columns, *options.get("text_fields", [])]
    rows = {}
    for batch in shardwave.Loader(source, batch_size=1, columns=list(columns), **options):
        rows[int(batch["row"][0])] = [batch[name][0] for name in names]
    assert len(rows) == len(expected)
    for row, wanted in zip(sorted(rows), expected, strict=True):
        for got, value in zip(rows[row], wanted, strict=True):
            if isinstance(value, str):
                assert got == value
            else:
                np.testing.assert_allclose(got[0], value, rtol=0, atol=2e-3 if lossy else 0)


def test_fleurs(tmp_path):
    said = ['"Yes," he said.', "It is 5 km; no more."]
    expected = {}
    for split in ("train", "dev"):
        names = [f"{len(split)}000408871138214853{i}.wav" for i in range(2)]
        rows = [
            (903 + i, n, said[i], said[i].lower(), "y e s | h e |", 4000, "MALE") for i, n in enumerate(names)
        ]
        saved(tmp_path / f"en_us/{split}.tsv", "".join("\t".join(map(str, row)) + "\n" for row in rows))
        expected[split] = [(clip(tmp_path / "en_us/audio" / split / r[1]), r[3], r[2], "MALE") for r in rows]
    header = ["id", "path", "raw_text", "text", "letters", "num_samples", "gender"]
    for split, rows in expected.items():
        check(tmp_path / f"en_us/{split}.tsv", rows, header=header, text_fields=["raw_text", "gender"])


def test_gigaspeech(tmp_path):
    audios, expected = [], {}
    for aid, subsets in (("POD0000000001", ["{XL}", "{L}"]), ("YOU1000000002", ["{DEV}"])):
        path = f"audio/podcast/P0001/{aid}.opus"
        samples = clip(tmp_path / path, 2)
        segments = [
            {"sid": f"{aid}_S{i:07}", "speaker": "N/A", "begin_time": begin, "end_time": end}
            | {"text_raw": "", "text_tn": f"PART {i} OF {aid} <PERIOD>", "subsets": subsets}
            for i, (begin, end) in enumerate([(0, 0.5), (0.75, 1.5)])
        ]
        audios.append(
            {"title": "A talk", "url": "ftp://example.invalid/a.mp3", "path": path, "format": "opus"}
            | {"sample_rate": RATE, "channels": 1, "duration": 2.4, "aid": aid, "subsets": subsets}
            | {"segments": segments, "source": "podcast"}
        )
        expected[subsets[0]] = [
            (span(samples, s["begin_time"], s["end_time"], OPUS_RATE), s["text_tn"], aid, "podcast")
            for s in segments
        ]
    document = {"dataset": "GigaSpeech", "language": "EN", "version": "v1.0.0", "audios": audios}
    source = saved(tmp_path / "GigaSpeech.json", json.dumps(document, indent=4))
    options = {"lossy": True, "text_fields": ["aid", "source"]}
    check(source, expected["{XL}"], **options)
    check(source, expected["{XL}"], where=["subsets={L}"], **options)
    check(source, expected["{DEV}"], split="dev", **options)


def test_peoples_speech(tmp_path):
    lines, expected = [], []
    for talk in ("council_2019", "hearing"):
        names = [f"{talk}/{talk}_DOT_mp3_{i:05}.flac" for i in range(2)]
        labels = [f"part {i} of the {talk}" for i in range(2)]
        lists = {"duration_ms": [250, 250], "label": labels, "name": names}
        lines.append({"audio_document_id": f"{talk}.mp3", "identifier": talk, "training_data": lists})
        expected += [
            (clip(tmp_path / "train/clean" / n), said, talk) for n, said in zip(names, labels, strict=True)
        ]
    source = saved(tmp_path / "train/clean.json", jsonl(lines))
    check(
        source,
        expected,
        rows="training_data[]",
        path_field="name",
        text_field="label",
        text_fields=["identifier"],
    )


def test_yodas_with_whole_videos(tmp_path):
    videos, expected = [], []
    for video in ("Y0wyvkJ18U0", "-R_ekt-h3oA"):
        samples = clip(tmp_path / f"en000/audio/{video}.wav", 2)
        times = [(18, 62), (100, 175)]
        texts = {f"{video}-{i:05}-{start:08}-{end:08}": f"line {i}" for i, (start, end) in enumerate(times)}
        videos.append({"audio_id": video, "text": texts})
        expected += [(span(samples, a / 100, b / 100), f"line {i}", video) for i, (a, b) in enumerate(times)]
    source = saved(tmp_path / "en000/text/00000000.json", json.dumps(videos))
    check(source, expected, rows="text{}", text_fields=["audio_id"])


def test_yodas_with_cut_utterances(tmp_path):
    said = {
        "YoRjzEnRcqu-00000-00000716-00000819": "well, hello  there",
        "YoRjzEnRcqu-00001-00000900-00000990": "bye",
    }
    source = saved(
        tmp_path / "en000/text/00000000.txt", "".join(f"{key} {text}\n" for key, text in said.items())
    )
    expected = [(clip(tmp_path / f"en000/audio/{key}.wav"), text) for key, text in said.items()]
    check(source, expected, header=["id", "text"])


@pytest.mark.parametrize("ids", [["2219", "2218"], ["Yb0RFKhbpFJA.wav", "YNQNTnl0zaqU.wav"]])
def test_wavcaps(tmp_path, ids):
    data = [
        {
            "description": "A long story.",
            "caption": f"Sound {i}.",
            "id": name,
            "duration": 0.25,
            "audio": "wav_path",
        }
        for i, name in enumerate(ids)
    ]
    source = saved(
        tmp_path / "json_files/SoundBible/sb_final.json",
        json.dumps({"num_captions_per_audio": 1, "data": data}),
    )
    folder = tmp_path / "SoundBible/mnt/fast/nobackup/WavCaps/SoundBible_flac"
    expected = [(clip(folder / f"{row['id'].removesuffix('.wav')}.flac"), row["caption"]) for row in data]
    check(source, expected, root=tmp_path / "SoundBible")


@pytest.mark.parametrize("files", [{}, {"audio": "{track_id:06|first=3}/{track_id:06}.mp3"}])
def test_fma(tmp_path, files):
    rows = [
        ["", "album", "album", "album", "artist", "artist", "set", "set", "track", "track", "track"],
        [
            "",
            "date_created",
            "id",
            "information",
            "active_year_begin",
            "id",
            "split",
            "subset",
            "duration",
            "genre_top",
            "genres",
        ],
        ["track_id", *[""] * 10],
        [
            2,
            "2008-11-26 01:44:45",
            5,
            "<p>One,\ntwo</p>",
            "2006-01-01 00:00:00",
            2,
            "training",
            "small",
            168,
            "Hip-Hop",
            [21],
        ],
        [3, "2008-11-26 01:44:45", 5, "", "", 2, "training", "medium", 237, "Hip-Hop", [21]],
        [5, "2008-11-26 01:44:45", 2, "", "", 5, "test", "small", 206, "Pop", [10, 76]],
        [155066, "2017-03-26 16:22:18", 2, "", "", 5, "training", "small", 161, "Folk", [17]],
    ]
    source = saved(tmp_path / "fma_metadata/tracks.csv", table(rows))
    audio = {n: clip(tmp_path / f"fma_small/{n // 1000:03}/{n:06}.mp3") for n in (2, 5, 155066)}
    options = {
        "root": tmp_path / "fma_small",
        "where": ["set.subset=small"],
        "text_fields": ["track.genre_top"],
    }
    for split, expected in (
        ("training", [(audio[2], "Hip-Hop"), (audio[155066], "Folk")]),
        ("test", [(audio[5], "Pop")]),
    ):
        check(source, expected, ["audio"], lossy=True, split=split, files=files, **options)


def test_mtg_jamendo(tmp_path):
    tags = [["genre---metal"], ["genre---rock", "instrument---piano", "mood/theme---dark"]]
    paths = ["14/214.mp3", "48/948.mp3"]
    rows = [[f"track_000000{i}", "artist_000014", "album_000031", paths[i], 0.2, *tags[i]] for i in range(2)]
    header = ["TRACK_ID", "ARTIST_ID", "ALBUM_ID", "PATH", "DURATION", "TAGS"]
    source = saved(tmp_path / "data/autotagging.tsv", table([header, *rows], delimiter="\t"))
    expected = [
        (clip(tmp_path / "raw_30s" / paths[i]), json.dumps(tags[i], separators=(",", ":"))) for i in range(2)
    ]
    options = {"root": tmp_path / "raw_30s", "duration_field": "none", "text_fields": ["tags"]}
    check(source, expected, ["audio"], lossy=True, **options)
    check(source, expected[1:], ["audio"], lossy=True, where=["tags~mood/*"], **options)


def test_voxpopuli(tmp_path):
    header = "id_|paragraph_id|session_id|speaker_id|original_text|normed_text|decoded|"
    header += "start_time|end_time|cer|wer|vad|split|gender"
    lines, expected = [header], []
    for session in ("20130114-0900-PLENARY-1", "20200113-0900-PLENARY-19"):
        samples = clip(tmp_path / f"raw_audios/original/{session[:4]}/{session}_original.ogg", 2)
        for i, (start, end, split) in enumerate(
            [(0.25, 0.75, "train"), (1, 1.5, "test"), (1.5, 2, "invalid")]
        ):
            lines.append(
                f"en_{i}|p|{session}|1185|Part {i}.|part {i}|part|"
                f"{start}|{end}|0.1|0.2|[[{start}, {end}]]|{split}|male"
            )
        expected.append((span(samples, 0.25, 0.75), "part 0", "1185"))
    source = saved(tmp_path / "asr_en.tsv.gz", gzip.compress("\n".join(lines).encode()))
    files = {"audio": "raw_audios/original/{session_id|first=4}/{session_id}_original.ogg"}
    check(source, expected, lossy=True, files=files, text_field="normed_text", text_fields=["speaker_id"])


def test_maestro(tmp_path):
    header = [
        "canonical_composer",
        "canonical_title",
        "split",
        "year",
        "midi_filename",
        "audio_filename",
        "duration",
    ]
    rows = [
        [
            "Frédéric Chopin",
            f"Etude Op. 10, No. {i}",
            split,
            2018,
            f"2018/R{i}.midi",
            f"2018/R{i}.wav",
            0.2123,
        ]
        for i, split in enumerate(["train", "validation", "train", "test"])
    ]
    source = saved(tmp_path / "maestro-v3.0.0.csv", table([header, *rows]))
    expected = [(clip(tmp_path / row[5]), row[1], row[4]) for row in rows]
    check(
        source,
        expected[::2],
        ["audio"],
        duration_field="none",
        text_fields=["canonical_title", "midi_filename"],
    )


@pytest.mark.parametrize("prefix", ["", "Y"])
def test_audiocaps(tmp_path, prefix):
    rows = [
        [91139, "r1nicOVtvkQ", 130, "A woman talks"],
        [58146, "-DGBjjwyaqE", 20, "Clanks, loud"],
        [11, "eOwCVOGeI", 0, "Wind"],
    ]
    source = saved(
        tmp_path / "train.csv", table([["audiocap_id", "youtube_id", "start_time", "caption"], *rows])
    )
    expected = [(clip(tmp_path / f"train/{prefix}{row[1]}.wav"), row[3]) for row in rows]
    check(source, expected, files={"audio": "train/Y{youtube_id}.wav"} if prefix else {})


def test_clotho(tmp_path):
    rows = [
        [name, *(f"Caption {i}, of {name}" for i in range(5))]
        for name in ("Distorted AM noise.wav", " Ambience Birds.wav")
    ]
    header = ["file_name", *(f"caption_{i}" for i in range(1, 6))]
    source = saved(tmp_path / "clotho_captions_development.csv", table([header, *rows]))
    clip(tmp_path / "evaluation" / rows[0][0])
    expected = [(clip(tmp_path / "development" / row[0]), row[1], row[5]) for row in rows]
    check(source, expected, text_field="caption_1", text_fields=["caption_5"])


def test_fsd50k(tmp_path):
    rows = [
        [64760, "Electric_guitar,Guitar,Music", "/m/02sgy,/m/0342h,/m/04rlf", "train"],
        [16399, "Bark,Dog", "/m/05tny_,/m/0bt9lr", "val"],
        [236, "Rain", "/m/06mb1", "train"],
    ]
    dev = saved(
        tmp_path / "FSD50K.ground_truth/dev.csv", table([["fname", "labels", "mids", "split"], *rows])
    )
    expected = [(clip(tmp_path / f"FSD50K.dev_audio/{row[0]}.wav"), row[1]) for row in rows]
    held_out = saved(tmp_path / "FSD50K.ground_truth/eval.csv", "fname,labels,mids\n37199,Wind,/m/03m9d0z\n")
    wind = clip(tmp_path / "FSD50K.eval_audio/37199.wav")
    check(dev, expected[::2], ["audio"], text_fields=["labels"])
    check(dev, expected[1:2], ["audio"], split="val", text_fields=["labels"])
    check(held_out, [(wind, "Wind")], ["audio"], text_fields=["labels"])


def test_librimix(tmp_path):
    rows, expected = (
        [["mixture_ID", "mixture_path", "source_1_path", "source_2_path", "noise_path", "length"]],
        [],
    )
    for name in ("103-1240-0003_1235-135887-0017", "19-198-0001_27-123349-0024"):
        paths = [tmp_path / f"train-100/{part}/{name}.wav" for part in ("mix_both", "s1", "s2", "noise")]
        rows.append([name, *paths, 4000])
        expected.append([clip(path) for path in paths][:3])
    source = saved(tmp_path / "metadata/mixture_train-100_mix_both.csv", table(rows))
    files = {"s1": "{source_1_path}", "s2": "{source_2_path}"}
    check(source, expected, ["audio", "s1", "s2"], path_field="mixture_path", files=files)


def test_common_voice(tmp_path):
    said = ['"Hello, she said.', 'And "goodbye".']
    lines = [
        "client_id\tpath\tsentence_id\tsentence\tsentence_domain\t"
        "up_votes\tdown_votes\tage\tgender\taccents\tlocale\tsegment"
    ]
    lines += [f"c{i}f0\tcommon_voice_en_{i}.mp3\ta{i}\t{said[i]}\t\t2\t0\t\t\t\ten\t" for i in range(2)]
    source = saved(tmp_path / "en/train.tsv", "\n".join(lines) + "\n")
    expected = [(clip(tmp_path / f"en/clips/common_voice_en_{i}.mp3"), said[i], f"c{i}f0") for i in range(2)]
    check(source, expected, lossy=True, text_fields=["client_id"])


def test_esc50(tmp_path):
    rows = [
        [f"{fold}-10003{fold}-A-0.wav", fold, 0, name, True, 100032, "A"]
        for fold, name in ((1, "dog"), (2, "rain"), (5, "cow"))
    ]
    header = ["filename", "fold", "target", "category", "esc10", "src_file", "take"]
    source = saved(tmp_path / "meta/esc50.csv", table([header, *rows]))
    expected = [(clip(tmp_path / "audio" / row[0]), row[3]) for row in rows]
    check(source, expected, ["audio"], text_fields=["category"])
    check(source, expected[:2], ["audio"], where=["fold in 1,2,3,4"], text_fields=["category"])


@pytest.mark.parametrize("is_beside", [True, False])
def test_speechbrain_json(tmp_path, is_beside):
    root = tmp_path if is_beside else tmp_path / "LibriSpeech"
    entries = {
        key: {"wav": f"{{data_root}}/train/{key}.flac", "length": 0.25, "words": f"SAID {key}"}
        for key in ("19-198-0", "19-198-1")
    }
    source = saved(tmp_path / "train.json", json.dumps(entries, indent=2))
    expected = [(clip(root / f"train/{key}.flac"), entry["words"], key) for key, entry in entries.items()]
    check(source, expected, text_fields=["id"], **({} if is_beside else {"root": root}))


def test_speechbrain_json_with_spans(tmp_path):
    samples = clip(tmp_path / "meeting.wav", 1)
    entries = {
        f"u{i}": {
            "wav": {"file": str(tmp_path / "meeting.wav"), "duration": 0.25, "start": i, "stop": i + 4000}
        }
        for i in (0, 9000)
    }
    check(
        saved(tmp_path / "dev.json", json.dumps(entries)),
        [[samples[:4000]], [samples[9000:13000]]],
        ["audio"],
    )


def test_speechbrain_json_with_times_left_out(tmp_path):
    samples = clip(tmp_path / "a.wav", 1)
    files = ["a.wav", {"file": "a.wav", "start": 9000}, {"file": "a.wav", "stop": 4000}]
    source = saved(tmp_path / "dev.json", json.dumps({f"u{i}": {"wav": wav} for i, wav in enumerate(files)}))
    check(source, [[samples], [samples[9000:]], [samples[:4000]]], ["audio"])


def test_speechbrain_csv(tmp_path):
    rows = [
        ["ID", "duration", "wav", "spk_id", "wrd"],
        *([f"u{i}", 0.25, f"$data_root/a/{i}.flac", "19-198", f"WORD {i}"] for i in range(2)),
    ]
    expected = [(clip(tmp_path / f"a/{i}.flac"), f"WORD {i}") for i in range(2)]
    check(saved(tmp_path / "train.csv", table(rows)), expected)


@pytest.mark.parametrize("duration", [0.25, 1.0], ids=["of the span", "of the file"])
def test_speechbrain_csv_with_spans(tmp_path, duration):
    samples = clip(tmp_path / "id10001/00001.wav", 1)
    rows = [[f"u{i}", duration, tmp_path / "id10001/00001.wav", i, i + 4000, "id10001"] for i in (0, 4000)]
    source = saved(
        tmp_path / "train.csv", table([["ID", "duration", "wav", "start", "stop", "spk_id"], *rows])
    )
    check(
        source,
        [(samples[:4000], "id10001"), (samples[4000:8000], "id10001")],
        ["audio"],
        text_fields=["spk_id"],
    )


def test_the_loader_takes_nested_fields(tmp_path):
    rows = [{"path": f"{i}.wav", "who": [{"name": f"s{i}", "age": 20 + i}]} for i in range(3)]
    audio = [clip(tmp_path / row["path"]) for row in rows]
    source = saved(tmp_path / "m.jsonl", jsonl(rows))
    check(source, [(audio[2], "s2")], ["audio"], where=["who[0].age>21"], text_fields=["who[0].name"])
    batch = next(iter(shardwave.Loader(source, batch_size=3, number_fields=["who[-1].age"])))
    np.testing.assert_array_equal(batch["who[-1].age"], 20 + batch["row"])


def test_a_state_outlasts_the_text_that_a_manifest_gains(tmp_path):
    for i in range(4):
        clip(tmp_path / f"{i}.wav")
    source = saved(
        tmp_path / "m.csv", table([["ID", "wav", "wrd"], *([f"u{i}", f"{i}.wav", "HI"] for i in range(4))])
    )
    assert shardwave.Dataset(source, old_reading=True).columns == ["audio"]
    assert shardwave.Dataset(source).columns == ["audio", "text"]
    before, now = (shardwave.Loader(source, batch_size=1, old_reading=is_old) for is_old in (True, False))
    batches = iter(before)
    next(batches)
    now.load_state_dict(before.state_dict())
    assert [int(batch["row"][0]) for batch in now] == [int(batch["row"][0]) for batch in batches]


def test_an_overlay_resumes_when_audio_turns_up_beside_its_parent(tmp_path):
    source = saved(tmp_path / "m.csv", "id,text\n" + "".join(f"u{i},hi\n" for i in range(4)))

    def overlay(name):
        shardwave.add_column(source, tmp_path / name, "n", lambda _, rows: [np.full(2, row) for row in rows])
        return tmp_path / name

    before = shardwave.Loader(overlay("early"), batch_size=1)
    batches = iter(before)
    next(batches)
    state = before.state_dict()
    for i in range(4):
        clip(tmp_path / f"audio/u{i}.wav")
    now = shardwave.Loader(tmp_path / "early", batch_size=1)
    now.load_state_dict(state)
    assert [int(batch["row"][0]) for batch in now] == [int(batch["row"][0]) for batch in batches]
    assert shardwave.Dataset(overlay("late")).columns == ["audio", "text", "n"]


def test_a_state_of_text_outlasts_the_audio_that_a_table_gains(tmp_path):
    source = saved(tmp_path / "m.csv", "id,time,text\n" + "".join(f"u{i},{i}.5,hi\n" for i in range(4)))
    before = shardwave.Loader(source, batch_size=1, columns=["text"])
    batches = iter(before)
    next(batches)
    for i in range(4):
        clip(tmp_path / f"audio/u{i}.wav")
    now = shardwave.Loader(source, batch_size=1, columns=["text"])
    now.load_state_dict(before.state_dict())
    assert [int(batch["row"][0]) for batch in now] == [int(batch["row"][0]) for batch in batches]
