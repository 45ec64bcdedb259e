"""Flags, keywords and the manual follow from the tables of options."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import shardwave as sw

ROOT = Path(__file__).parents[2]
TABLES = sw._core.option_tables()


@pytest.fixture
def clips(tmp_path):
    for row, rate in enumerate((8000, 16_000)):
        soundfile.write(tmp_path / f"{row}.wav", np.full(800, 0.1), rate)
    return tmp_path


def manifest_in(folder, **fields):
    (folder / "rows.jsonl").write_text(json.dumps(fields) + "\n")
    return folder / "rows.jsonl"


def test_the_generated_files_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/lib/options.py", tmp_path], check=True)
    made = [file.relative_to(tmp_path) for file in tmp_path.rglob("*.*")]
    assert len(made) == 2
    for name in made:
        assert (tmp_path / name).read_text() == (ROOT / name).read_text(), "run scripts/lib/options.py"


@pytest.mark.parametrize(
    ("function", "command", "tables"),
    [
        (sw.Loader, "bench", ("open", "loader")),
        (sw.Loader, "explain", ("open", "loader")),
        (sw.Dataset, "inspect", ("open",)),
        (sw.prepare, "prepare", ("open", "prepare")),
        (sw.stage, "stage", ("open", "stage")),
    ],
)
def test_an_option_has_one_name(shardwave, function, command, tables):
    names = {name for table in tables for name in TABLES[table]} - (
        {"split"} if command == "stage" else set()
    )
    assert names <= inspect.signature(function).parameters.keys()
    assert {"--" + name.replace("_", "-") for name in names} <= set(
        shardwave(command, "--list-words").stdout.split()
    )


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("index", "--beside"),
        ("prepare", "--drop-silence=-60"),
        ("prepare", "--peak=-1"),
        ("prepare", "--loudness=-23"),
        ("prepare", "--shuffle=1"),
        ("stage", "--shuffle=1"),
        ("stage", "--timeout=1"),
    ],
)
def test_second_names_are_unknown(shardwave, clips, command, flag):
    out = [] if command == "index" else [clips / "out"]
    message = shardwave.error(command, clips, *out, flag, status=2)
    assert "unknown option" in message
    assert flag.startswith("--drop") or flag[2:].split("=")[0] in message.split("did you mean")[1]
    with pytest.raises(sw.UsageError, match="no option 'skip_bad_rows'"):
        sw.prepare(clips, clips / "out", skip_bad_rows=True)


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (
            lambda at: (
                sw.Dataset(manifest_in(at, name="no file"))[0] and sw.Dataset(at / "rows.jsonl").read(0)
            ),
            "path_field",
        ),
        (lambda at: sw.Dataset(at, dataset_key="x"), "dataset_key"),
        (lambda at: sw.Dataset(at, select_channels=3).read(0), "select_channels"),
        (lambda at: sw.Dataset(at).read(0, offset=9), "offset"),
        (lambda at: sw.Loader(at, batch_size=1), "sample_rate"),
        (lambda at: sw.Loader(at, batch_size=1, io_threads=0), "io_threads cannot be 0"),
        (lambda at: sw.prepare(at, at / ".out", keep_tail=True), "keep_tail needs segment_seconds"),
        (lambda at: sw.prepare(at, at / ".out", encoding="keep", channels=1), 'encoding="keep"'),
        (lambda at: sw.prepare(manifest_in(at, path="none.wav"), at / ".out"), 'on_bad_row="skip"'),
        (lambda at: sw.stage(at, at / ".out", nodes=2), "node_rank"),
    ],
)
def test_python_reads_of_keywords_and_never_of_flags(clips, call, keyword):
    with pytest.raises(sw.Error) as raised:
        call(clips)
    assert keyword in str(raised.value)
    assert not re.search(
        "(?<!\\w)--\\w|[\ufdd0\ufdd1]", str(raised.value) + raised.value.finding + raised.value.remedy
    )


def test_a_fault_in_an_index_is_spelled_for_whoever_reads_it(shardwave, clips):
    manifest = manifest_in(clips, path="elsewhere.wav")
    assert "with --root" in shardwave.error("show", manifest, "--row=0", "-o", clips / "x.npy")
    with pytest.raises(sw.DataError, match=r"starts in with root$"):
        sw.Dataset(manifest).read(0)
