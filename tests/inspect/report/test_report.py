"""`report`, as a browser shows it."""

import base64
import io
import json

import numpy as np
import pytest
import soundfile
from browser import PROGRAM, Browser
from small_datasets import memmaps, noise_folder, write_lines

MARKUP = "<script>document.title = 'ran'</script><img src=x>\"' &amp;\n<!--"
DURATION = "new Promise(done => { e.onloadedmetadata = e.onerror = () => done(e.duration); e.load(); })"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not PROGRAM:
        pytest.skip("Chromium is not installed")
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


def show(browser, page):
    """Its text, once it is known to stand alone and to fit a wide and a narrow window."""
    for width in [400, 1280]:
        browser.open(page, width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
    assert all(browser.each("img", "e.naturalWidth"))
    assert browser.each("script, link, iframe, a", "e.outerHTML") == []
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == []
    return browser.evaluate("document.body.textContent")


def test_a_dataset_with_markup_in_its_names(shardwave, browser, tmp_path):
    noise_folder(tmp_path, [4000, 12_001, 90_000])
    (tmp_path / "000.wav").rename(tmp_path / "<b>a&b.wav")
    paths = ["<b>a&b.wav", "001.wav", "002.wav", "<i>gone.wav"]
    manifest = write_lines(
        tmp_path / "<u>m.jsonl", [{"path": path, "text": MARKUP, MARKUP: "x" * 999} for path in paths]
    )
    page = tmp_path / "page.html"
    assert shardwave.json("report", manifest, "--stats", "-o", page)["faults"] == 1
    text = show(browser, page)
    assert browser.evaluate("document.title") == str(manifest)
    assert browser.each("blockquote", "e.textContent") == [MARKUP] * 4
    assert browser.each("i, u, td b", "e.outerHTML") == []
    assert all(part in text for part in ["<i>gone.wav does not exist", "<b>a&b.wav", "train row 3", "LUFS"])
    assert browser.each("audio", DURATION) == pytest.approx([0.5, 12_001 / 8000, 8], abs=1e-3)
    assert len(browser.each("img", "e.alt")) == 3
    wav = base64.b64decode(browser.each("audio", "e.src")[1].split(",")[1])
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(wav))[0], soundfile.read(tmp_path / "001.wav")[0])
    bars = browser.each("svg", "[...e.querySelectorAll('rect')].map(bar => +bar.textContent.split(': ')[1])")[
        0
    ]
    summary = shardwave.json("inspect", manifest)["splits"]["train"]
    assert bars == summary["columns"]["audio"]["durations"]["histogram"]["counts"]


def test_a_dataset_of_latents(shardwave, browser, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"vae": rng.normal(size=(9, 50, 8)).astype("f2"), "codec": rng.integers(0, 9, (9, 50, 2))}
    columns["vae"][4, 2, 2] = np.inf
    page = tmp_path / "page.html"
    shardwave("report", memmaps(tmp_path, {"train": columns}), "--deep", "--stats", "--samples=2", "-o", page)
    text = show(browser, page)
    assert "'vae' holds inf at [2, 2]" in text
    assert len(browser.each("img", "e.alt")) == 4
    assert browser.each("svg", "e.querySelectorAll('rect').length") == [8, 8, 2]
    assert shardwave.json("report", tmp_path, "--no-verify", "-o", page)["faults"] is None
    assert "Findings" not in show(browser, page)


def test_a_run_with_a_spike_and_a_torn_line(shardwave, browser, tmp_path):
    (tmp_path / "run.json").write_text('{"format": "shardwave-run", "version": 1}')
    config = {"data": {"source": MARKUP, "global_batch_size": 8, "seconds": 2}, "train": {"steps": 90_000}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    times = {"time/step_s": 0.5, "time/data_wait_s": 0.125}
    lines = [{"step": step, "loss": 3 - step / 1e5, **times} for step in range(10, 80_001, 10)]
    lines[3999]["loss"], lines[5999]["loss"] = 50, None
    metrics = write_lines(tmp_path / "metrics.jsonl", [{"step": 0, "val/loss": 3.5}, *lines])
    metrics.write_text(metrics.read_text() + '{"step": 80010, "lo')
    noise_folder(tmp_path / "samples", [2000, 4000])
    page = tmp_path / "page.html"
    assert shardwave("report", tmp_path, "-o", page).stderr == ""
    text = show(browser, page)
    assert browser.each(".tile b", "e.textContent") == ["80000", "2.2", "11.1 h", "2", "25.0%"]
    assert all(
        part in text for part in [MARKUP, "last 16", "last 32", "last 3.5", "not finite at step 60000"]
    )
    assert browser.each("audio", DURATION) == pytest.approx([0.25, 0.5])
    # The one step in 8000 reaches the top of the plot, which starts at 8, in the middle.
    assert "M186 8.0" in browser.each(".band", "e.getAttribute('d')")[0]
    assert page.stat().st_size < 400_000
    assert "for datasets" in shardwave.error("report", tmp_path, "--deep", "-o", page, status=2)


def test_a_lost_shard_is_a_finding_on_the_page(shardwave, tmp_path):
    packed, page = tmp_path / "packed", tmp_path / "page.html"
    shardwave("prepare", noise_folder(tmp_path / "clips", [900] * 10), packed, "--val-fraction=0.3")
    for faults, shard in enumerate(["val-00000.audio", "train-00000.metas"], 1):
        (packed / f"{shard}.shard").unlink()
        assert shardwave.json("report", packed, "-o", page)["faults"] == faults
        assert f"{shard}.shard: the shard with rows 0 to" in page.read_text()
        assert ("Samples of train" in page.read_text()) == (faults == 1)
    assert ".shard" in shardwave.error("report", packed, "--no-verify", "-o", page)
