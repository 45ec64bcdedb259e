"""Conditions on fields."""

import csv

import pytest
from manifest_files import jsonl, saved, shown_rows

ROWS = [
    {"text": "0", "tags": ["a", "b"], "speaker": "a", "snrs": [5, 30], "code": "007", "clean": True},
    {"text": "1", "tags": ["b", "it's"], "speaker": "b c", "snrs": [7], "code": "7", "clean": False},
    {"text": "2", "tags": [], "speaker": "ab", "snrs": [], "code": "8", "clean": False},
]


@pytest.mark.parametrize("name", ["m.jsonl", "m.csv"])
@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("tags=a", "0"),
        ("tags!=a", "12"),
        ("tags != 'b'", "2"),
        ('tags=="it\'s"', "1"),
        ("speaker!='a'", "12"),
        ('speaker="b c"', "1"),
        ("snrs>20", "0"),
        ("snrs!=7.0", "02"),
        ("code='007'", "0"),
        ("clean!=TRUE", "12"),
        ("speaker in a, b c", "01"),
        ("speaker NOT IN ('a', 'x,y')", "12"),
        ("code in [7.0]", "01"),
        ("code in '007',8", "02"),
        ("tags not in a,z", "12"),
        ("speaker~a*", "02"),
        ("tags !~ '*t?s'", "02"),
        ("tags[-1]=b", "0"),
    ],
)
def test_lists_and_quotes(shardwave, tmp_path, name, condition, kept):
    source = saved(tmp_path / name, jsonl(ROWS))
    if name == "m.csv":
        with source.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(ROWS[0]))
            writer.writeheader()
            writer.writerows(ROWS)
    shardwave("prepare", source, tmp_path / "out", "--where", condition, "--val-fraction=0")
    assert "".join(sorted(row["metas"]["text"] for row in shown_rows(shardwave, tmp_path / "out"))) == kept
