"""Writes seeds for nested_rows_fuzz into the folder that is its argument."""

import json
import sys
from pathlib import Path

SEEDS = {
    "a[].b[]": {"v": 1, "a": [{"path": "a.wav", "duration": 2, "b": [{"start": 0, "text": "é"}], "v": None}]},
    "{}": {"u1": {"wav": {"file": "a.wav"}, "id": 1}, "u2": {"wav": "b.wav"}},
    "d[]": {"d": {"name": ["a.wav", "b.wav"], "n": [1, 2.5], "of": "x"}},
    "text{}": [{"id": "v", "text": {"v-00000-00000018-00000062": "hi"}}],
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, (path, document) in enumerate(SEEDS.items()):
        (folder / str(number)).write_text(f"{path}\n{json.dumps(document)}")
