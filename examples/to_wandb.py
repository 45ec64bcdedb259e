"""Sends a run's config, metrics and samples to Weights & Biases.

    python examples/to_wandb.py runs/first --project codecs --follow

It only reads the run folder, so it can run on a login node where the compute nodes have no network.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wandb


def new_lines(metrics: Path, follow: bool) -> Iterator[dict[str, Any]]:
    """Each line once. A resumed run repeats some steps, which were sent already."""
    last_step = -1
    names_of_last_step: set[str] = set()
    while True:
        for text in metrics.read_text().splitlines(keepends=True):
            line = json.loads(text) if text.endswith("\n") else {"step": -1}
            if line["step"] > last_step:
                last_step, names_of_last_step = line["step"], {"step"}
            if line["step"] == last_step and not names_of_last_step.issuperset(line):
                names_of_last_step.update(line)
                yield line
        if not follow:
            return
        time.sleep(30)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--project", required=True)
    parser.add_argument("--follow", action="store_true", help="keep sending new lines, until Ctrl-C")
    arguments = parser.parse_args()
    config = json.loads((arguments.run / "config.json").read_text())
    # Commands may hold addresses and secrets.
    config["run"] = {key: value for key, value in config["run"].items() if not key.startswith("on_")}

    sent: dict[Path, int] = {}
    with wandb.init(project=arguments.project, name=arguments.run.resolve().name, config=config) as run:
        run.define_metric("*", step_metric="step")
        for line in new_lines(arguments.run / "metrics.jsonl", arguments.follow):
            run.log(line)
            for sound in sorted(arguments.run.glob("samples/*.wav")):
                if sent.get(sound) != sound.stat().st_mtime_ns:
                    sent[sound] = sound.stat().st_mtime_ns
                    run.log({f"audio/{sound.stem}": wandb.Audio(str(sound))})


if __name__ == "__main__":
    main()
