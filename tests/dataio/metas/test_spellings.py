"""Encodings and JSON are read as Python's codecs and its json module read them."""

import gzip
import json
import random
import re

import pytest
from manifest_files import jsonl, saved

from shardwave import DataError, Dataset

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SCALARS = [
    *["NaN", "Infinity", "-Infinity", "1e999", "-1e999", "1e-999", "0", "-7", "1.5", "true", "false", "null"],
    *[
        str(2**64 - 1),
        str(2**64),
        str(-(2**63)),
        str(-(2**63) - 1),
        "1844674.073709551615",
        "0." + "12345" * 5,
    ],
    *['""', '"NaN"', '"é\\n"', r'"\ud83d"', r'"\udc00\ud83d\ude00\\ud83d"', r'"\ud83d\u0041"'],
]


def rows_of(file):
    dataset = Dataset(file, path_field="none")
    return [dataset.metas(row) for row in range(len(dataset))]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_mark_names_the_encoding_and_characters_may_straddle_reads(tmp_path, encoding, pack):
    draw = random.Random(1)
    rows = [{"text": "".join(draw.choices("aé語🎵\ufeff", k=9_999))} for _ in range(30)]
    content = ("\ufeff" + jsonl(rows, ensure_ascii=False)).encode(encoding)
    assert rows_of(saved(tmp_path / "m.jsonl", pack(content))) == rows


@pytest.mark.parametrize("encoding", ENCODINGS[1:3])
@pytest.mark.parametrize(("name", "text"), [("m.jsonl", '{"a": 1}\n'), ("m.csv", "id,text\na,b\n")])
def test_utf16_without_a_mark_is_refused_with_the_remedy(tmp_path, encoding, name, text):
    with pytest.raises(DataError, match=r"UTF-16 without a byte order mark.*save it as UTF-8"):
        rows_of(saved(tmp_path / name, text.encode(encoding)))


@pytest.mark.parametrize("end", [b"x", b"\x3d\xd8", b"\x3d\xd8a\0\n\0", b"\0\xdc\n\0"])
def test_broken_utf16_is_refused_with_its_line(tmp_path, end):
    content = "\ufeffid,text\na,b\nc,".encode("utf-16-le") + end
    with pytest.raises(DataError, match=r"m\.csv:3: is not valid UTF-16LE"):
        rows_of(saved(tmp_path / "m.csv", content))


def random_object(draw, depth=0):
    keys = draw.choices(['"a"', '"b"', r'"\u0061"', r'"\ud800"'], k=draw.randint(1, 3))
    return "{" + ", ".join(f"{key} : {random_value(draw, depth + 1)}" for key in keys) + "}"


def random_value(draw, depth):
    if depth > 2 or draw.random() < 0.6:
        return draw.choice(SCALARS)
    if draw.random() < 0.5:
        return random_object(draw, depth)
    return "[" + ",".join(random_value(draw, depth + 1) for _ in range(draw.randint(0, 3))) + "]"


def as_python_reads(line):
    """As text, in which NaN equals itself."""
    row = json.loads(line, parse_int=lambda text: int(text) if -(2**63) <= int(text) < 2**64 else float(text))
    return re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(row, ensure_ascii=False))


@pytest.mark.parametrize("frame", ["{}", "[{}]"])
def test_rows_are_what_python_reads(tmp_path, frame):
    draw = random.Random(2)
    lines = [random_object(draw) for _ in range(2000)]
    rows = rows_of(saved(tmp_path / "m.json", frame.format(("\n" if frame == "{}" else ",\n").join(lines))))
    assert [json.dumps(row, ensure_ascii=False) for row in rows] == [as_python_reads(line) for line in lines]


def test_a_damaged_row_is_refused_if_python_refuses_it(tmp_path):
    draw = random.Random(3)
    refused = 0
    for case in range(300):
        line = random_object(draw)
        at = draw.randrange(1, len(line))
        line = line[:at] + draw.choice('{}[],:"\\ 0-.xn') + line[at + draw.randint(0, 1) :]
        file = saved(tmp_path / f"{case}.jsonl", f'{{"a": 1}}\n{line}\n{{"a": 2}}\n')
        try:
            json.loads(line)
        except ValueError:
            refused += 1
            with pytest.raises(DataError, match=r"jsonl:2: "):
                Dataset(file, path_field="none")
        else:
            assert len(rows_of(file)) == 3
    assert 100 < refused < 300


@pytest.mark.parametrize("lines", ['{"a": 1},{"a": 2}', '{"a": [{"b": 1}\n{"b": 2}]}', '{"a": 1}]'])
def test_a_line_holds_one_whole_row(tmp_path, lines):
    with pytest.raises(DataError, match=r"m\.jsonl:2: not valid JSON"):
        rows_of(saved(tmp_path / "m.jsonl", f'{{"a": 0}}\n{lines}\n'))
