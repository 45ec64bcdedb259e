"""Unpacks the archive beside this file into a temporary folder, and runs parts there."""

import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

COMMANDS = {"shardwave": "shardwave_command", "shardwave-train": "shardwave_train"}


def add_commands(site: Path) -> None:
    """As pip would, which the host may lack. The links make it look like a build folder to the tests."""
    for program in site.glob("*/bin/*"):
        program.chmod(0o755)
    for folder in ("bin", "tests/bin"):
        (site / folder).mkdir(parents=True)
    for command, module in COMMANDS.items():
        start = site / "bin" / f"start-{command}.py"
        start.write_text(f"from {module} import main\n\nmain()\n")
        start.with_name(command).write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, str(start)])} "$@"\n'
        )
        start.with_name(command).chmod(0o755)
    for link in (
        "bin/shardwave-cuda.so",
        "tests/bin/simulated-gpu.so",
        "tests/bin/slow-disk.so",
        "tests/bin/device_test",
    ):
        (site / link).symlink_to(site / "shardwave_train" / "bin" / Path(link).name)


def main() -> int:
    if sys.version_info < (3, 12):
        sys.exit("the pack needs Python 3.12 or later")
    pack = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory(prefix="shardwave-pack-") as scratch:
        site, checks = Path(scratch, "site"), Path(scratch, "checks")
        with tarfile.open(pack / "shardwave-pack.tar.xz") as archive:
            archive.extractall(scratch, filter="data")
        add_commands(site)
        modules = [str(site), str(checks / "scripts" / "bench"), os.environ.get("PYTHONPATH")]
        variables = {"SHARDWAVE_BUILD": str(site), "PYTHONPATH": os.pathsep.join(filter(None, modules))}
        return subprocess.call([sys.executable, "-P", "-m", "gpu", *sys.argv[1:]], env=os.environ | variables)


if __name__ == "__main__":
    sys.exit(main())
