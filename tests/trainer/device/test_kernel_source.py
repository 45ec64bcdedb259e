"""NVRTC takes the text of the fused kernels, whichever LibTorch the build has."""

import ctypes
import importlib.metadata
import re
import subprocess

import pytest
from built import BUILD

pytestmark = pytest.mark.trainer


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
def test_each_kernel_compiles_under_the_name_that_launches_it(nvrtc, architecture):
    printed = subprocess.check_output([BUILD / "tests/bin/print_kernels", str(architecture)])
    names, options, source = printed.split(b"\n", 2)
    options = options.split()
    program = ctypes.c_void_p()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, None, 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    assert (status, output_of(nvrtc, program, "ProgramLog").decode()) == (0, "\0")

    assembly = output_of(nvrtc, program, "PTX")
    assert f".target sm_{architecture}".encode() in assembly
    assert names.split()
    assert set(re.findall(rb"\.entry (\w+)", assembly)) == set(names.split())
    assert output_of(nvrtc, program, "CUBIN").startswith(b"\x7fELF")
