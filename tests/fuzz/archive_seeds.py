"""Writes seeds for the fuzz targets archive, tar_stream, lilcom, cuts and hdf5_chunks into a folder."""

import bz2
import gzip
import io
import json
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import lilcom
import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

for limit in [zipfile.ZIP64_LIMIT, 10]:
    zipfile.ZIP64_LIMIT = limit
    with zipfile.ZipFile(folder / f"{limit}.zip", "w") as archive:
        for method in [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2]:
            archive.writestr(f"a/{method}", b"abc" * 20, method)

for form in [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]:
    header = tarfile.TarInfo("n" * 120)
    header.size = 3
    plain = header.tobuf(form) + b"abc".ljust(1536, b"\0")
    (folder / f"{form}.tar").write_bytes(plain)
    (folder / f"{form}.tar.gz").write_bytes(gzip.compress(plain))
    (folder / f"{form}.tar.bz2").write_bytes(bz2.compress(plain))

(folder / "a.llc").write_bytes(lilcom.compress(np.eye(4, 6, dtype="f4").reshape(2, 3, 4)))

speed = {"name": "Speed", "kwargs": {"factor": 1.1}}
resample = {"name": "Resample", "kwargs": {"source_sampling_rate": 80, "target_sampling_rate": 100}}
form = {"start": 0, "duration": 1, "sampling_rate": 100, "frame_shift": 0.1, "num_features": 2}
recording = {
    "sources": [{"type": "file", "channels": [0], "source": "a"}],
    "transforms": [speed, resample],
    **form,
}
features = {"storage_type": "lilcom_chunky", "storage_path": "a", "storage_key": "0,9", **form}
cut = {"channel": 0, "recording": recording, "features": features, "supervisions": [{"text": "a"}], **form}
padding = {"type": "PaddingCut", "num_samples": 100, "num_frames": 10, "feat_value": 0, **form}
for name, second in [("mixed", {"cut": cut, "snr": 3}), ("padded", {"cut": padding})]:
    (folder / f"{name}.json").write_text(json.dumps({"tracks": [{"cut": cut}, {"offset": 0.5, **second}]}))

with h5py.File(io.BytesIO(), "w") as file:
    for name, options in [("zstd", hdf5plugin.Zstd()), ("blosc", hdf5plugin.Blosc())]:
        array = file.create_dataset(name, data=np.arange(500) % 7, chunks=(500,), **options)
        (folder / name).write_bytes(array.id.read_direct_chunk((0,))[1])
(folder / "heap").write_bytes(struct.pack("<IQI4sIQQQ8s", 3, 16, 1, b"GCOL", 1, 40, 1, 3, b"abc"))
