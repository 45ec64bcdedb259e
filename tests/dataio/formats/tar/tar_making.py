"""Inputs for the tests of tars."""

import io
import json
import tarfile

import numpy as np
import soundfile


def samples(seed, frames=400):
    """Mono, and exact in 16 bits."""
    return (np.random.default_rng(seed).integers(-9000, 9000, (1, frames)) / 32768).astype("f4")


def clip(seed, frames=400, container="WAV"):
    buffer = io.BytesIO()
    soundfile.write(buffer, (samples(seed, frames)[0] * 32768).astype("i2"), 8000, "PCM_16", format=container)
    return buffer.getvalue()


def link(name, target, kind):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, target
    return member


def write_tar(path, *members, mode="w", **options):
    """A member is a TarInfo, or a name with bytes, text or a JSON value."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode, **options) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
                continue
            name, content = member
            if not isinstance(content, bytes):
                content = (content if isinstance(content, str) else json.dumps(content)).encode()
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return path


def split_of(shardwave, *arguments):
    return shardwave.json("inspect", *arguments)["splits"]["train"]


def assert_clips(shardwave, source, seeds, *arguments):
    """The rows are exactly these clips."""
    assert split_of(shardwave, source, *arguments)["rows"] == len(seeds)
    for row, seed in enumerate(seeds):
        np.testing.assert_array_equal(shardwave.array(source, row, *arguments), samples(seed))
