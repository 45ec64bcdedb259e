"""What 0.1.0 stored keeps the rows that it had, also where a source is read otherwise now."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from first_readings import LOADER, SOURCES, first_samples, summary_of

import shardwave as sw

FOLDER = Path(__file__).with_name("first-readings")
RECORDS = json.loads((FOLDER / "states.json").read_text())


def assert_goes_on(loader, record):
    with loader:
        loader.load_state_dict(record["state"])
        assert [summary_of(loader.next()) for _ in range(4)] == record["next"]


@pytest.mark.parametrize("kind", SOURCES)
def test_a_state_goes_on_or_its_refusal_names_the_option(kind):
    source, options = SOURCES[kind]
    if kind != "plain":
        with (
            sw.Loader(FOLDER / source, **LOADER, **options) as loader,
            pytest.raises(sw.Error) as refusal,
        ):
            loader.load_state_dict(RECORDS[kind]["state"])
        (named,) = re.findall(r'split="all"|old_reading=True', str(refusal.value))
        options = options | ({"split": "all"} if "split" in named else {"old_reading": True})
    assert_goes_on(sw.Loader(FOLDER / source, **LOADER, **options), RECORDS[kind])


def test_a_list_of_paths_goes_on_with_its_equal_weights():
    assert_goes_on(sw.Loader([FOLDER / "corpus/train", FOLDER / "corpus/test"], **LOADER), RECORDS["list"])


@pytest.mark.parametrize(("kind", "rows"), list(zip(SOURCES, [5, 3, 3, 4, 3, 3], strict=True)))
def test_an_overlay_opens_beside_the_audio_that_it_was_made_from(kind, rows):
    overlay = sw.Dataset(FOLDER / f"{kind}-overlay")
    assert len(overlay) == rows
    for row in overlay:
        np.testing.assert_array_equal(row["first"], row["audio"][:, 0])


def test_the_commands_that_made_them_go_on(shardwave, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "copy", copy_function=shutil.copy)
    os.utime(folder / "plain-overlay/dataset.json")
    assert sw.add_column(folder / "corpus/train", folder / "plain-overlay", "first", first_samples) == 0
    assert sw.prepare(folder / "corpus/train", folder / "plain-prepared").was_up_to_date
    soundfile.write(folder / "corpus/train/loud.wav", np.full(30, 2.0), 1000, "FLOAT")
    sw.prepare(folder / "corpus/train", folder / "plain-prepared", append=True)
    assert [row["audio"].max() > 1 for row in sw.Dataset(folder / "plain-prepared")] == [False] * 3 + [True]
    appending = ["prepare", folder / "corpus", folder / "splits-prepared", "--append"]
    assert "--old-reading" in shardwave.error(*appending, status=2)
    assert shardwave.json(*appending, "--old-reading")["splits"]["train"]["rows"] == 6
