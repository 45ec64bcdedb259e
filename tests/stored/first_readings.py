"""Sources from which 0.1.0 read other rows than later releases do, and what a user stored of them.

`first-readings/` is what this file wrote under commit 9d12993, and is never written again.
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile

import shardwave as sw

RATE = 1000
LOADER = {"global_batch_size": 2, "seed": 3, "seconds": 0.02, "channels": 1, "endless": True}
SOURCES = {
    "splits": ("corpus", {}),
    "events": ("events.tsv", {}),
    "times": ("times.csv", {}),
    "nemo": ("nemo.json", {}),
    "stems": ("stems.jsonl", {"files": {"half": "half.wav"}}),
    "plain": ("corpus/train", {}),
}


def write_sources(out):
    ramp = np.arange(400, dtype=np.int16) * 50
    soundfile.write(out / "ramp.wav", ramp, RATE)
    soundfile.write(out / "half.wav", ramp // 2, RATE)
    soundfile.write(out / "two.wav", np.stack([ramp, ramp // 5], 1), RATE)
    for number, name in enumerate(["train/a", "train/b", "train/c", "test/d", "dev-clean/e"]):
        (out / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(out / f"corpus/{name}.wav", ramp[number : 40 + 5 * number], RATE)
    spans = [(0.02, 0.1), (0.15, 0.2), (0.25, 0.3)]
    (out / "events.tsv").write_text(
        "filename\tonset\toffset\n" + "".join(f"ramp.wav\t{a}\t{b}\n" for a, b in spans)
    )
    (out / "times.csv").write_text(
        "path,begin_time,end_time\n" + "".join(f"ramp.wav,{a},{b}\n" for a, b in spans)
    )
    extras = [{}, {"_skipme": True}, {"channel_selector": 1}, {"_skipme": ""}]
    rows = {
        "nemo.json": [{"audio_filepath": "two.wav", "duration": 0.4} | extra for extra in extras],
        "stems.jsonl": [{"path": "ramp.wav", "offset": a, "duration": 0.05} for a, _ in spans],
    }
    for name, lines in rows.items():
        (out / name).write_text("".join(json.dumps(line) + "\n" for line in lines))


def summary_of(batch):
    """Enough to tell the rows, the crops and the channels."""
    return {
        key: np.asarray(batch[key]).reshape(2, -1)[:, 0].tolist()
        for key in ("row", "audio", "half")
        if key in batch
    }


def first_samples(data, rows):
    return [data[row]["audio"][:, 0] for row in rows]


def record_of(loader):
    with loader:
        for _ in range(3):
            loader.next()
        return {"state": loader.state_dict(), "next": [summary_of(loader.next()) for _ in range(4)]}


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    write_sources(folder)
    records = {}
    for kind, (source, options) in SOURCES.items():
        records[kind] = record_of(sw.Loader(sw.Dataset(folder / source, **options), **LOADER))
        sw.add_column(folder / source, folder / f"{kind}-overlay", "first", first_samples, **options)
    records["list"] = record_of(sw.Loader([folder / "corpus/train", folder / "corpus/test"], **LOADER))
    sw.prepare(folder / "corpus", folder / "splits-prepared")
    sw.prepare(folder / "corpus/train", folder / "plain-prepared")
    (folder / "states.json").write_text(json.dumps(records) + "\n")
