"""Usage: columnar_seeds.py FOLDER. Writes seeds for `scripts/fuzz columnar SECONDS FOLDER`."""

import datetime
import decimal
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

CLIP = b"RIFF" + bytes(range(40)) * 3
TABLES = [
    pa.table({"audio": [{"bytes": CLIP, "path": "a"}, None, {"bytes": CLIP[::-1] + CLIP, "path": None}]}),
    pa.table(
        {
            "codes": [[[1, 2], [3, 4]], [], [[5, 6]]],
            "x": pa.array([[0.5], None, [1, 2]], pa.list_(pa.float32())),
        }
    ),
    pa.table(
        {
            "m": pa.array([[("k", True)], None], pa.map_(pa.string(), pa.bool_())),
            "t": [datetime.datetime(2020, 1, 2, 3), None],
            "d": [decimal.Decimal("1.5"), None],
            "c": pa.array(["a", "b"]).dictionary_encode(),
            "v": pa.array(["a long string in a view", "b"], pa.string_view()),
        }
    ),
]
DELTAS = {
    "audio.bytes": "DELTA_BYTE_ARRAY",
    "audio.path": "DELTA_LENGTH_BYTE_ARRAY",
    "codes.list.element.list.element": "DELTA_BINARY_PACKED",
    "x.list.element": "BYTE_STREAM_SPLIT",
}
PARQUET = [
    {"compression": "none"},
    {"compression": "none", "use_dictionary": False, "column_encoding": DELTAS, "data_page_version": "2.0"},
    {"compression": "snappy", "use_dictionary": False, "write_page_index": True},
    *({"compression": codec} for codec in ("snappy", "zstd", "gzip", "lz4")),
]


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for i, table in enumerate(TABLES):
        for j, options in enumerate(PARQUET):
            pq.write_table(
                table, folder / f"{i}-{j}.parquet", store_schema=False, write_statistics=False, **options
            )
        for j, (new, codec) in enumerate(
            [(pa.ipc.new_stream, None), (pa.ipc.new_file, "lz4"), (pa.ipc.new_stream, "zstd")]
        ):
            with new(
                folder / f"{i}-{j}.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)
            ) as file:
                file.write_table(table)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
