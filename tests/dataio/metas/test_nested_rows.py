"""Rows inside JSON documents."""

import gzip
import json
import random

import numpy as np
import pytest
from manifest_files import jsonl, saved, shown_rows, spans_of, split_of, write_clock, write_noise


def rows_at(shardwave, source, *flags):
    return [row["metas"] for row in shown_rows(shardwave, source, "--path-field=none", *flags)]


def inherited(row, around):
    """The oracle: a hidden field gets a longer name."""
    row = dict(row)
    for name, value in around.items():
        while name in row:
            name = "parent." + name
        row[name] = value
    return row


def random_fields(draw):
    values = [None, 1, -2.5, True, "", 'a "b" \\ {[,', "é\n語😀", [1, "]"], {"x": {"y": []}}]
    return {
        name: draw.choice(values) for name in draw.sample(["a", "b", "c d", 'q"', "é"], draw.randint(0, 4))
    }


def shuffled(draw, fields):
    return dict(draw.sample(list(fields.items()), len(fields)))


@pytest.mark.parametrize("seed", range(6))
def test_rows_inherit_what_lies_around_them(shardwave, tmp_path, seed):
    draw = random.Random(seed)
    top, groups, expected = random_fields(draw), [], []
    for size in draw.sample([0, 1, 2, 3], 4):
        around, rows = random_fields(draw), [random_fields(draw) | {"text": "t"} for _ in range(size)]
        groups.append(shuffled(draw, around | {"rows": rows}))
        expected += [inherited(inherited(row, around), top) for row in rows]
    text = json.dumps(
        shuffled(draw, top | {"groups": groups}), indent=draw.choice([None, 1]), ensure_ascii=seed % 2
    )
    content = [text, text.replace("\n", "\r\n").encode("utf-8-sig"), gzip.compress(text.encode("utf-16"))][
        seed % 3
    ]
    source = saved(tmp_path / "m.json", content)
    assert rows_at(shardwave, source, "--rows=groups[].rows[]") == expected
    names = {name for row in expected for name in row}
    filled = {name: {"filled": sum(row.get(name) is not None for row in expected)} for name in names}
    assert split_of(shardwave, source, "--rows=groups[].rows[]")["fields"] == filled


@pytest.mark.parametrize(
    ("document", "flags", "expected"),
    [
        ({"v": 1, "data": [{"text": "a"}], "classes": [{"id": 1}]}, [], [{"text": "a", "v": 1}]),
        (
            {"u1": {"text": "a"}, "u2": {"text": "b", "id": 7}},
            [],
            [{"id": "u1", "text": "a"}, {"key": "u2", "text": "b", "id": 7}],
        ),
        ({"a": {"b": {"u1": {"text": "a"}}}}, [], [{"id": "u1", "text": "a"}]),
        (
            {"path": ["a.wav", "b.wav"], "text": ["a", "b"]},
            [],
            [{"path": "a.wav", "text": "a"}, {"path": "b.wav", "text": "b"}],
        ),
        (
            {"text": "all", "segments": [{"start": 0, "text": "a"}]},
            [],
            [{"text": "all", "segments": [{"start": 0, "text": "a"}]}],
        ),
        (
            [{"n": 1, "text": ["a", "b"]}, {"n": 2}],
            ["--rows=text"],
            [{"text": "a", "n": 1}, {"text": "b", "n": 1}],
        ),
        ({"x": [{"text": "a"}], "y": None}, ["--rows={}[]"], [{"text": "a", "id": "x"}]),
        ({"v1.0": [{"text": "a"}], "v2": [{"text": "b"}]}, ['--rows="v1.0"[]'], [{"text": "a"}]),
        ({"u1": "hello"}, ["--rows={}"], [{"id": "u1", "value": "hello"}]),
    ],
)
def test_forms(shardwave, tmp_path, document, flags, expected):
    assert rows_at(shardwave, saved(tmp_path / "m.json", json.dumps(document)), *flags) == expected


def test_a_document_may_be_longer_than_a_row_may(shardwave, tmp_path):
    source = tmp_path / "m.json"
    with source.open("w") as file:
        file.write('{"data": [{"text": "a"},' + " " * (65 << 20) + '{"text": "b"}], "lang": "en"}')
    assert shardwave.json("show", source, "--row=1")["metas"] == {"text": "b", "lang": "en"}


def test_values_may_cross_the_ends_of_reads(shardwave, tmp_path):
    rows = [{"text": "\\" * 131_071 + '"', "n": 123456789}] * 5
    source = saved(tmp_path / "m.json", json.dumps({"data": rows}))
    assert rows_at(shardwave, source) == rows


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', [], "--rows 'train[]' or --rows 'test[]'"),
        ('{"d": [{"text": "a", "s": [{"start": 0, "text": "a"}]}]}', [], "'d[]' or --rows 'd[].s[]'"),
        ('{"data": [{"text": "a"}]}', ["--rows=Data"], "try --rows 'data[]'"),
        ('{"data": [{"text": "a"},\n{"text": "b"', ["--rows=data"], "m.json:2: the file ends before"),
        ('{"data": [{"text": "a"}\n{"text": "b"}]}', ["--rows=data"], "m.json:2: not valid JSON"),
        ('{"data": [\n\n{"n": [1 2]}]}', ["--rows=data"], "m.json:3: not valid JSON"),
        ('{"data": [{"n": tru}]}', ["--rows=data"], "m.json:1: not valid JSON"),
        ('{"data": {"a": [1, 2], "b": [1]}}', ["--rows=data[]"], "'b' has 1 items, but 'a' beside it has 2"),
        ('{"data": [1]}', ["--rows=data{}"], "has a list where"),
        ('{"data": [' + "[" * 200, ["--rows=data"], "nested more than"),
        ("a,b\n1,2\n", ["--rows=data"], "is not JSON"),
    ],
)
def test_refusals(shardwave, tmp_path, text, flags, message):
    assert message in shardwave.error("inspect", saved(tmp_path / "m.json", text), *flags)


def test_a_bad_way_is_a_usage_error(shardwave, tmp_path):
    source = saved(tmp_path / "m.json", '{"data": []}')
    assert "no way to rows" in shardwave.error("inspect", source, "--rows=data[0]", status=2)


def test_inspect_prints_the_way_to_clips_inside_rows(shardwave, tmp_path):
    lines = [{"talk": "a", "parts": {"label": ["x"], "name": ["a.flac"]}}] * 2
    source = saved(tmp_path / "m.jsonl", jsonl(lines))
    assert "--rows 'parts[]'" in shardwave("inspect", source).stderr
    assert "--path-field name" in shardwave("inspect", source, "--rows=parts[]").stderr


def test_an_object_with_a_text_stays_a_row_and_gets_advice(shardwave, tmp_path):
    source = saved(tmp_path / "m.json", json.dumps({"description": "A set", "clips": [{"path": "a.wav"}]}))
    assert "--rows 'clips[]'" in shardwave("inspect", source).stderr


def test_the_times_around_a_segment_are_not_its_own(shardwave, tmp_path):
    write_clock(tmp_path / "a.wav")
    talk = {
        "path": "a.wav",
        "duration": 7,
        "text": "all",
        "parts": [{"start": 1, "end": 2}],
        "captions": ["x"],
    }
    source = saved(tmp_path / "m.jsonl", jsonl([talk]))
    assert spans_of(shardwave, source, "--rows=parts") == [(1, 2)]
    assert "text" not in split_of(shardwave, source, "--rows=parts")["columns"]
    assert spans_of(shardwave, source, "--rows=captions") == [(0, 7)]
    saved(source, jsonl([talk | {"offset": 3}]))
    assert "may count from 'parent.offset'" in shardwave.error("inspect", source, "--rows=parts", status=2)


def test_nested_fields_work_wherever_a_field_is_named(shardwave, tmp_path):
    write_clock(tmp_path / "a.wav")
    np.save(tmp_path / "s3.npy", np.arange(3))
    rows = [
        {
            "media": [{"uri": "a.wav"}],
            "notes": [{"who": f"s{i % 4}", "said": f"t{i}", "at": [i / 2, i / 2 + 1]}, {"who": "x"}],
        }
        for i in range(16)
    ]
    source = saved(tmp_path / "m.jsonl", jsonl(rows))
    flags = [
        "--path-field=media[0].uri",
        "--text-field=Notes.0.said",
        "--offset-field=notes[0].at[0]",
        "--end-field=notes[0].at[-1]",
    ]
    np.testing.assert_array_equal(
        shardwave.array(source, 2, *flags), shardwave.array(tmp_path / "a.wav", 0)[:, 8000:16000]
    )
    assert shardwave.array(source, 3, "--files=codes={notes[0].who}.npy", "--column=codes").tolist() == [
        0,
        1,
        2,
    ]
    out = tmp_path / "out"
    shardwave(
        "prepare",
        source,
        out,
        *flags,
        "--where=notes[].who in s1,s2,s3",
        "--group-field=notes[0].who",
        "--val-fraction=0.5",
    )
    speakers = {}
    for split, summary in shardwave.json("inspect", out)["splits"].items():
        shown = [
            shardwave.json("show", out, "--split", split, "--row", row) for row in range(summary["rows"])
        ]
        speakers[split] = [row["metas"]["notes"][0]["who"] for row in shown]
    assert sorted(speakers["train"] + speakers["val"]) == sorted(["s1", "s2", "s3"] * 4)
    assert not set(speakers["train"]) & set(speakers["val"])
    assert "notes[0].said" in shardwave.error(
        "inspect", source, flags[0], "--text-field=notes[0].sayd", status=2
    )


def test_stage_copies_nested_rows(shardwave, tmp_path):
    samples = [write_noise(tmp_path / f"{i}.wav", 0.1, seed=i) for i in range(2)]
    source = saved(
        tmp_path / "m.json",
        json.dumps({"a": [{"path": f"{i}.wav"} for i in range(2)], "b": [{"path": "x.wav"}]}),
    )
    shardwave("stage", source, tmp_path / "out", "--rows=a")
    for row in range(2):
        np.testing.assert_array_equal(shardwave.array(tmp_path / "out", row), samples[row])
