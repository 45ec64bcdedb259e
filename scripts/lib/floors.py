"""Usage: floors.py FLOORS FILE...

Fails if a C++ file includes a header from a folder that the list FLOORS has after its own. A line that ends
in /* stands for the subfolders that have none of their own.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(shardwave/[^>]+)>)')


def read_floors(path: Path) -> list[Path]:
    lines = (line.partition("#")[0].split() for line in path.read_text().splitlines())
    return [Path(words[0]) for words in lines if words]


def floor_of(folder: Path, floors: list[Path]) -> Path:
    return folder if folder in floors else folder.parent / "*"


def faults_of(file: Path, floors: list[Path]) -> Iterator[str]:
    own = floor_of(file.parent, floors)
    if own not in floors:
        yield f"{file}: its folder is no floor; add {file.parent} to the list"
        return
    below = floors[: floors.index(own)]
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1] or match[2]
        is_whole = header.startswith("shardwave/")
        path = Path(header).relative_to("shardwave") if is_whole else file.parent / header
        if path.parent != file.parent and floor_of(path.parent, floors) not in below:
            yield f"{file}:{number}: {header} lies above {file.parent}; move what both need down"


def main(listing: Path, files: list[Path]) -> int:
    floors = read_floors(listing)
    libraries = {floor.parts[0] for floor in floors}
    folders = [floor.parent if floor.name == "*" else floor for floor in floors]
    faults = [f"{listing}: there is no folder {folder}" for folder in folders if not folder.is_dir()]
    faults += [fault for file in files if file.parts[0] in libraries for fault in faults_of(file, floors)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
