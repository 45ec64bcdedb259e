"""Tables that could be misread without anybody noticing."""

import json

import numpy as np
import pytest
import soundfile


@pytest.fixture
def table(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.arange(20_000, dtype=np.int16), 1000)

    def write(text, name="rows.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "flags", "first", "end"),
    [
        ("path,start,stop\na.wav,4,8", [], 4000, 8000),
        ("path,Start (ms),End (ms)\na.wav,4001,8000", [], 4001, 8000),
        ("path,offset,duration_ms\na.wav,1,2000", [], 1000, 3000),
        ("path,start,end,duration\na.wav,4,8,4.001", [], 4000, 8001),
        ("path,start,end,duration\na.wav,4,spring,4", [], 4000, 8000),
        ("path,start,end,duration\na.wav,4,8,10", ["--end-field=end"], 4000, 8000),
        ("path,start,end,duration\na.wav,4,8,10", ["--duration-field=duration"], 4000, 14_000),
        ("path,until_ms\na.wav,3000", ["--end-field=until_ms"], 0, 3000),
        ("path,items\na.wav,3", ["--end-field=items"], 0, 3000),
    ],
)
def test_a_rows_times_are_used(shardwave, table, text, flags, first, end):
    np.testing.assert_array_equal(shardwave.array(table(text), 0, *flags)[0] * 32768, np.arange(first, end))


def test_times_that_are_in_doubt_are_named(shardwave, table):
    both = table("path,start,end,duration\na.wav,4,8,10")
    assert "rows.csv:2 (row 0): its duration is not" in shardwave.error("show", both, "--row=0")
    assert "no start is known" in shardwave.error("inspect", table("path,end\na.wav,3"), status=2)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("LJ001-0001|Printing|Printing\nLJ001-0002|Type|Type\n", "rows.csv"),
        ("first\tIt was a dark night.\nsecond\tYes\n", "rows.tsv"),
        ("a.wav\na.wav\n", "list.txt"),
    ],
)
def test_a_first_row_is_not_taken_for_a_header(shardwave, table, text, name):
    assert "looks like a row" in shardwave.error("inspect", table(text, name))


def test_a_title_with_a_comma_is_not_taken_for_a_header(shardwave, table):
    source = table("Clips, episode three\nid,words\nx,hi\ny,yo\n")
    assert shardwave.json("show", source, "--row=0")["metas"] == {"id": "x", "words": "hi"}


def test_a_trainers_metas_are_not_joined_across_lines(shardwave, table):
    table('[{"a": 1}, {"a": 2}]\n[]\n', "metas.jsonl")
    config = table(json.dumps({"train_metas_filename": "metas.jsonl"}), "config.json")
    assert shardwave.json("show", config, "--row=0")["metas"] == {"value": [{"a": 1}, {"a": 2}]}
    table('[\n{"a": 1},\n{"a": 2}\n]\n', "metas.jsonl")
    assert "one JSON value on each line" in shardwave.error("inspect", config)


def test_a_folders_table_is_pointed_out(shardwave, table):
    folder = table("file_name\na.wav", "rows.csv").parent
    assert "rows.csv may hold labels, and is not read" in shardwave("inspect", folder).stderr
