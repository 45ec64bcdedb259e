"""explain, show, bench, inspect and report on transforms and labels."""

import json

import numpy as np
import soundfile
from recipe_inputs import RATE, each_once, slots_of, unpadded, write_rows

import shardwave as sw
from shardwave import transforms as T


def test_explain_names_the_partners_of_a_state_and_makes_its_batch_again(
    shardwave, speech, noises, noise_clips, tmp_path
):
    loader = sw.Loader(
        speech,
        batch_size=6,
        seconds=0.05,
        views=2,
        transforms=[T.Copy(), T.Noise(noises, probability=1), T.Mel()],
    )
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    batch = loader.next()
    arguments = ("explain", speech, "--state", tmp_path / "state.json", "--steps", 0)
    (step,) = shardwave.json(*arguments, "-o", tmp_path / "out")["steps"]
    assert step["view_starts_s"] == batch["start_s"].tolist()
    for slot, partners in zip(slots_of(batch), step["partners"], strict=True):
        for added, partner in zip(slot["audio"] - slot["clean"], partners, strict=True):
            assert partner["file"].endswith(f"{noises.parent.name}/{partner['row']:03}.wav")
            start = round(partner["start_s"] * RATE)
            assert np.corrcoef(added[0], noise_clips[partner["row"]][0, start : start + 800])[0, 1] > 0.99999
    np.testing.assert_array_equal(np.load(tmp_path / "out/step-0/mel.npy"), batch["mel"])
    sound, _ = soundfile.read(
        tmp_path / f"out/step-0/clean-slot-2-row-{batch['row'][2]}-view-1.wav", dtype="float32"
    )
    np.testing.assert_array_equal(sound, batch["clean"][2, 1, 0])
    assert shardwave(*arguments).stdout.count("    with row ") == 12


def test_explain_tells_the_rows_of_a_job_with_a_map_but_does_not_make_its_batches(
    shardwave, speech, tmp_path
):
    loader = sw.Loader(speech, batch_size=6, balance="speaker", transforms=[T.Map(lambda row: {})])
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    arguments = ("explain", speech, "--state", tmp_path / "state.json", "--steps", 0)
    result = shardwave(*arguments, "--json")
    assert json.loads(result.stdout)["steps"][0]["rows"] == loader.next()["row"].tolist()
    assert "own transform 'map'" in result.stderr
    assert (
        "went through its own transform 'map'"
        in shardwave(*arguments, "-o", tmp_path / "out", check=False).stderr
    )


def test_explain_takes_the_files_in_which_frameworks_keep_a_state(shardwave, speech, tmp_path):
    loader = sw.Loader(speech, batch_size=6, seed=5)
    state, rows = loader.state_dict(), loader.next()["row"].tolist()
    arguments = ("explain", speech, "--state", tmp_path / "state.json", "--steps", 0)
    for document in ({"loader": state, "files": {}}, [state]):
        (tmp_path / "state.json").write_text(json.dumps(document))
        assert shardwave.json(*arguments)["steps"][0]["rows"] == rows
    (tmp_path / "state.json").write_text(json.dumps([state, state]))
    assert "several loaders" in shardwave.error(*arguments, status=2)


def test_show_plays_a_row_as_the_loader_delivers_it(shardwave, speech, noises, rooms, tmp_path):
    recipe = (
        f"transforms=[copy, {{reverb: {{source: {rooms}, probability: 1}}}}, "
        f"{{noise: {{source: {noises}, probability: 1}}}}, {{mel: nemo}}]"
    )
    transforms = [T.Copy(), T.Reverb(rooms, probability=1), T.Noise(noises, probability=1), T.Mel("nemo")]
    slot = each_once(speech, seed=4, gain_db=(-3, 3), transforms=transforms)[7]
    arguments = ("--set", recipe, "--seed", 4, "--gain-db=-3,3")
    shown = shardwave("show", speech, "--row", 7, *arguments, "-o", tmp_path / "row.wav").stdout
    np.testing.assert_array_equal(soundfile.read(tmp_path / "row.wav", dtype="float32")[0], unpadded(slot)[0])
    assert shown.count("    with row ") == 2
    for name in ("mel", "clean"):
        np.testing.assert_array_equal(
            shardwave.array(speech, 7, *arguments, "--column", name), unpadded(slot, name)
        )
    shardwave("show", speech, "--row", 7, *arguments, "--column", "mel", "-o", tmp_path / "mel.png")
    assert (tmp_path / "mel.png").read_bytes().startswith(b"\x89PNG")
    assert "gives no audio 'mel'" in shardwave.error(
        "show", speech, "--row", 7, *arguments, "--column", "mel", "-o", tmp_path / "mel.wav", status=2
    )


def test_bench_gives_each_transforms_share(shardwave, speech, rooms):
    result = shardwave.json("bench", speech, "--duration", 0.2, "--transforms", f"[{{reverb: {rooms}}}, mel]")
    assert [one["name"] for one in result["transforms"]] == ["reverb", "mel"]
    assert all(0 < one["share"] < 1 for one in result["transforms"])


def test_inspect_and_report_show_an_imbalance_and_cards_their_labels(shardwave, tmp_path):
    rows = [
        {
            "id": f"clip {row}",
            "label": "<dog>" if row < 90 else "cat",
            "tags": ["a", "b"][: 1 + row % 2],
            "snr": row / 7,
            "caption": f"words {row}",
        }
        for row in range(100)
    ]
    source = write_rows(tmp_path / "data", rows)
    values = shardwave.json("inspect", source)["splits"]["train"]["values"]
    assert values.keys() == {"path", "label", "tags"}
    assert list(values["label"]["commonest"].items()) == [("<dog>", 90), ("cat", 10)]
    assert values["tags"]["commonest"] == {"a": 100, "b": 50}
    assert "2 values: <dog> 90.0%, cat 10.0%" in shardwave("inspect", source).stdout
    shardwave("report", source, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "2 values: &#60;dog&#62; 90.0%, cat 10.0%" in page
    before_details = page.split("Samples of train")[1].split("<details>")[0]
    assert "&#60;dog&#62;" in before_details
    assert "words " in before_details
