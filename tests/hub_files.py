"""Parquet and Arrow files as the Hugging Face hub and other writers lay them out."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

RATE_HZ = 16_000
SMALL_PAGES = {
    "write_page_index": True,
    "use_content_defined_chunking": {"min_chunk_size": 256 << 10, "max_chunk_size": 1 << 20, "norm_level": 0},
}
# The options with which `datasets` 2.14, 4.1 and 4.6 call pyarrow.
HUB_LAYOUTS = {
    "dictionary": {"row_group_size": 100},
    "pages": SMALL_PAGES,
    "plain": SMALL_PAGES | {"compression": "none", "use_dictionary": False},
}
AUDIO = {"_type": "Audio"}


def noise(seed, frames=800, level=2000):
    return np.random.default_rng(seed).integers(-level, level, frames, np.int16, endpoint=True)


def encoded(samples, kind="FLAC", subtype=None, rate_hz=RATE_HZ):
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, subtype, format=kind)
    return file.getvalue()


def decoded(clip):
    """As (channels, frames)."""
    return soundfile.read(io.BytesIO(clip), dtype="float32", always_2d=True)[0].T


def embedded(clips):
    rows = [{"bytes": clip, "path": f"{number}.clip"} for number, clip in enumerate(clips)]
    return pa.array(rows, pa.struct({"bytes": pa.binary(), "path": pa.string()}))


def with_features(table, **features):
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


def write(path, table, **options):
    """By the suffix: .arrow is a stream, and .feather is Arrow's file format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, **options)
        return path
    rows = options.pop("row_group_size", None)
    new = pa.ipc.new_stream if path.suffix == ".arrow" else pa.ipc.new_file
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as file:
        file.write_table(table, rows)
    return path


def write_card(folder, configs, default=None, more=""):
    """`configs` has the pattern of each split of each config."""
    lines = ["---", "license: cc-by-4.0", "configs:"]
    for name, splits in configs.items():
        lines += [
            f"- config_name: {name}",
            *(["  default: true"] if name == default else []),
            "  data_files:",
        ]
        for split, pattern in splits.items():
            lines += [f"  - split: {split}", f"    path: {json.dumps(pattern)}"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.md").write_text("\n".join([*lines, more, "---", "", "# A corpus", ""]))
