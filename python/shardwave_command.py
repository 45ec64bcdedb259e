"""The wheel's command `shardwave`. It lies outside the package, which would import numpy first."""

import os
import shutil
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    scripts = Path(sys.argv[0]).resolve().parent
    trainer = shutil.which("shardwave-train", path=os.pathsep.join([str(scripts), *os.get_exec_path()]))
    program = Path(__file__).with_name("shardwave") / "bin" / "shardwave"
    variables = {"SHARDWAVE_PYTHON": sys.executable, **os.environ, "SHARDWAVE_TRAINER": trainer or ""}
    os.execve(program, [str(program), *sys.argv[1:]], variables)
