"""The three examples of whole recipes, each killed on two ranks and resumed."""

import io
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import safetensors.torch
import soundfile
import torch

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def killed_and_resumed(example, folder, arguments, *, steps, weights, offline=True):
    """What the runs printed. Checkpoints come every 2 steps, and the kill comes after the fifth."""
    command = [sys.executable, Path(__file__).with_name("killed_runs.py"), EXAMPLES / example, folder, 5]
    command += [*arguments, "--checkpoint-every", 2]
    paths = [str(Path(__file__).parents[1] / "python"), os.environ.get("PYTHONPATH", "")]
    env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(paths)}
    if offline:
        env["HF_HUB_OFFLINE"] = "1"
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, cwd=folder)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"the (\w+) run took (\d+) steps", result.stdout) == [
        ("whole", str(steps)),
        ("resumed", str(steps - 4)),
    ]
    load = torch.load if weights.endswith(".pt") else safetensors.torch.load_file
    whole, parts = (load(folder / run / weights) for run in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)
    return result.stdout


def sound(seed, seconds, channels=1):
    return np.random.default_rng(seed).uniform(-0.2, 0.2, (round(seconds * 16_000), channels))


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 16_000)


def write_speech(folder, splits):
    """The paths of the speech, the noises and the impulse responses. A row is a file's bytes and its text."""
    (folder / "speech").mkdir()
    for split, rows in splits.items():
        table = pyarrow.Table.from_pylist(
            [
                {"audio": {"bytes": data, "path": f"{row}.wav"}, "text": text}
                for row, (data, text) in enumerate(rows)
            ]
        )
        pyarrow.parquet.write_table(table, folder / "speech" / f"{split}-00000-of-00001.parquet")
    for number in range(3):
        write(folder / "noises" / f"{number}.wav", sound(number, 1))
        response = sound(number, 0.1) * np.exp(-np.arange(1600) / 200)[:, None] / 4
        response[0] = 0.9
        write(folder / "rirs" / f"{number}.wav", response)
    return [folder / name for name in ("speech", "noises", "rirs")]


@pytest.mark.parametrize("example", ["whisper_finetune.py", "separator.py", "speaker_embeddings.py"])
def test_at_most_15_lines_are_about_data(example):
    marked = re.compile(r"# data: begin\n(.*?)# data: end\n", re.DOTALL)
    text = (EXAMPLES / example).read_text()
    lines = [line for part in marked.findall(text) for line in part.splitlines() if line.strip()]
    assert 0 < len(lines) <= 15
    assert not re.search(r'Loader\(|\bT\.[A-Z]|batch\["', marked.sub("", text))


def test_whisper_resumes_to_the_same_weights(tmp_path):
    from tiny_whisper import save_tiny_whisper

    def row(number):
        file = io.BytesIO()
        soundfile.write(file, sound(number, 0.3 + 0.3 * (number % 2)), 16_000, format="WAV")
        return file.getvalue(), " ".join(DIGITS[number % 7 :][: 1 + number % 3])

    data = write_speech(tmp_path, {"train": map(row, range(12)), "test": map(row, range(20, 25))})
    options = ["--model", save_tiny_whisper(tmp_path / "model"), "--steps", 7, "--batch-seconds", 1.5]
    options += ["--max-tokens", 12, "--learning-rate", 0.01]
    printed = killed_and_resumed(
        "whisper_finetune.py", tmp_path, [*data, "RUN", *options], steps=7, weights="final/model.safetensors"
    )
    whole, resumed = re.findall(r"word error after: ([\d.]+)% on 5 rows", printed)
    assert whole == resumed
    first, last = (
        safetensors.torch.load_file(tmp_path / one / "model.safetensors") for one in ("model", "whole/final")
    )
    assert not torch.equal(first["model.encoder.conv1.weight"], last["model.encoder.conv1.weight"])


@pytest.mark.parametrize(
    ("heard", "errors"), [("a b c", 0), ("a c", 1), ("a x b c", 1), ("x b y", 2), ("", 3), ("b c a", 2)]
)
def test_word_errors_are_the_edit_distance(heard, errors):
    word_errors = runpy.run_path(str(EXAMPLES / "whisper_finetune.py"))["word_errors"]
    assert word_errors(heard.split(), ["a", "b", "c"]) == errors


@pytest.mark.skipif(not os.environ.get("SHARDWAVE_MODELS"), reason="SHARDWAVE_MODELS is not set")
def test_the_real_whisper_learns_spoken_digits_and_resumes(corpus, tmp_path):
    def rows(speakers, takes):
        return [
            ((corpus / "speech" / "fsdd" / f"{digit}_{speaker}_{take}.wav").read_bytes(), f" {word}")
            for digit, word in enumerate(DIGITS)
            for speaker in speakers
            for take in takes
        ]

    splits = {"train": rows(["george", "lucas", "nicolas", "theo"], [0]), "test": rows(["jackson"], [0, 1])}
    options = ["--steps", 8, "--batch-seconds", 2.4, "--max-tokens", 12]
    printed = killed_and_resumed(
        "whisper_finetune.py",
        tmp_path,
        [*write_speech(tmp_path, splits), "RUN", *options],
        steps=8,
        weights="final/model.safetensors",
        offline=False,
    )
    lines = re.findall(r"word error (\w+): ([\d.]+)% on 20 rows", printed)
    print(lines)
    before, after, _, resumed = (float(rate) for _, rate in lines)
    assert resumed == after < before


def test_the_separator_resumes_to_the_same_weights(tmp_path):
    for track in range(13):
        stems = {name: sound([track, ord(name[0])], 1.5, 2) for name in ("bass", "drums", "other", "vocals")}
        for name, samples in (stems | {"mixture": sum(stems.values())}).items():
            write(
                tmp_path / "stems" / ("train" if track < 9 else "test") / f"{track}" / f"{name}.wav", samples
            )
    arguments = [tmp_path / "stems", "RUN", "--epochs", 3, "--global-batch-size", 3, "--seconds", 1]
    printed = killed_and_resumed(
        "separator.py", tmp_path, arguments, steps=9, weights="final/model.safetensors"
    )
    whole, resumed = re.findall(r"mean error: ([\d.]+) on 4 tracks", printed)
    assert whole == resumed


def test_speaker_embeddings_resume_to_the_same_weights(tmp_path):
    for speaker, clips in enumerate([12, 6, 3]):
        for clip in range(clips):
            write(tmp_path / "speakers" / f"voice{speaker}" / f"{clip}.wav", sound([speaker, clip], 1))
    arguments = [tmp_path / "speakers", "RUN", "--steps", 9, "--global-batch-size", 7, "--seconds", 0.5]
    killed_and_resumed(
        "speaker_embeddings.py", tmp_path, [*arguments, "--devices", 2], steps=9, weights="final.pt"
    )
