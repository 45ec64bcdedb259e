"""Tables without a header, with one of several rows, or with ragged ends."""

import csv
import io
import json
import random
import tarfile

import h5py
import numpy as np
import pytest
from manifest_files import saved, shown_rows, write_noise


def rows_of(shardwave, source, *flags):
    return [row["metas"] for row in shown_rows(shardwave, source, "--path-field=none", *flags)]


@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize("seed", range(2))
def test_named_cells_are_those_that_python_wrote(shardwave, tmp_path, delimiter, seed):
    draw = random.Random(f"{seed}{delimiter}")
    words = ["a b", "x,y", "p;q", 'say "no"', "é語", "1.5", "u|v"]
    rows = [[f"id{i}", *draw.choices(words, k=draw.randint(1, 4))] for i in range(5)]
    text = io.StringIO()
    csv.writer(
        text, delimiter=delimiter, quoting=csv.QUOTE_ALL if delimiter == "|" else csv.QUOTE_MINIMAL
    ).writerows(rows)
    source = saved(tmp_path / "m.txt", text.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])))
    expected = [{"id": row[0], "said": row[1], "tags": row[2:]} for row in rows]
    assert rows_of(shardwave, source, "--header=id,said,tags[]") == expected


@pytest.mark.parametrize(
    ("text", "header", "expected"),
    [
        ("a|One, two\nb|\"Three\n", "id,text", [["a", "One, two"], ["b", '"Three']]),
        ("a One, two\nb  three\n\nc\n", "id,text", [["a", "One, two"], ["b", "three"], ["c", None]]),
        ("My clips,\n\na,x\n", "id,text", [["a", "x"]]),
        ("a,1\nb\n", "id,n?", [["a", "1"], ["b", None]]),
        ("ID,Tags\na,x,y\n", "id,tags[]", [["a", ["x", "y"]]]),
        ("file,sentence\na,x\n", "id,text", [["a", "x"]]),
        ("# Made in 2017\n# YTID, labels\na, \"x,y\"\n", "id,labels", [["a", "x,y"]]),
        ("a b.wav\nc.wav\n", "path", [["a b.wav"], ["c.wav"]]),
        ("[1]\tx\n\ufeff[2]\ty\n", "id,text", [["[1]", "x"], ["[2]", "y"]]),
    ],
)  # fmt: skip
def test_the_option_names_the_cells(shardwave, tmp_path, text, header, expected):
    rows = rows_of(shardwave, saved(tmp_path / "m.csv", text), "--header", header)
    assert [list(row.values()) for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",a,a,b\n,x,y,x\nid,,,\n7,p,q,r\n", {"id": "7", "a.x": "p", "a.y": "q", "b.x": "r"}),
        (
            "f,c,c\ns,mean,mean\nn,01,02\ntrack,,\n2,0.5,0.7\n",
            {"track": "2", "c.mean.01": "0.5", "c.mean.02": "0.7"},
        ),
        ("a,a,b\nx,y,\n1,2,3\n", {"a.x": "1", "a.y": "2", "b": "3"}),
        (",a,b\n,x,y\nid,,\n7,p,q\n", {"id": "7", "a.x": "p", "b.y": "q"}),
        ("id\ttags\na\tx\ty\n", {"id": "a", "tags": ["x", "y"]}),
    ],
)
def test_forms_that_need_no_option(shardwave, tmp_path, text, expected):
    assert rows_of(shardwave, saved(tmp_path / "m.csv", text)) == [expected]


@pytest.mark.parametrize(
    ("text", "flags", "status", "message"),
    [
        ("7\ta.wav\tIt rained.\t3\n", [], 1, "--header id,path,text,column_4"),
        ("id,tags\na,x,y\n", [], 1, "--header 'id,tags[]'"),
        ("id,text,n\na,x,1\nb\n", [], 1, "--header 'id,text?,n?'"),
        ("a\tb c\td\n", ["--header=id,text"], 1, "m.csv:1: the row has 3 cells, but the header has 2"),
        ("a,b\n", ["--header=id,id"], 2, "has 'id' twice"),
        ("a,b\n", ["--header=tags[],id"], 2, "after its list"),
        ('{"a": 1}\n', ["--header=id"], 2, "is JSON"),
    ],
)
def test_refusals_print_the_option(shardwave, tmp_path, text, flags, status, message):
    assert message in shardwave.error("inspect", saved(tmp_path / "m.csv", text), *flags, status=status)


@pytest.mark.parametrize("kind", ["tar", "h5", "npy", "manifest"])
@pytest.mark.parametrize("flag", ["--header=id,text", "--rows=x[]"])
def test_the_options_reach_metas_prepare_and_stage(shardwave, tmp_path, kind, flag):
    rows = [{"id": f"u{i}", "text": f"said {i}"} for i in range(2)]
    text = json.dumps({"x": rows, "y": rows[:1]}) if "rows" in flag else "u0|said 0\nu1|said 1\n"
    metas = saved(tmp_path / "metas.txt", text)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for i in range(2):
            write_noise(tmp_path / f"u{i}.wav", 0.1, seed=i)
            tar.add(tmp_path / f"u{i}.wav", f"u{i}.wav")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.zeros((2, 4), "f4")
    np.save(tmp_path / "a.npy", np.zeros((2, 4), "f4"))
    source = [metas] if kind == "manifest" else [tmp_path / f"a.{kind}", "--metas", metas]
    shardwave("prepare", source[0], tmp_path / "prepare", *source[1:], flag, "--val-fraction=0")
    shardwave("stage", source[0], tmp_path / "stage", *source[1:], flag)
    for copy in ("prepare", "stage"):
        assert sorted(row["metas"]["text"] for row in shown_rows(shardwave, tmp_path / copy)) == [
            "said 0",
            "said 1",
        ]


def test_a_staged_table_keeps_its_names(shardwave, tmp_path):
    samples = write_noise(tmp_path / "a.wav", 0.1)
    shardwave("stage", saved(tmp_path / "m.csv", "a.wav,hello\n"), tmp_path / "out", "--header=path,text")
    np.testing.assert_array_equal(shardwave.array(tmp_path / "out", 0), samples)
    assert shardwave.json("show", tmp_path / "out", "--row=0")["metas"]["text"] == "hello"
