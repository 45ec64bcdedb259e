"""NVRTC takes the text of the fused kernels, whichever LibTorch the build has."""

import ctypes
import importlib.metadata
import re

import pytest
from codec_runs import CONFIGS

pytestmark = pytest.mark.trainer

DEVICE = CONFIGS.parent / "trainer" / "device"


@pytest.fixture(scope="module")
def nvrtc():
    files = [file.locate() for file in importlib.metadata.files("nvidia-cuda-nvrtc")]
    for name in ("libnvrtc-builtins.so", "libnvrtc.so"):
        library = ctypes.CDLL(
            next(str(file) for file in files if file.name.startswith(name)), ctypes.RTLD_GLOBAL
        )
    return library


def output_of(nvrtc, program, kind):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
    return text.raw


@pytest.mark.parametrize("architecture", [75, 90, 120])
def test_each_kernel_compiles_under_the_name_that_launches_it(shardwave, nvrtc, architecture):
    generated = (shardwave.path.parents[1] / "trainer/kernel_source.cpp").read_text()
    source = generated.partition('R"source(')[2].rpartition(')source"')[0]
    options = re.findall(r'"(--[^"]*)"', (DEVICE / "cuda_module_kernels.cpp").read_text())
    options = [(option + str(architecture) * option.endswith("sm_")).encode() for option in options]
    program = ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    assert (status, output_of(nvrtc, program, "ProgramLog").decode()) == (0, "\0")

    headers = "".join(file.read_text() for file in (DEVICE / "kernels").glob("*.h"))
    names = set(re.findall(r'kName = "(\w+)"', headers))
    assert len(names) == 5
    assert set(re.findall(r"\.entry (\w+)", output_of(nvrtc, program, "PTX").decode())) == names
    assert output_of(nvrtc, program, "CUBIN").startswith(b"\x7fELF")
