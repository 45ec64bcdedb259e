"""Inputs and readers that the manifest tests share."""

import json

import numpy as np
import soundfile

RATE = 8000


def write_noise(file, seconds=1.0, channels=1, seed=0):
    """Returns the samples as (channels, frames)."""
    file.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(seed).uniform(-1, 1, (round(seconds * RATE), channels)).astype("f4")
    soundfile.write(file, samples, RATE, "FLOAT", format="WAV")
    return samples.T


def jsonl(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


def saved(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def split_of(shardwave, source, *arguments, **options):
    return shardwave.json("inspect", source, *arguments, **options)["splits"]["train"]


def shown_rows(shardwave, source, *arguments):
    rows = split_of(shardwave, source, *arguments)["rows"]
    return [shardwave.json("show", source, "--row", row, *arguments) for row in range(rows)]


def metas_of(shardwave, source):
    return [row["metas"] for row in shown_rows(shardwave, source, "--path-field", "none")]


def write_clock(file, seconds=10.0, gain=1.0):
    """Each sample is its own time in seconds / 128, so a row shows which span it is."""
    file.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(file, gain * np.arange(round(seconds * RATE)) / (128 * RATE), RATE, "FLOAT", format="WAV")
    return file


def spans_of(shardwave, source, *arguments, gain=1.0):
    """The start and end of each row, in files of write_clock()."""
    spans = []
    for row in range(split_of(shardwave, source, *(a for a in arguments if "--column" not in a))["rows"]):
        samples = shardwave.array(source, row, *arguments)[0]
        first = round(float(samples[0]) / gain * 128 * RATE)
        spans.append((first / RATE, (first + len(samples)) / RATE))
    return spans
