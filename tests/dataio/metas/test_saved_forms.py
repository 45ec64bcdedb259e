"""Files as people save them give the rows of clean ones, or a message with the cause."""

import csv
import gzip
import io
import json

import pytest
from manifest_files import RATE, jsonl, metas_of, saved, shown_rows, split_of, write_noise

ROWS = [
    {"path": "a.wav", "duration": 0.5, "text": 'Zoë said "no"; then, {yes} 🎵'},
    {"path": "é b.wav", "duration": 1.25, "text": "back\\slash"},
]


def table(rows=ROWS, **options):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **options).writerows([list(rows[0]), *(r.values() for r in rows)])
    return out.getvalue()


CLEAN = {
    "m.jsonl": jsonl(ROWS, ensure_ascii=False),
    "m.json": json.dumps(ROWS, indent=2) + "\n",
    "m.csv": table(),
    "m.tsv": table(delimiter="\t"),
}
SAVINGS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "no final newline": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip members": lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()),
}
COMMAS = [{**row, "duration": str(row["duration"]).replace(".", ",")} for row in ROWS]
OTHER_FORMS = {
    "title.csv": "Recordings, spring batch\n\n" + table(),
    "padded title.csv": "Recordings,,\n,,\n" + table(),
    "title.tsv": "Recordings\n" + table(delimiter="\t"),
    "comment.csv": "# made by a tool, version 2\n" + table(),
    "semicolons.csv": table(COMMAS, delimiter=";"),
    "declared.csv": "sep=;\n" + table(COMMAS, delimiter=";"),
    "quoted commas.csv": table(COMMAS),
    "tabs.csv": table(delimiter="\t"),
    "bars.csv": table(delimiter="|"),
    "all quoted.tsv": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "header.CSV": table().replace("path,duration,text", " Path , DURATION,Text "),
    "spare cells.csv": table().replace("\n", ",,\n") + ",,,,\n",
    "joined.csv": table(ROWS[:1]) + "\ufeff" + table(ROWS[1:]),
    "joined.jsonl": jsonl(ROWS[:1]) + "\ufeff" + jsonl(ROWS[1:]),
    "strings.jsonl": jsonl({**row, "duration": str(row["duration"])} for row in ROWS),
    "lines.json": jsonl(ROWS),
    "one line.json": json.dumps(ROWS),
    "from jq.jsonl": jsonl(ROWS, indent=2),
    "no suffix": jsonl(ROWS),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for row in ROWS:
        write_noise(folder / row["path"], seconds=2)
    return folder


def assert_gives_the_rows(shardwave, manifest):
    columns = [row["columns"] for row in shown_rows(shardwave, manifest)]
    assert [(row["audio"]["shape"], row["text"]["text"]) for row in columns] == [
        ([1, row["duration"] * RATE], row["text"]) for row in ROWS
    ]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", CLEAN)
def test_every_format_in_every_saving(shardwave, folder, name, saving):
    assert_gives_the_rows(shardwave, saved(folder / f"{saving} {name}", SAVINGS[saving](CLEAN[name])))


@pytest.mark.parametrize("name", OTHER_FORMS)
def test_other_forms(shardwave, folder, name):
    assert_gives_the_rows(shardwave, saved(folder / name, OTHER_FORMS[name]))


def test_a_quote_is_text_in_tsv_and_quotes_in_csv(shardwave, tmp_path):
    tsv = saved(tmp_path / "q.tsv", 'path\tsentence\na.wav\t"Hello\nb.wav\tBye"\nc.wav\t"Hi"\n')
    assert [row["sentence"] for row in metas_of(shardwave, tsv)] == ['"Hello', 'Bye"', '"Hi"']
    commas = saved(tmp_path / "q.csv", 'path,sentence\na.wav,"Hello\nb.wav,Bye"\nc.wav,5" disk\n')
    assert [row["sentence"] for row in metas_of(shardwave, commas)] == ["Hello\nb.wav,Bye", '5" disk']
    assert "q.csv:4 (row 1)" in shardwave.error("show", commas, "--row", 1)


@pytest.mark.parametrize("caption", ["a\tb", "a\nb", '"a"\r\n\r\nb\t\tc', "\n", '"', "a\rb"])
@pytest.mark.parametrize("rows_before", [0, 30_000])
def test_a_tsv_from_pythons_csv_gives_pythons_rows(shardwave, tmp_path, caption, rows_before):
    rows = [{"id": str(i), "caption": "rain on a roof, " * 3} for i in range(rows_before)]
    rows += [{"id": "x", "caption": caption}, {"id": "y", "caption": 'say "no"'}]
    with (tmp_path / "m.tsv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "caption"], delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    assert shardwave.json("inspect", tmp_path / "m.tsv")["splits"]["train"]["rows"] == len(rows)
    for row in (0, len(rows) - 2, len(rows) - 1):
        assert shardwave.json("show", tmp_path / "m.tsv", "--row", row)["metas"] == rows[row]


@pytest.mark.parametrize(
    "text", ['path,text\na.wav,"list\nid;path;text;label\n"\n', "name,kind\n\nfirst,audio\n\nsecond,video\n"]
)
def test_a_value_that_looks_like_a_header_is_a_value(shardwave, tmp_path, text):
    assert metas_of(shardwave, saved(tmp_path / "m.csv", text)) == list(csv.DictReader(io.StringIO(text)))


def test_what_only_python_writes_is_accepted(shardwave, tmp_path):
    row = {"snr": float("nan"), "gain": [-float("inf")], "hash": 10**30, "text": "NaN", "cut": "a\ud83d"}
    manifest = saved(tmp_path / "nan.jsonl", jsonl([row]))
    expected = {"snr": None, "gain": [None], "hash": 1e30, "text": "NaN", "cut": "a\ufffd"}
    assert metas_of(shardwave, manifest) == [expected]


TWO_MEMBERS = gzip.compress(b'{"text": "a"}\n') * 2
REFUSALS = [
    ("cut.jsonl.gz", TWO_MEMBERS[:-6], "cut.jsonl.gz", "cut short"),
    ("flipped.jsonl.gz", TWO_MEMBERS[:-6] + b"x" + TWO_MEMBERS[-5:], "flipped.jsonl.gz", "damaged"),
    ("m.jsonl", '{"a": 1}\n\n{"a": 2', "m.jsonl:3", "not valid JSON"),
    ("m.jsonl", "{'a': 1}\n", "m.jsonl:1", "double quotes"),
    ("m.jsonl", '{"a": 1}\n{"a": "C:\\data"}\n', "m.jsonl:2", "backslash"),
    ("m.jsonl", '{"a": 1}\n[2]\n', "m.jsonl:2", "not a JSON object"),
    ("m.jsonl", '{"a": 1}\n{"a": "é"}\n'.encode("cp1252"), "m.jsonl:2", "UTF-8"),
    ("m.json", '[\n{"a": 1},\n{"a": 2}\n', "m.json:4", "ends before"),
    ("m.json", '{"model": {"layers": [1, 2]}, "v": 1}', "m.json", "one JSON object"),
    ("m.jsonl", "", "m.jsonl", "no rows"),
    ("m.csv", "path,text\n", "m.csv", "no rows"),
    ("m.csv", "path,text\na.wav,é\n".encode("cp1252"), "m.csv:2", "UTF-8"),
    ("m.csv", "path,duration\na.wav,1\nb.wav,1,5\n", "m.csv:3", "3 cells, but the header has 2"),
    ("m.csv", "path,text\na.wav,x\nb.wav\n", "m.csv:3", "1 cell, but"),
    ("m.csv", 'path,text\na.wav,"open\nb.wav,x\n', "m.csv:2", "never closed"),
    ("m.tsv", 'path\ttext\na.wav\t"x\ty\n', "m.tsv:2", "only if the whole file is quoted"),
    ("m.tsv", 'path\ttext\na.wav\t"x\ty"\nb.wav\tx\ty\tz\n', "m.tsv:3", "4 cells"),
    ("m.tsv", 'path\ttext\na.wav\t"stray\nb.wav\tx\nc.wav\n', "m.tsv:4", "has 1 cell"),
    ("m.json", '// exported\n[\n {"a": 1, "b": 2}\n]\n', "m.json:1", "'// exported' is not"),
    ("m.csv", "a.wav,hello\nb.wav,bye\n", "m.csv:1", "not like a header"),
    ("m.csv", "path,text,text\na.wav,x,y\n", "m.csv:1", "'text' twice"),
    ("m.csv", "x,y;z\nu,v;w\n", "m.csv:1", "sep="),
    ("m.csv", "<!DOCTYPE html>\n<p>Sign in</p>", "m.csv", "HTML"),
    ("m.csv", b"PK\3\4\0\0\0\0", "m.csv", "not a text file"),
    ("m.jsonl", "version https://git-lfs.github.com/spec/v1\n", "m.jsonl", "git lfs pull"),
]


@pytest.mark.parametrize(("name", "content", "place", "cause"), REFUSALS, ids=[r[3] for r in REFUSALS])
def test_a_refusal_names_the_place_and_the_cause(shardwave, tmp_path, name, content, place, cause):
    message = shardwave.error("inspect", saved(tmp_path / name, content))
    assert f"{place}: " in message
    assert cause in message


@pytest.mark.parametrize("start", ['{"a": 1}\n{"a": "', '[\n{"a": "', 'path,text\na.wav,"'])
def test_the_limit_on_a_rows_length(shardwave, tmp_path, start):
    blocks = gzip.compress(start.encode()) + gzip.compress(b"x" * 2**20) * 65
    message = shardwave.error("inspect", saved(tmp_path / "m.gz", blocks))
    assert "m.gz:2: the row is longer than the limit of 64 MiB" in message


@pytest.mark.parametrize("frame", ["{}\n", "[{}]"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_the_limit_on_nesting(shardwave, tmp_path, frame, opening, closing):
    def nested(depth):
        row = '{"text": "", "a":' + opening * (depth - 1) + "1" + closing * (depth - 1) + "}"
        return saved(tmp_path / f"{depth}.json", frame.format(row))

    shardwave("show", nested(128), "--row", 0)
    for depth in (129, 100_000):
        assert "nested more than 128" in shardwave.error("inspect", nested(depth))


def test_the_limit_on_fields(shardwave, tmp_path):
    def with_fields(count):
        return saved(tmp_path / f"{count}.jsonl", jsonl({f"f{i}": 0} for i in range(count)))

    assert len(split_of(shardwave, with_fields(4096))["fields"]) == 4096
    assert "more than 4096" in shardwave.error("inspect", with_fields(4097))


def test_the_limit_on_inflating(shardwave, tmp_path):
    bomb = gzip.compress(b'{"a": 1}\n') + gzip.compress(b" " * 2**20 + b"\n") * 10_000
    assert "500 times its size" in shardwave.error("inspect", saved(tmp_path / "m.jsonl.gz", bomb))
