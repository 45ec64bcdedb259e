"""What can be checked of a build with CUDA where there is no GPU."""

import re
import subprocess
import sys

import pytest
from gpus import cuda_module

pytestmark = pytest.mark.trainer

COMPILE = """
import ctypes, os, sys
assert ctypes.CDLL(sys.argv[1], os.RTLD_NOW).shardwave_compile_kernels(90) > 0
"""


@pytest.fixture
def module(shardwave):
    if not cuda_module(shardwave).exists():
        pytest.skip("this build has no CUDA")
    return cuda_module(shardwave)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_only_the_module_needs_cudas_kernels(shardwave, module):
    assert "libtorch_cuda" in output_of("ldd", module)
    assert "libtorch_cuda" not in output_of("ldd", shardwave.path.with_name("shardwave-train"))


def test_kernels_can_be_compiled_at_run_time(module):
    """Ours, and so also those that LibTorch compiles for the magnitudes of a spectrum."""
    subprocess.run([sys.executable, "-c", COMPILE, module], check=True)


def test_the_nccl_backend_has_the_size_that_libtorch_gives_it(module):
    """The module allocates it, and LibTorch's destructor tells operator delete its own idea of the size."""

    def constants_in(library, wanted):
        symbols = output_of("nm", "-S", *["-D"] * (library != module), "--defined-only", library)
        start, size = (int(part, 16) for part in re.search(rf"(\w+) (\w+) \w {wanted}", symbols).groups())
        code = output_of(
            "objdump", "-d", f"--start-address={start}", f"--stop-address={start + size}", library
        )
        return set(re.findall(r"mov +\$(0x\w+),%e[sd]i", code))

    library = re.search(r"=> (\S+/libtorch_cuda\.so)", output_of("ldd", module))[1]
    (size,) = constants_in(library, r"_ZN4c10d(?:5nccl2)?16ProcessGroupNCCLD0Ev")
    assert size in constants_in(module, r"_ZNK9shardwave\w+CudaModule11collectives\w+\n")
