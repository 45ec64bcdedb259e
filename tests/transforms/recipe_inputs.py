"""Small corpora for the tests of transforms and labels, and ways to compare their batches."""

import json

import numpy as np
import soundfile

import shardwave

RATE = 16_000


def voice(seed, frames, channels=1):
    """float32 (channels, frames): tones that swell and fade, over a little noise."""
    rng = np.random.default_rng(seed)
    time = np.arange(frames) / RATE
    tones = sum(np.sin(2 * np.pi * rng.uniform(80, 3000) * time + rng.uniform(0, 6)) for _ in range(5))
    swell = 0.55 + 0.45 * np.sin(2 * np.pi * rng.uniform(1, 4) * time)
    return (0.05 * tones * swell + rng.normal(0, 0.01, (channels, frames))).astype(np.float32)


def write_clips(folder, clips, rate=RATE, fields=lambda row: {}):
    """A manifest of float WAVs, which give back the very samples."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for row, clip in enumerate(clips):
        soundfile.write(folder / f"{row:03}.wav", clip.T, rate, "FLOAT")
        lines.append(json.dumps({"path": f"{row:03}.wav"} | fields(row)) + "\n")
    (folder / "rows.jsonl").write_text("".join(lines))
    return folder / "rows.jsonl"


def write_rows(folder, rows, name="rows.jsonl"):
    """A manifest whose rows have these fields, and all share one short clip."""
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / "clip.wav", voice(0, 160).T, RATE)
    (folder / name).write_text("".join(json.dumps({"path": "clip.wav"} | row) + "\n" for row in rows))
    return folder / name


def speech_clips(rows=24):
    return [voice(row, 6000 + 731 * (row % 9)) for row in range(rows)]


def responses(count=4, channels=1):
    """They decay, and each has its peak some way in."""
    made = []
    for number in range(count):
        frames = 700 + 2100 * number
        response = np.random.default_rng(number).normal(0, 0.1, (channels, frames)) * np.exp(
            -np.arange(frames) / (frames / 5)
        )
        response[:, 20 + 90 * number] = 0.9
        made.append(response.astype(np.float32))
    return made


def each_once(source, **options):
    """The slots of an evaluation with all transforms, by row."""
    loader = shardwave.Loader(source, evaluate=True, augment_evaluation=True, **{"batch_size": 5} | options)
    return {slot["row"]: slot for batch in loader for slot in slots_of(batch) if slot["mask"]}


def slots_of(batch):
    names = [name for name, value in batch.items() if not isinstance(value, int)]
    return [{name: batch[name][place] for name in names} for place in range(batch.size)]


def unpadded(slot, name="audio"):
    return slot[name][..., : slot[f"{name}_length"]]


def global_slots(source, steps, world_size, state=None, **options):
    """Those of so many steps from all ranks, as bytes and shapes, and the state that follows."""
    by_step = [[] for _ in range(steps)]
    for rank in range(world_size):
        with shardwave.Loader(source, rank=rank, world_size=world_size, **options) as loader:
            if state:
                loader.load_state_dict(state)
            for slots in by_step:
                for slot in slots_of(loader.next_endless()):
                    slots.append(
                        {name: (np.shape(value), np.asarray(value).tobytes()) for name, value in slot.items()}
                    )
            after = json.loads(json.dumps(loader.state_dict()))
    return by_step, after
