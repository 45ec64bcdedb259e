"""One small corpus in each form that can lie at a URL."""

import io
import json
import tarfile

import numpy as np
import soundfile

NAMES = ["a/0.wav", "a/1 +%41é&.wav", "a/deep/2.wav", "a.wav", "b/4.wav", "b/5#.wav"]


def write_rows(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_tar(file, members):
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))


def write_corpus(folder, seed=0):
    """Has clips/, rows.jsonl and "my tars"/. Returns the samples of the rows."""
    clips = np.random.default_rng(seed).integers(-20000, 20000, (len(NAMES), 4000), np.int16)
    for row, name in enumerate(NAMES):
        file = folder / "clips" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, clips[row], 8000)
        members = {f"{row}.wav": file.read_bytes(), f"{row}.txt": f"clip {row}".encode()}
        write_tar(folder / "my tars" / f"part-{row:02}.tar", members)
    rows = [{"path": f"clips/{name}", "text": f"clip {row}"} for row, name in enumerate(NAMES)]
    write_rows(folder / "rows.jsonl", rows)
    return clips[:, None] / np.float32(32768)


def assert_same_source(shardwave, local, url, *flags):
    assert (
        shardwave.json("inspect", url, *flags)["splits"] == shardwave.json("inspect", local, *flags)["splits"]
    )
    assert shardwave.json("verify", url, "--deep", *flags)["findings"] == []
    np.testing.assert_array_equal(shardwave.array(url, 0, *flags), shardwave.array(local, 0, *flags))


def rows_in(shardwave, source, *flags, **options):
    return shardwave.json("inspect", source, *flags, **options)["splits"]["train"]["rows"]
