"""Kaldi's folders, and LJSpeech's table as a source."""

import random

import numpy as np
import pytest
import soundfile
from labelled_folders import fill, metas_of


@pytest.mark.parametrize(
    "entry",
    [
        "../a b.wav",
        'flac -c -d -s "../a b.wav" |',
        "/usr/bin/flac -cds '../a b.wav'|",
        'sox "../a b.wav" -t wav -b 16 - |',
        'ffmpeg -v 8 -i "../a b.wav" -f wav -acodec pcm_s16le - |',
        'cat "../a b.wav" |',
    ],
)
def test_a_command_that_only_decodes_is_its_file(shardwave, tmp_path, entry):
    fill(tmp_path, {"a b.wav": None, "data/wav.scp": f"u {entry}\n"})
    np.testing.assert_array_equal(shardwave.array(tmp_path / "data", 0) * 32768, [np.arange(800)])


def test_a_channel_is_chosen_as_the_command_or_the_segment_says(shardwave, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.25, 0.5], (80, 1)), 8000)
    fill(
        tmp_path,
        {
            "x/wav.scp": "u sph2pipe -f wav -p -c 2 a.wav |",
            "y/wav.scp": "r a.wav",
            "y/segments": "u r 0 -1 1",
        },
    )
    for folder in "xy":
        assert shardwave.array(tmp_path / folder, 0).tolist() == [[0.5] * 80]


@pytest.mark.parametrize(
    "command",
    [
        "touch ran |",
        "cat a.wav; touch ran |",
        "cat $(touch ran) |",
        'cat "`touch ran`" |',
        "cat a.wav b.wav |",
        "sox a.wav -t wav - speed 0.9 |",
        "sox a.wav -r 4000 -t wav - |",
        "flac -c -d -s a.wav | sox -t wav - -t wav - vol 2 |",
        "flac -c -d --skip=100 a.wav |",
        "ffmpeg -ss 1 -i a.wav -f wav - |",
    ],
)
def test_any_other_command_is_refused_and_not_run(shardwave, tmp_path, command):
    fill(tmp_path, {"wav.scp": f"a a.wav\n\nb {command}\n"})
    message = shardwave.error("inspect", tmp_path, cwd=tmp_path)
    assert "wav.scp:3" in message
    assert "no command is ever run" in message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("wav.scp", "r a.wav\nr b.wav", "wav.scp:2: 'r' is in line 1 too"),
        ("wav.scp", "r", "wav.scp:1: has an id, but no audio file"),
        ("wav.scp", "r raw.ark:12", "Kaldi archive"),
        ("wav.scp", "\n", "holds no rows"),
        ("segments", "u q 0 1", "segments:1: wav.scp has no recording 'q'"),
        ("segments", "u r 0", "segments:1: is no segment"),
        ("segments", "u r 0 nan", "segments:1: 'nan' is no number"),
        ("text", b"r \xff", "text:1: is not valid UTF-8"),
    ],
)
def test_a_malformed_table_is_refused_with_its_line(shardwave, tmp_path, name, text, cause):
    assert cause in shardwave.error("inspect", fill(tmp_path, {"wav.scp": "r a.wav"} | {name: text}))


@pytest.mark.parametrize("seed", range(3))
def test_tables_in_any_order_join_as_dictionaries_do(shardwave, tmp_path, seed):
    rng = random.Random(seed)
    fill(tmp_path, {"a.wav": None})
    rows = [
        {
            "id": f"u{n}",
            "recording": "r",
            "start": n / 100,
            "end": 0.09,
            "path": "a.wav",
            "speaker": rng.choice("xy"),
        }
        | {"text": " ".join(rng.choices(['"', "é", "1,5", "|", "#", "\\", "語"], k=3))}
        for n in rng.sample(range(8), 4)
    ]

    def table(lines, is_shuffled=True):
        lines = rng.sample(lines, len(lines)) if is_shuffled else lines
        end = rng.choice(["\n", "\r\n", " \n\n"])
        text = "".join(rng.choice([" ", "\t", "  "]).join(map(str, cells)) + end for cells in lines)
        return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))

    files = {
        "wav.scp": table([("r", "a.wav")]),
        "segments": table([(row["id"], "r", row["start"], row["end"]) for row in rows], is_shuffled=False),
        "text": table([(row["id"], row["text"]) for row in rows]),
        "utt2spk": table([(row["id"], row["speaker"]) for row in rows]),
        "spk2age": table([("x", "007"), ("y", "40")]),
    }
    expected = [row | {"age": "007" if row["speaker"] == "x" else "40"} for row in rows]
    assert metas_of(shardwave, fill(tmp_path / "data", files)) == expected


def test_changed_and_added_tables_are_read(shardwave, tmp_path):
    fill(tmp_path, {"clips/a.wav": None, "data/wav.scp": "u a.wav"})
    for text in ("one", "two"):
        fill(tmp_path, {"data/text": f"u {text}"})
        assert metas_of(shardwave, tmp_path / "data", "--root", tmp_path / "clips")[0]["text"] == text


def test_a_part_of_ljspeech_has_its_lines_as_rows(shardwave, tmp_path):
    fill(tmp_path, {f"wavs/{id}.wav": None for id in "abc"} | {"val.txt": 'c|"one\na|two|2\n'})
    assert metas_of(shardwave, tmp_path / "val.txt") == [
        {"id": "c", "text": '"one', "path": "wavs/c.wav"},
        {"id": "a", "text": "two", "normalized_text": "2", "path": "wavs/a.wav"},
    ]
    fill(tmp_path, {"val.txt": "c|one\na|1|2|3\n"})
    assert "val.txt:2: is neither" in shardwave.error("inspect", tmp_path / "val.txt")


@pytest.mark.parametrize("name", ["", "wav.scp"])
def test_further_tables_are_read_or_named(shardwave, tmp_path, name):
    tables = {"wav.scp": "a a.wav", "text_spk1": "a one", "text.lc.de": "a eins", "text.lc.de.bak": "a"}
    tables |= {"spk1.scp": "a a.wav", "rttm": "SPEAKER a", "feats.scp": "a a.ark:1"}
    fill(tmp_path, {"a.wav": None})
    source = fill(tmp_path / "data", tables) / name
    assert metas_of(shardwave, source) == [
        {"id": "a", "path": "a.wav", "text_spk1": "one", "text_lc_de": "eins"}
    ]
    assert "are not read: rttm, spk1.scp\n" in shardwave("inspect", source).stderr
