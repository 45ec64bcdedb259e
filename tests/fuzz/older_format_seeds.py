"""Usage: older_format_seeds.py FOLDER. Writes seeds for `scripts/fuzz older_format SECONDS FOLDER`."""

import sys
from pathlib import Path

import h5py

# The shape, the greatest shape and the rows to write. Each value is a chunk.
INDEXES = {
    "one_chunk": ((1, 1), None, [0]),
    "fixed": ((3, 4), None, [0, 2]),
    "fixed_in_pages": ((1030, 1), None, [0, 1029]),
    "extensible": ((300, 1), (None, 1), [0, 5, 299]),
    "extensible_in_pages": ((140_000, 1), (None, 1), [139_999]),
    "leaf": ((2, 2), (None, None), [0, 1]),
    "tree": ((3, 40), (None, None), [0, 1, 2]),
}


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for i, (name, (shape, greatest, rows)) in enumerate(INDEXES.items()):
        with h5py.File(folder / f"{name}.h5", "w", libver="latest", userblock_size=512 * (i % 2)) as file:
            dtype = ["?", "c8", "i2"][i % 3]
            array = file.create_dataset(
                "data", shape, dtype, chunks=(1, 1), maxshape=greatest, compression="lzf", track_order=i < 3
            )
            for row in rows:
                array[row] = 1
            file["other"] = [1]
            array.attrs.update({"clean": True, "long": range(20)})


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
