"""Runs the Python that the README and the guides show, on small copies of the corpora that they name."""

import json
import re
import shlex
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from built import BUILD

import shardwave

ROOT = Path(__file__).parents[2]
ROWS = 64
STEMS = ["bass", "drums", "other", "vocals"]


def snippets_of(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def write_noise(file, seconds, rate=16_000, channels=1):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(list(file.encode())).normal(0, 0.05, (int(seconds * rate), channels))
    soundfile.write(file, samples, rate)


@pytest.fixture
def run_snippet(tmp_path, monkeypatch):
    """Runs a page's nth snippet after those that have been run so far, and gives their variables."""
    monkeypatch.chdir(tmp_path)
    variables = {"shardwave": shardwave}

    def run(page, number):
        exec(snippets_of(page)[number].replace("/scratch/", f"{tmp_path}/"), variables)
        return variables

    return run


@pytest.fixture
def songs(run_snippet):
    """Each has its number as its level, in a folder, a manifest and tars."""
    Path("songs").mkdir()
    Path("shards").mkdir()
    rows = [{"path": f"songs/{row:02}.flac", "speaker": f"voice {row}"} for row in range(ROWS)]
    for number, row in enumerate(rows):
        soundfile.write(row["path"], np.full(24_000, number / 128), 16_000)
        Path("words.txt").write_text(f"words {number}")
        with tarfile.open(f"shards/train-{number % 4:06}.tar", "a") as tar:
            tar.add(row["path"], f"{number}.flac")
            tar.add("words.txt", f"{number}.txt")
    Path("train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def librispeech(run_snippet):
    """Gives the transcripts of each split."""
    texts = {}
    for split, speakers in {"train-clean-100": range(4), "dev-clean": [4]}.items():
        for speaker in speakers:
            folder = f"LibriSpeech/{split}/{speaker}/7"
            lines = {f"{speaker}-7-{number:04}": f"CLIP {number} OF {speaker}" for number in range(16)}
            for number, name in enumerate(lines):
                write_noise(f"{folder}/{name}.flac", 1 + number / 8)
            Path(folder, f"{speaker}-7.trans.txt").write_text("".join(f"{k} {v}\n" for k, v in lines.items()))
            texts.setdefault(split, []).extend(lines.values())
    return texts


def test_the_readme_trains_for_an_epoch_and_saves_where_it_is(run_snippet, librispeech, torch):
    batch = run_snippet("README.md", 0)["batch"]
    texts = [librispeech["train-clean-100"][row] for row in batch["row"]]
    assert batch["mel"].shape == (16, 80, 200)
    assert batch["speaker"].tolist() == [int(text[-1]) for text in texts]
    assert torch.load("last.pt", weights_only=True)["loader"]["step"] == ROWS // 16


@pytest.mark.usefixtures("torch")
def test_speech_recognition(run_snippet, librispeech):
    write_noise("musan/noise.wav", 4)
    names = run_snippet("docs/guides/speech-recognition.md", 0)
    rows = zip(names["labels"].tolist(), names["tokens"], strict=True)
    assert [bytes(labels[:count]).decode() for labels, count in rows] == names["batch"]["text"]
    assert names["features"].shape[1] == 80
    references = run_snippet("docs/guides/speech-recognition.md", 1)["references"]
    assert sorted(references) == sorted(librispeech["dev-clean"])


def test_music_and_stems(run_snippet):
    page = "docs/guides/music-and-stems.md"
    for number in range(4):
        write_noise(f"songs/{number}.flac", 6 + number, rate=44_100, channels=1 + number % 2)
        for stem in [*STEMS, "mixture"]:
            write_noise(f"musdb18hq/train/track {number}/{stem}.wav", 7, rate=8000, channels=2)
    assert run_snippet(page, 0)["audio"].shape == (4, 2, 240_000)
    names = run_snippet(page, 1)
    np.testing.assert_allclose(names["mixture"], sum(names["batch"][stem] for stem in STEMS), atol=1e-6)

    Path("songs/damaged.flac").write_bytes(b"fLaC")
    command = shlex.split(snippets_of(page, "sh")[0])
    assert subprocess.run([BUILD / "bin" / command[0], *command[1:]], capture_output=True).returncode == 1
    assert sorted(run_snippet(page, 2)["loader"].next()["row"]) == [0, 1, 2, 3]


def test_a_column_of_ones_own_is_cropped_with_the_audio(run_snippet):
    for number in range(8):
        write_noise(f"speech/{number}.flac", 3 + number / 7)
    names = run_snippet("docs/guides/latents-and-tokens.md", 1)
    np.testing.assert_allclose(names["levels"], names["audio"].reshape(8, 100, 320).std(axis=2), rtol=1e-5)


def test_existing_tokens_are_cropped_with_the_audio(run_snippet):
    Path("tokens").mkdir()
    for number in range(4):
        write_noise(f"{number}.flac", 3)
        np.save(f"tokens/{number}.npy", np.arange(75))
    Path("train.jsonl").write_text("".join(f'{{"id": {n}, "path": "{n}.flac"}}\n' for n in range(4)))
    Path("dataset.json").write_text(snippets_of("docs/guides/latents-and-tokens.md", "json")[0])
    batch = shardwave.Loader("dataset.json", batch_size=4, seconds=1).next()
    assert batch["audio"].shape == (4, 1, 16_000)
    np.testing.assert_allclose(batch["codes"], 25 * batch["start_s"][:, None] + np.arange(25))


@pytest.mark.usefixtures("songs")
def test_a_cluster(run_snippet):
    assert run_snippet("docs/guides/cluster.md", 0)["loader"].next()["audio"].shape == (16, 2, 48_000)


@pytest.mark.usefixtures("torch", "songs")
def test_from_a_dataloader(run_snippet):
    names = run_snippet("docs/guides/migrating.md", 0)
    assert list(names["speakers"]) == [f"voice {level * 128:.0f}" for level in names["audio"][:, 0, 0]]
    assert names["lengths"].tolist() == [16_000] * 16


@pytest.mark.usefixtures("songs")
def test_from_webdataset(run_snippet):
    batches = list(run_snippet("docs/guides/migrating.md", 1)["loader"])
    pairs = [pair for batch in batches for pair in zip(batch["audio"][:, 0, 0], batch["text"], strict=True)]
    assert sorted(pairs) == [(row / 128, f"words {row}") for row in range(ROWS)]
