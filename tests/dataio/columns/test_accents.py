"""A name finds its file whether or not their accents are composed alike."""

import json
import unicodedata

import numpy as np
import pytest
import soundfile

NAME = "Zoë/한국/déjà vu.wav"


def composed(text):
    return unicodedata.normalize("NFC", text)


def decomposed(text):
    return unicodedata.normalize("NFD", text)


def write_clip(file, level):
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, np.full(100, level), 8000)


def write_list(folder, *names):
    (folder / "rows.jsonl").write_text("".join(json.dumps({"path": name}) + "\n" for name in names))
    return folder / "rows.jsonl"


@pytest.mark.parametrize(
    ("listed", "stored"),
    [
        (composed(NAME), decomposed(NAME)),
        (decomposed(NAME), composed(NAME)),
        (composed(NAME), decomposed(NAME[:4]) + composed(NAME[4:])),
        (composed(NAME), composed(NAME[:10]) + decomposed(NAME[10:])),
    ],
    ids=["decomposed", "composed", "only a folder", "half a name"],
)
def test_the_file_is_found(shardwave, tmp_path, listed, stored):
    write_clip(tmp_path / stored, 0.25)
    source = write_list(tmp_path, listed, str(tmp_path / listed))
    shardwave("prepare", source, tmp_path / "packed")
    for path in (source, tmp_path / "packed"):
        for row in (0, 1):
            np.testing.assert_array_equal(shardwave.array(path, row), np.full((1, 100), 0.25))


def test_the_exact_name_comes_first(shardwave, tmp_path):
    write_clip(tmp_path / composed(NAME), 0.25)
    write_clip(tmp_path / decomposed(NAME), 0.5)
    source = write_list(tmp_path, composed(NAME), decomposed(NAME))
    assert [shardwave.array(source, row)[0, 0] for row in (0, 1)] == [0.25, 0.5]


def test_a_missing_file_is_found_once_it_has_come(shardwave, tmp_path):
    write_clip(tmp_path / "Zoe/한국/deja vu.wav", 0.5)
    source = write_list(tmp_path, composed(NAME))
    assert "does not exist" in shardwave.error("show", source, "--row", 0, "-o", tmp_path / "out.npy")
    write_clip(tmp_path / decomposed(NAME), 0.25)
    assert shardwave.array(source, 0)[0, 0] == 0.25
