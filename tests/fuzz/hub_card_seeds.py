"""Usage: hub_card_seeds.py FOLDER. Writes seeds for `scripts/fuzz hub_card SECONDS FOLDER`."""

import sys
from pathlib import Path

SEEDS = [
    "configs:\n- config_name: a\n  default: true\n  data_dir: d\n  data_files:\n"
    "  - split: train\n    path: [data/train-00000-of-00002.parquet, dev/0.parquet, a_test.arrow]\n",
    "configs:\n- &a {config_name: b, data_files: {test: '**/x'}}\n- *a\n",
    "dataset_info:\n  features:\n  - name: l\n    dtype:\n"
    "      class_label:\n        names: {'0': a, '1': b}\n",
    "dataset_info:\n- config_name: a\n  features:\n  - {name: l, sequence: {class_label: {names: [a, b]}}}\n",
    '{"info": {"features": {"a": {"_type": "Audio"}, "b": [{"c": {"_type": "List", "feature": '
    '{"_type": "ClassLabel", "names": ["x"]}}}]}}}',
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (folder / str(number)).write_text(seed)
