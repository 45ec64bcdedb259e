"""Makes audio files, and decodes them with other programs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

RATE = 44100


def music(seconds=2.0, rate=RATE, channels=2):
    """(channels, frames) of swelling noise under a rising tone, which 16 bits hold exactly."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(0).uniform(-1, 1, (channels, len(time))) * (time * 1.5 % 1) ** 2
    tones = np.sin(2 * np.pi * (150 + 70 * np.arange(channels)[:, None] + 200 * time) * time)
    return (np.round((0.2 * noise + 0.3 * tones) * 32768) / 32768).astype(np.float32)


def save(path, samples, rate=RATE, subtype="PCM_16", **options):
    data = (samples.T * 32768).astype(np.int16) if subtype == "PCM_16" else samples.T
    soundfile.write(path, data, rate, subtype, **options)
    return path


def ffmpeg(*arguments, cwd=None):
    command = ["ffmpeg", "-nostdin", "-y", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True).stdout


def encode_all(source, recipes):
    """Makes the files {name: options} beside `source`, in one run of ffmpeg."""
    outputs = [word for name, options in recipes.items() for word in (*options.split(), name)]
    ffmpeg("-i", source, *outputs, cwd=source.parent)


def by_ffmpeg(path, channels, *decoder_options):
    raw = ffmpeg(*decoder_options, "-i", path, "-f", "f32le", "-")
    return np.frombuffer(raw, np.float32).reshape(-1, channels).T


def by_soundfile(path):
    with soundfile.SoundFile(path) as file:
        return file.read(file.frames, dtype="float32", always_2d=True).T


def decoded(shardwave, path, *arguments):
    """What shardwave reads, which must leave stderr empty."""
    output = shardwave.scratch / "decoded.npy"
    assert shardwave("show", path, "--row", 0, *arguments, "-o", output).stderr == ""
    return np.load(output)


def refusal(shardwave, path):
    message = shardwave.error("show", path, "--row", 0, "-o", shardwave.scratch / "refused.npy", timeout=60)
    assert Path(path).name in message
    return message


def assert_close(ours, theirs, tolerance=1e-4):
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= tolerance


def has_ffmpeg(shardwave):
    return "SHARDWAVE_FFMPEG:BOOL=OFF" not in (shardwave.path.parents[1] / "CMakeCache.txt").read_text()


def require_ffmpeg(shardwave):
    if not has_ffmpeg(shardwave):
        pytest.skip("this build has no FFmpeg")


def blemish(shardwave, path):
    """What `verify` notes of a file in which it finds no fault."""
    report = shardwave.json("verify", path)
    assert report["ok"]
    return "; ".join(note["finding"] for note in report["blemishes"])
