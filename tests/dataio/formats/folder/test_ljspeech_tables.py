"""Tables like LJSpeech's, read with their folder and by themselves."""

import pytest
from labelled_folders import fill, metas_of

pytestmark = pytest.mark.parametrize("name", ["", "metadata.csv"], ids=["folder", "table"])


def corpus(root, table, suffix=".wav"):
    return fill(root, {f"wavs/LJ{n}{suffix}": None for n in (1, 2)} | {"metadata.csv": table})


@pytest.mark.parametrize(
    ("table", "last"),
    [
        (
            "LJ1|1455|fourteen fifty five\nLJ2|21|twenty and one",
            {"normalized_text": "twenty and one", "text": "21"},
        ),
        ("LJ1|0|one\nLJ2|0|two", {"speaker": "0", "text": "two"}),
        ("LJ1|ann|it is one\nLJ2|bob|it is two", {"speaker": "bob", "text": "it is two"}),
        ("LJ1|one|7\nLJ2|two|7", {"speaker": "7", "text": "two"}),
    ],
)
def test_a_speaker_is_not_taken_for_text(shardwave, tmp_path, name, table, last):
    metas = metas_of(shardwave, corpus(tmp_path, table) / name)[1]
    assert {key: metas[key] for key in metas.keys() - {"id", "path", "folder"}} == last


def test_the_clips_may_have_been_converted(shardwave, tmp_path, name):
    corpus(tmp_path, "LJ1|one\nLJ2|two", ".flac")
    assert [metas["path"] for metas in metas_of(shardwave, tmp_path / name)] == [
        "wavs/LJ1.flac",
        "wavs/LJ2.flac",
    ]


@pytest.mark.parametrize(
    "line", ["LJ1;one;One", "LJ1\tone\tOne", "LJ1,one,One", '"LJ1"|"one"', '"LJ1|one, 1",,']
)
def test_other_separators_are_named(shardwave, tmp_path, name, line):
    result = shardwave("inspect", corpus(tmp_path, line) / name, check=False)
    assert "in quotes or are not divided by |" in result.stderr


def test_the_remedy_for_other_separators_works(shardwave, tmp_path, name):
    corpus(tmp_path, "id;text;normalized_text\nLJ1;one;One\nLJ2;two;Two")
    assert [metas["text"] for metas in metas_of(shardwave, tmp_path / name)] == ["one", "two"]
