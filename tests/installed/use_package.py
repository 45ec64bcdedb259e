"""Usage: use_package.py OUTPUT_NAME. Uses the package and its command, beside other native packages."""

import importlib.util
import subprocess
import sys
from pathlib import Path

JOB = """
import h5py, numpy as np, shardwave, soundfile
songs = shardwave.Dataset("songs")
for row in range(4):
    expected = soundfile.read("songs/" + songs.metas(row)["path"], dtype="float32")[0]
    np.testing.assert_allclose(songs.read(row)[0], expected, atol=1e-5)
trace = shardwave.Dataset("traces.h5")[3]["waveform"]
np.testing.assert_array_equal(trace, h5py.File("traces.h5")["data"][3])
loader = shardwave.Loader(data, batch_size=4, seconds=0.5, cache_dir=data + "-cache", framework=framework)
assert sorted(int(row) for batch in loader for row in batch["row"]) == list(range(16))
"""

data = f"{sys.argv[1]}-data"
command = Path(sys.executable).with_name("shardwave")
subprocess.run([command, "prepare", "songs", data, "--sample-rate", "8000"], check=True)
subprocess.run([command, "verify", "traces.h5", "--deep"], check=True)
framework = "torch" if importlib.util.find_spec("torch") else "numpy"
for order in (f"shardwave, {framework}, h5py, soundfile", f"soundfile, h5py, {framework}, shardwave"):
    code = f"import {order}\ndata, framework = {data!r}, {framework!r}\n{JOB}"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
    print(f"Works with: import {order}")
