import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shardwave as sw

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("ccache"), reason="without ccache it would compile everything again")
def test_pip_installs_the_package_and_the_commands(shardwave, manifest, tmp_path):
    # With the compiler and flags of the main build, all objects come from ccache.
    cache = (shardwave.path.parents[1] / "CMakeCache.txt").read_text()
    settings = re.findall(r"^(SHARDWAVE_(?:WERROR|FFMPEG)):BOOL=(.*)$", cache, re.MULTILINE)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["CXX"] = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)$", cache, re.MULTILINE)[1]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-build-isolation",
        "--no-deps",
        "--no-index",
    ]
    install += [f"--config-settings=cmake.define.{name}={value}" for name, value in settings]
    subprocess.run([*install, "--target", tmp_path, ROOT], check=True, env=env)

    def output_of(*words):
        return subprocess.check_output(words, text=True, env=env, cwd=tmp_path)

    code = f"""import importlib.metadata, shardwave
rows = shardwave.Loader({str(manifest)!r}, batch_size=4, seconds=0.1).next()["row"]
print(shardwave.__file__, importlib.metadata.version("shardwave"), rows)"""
    rows = sw.Loader(manifest, batch_size=4, seconds=0.1).next()["row"]
    assert (
        output_of(sys.executable, "-c", code) == f"{tmp_path}/shardwave/__init__.py {sw.__version__} {rows}\n"
    )
    assert (
        output_of(tmp_path / "bin" / "shardwave", "inspect", manifest)
        == shardwave("inspect", manifest).stdout
    )
    assert {"py.typed", "_core.pyi"} <= {file.name for file in (tmp_path / "shardwave").iterdir()}
    (extension,) = tmp_path.glob("shardwave/_core.*.so")
    assert not re.search(r"libtorch|libc10", output_of("ldd", extension))
