"""Labels that lie among a folder's audio."""

import json
import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from built import package
from labelled_folders import fill, metas_of


def texts_of(shardwave, source, *options):
    return [metas.get("text") for metas in metas_of(shardwave, source, *options)]


@pytest.mark.parametrize(
    ("files", "texts"),
    [
        ({"a.wav": None, "a.TXT": "one\r\n", "b.wav": None, "b.wav.txt": "two"}, ["one", "two"]),
        ({"a.wav": None, "a.1.wav": None, "a.1.txt": "one"}, ["one", None]),
        ({"a.wav": None, "txt/a.txt": "one"}, ["one"]),
        ({"x/wav/a.wav": None, "y/wav/a.wav": None, "y/text/a.txt": "one"}, [None, "one"]),
        ({"wav/a.wav": None, "wav/a.txt": "near", "txt/a.txt": "far"}, ["near"]),
        ({"ann/a.wav": None, "bob/a.txt": "of another speaker"}, [None]),
        ({"wav/a.wav": None, "txt/a.txt": "one", "lyrics/a.txt": "another"}, [None]),
        ({"test_wav/a.wav": None, "train_txt/a.txt": "of another split"}, [None]),
        (
            {"a b.wav": None, "c.wav": None, "transcripts.txt": "a b\tone two\nc.wav three\n"},
            ["one two", "three"],
        ),
        ({"x/a.wav": None, "y/a.wav": None, "metadata.csv": "file_name;text\ny\\a.wav;one\n"}, [None, "one"]),
        ({"wavs/a.wav": None, "metadata.csv": "id|text\na|one\n"}, ["one"]),
        ({"wav/a.wav": None, "wav.scp": "u /old/place/wav/a.wav\n", "text": "u one\n"}, ["one"]),
        ({"a.wav": None, "a.json": '{"text": "one", "snr": NaN, "path": "b.wav"}'}, ["one"]),
        (
            {"a.wav": None, "x/a.wav": None, "y/a.wav": None, "transcripts.txt": "x/a one"},
            [None, "one", None],
        ),
        ({"x/wavs/a.wav": None, "y/a.wav": None, "metadata.csv": "wavs/a|one"}, ["one", None]),
        ({"a.wav": None, "a.txt": "", "transcripts.txt": "a one"}, ["one"]),
        (
            {
                "a.wav": None,
                "b.wav": None,
                "metadata.jsonl": '{"file_names": ["a.wav", "b.wav"], "text": "one"}',
            },
            ["one", "one"],
        ),
    ],
)
def test_a_file_gets_its_own_text(shardwave, tmp_path, files, texts):
    assert texts_of(shardwave, fill(tmp_path, files)) == texts


def test_a_folders_metadata_may_be_parquet(shardwave, tmp_path):
    fill(tmp_path, {"a.wav": None, "b.wav": None})
    table = pa.table({"file_name": ["b.wav", "a.wav"], "text": ["two | 2", "one | 1"]})
    pq.write_table(table, tmp_path / "metadata.parquet")
    assert texts_of(shardwave, tmp_path) == ["one | 1", "two | 2"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r", " \n\n"])
def test_transcripts_as_people_save_them(shardwave, tmp_path, encoding, end):
    table = f"a größer{end}b 007".encode(encoding)
    fill(tmp_path, {"a.wav": None, "b.wav": None, "1.trans.txt": table})
    assert texts_of(shardwave, tmp_path) == ["größer", "007"]


def test_the_text_is_found_under_each_of_its_names(shardwave, tmp_path):
    fill(tmp_path, {f"{n}.wav": None for n in range(6)} | {f"{n}.json": '{"text": "x"}' for n in range(6)})
    fill(tmp_path, {"1.json": '{"caption": "one"}'})
    assert shardwave.json("show", tmp_path, "--row=1")["columns"]["text"]["text"] == "one"


def test_a_split_has_classes_though_another_has_none(shardwave, tmp_path):
    fill(tmp_path, dict.fromkeys(["train/cat/a.wav", "train/dog/a.wav", "test/a.wav"]))
    assert [metas["label"] for metas in metas_of(shardwave, tmp_path, "--split=train")] == ["cat", "dog"]
    assert metas_of(shardwave, tmp_path, "--split=test") == [{"path": "test/a.wav", "folder": "test"}]


def test_a_stated_label_counts_before_a_folder(shardwave, tmp_path):
    fill(tmp_path, {"x/a.wav": None, "y/a.wav": None, "x/a.label.txt": "cat"})
    assert [metas.get("label") for metas in metas_of(shardwave, tmp_path)] == ["cat", None]


def test_every_file_has_its_folder(shardwave, tmp_path):
    fill(tmp_path / "top", {"a.wav": None, "x/y/b.wav": None, "x/y/b.json": '{"folder": 1}'})
    assert metas_of(shardwave, f"{tmp_path}/top/") == [
        {"path": "a.wav", "folder": "top"},
        {"path": "x/y/b.wav", "folder": "y", "original_folder": 1},
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": b"gr\xf6\xdfer"}, "a.txt (row 0): is not valid UTF-8"),
        ({"1.trans.txt": b"\n\na gr\xf6\xdfer"}, "1.trans.txt:3 (row 0): is not valid UTF-8"),
        (
            {"metadata.csv": "file_name,text\na.wav,one\na.wav,two\n"},
            "metadata.csv:3 (row 0): names 'a.wav' for",
        ),
        ({"a.txt": "one", "a.json": "{\n,}"}, "a.json:2 (row 0): not valid JSON"),
    ],
)
def test_a_damaged_label_is_an_error_for_those_who_want_it(shardwave, tmp_path, files, cause):
    fill(tmp_path, {"a.wav": None} | files)
    result = shardwave("show", tmp_path, "--row=0", "--column=text", check=False)
    assert result.returncode == 1
    assert cause in result.stderr
    assert shardwave.array(tmp_path, 0, "--column=audio").shape == (1, 800)


def test_lines_without_audio_and_audio_without_text_are_reported(shardwave, tmp_path):
    fill(tmp_path, {"a.wav": None, "b.wav": None, "transcripts.txt": "a one\nc three\n"})
    for _ in range(2):
        warnings = shardwave("inspect", tmp_path).stderr
        assert "transcripts.txt has 1 line without an audio file, such as 'c'" in warnings
        assert "no text for 1 of 2 rows" in warnings


@pytest.mark.parametrize(
    ("files", "gained"),
    [
        ({"x/a.wav": None, "x/a.lab": "one"}, "lab: text"),
        ({"x/a.wav": None, "words/a.txt": "one"}, "txt: text"),
        ({"a.wav": None, "rows.csv": "path,caption\na.wav,one\n"}, "text: text"),
        (
            {"a.wav": None, "wav.scp": "a a.wav\n", "segments": "u a 0 0.05\n", "text": "u one\n"},
            "text: text",
        ),
        ({f"{track}/{stem}.wav": None for track in "ab" for stem in ("mixture", "vocals")}, "  vocals: "),
        ({"id1/v/1.wav": None, "id2/w/1.wav": None}, "speaker, video"),
    ],
)
def test_inspect_prints_a_command_that_gets_what_is_left_out(shardwave, tmp_path, files, gained):
    result = shardwave("inspect", fill(tmp_path, files))
    assert ("may hold labels" in result.stderr) == any(files.values())
    assert gained not in result.stdout
    (command,) = [line for line in result.stdout.splitlines() if line.startswith("  shardwave ")]
    better = shardwave(*shlex.split(command)[1:])
    assert gained in better.stdout
    assert "also holds" not in better.stdout
    assert better.stderr == ""


def test_folders_as_rows_are_refused_where_they_make_no_sense(shardwave, tmp_path):
    fill(tmp_path, {"a/mix.wav": None, "a/old/mix.wav": None})
    assert "a/mix.wav and a/old/mix.wav" in shardwave.error("inspect", tmp_path, "--row-per=folder")
    assert "folder or file" in shardwave.error("inspect", tmp_path, "--row-per=track", status=2)
    assert "does not apply" in shardwave.error(
        "inspect", tmp_path / "a/mix.wav", "--row-per=folder", status=2
    )


@pytest.mark.parametrize("text", ["a: &a [*a]", "a: [1"], ids=["endless", "cut short"])
def test_damaged_yaml_is_reported(shardwave, tmp_path, text):
    fill(tmp_path, {"t/mix.wav": None, "t/metadata.yaml": text})
    assert "not valid YAML" in shardwave("inspect", tmp_path, "--row-per=folder").stderr


@pytest.mark.parametrize("name", ["a.txt", "1.trans.txt", "metadata.csv"])
def test_a_changed_transcript_is_read_again(tmp_path, name):
    sw = package()
    form = {"a.txt": "{}", "1.trans.txt": "a {}", "metadata.csv": "file_name,text\na.wav,{}"}[name]
    root = fill(tmp_path / "data", {"a.wav": None})
    for text in ("one", "two"):
        (root / name).write_text(form.format(text))
        with sw.Loader(root, columns=["audio", "text"], batch_size=1, where=[f"text={text}"]) as loader:
            assert loader.next()["text"] == [text]


def test_a_condition_follows_a_changed_label(tmp_path):
    sw = package()
    fill(tmp_path, {"a.wav": None, "b.wav": None, "a.json": "{}", "b.json": "{}"})
    for wanted in (0, 1):
        for row, name in enumerate("ab"):
            (tmp_path / f"{name}.json").write_text(json.dumps({"good": int(row == wanted)}))
        with sw.Loader(tmp_path, batch_size=1, where=["good=1"]) as loader:
            assert [int(batch["row"][0]) for batch in loader] == [wanted]


def test_a_state_with_a_condition_lasts_while_it_keeps_the_same_rows(tmp_path):
    sw = package()
    fill(tmp_path, {f"{name}.wav": None for name in "abcde"})

    def labelled(good, note):
        fill(tmp_path, {f"{n}.json": json.dumps({"good": int(n in good), "note": note}) for n in "abcde"})
        return sw.Loader(tmp_path, batch_size=1, where=["good=1"])

    with labelled("abd", "old") as loader:
        loader.next()
        state, rest = loader.state_dict(), [int(loader.next()["row"][0]) for _ in range(2)]
    with labelled("abd", "edited") as loader:
        loader.load_state_dict(state)
        assert [int(loader.next()["row"][0]) for _ in range(2)] == rest
    with labelled("abe", "edited again") as loader, pytest.raises(sw.Error, match=r"other filters.*new_data"):
        loader.load_state_dict(state)


def test_a_change_that_the_start_does_not_see_is_never_served(tmp_path):
    sw = package()
    names = [f"{n:03}" for n in range(500)]
    fill(tmp_path, {f"{name}.wav": None for name in names} | {f"{name}.txt": "old" for name in names})

    def texts():
        with sw.Loader(tmp_path, columns=["audio", "text"], batch_size=500, evaluate=True) as loader:
            return loader.next()["text"]

    assert texts() == ["old"] * 500
    (tmp_path / "001.txt").write_text("new")
    with pytest.raises(sw.Error, match=r"001\.txt.*start again"):
        texts()
    assert texts() == ["old", "new"] + ["old"] * 498


def test_labels_leave_states_and_overlays_valid(tmp_path):
    sw = package()
    root = fill(tmp_path / "data", {f"x/{name}.wav": None for name in "abcde"})
    options = {"batch_size": 2, "seconds": 0.01}

    def crops(loader):
        batches = [loader.next_endless() for _ in range(4)]
        return [(batch["row"].tolist(), batch["start_s"].tolist()) for batch in batches]

    with sw.Loader(root, **options) as loader:
        loader.next()
        state, expected = loader.state_dict(), crops(loader)
    sw.add_column(root, tmp_path / "overlay", "text", lambda _, rows: [[7]] * len(rows))
    fill(root, {f"x/{name}.txt": name for name in "abcde"})
    assert sw.Dataset(root)[1]["text"] == "b"
    assert sw.Dataset(tmp_path / "overlay")[1]["text"].tolist() == [7]
    assert sw.Dataset(root, files={"text": "x/a.txt"})[1]["text"] == "a"
    with sw.Loader(root, **options) as loader:
        loader.load_state_dict(state)
        assert crops(loader) == expected


def test_a_state_from_before_folders_had_labels_goes_on(tmp_path):
    sw = package()
    record = json.loads(Path(__file__).with_name("state-without-labels.json").read_text())
    with sw.Loader(fill(tmp_path, record["files"]), **record["options"]) as loader:
        loader.load_state_dict(record["state"])
        batches = [loader.next_endless() for _ in record["next"]]
    assert [[batch["row"].tolist(), batch["start_s"].tolist()] for batch in batches] == record["next"]


def test_an_overlay_remembers_how_its_folder_was_opened(tmp_path):
    sw = package()
    root = fill(
        tmp_path / "data", {f"{track}/{stem}.wav": None for track in "ab" for stem in ("mix", "bass")}
    )
    options = {"row_per": "folder", "path_fields": "{track}"}
    sw.add_column(root, tmp_path / "overlay", "note", lambda _, rows: [[7]] * len(rows), **options)
    overlay = sw.Dataset(tmp_path / "overlay")
    assert overlay.columns == ["mix", "bass", "note"]
    assert overlay.metas(1)["track"] == "b"


def test_copies_have_the_labels_as_they_are_now(shardwave, tmp_path):
    root = fill(tmp_path / "data", {"a.wav": None})
    for word in ("one", "two"):
        fill(root, {"a.txt": word, "a.json": json.dumps({"mood": word})})
        shardwave("stage", root, tmp_path / "staged")
        shown = shardwave.json("show", tmp_path / "staged", "--row=0")
        assert shown["metas"]["mood"] == shown["columns"]["text"]["text"] == word
    assert (tmp_path / "staged/a.wav").read_bytes() == (root / "a.wav").read_bytes()


def test_an_absent_stem_is_no_fault(shardwave, tmp_path):
    fill(tmp_path, dict.fromkeys(["a/mix.wav", "a/bass.wav", "b/mix.wav"]))
    assert "no faults in 2 rows" in shardwave("verify", tmp_path, "--row-per=folder", "--deep").stdout


@pytest.mark.parametrize("field", ["text", "transcription", "caption"])
def test_rows_without_text_are_counted_whatever_its_field_is_called(shardwave, tmp_path, field):
    fill(tmp_path, {"a.wav": None, "b.wav": None, "metadata.csv": f"file_name,{field}\na.wav,one\n"})
    assert "there is no text for 1 of 2 rows" in shardwave("inspect", tmp_path).stderr


def test_stems_are_one_column_in_any_case_and_absent_ones_are_told(shardwave, tmp_path):
    fill(tmp_path, {"a/Vocals.wav": None, "b/vocals.wav": None, "b/bass.wav": None})
    result = shardwave("inspect", tmp_path, "--row-per=folder")
    assert "1 of 2 tracks lack a stem, such as 'bass' in 'a'" in result.stderr
    stems = [row["stem_names"] for row in metas_of(shardwave, tmp_path, "--row-per=folder")]
    assert stems == [["vocals"], ["bass", "vocals"]]


def test_the_only_downloaded_split_answers_to_its_name(shardwave, tmp_path):
    fill(tmp_path, {"Libri/train-clean-100/1/a.wav": None, "Libri/train-clean-100/2/b.wav": None})
    assert len(metas_of(shardwave, tmp_path, "--split=train-clean-100")) == 2
    assert len(metas_of(shardwave, tmp_path)) == 2
    assert "has no split '1'" in shardwave.error("show", tmp_path, "--row=0", "--split=1", status=2)


def test_a_header_may_be_one_text_in_python(tmp_path):
    fill(tmp_path, {"a.wav": None, "rows.tsv": "a.wav\tone\n"})
    dataset = package().Dataset(tmp_path / "rows.tsv", header="path,text")
    assert dataset.metas(0) == {"path": "a.wav", "text": "one"}
