"""Starts shardwave's trainer on the libraries of this environment's torch."""

import importlib.metadata
import importlib.util
import os
import runpy
import signal
import sys
from pathlib import Path
from typing import NoReturn

PROGRAMS = Path(__file__).with_name("bin")


def refuse(message: str) -> NoReturn:
    print(f"shardwave: {message}", file=sys.stderr)
    sys.exit(2)


def folder_of(package: str) -> Path | None:
    """Without importing it, which takes seconds for torch."""
    found = importlib.util.find_spec(package)
    return Path(found.origin).parent if found and found.origin else None


def matching_torch() -> Path:
    """LibTorch's interface changes with each release, so only the version of the build will do."""
    wanted = importlib.metadata.version("shardwave_train").partition("+torch")[2]
    folder = folder_of("torch")
    if folder is None:
        refuse(
            f"the trainer needs torch {wanted}, and this Python has none; run `pip install torch=={wanted}`"
        )
    # A torch that was built in place or copied has no metadata.
    found = runpy.run_path(str(folder / "version.py"))["__version__"].partition("+")[0]
    if found != wanted:
        refuse(
            f"the trainer was built for torch {wanted}, but this Python has {found}; "
            f"run `pip install torch=={wanted}`, or install the wheel of `scripts/wheel --torch {found}`"
        )
    return folder


def environment() -> dict[str, str]:
    """In which the programs find torch's libraries, wherever that is installed."""
    torch = matching_torch()
    # conda keeps the libraries in its prefix, and links to them.
    folders = [torch / "lib", (torch / "lib" / "libc10.so").resolve().parent]
    for packages in dict.fromkeys([torch.parent, *map(Path, filter(None, sys.path))]):
        folders += sorted(packages.glob("nvidia/*/lib"))
    if data_package := folder_of("shardwave"):
        folders.append(data_package.with_name("shardwave.libs"))  # For libhdf5.
    own = os.environ.get("LD_LIBRARY_PATH", "")
    search = os.pathsep.join(filter(None, [*map(str, dict.fromkeys(folders)), own]))
    return {"SHARDWAVE_PYTHON": sys.executable, **os.environ} | {
        "LD_LIBRARY_PATH": search,
        "SHARDWAVE_USERS_LIBRARY_PATH": own,
    }


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = PROGRAMS / "shardwave-train"
    os.execve(program, [str(program), *sys.argv[1:]], environment())
