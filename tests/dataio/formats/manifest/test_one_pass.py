"""The audio column is the same whether it is made in the pass that checks the rows or from a stored index."""

import csv
import json
import random
import struct

import pytest
from manifest_files import saved, split_of, write_noise

PATHS = [
    "a.wav",
    "b.wav",
    " a.wav",
    "sub\\c.wav",
    "gone.wav",
    "",
    "gs://bucket/a.wav",
    "cat a.wav |",
    None,
    7,
]
TIMES = [0, 0.25, 0.5, 3, -1, "0.125", "0,5", "1,234", "", "soon", "inf", None, True, [1]]


def varied_rows(count, nan_every):
    rng = random.Random(count)
    for i in range(count):
        row = {"audio_filepath": rng.choice(PATHS if rng.random() < 0.2 else PATHS[:2]), "text": "word " * 20}
        # Some fields first appear late, and then not in every part of the file.
        late = ["Offset", "end"] if i // 4000 % 2 else []
        row |= {name: rng.choice(TIMES) for name in ["start", "duration", *late] if rng.random() < 0.4}
        if rng.random() < 0.1:
            row["wav"] = {"path": "b.wav"}
        if i % nan_every == nan_every - 1:
            row["duration"] = float("nan")
        yield row


@pytest.mark.parametrize("name", ["m.jsonl", "m.json", "m.csv"])
@pytest.mark.parametrize("options", [(), ("--duration-field", "start", "--offset-field", "none")])
def test_both_ways_give_the_same_column(shardwave, tmp_path, name, options):
    for seed, path in enumerate(["a.wav", "b.wav", "sub/c.wav"]):
        write_noise(tmp_path / path, seconds=1 + seed, channels=1 + seed)
    rows = list(varied_rows(30_000, nan_every=7001))
    manifest = tmp_path / name
    if name == "m.csv":
        with manifest.open("w", newline="") as file:
            writer = csv.DictWriter(file, list({key: None for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)
    else:
        # Of two values for one field, the later counts.
        lines = ['{"duration": 0.75, ' * (i % 9 == 0) or "{" for i in range(len(rows))]
        lines = [start + json.dumps(row)[1:] for start, row in zip(lines, rows, strict=True)]
        saved(manifest, "\n".join(lines) if name == "m.jsonl" else f"[{','.join(lines)}]")
    at_once, in_steps = ({"SHARDWAVE_INDEX_DIR": str(tmp_path / folder)} for folder in ("one", "two"))
    shardwave("index", manifest, "--path-field", "none", env=in_steps)
    expected = split_of(shardwave, manifest, *options, env=in_steps)
    assert 0 < expected["columns"]["audio"]["unreadable_rows"] < 0.7 * len(rows)
    assert split_of(shardwave, manifest, *options, env=at_once) == expected

    def stored(folder):
        return sorted(file.read_bytes() for file in (tmp_path / folder).glob("*.index"))

    assert stored("one") == stored("two")


@pytest.mark.parametrize("line", ['{"a": 1} {"a": 2}', '{"a": 1} x', '{"a":\n1}', '{"a": 1} {"a": {}', "[]"])
@pytest.mark.parametrize("rows_after", [0, 1, 5])
def test_a_line_holds_one_object_and_no_more(shardwave, tmp_path, line, rows_after):
    manifest = saved(tmp_path / "m.jsonl", '{"a": 0}\n' * 3 + line + '\n{"a": 0}' * rows_after)
    assert "m.jsonl:4" in shardwave.error("index", manifest)


def test_a_clip_billions_of_frames_into_its_file(shardwave, tmp_path):
    frames = 2**32 + 16_000
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(
            b"RF64\xff\xff\xff\xffWAVEds64" + struct.pack("<IQQQI", 28, frames + 72, frames, frames, 0)
        )
        file.write(b"fmt " + struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000, 1, 8) + b"data\xff\xff\xff\xff")
        file.seek(frames - 8, 1)
        file.write(b"\xc0" * 8)
    rows = [{"path": "long.wav"}, {"path": "long.wav", "offset": (frames - 8) / 8000}]
    manifest = saved(tmp_path / "m.json", json.dumps(rows))
    assert shardwave.array(manifest, 1).tolist() == [[0.5] * 8]
    assert shardwave.array(manifest, 0, "--offset", (frames - 8) / 8000).tolist() == [[0.5] * 8]
