"""Real files from many programs: each is read as another decoder reads it, or refused with its cause."""

from contextlib import suppress

import numpy as np
from audio_tools import by_ffmpeg, by_soundfile, decoded, refusal, require_ffmpeg

REFUSED = {
    "02 - increasing number of channels.flac": "changes from 1 channels",
    "mono.raw": "is not audio",
    "pcmwaveformat-24bit-4byte-48kHz-stereo.wav": "24-bit samples in 4 bytes",
}


def by_numpy(path, channels):
    """For the WAV files of more than 32 bits, which neither of the others reads."""
    content = path.read_bytes()
    width = int.from_bytes(content[32:34], "little") // channels
    words = [content[at : at + width] for at in range(44, len(content) - width + 1, width)]
    values = [int.from_bytes(word, "little", signed=True) / 2 ** (8 * width - 1) for word in words]
    return np.array(values).reshape(-1, channels).T


def references(path, channels):
    if path.stem.endswith(("-36bit", "-45bit", "-53bit", "-64bit")):
        yield by_numpy(path, channels)
    with suppress(RuntimeError, ValueError, MemoryError):
        yield by_soundfile(path)
    yield by_ffmpeg(path, channels, *(("-c:a", "libopus") if path.suffix == ".opus" else ()))


def agrees(ours, theirs, path):
    # ffmpeg leaves the padding of MP4's last packet in.
    padding = theirs.shape[1] - ours.shape[1]
    if padding not in range(1024 if path.suffix == ".m4a" else 1):
        return False
    tolerance = 1e-7 if path.suffix in (".flac", ".aiff", ".aif", ".sph") else 1e-4
    return np.abs(ours - theirs[:, : ours.shape[1]]).max() <= tolerance


def test_real_files(shardwave, corpus):
    require_ffmpeg(shardwave)
    files = [path for path in (corpus / "formats").rglob("*") if path.is_file()]
    files += [
        *corpus.glob("speech/librispeech/*.ogg"),
        *corpus.glob("music/corelli/*"),
        *corpus.rglob("*.sph"),
    ]
    assert len(files) > 100
    wrong = []
    for path in files:
        if path.name in REFUSED:
            assert REFUSED[path.name] in refusal(shardwave, path)
            continue
        ours = decoded(shardwave, path)
        if not any(agrees(ours, theirs, path) for theirs in references(path, len(ours))):
            wrong.append(path.name)
    assert wrong == []
