"""The two kinds of GPU that the tests of device=cuda run on."""

import functools
import os
import shutil
import subprocess

import pytest

# As it was before conftest.py hid the GPUs from all other tests.
VISIBLE = os.environ.get("CUDA_VISIBLE_DEVICES")


@functools.cache
def real_gpus():
    """As entries for CUDA_VISIBLE_DEVICES."""
    if not shutil.which("nvidia-smi"):
        return []
    if VISIBLE is not None:
        return [entry for entry in VISIBLE.split(",") if entry]
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return [str(i) for i in range(sum(line.startswith("GPU") for line in listing.splitlines()))]


def cuda_module(shardwave):
    return shardwave.path.with_name("shardwave-cuda.so")


class Gpus:
    """Runs the command line with them."""

    def __init__(self, shardwave, kind):
        self.shardwave = shardwave
        self.is_real = kind == "real"
        if self.is_real and not cuda_module(shardwave).exists():
            pytest.skip("needs a real GPU, and this build has no CUDA")
        self.names = real_gpus() if self.is_real else ["0", "1"]
        self.need(1)
        simulated = shardwave.path.parents[1] / "tests/bin/simulated-gpu.so"
        self.env = {
            "SHARDWAVE_GPU_MODULE": str(cuda_module(shardwave) if self.is_real else simulated),
            "CUDA_VISIBLE_DEVICES": ",".join(self.names[:2]),
        }
        # Other kernels sum in other orders.
        self.tolerance = 5e-3 if self.is_real else 1e-3

    def need(self, count):
        if len(self.names) < count:
            pytest.skip(f"needs {count} real GPU{'s' * (count > 1)}")

    def __call__(self, *arguments, env=None, **options):
        return self.shardwave(*arguments, env=self.env | (env or {}), **options)

    def error(self, *arguments, env=None, **options):
        return self.shardwave.error(*arguments, env=self.env | (env or {}), **options)
