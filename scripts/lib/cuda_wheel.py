"""Usage: cuda_wheel.py VERSION CACHE

Lays out PyPI's torch of that version, with its CUDA packages, as pip would, and prints its `torch` folder.
Versions share most of those packages, so each is unpacked once and linked into their trees.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote

# All that the build and the programs use. Triton has the only copy of CUDA's crt/ headers.
WANTED = ("torch/include/", "torch/lib/", "nvidia/", "triton/backends/nvidia/include/")


def pip(*arguments: str | Path) -> str:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheels_for(version: str, downloads: Path) -> list[Path]:
    wanted = f"torch=={version}"
    pip("download", "--no-cache-dir", "--dest", downloads, wanted)
    offline = ("--no-index", "--find-links", downloads)
    report = json.loads(pip("install", "--dry-run", "--ignore-installed", "--report", "-", *offline, wanted))
    return [downloads / unquote(item["download_info"]["url"].rsplit("/")[-1]) for item in report["install"]]


def unpacked(wheel: Path, parent: Path) -> Path:
    folder = parent / wheel.stem
    if not folder.exists():
        partial = parent / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if name.startswith(WANTED)]
            archive.extractall(partial, [name for name in names if not name.endswith((".a", ".bc"))])
        partial.rename(folder)
    return folder


def link(source: str, target: str) -> None:
    # Several packages bring the same __init__.py.
    if not Path(target).exists():
        os.link(source, target)


def main(version: str, cache: Path) -> None:
    tree = cache / f"torch-{version}"
    if not tree.exists():
        partial = cache / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        for wheel in wheels_for(version, cache / "downloads"):
            package = unpacked(wheel, cache / "packages")
            shutil.copytree(package, partial, copy_function=link, dirs_exist_ok=True)
        partial.rename(tree)
    print(tree / "torch")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
