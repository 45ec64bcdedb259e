"""Columns with a file for each row, named by --files."""

import csv
import gzip
import json

import numpy as np
import pytest
import soundfile


def write_manifest(folder, *rows):
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "rows.jsonl"


def save(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    np.save(file, np.array([value]))


def text_of(shardwave, source, row, *arguments):
    return shardwave.json("show", source, "--row", row, *arguments)["columns"]["text"]["text"]


def test_a_tsv_whose_rows_go_with_numbered_npz_files(shardwave, tmp_path):
    """Latents and text features made ahead. The ids are numbers too, and must play no part."""
    captions = ["A dog barks", '"Stop", a man says', "Rain, then thunder"]
    with (tmp_path / "train.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("id", "caption"), *zip("201", captions, strict=True)])
    rng = np.random.default_rng(0)
    (tmp_path / "npz").mkdir()
    for row in range(3):
        (np.savez_compressed if row == 1 else np.savez)(
            tmp_path / f"npz/{row}.npz",
            mean=rng.random((20, 312), "f4").T,
            std=rng.random((20, 312), "f4").T,
            text_features=rng.random((77, 1024), "f4"),
            text_features_c=rng.random(512, "f4"),
        )
    source, files = tmp_path / "train.tsv", ["--files", "*=npz/{row}.npz"]
    result = shardwave("inspect", source, *files, "--json")
    assert result.stderr == ""
    columns = json.loads(result.stdout)["splits"]["train"]["columns"]
    assert {name: column.get("shape") for name, column in columns.items()} == {
        "text": None,
        "mean": [312, 20],
        "std": [312, 20],
        "text_features": [77, 1024],
        "text_features_c": [512],
    }
    for row, caption in enumerate(captions):
        assert text_of(shardwave, source, row, *files) == caption
        for name, expected in np.load(tmp_path / f"npz/{row}.npz").items():
            read = shardwave.array(source, row, *files, "--column", name)
            np.testing.assert_array_equal(read, expected, strict=True)

    (tmp_path / "npz/3.npz").write_bytes((tmp_path / "npz/0.npz").read_bytes())
    assert "3.npz exists, but the 3 rows count from 0" in shardwave("inspect", source, *files).stderr


@pytest.mark.parametrize(
    ("pattern", "file"),
    [
        ("{where}", "far/a.npy"),
        ("x/{row:04}.npy", "x/0000.npy"),
        ("x/{number:03d}-{whole}.npy", "x/007-12.npy"),
        ("{clip|nosuffix}.npy", "in/b.c.npy"),
        ("x/{clip|stem}.npy", "x/b.c.npy"),
        ("{clip|folder}/{clip|name}.npy", "in/b.c.flac.npy"),
        ("{deep.list[1]}/{a.b}.npy", "two/dotted.npy"),
        ("{{{number}}}##.npy", "{7}#.npy"),
    ],
)
def test_what_a_pattern_spells(shardwave, tmp_path, pattern, file):
    row = {"where": "far/a.npy", "number": 7, "whole": 12.0, "clip": "in/b.c.flac", "a.b": "dotted"}
    manifest = write_manifest(tmp_path, row | {"deep": {"list": ["one", "two"]}})
    save(tmp_path / file, 5)
    assert shardwave.array(manifest, 0, "--files", f"x={pattern}") == [5]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{nmae}.npy", "'name'"),
        ("{name.npy", "brace without its partner"),
        ("{}.npy", "name no field"),
        ("{row:x}.npy", "unknown format"),
        ("{name|upper}.npy", "unknown filter"),
        ("{name}.npz#", "fixed name after"),
    ],
)
def test_a_malformed_pattern_is_bad_usage(shardwave, tmp_path, pattern, cause):
    manifest = write_manifest(tmp_path, {"name": "a"})
    assert cause in shardwave.error("inspect", manifest, "--files", f"x={pattern}", status=2)


def test_members_by_name_and_another_root(shardwave, tmp_path):
    manifest = write_manifest(tmp_path, {"id": "a"})
    (tmp_path / "far").mkdir()
    np.savez(tmp_path / "far/a.npz", mean=[1], std=[2])
    root = ["--root", tmp_path / "far"]
    assert shardwave.array(manifest, 0, "--files", "spread={id}.npz#std", *root) == [2]
    assert shardwave.array(manifest, 0, "--files", "vae={id}.npz", "--column", "vae.mean", *root) == [1]
    assert "'mean'" in shardwave.error("inspect", manifest, "--files", "x={id}.npz#maen", *root)
    assert "--root" in shardwave.error("inspect", manifest, "--files", "x={id}.npz")


def test_faulty_rows_are_named_by_their_line(shardwave, tmp_path):
    manifest = write_manifest(tmp_path, {"id": "gone"}, {"id": "a"}, {"other": 1}, {"id": "../outside"})
    save(tmp_path / "x/a.npy", 1)
    save(tmp_path / "outside.npy", 2)
    files = ["--files", "x=x/{id}.npy"]
    assert shardwave.array(manifest, 1, *files) == [1]
    for row, cause in [(0, "gone.npy does not exist"), (2, "no text or number in 'id'"), (3, "lead out of")]:
        message = shardwave.error("show", manifest, "--row", row, *files)
        assert f"rows.jsonl:{row + 1} (row {row})" in message
        assert cause in message


def test_text_files_as_people_save_them(shardwave, tmp_path):
    text = "Déjà vu,\nencore"
    forms = [
        text.encode(),
        (text + " \n \n").encode("utf-8-sig"),
        (text + "\n").replace("\n", "\r\n").encode("utf-16"),
        text.replace("\n", "\r").encode(),
        gzip.compress(text.encode()),
    ]
    for row, content in enumerate([*forms, b"", text.encode("latin-1")]):
        (tmp_path / f"{row}.txt").write_bytes(content)
    assert [text_of(shardwave, tmp_path, row) for row in range(6)] == [text] * 5 + [""]
    assert "6.txt (row 6): is not valid UTF-8" in shardwave.error("show", tmp_path, "--row", 6)


def test_a_readme_does_not_make_a_folder_a_dataset(shardwave, tmp_path):
    write_manifest(tmp_path, {"id": "a"})
    (tmp_path / "README.txt").write_text("See the manifest.")
    assert "holds no audio files" in shardwave.error("inspect", tmp_path)


def test_captions_beside_a_folder_of_audio(shardwave, tmp_path):
    soundfile.write(tmp_path / "a.b.wav", np.zeros(80), 8000)
    (tmp_path / "a.b.txt").write_text("Silence\n")
    assert text_of(shardwave, tmp_path, 0, "--files", "text={path|nosuffix}.txt") == "Silence"
    assert "already has a column" in shardwave.error("inspect", tmp_path, "--files", "audio={path}", status=2)


def test_audio_by_pattern_is_cut_by_the_rows_times(shardwave, tmp_path):
    samples = np.linspace(-1, 1, 8000, dtype="f4")
    soundfile.write(tmp_path / "a.wav", samples, 8000, "FLOAT")
    manifest = write_manifest(tmp_path, {"id": "a", "start": 0.5, "duration": 0.25})
    files = ["--files", "audio={id}.wav"]
    np.testing.assert_array_equal(shardwave.array(manifest, 0, *files)[0], samples[4000:6000])
    np.testing.assert_array_equal(shardwave.array(manifest, 0, *files, "--old-reading")[0], samples)
    named = ["--offset-field", "start", "--duration-field", "duration"]
    np.testing.assert_array_equal(shardwave.array(manifest, 0, *files, *named)[0], samples[4000:6000])
