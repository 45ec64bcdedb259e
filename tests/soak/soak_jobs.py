"""The jobs that the soak disturbs. Each gives its command, and what must not depend on disturbances."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
# A rank whose peer is killed before they have met waits this long, and by default half an hour.
TIMEOUT_S = 30


@dataclass
class Job:
    # The folder or the URL below which its sources lie.
    data: str
    run: Path
    notes: Path
    cache: dict = field(default_factory=dict)
    pause: float = 0

    def start(self, steps=10**9):
        self.notes.mkdir(exist_ok=True)
        job = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"}
        job["GLOO_SOCKET_IFNAME"] = "lo"
        with (self.notes / "log.txt").open("a") as log:
            return [
                subprocess.Popen(
                    self.command(steps),
                    env=os.environ | job | {"RANK": rank, "LOCAL_RANK": rank},
                    stdout=log,
                    stderr=log,
                )
                for rank in "01"
            ]

    def log(self):
        return (self.notes / "log.txt").read_text()


class PythonJob(Job):
    """A PyTorch model under DDP, on a mixture of files and shards."""

    SOURCES = ("files", "shards")

    def command(self, steps):
        mixture = {f"{self.data}/files": 0.7, f"{self.data}/shards": 0.3}
        arguments = {"run": str(self.run), "notes": str(self.notes), "steps": steps, "pause": self.pause}
        arguments |= {"timeout_s": TIMEOUT_S, "options": {"source": mixture} | self.cache}
        return [sys.executable, HERE / "soak_rank.py", json.dumps(arguments)]

    def saved(self):
        """The step of the last checkpoint, and its weights."""
        import torch

        state = torch.load(self.run / "checkpoint.pt", weights_only=True)
        return state["loader"]["step"], {
            name: value.numpy().tobytes() for name, value in state["net"].items()
        }

    def steps_before(self, end):
        """Every batch that a rank was ever given: one that differed when made again is there twice."""
        notes = [(file.name, *line.split()) for file in self.notes.glob("batches-*") for line in file.open()]
        return {note for note in notes if int(note[1]) < end}

    def substitutions(self, end):
        return sum(int(note[3]) for note in self.steps_before(end))


class TrainerJob(Job):
    """`shardwave train`, on a mixture of Parquet and shards, with noise."""

    SOURCES = ("files.parquet", "shards", "noises")

    def command(self, steps):
        parquet, shards, noises = (f"{self.data}/{name}" for name in self.SOURCES)
        settings = {
            "data.sources": json.dumps([{"source": parquet, "weight": 7}, {"source": shards, "weight": 3}]),
            "data.transforms": json.dumps([{"noise": noises}]),
            "data.on_bad_row": "substitute",
            "data.seconds": 0.064,
            "parallel.timeout_s": TIMEOUT_S,
            "schedule.kind": "constant",
            "train.steps": steps,
            "train.threads": 1,
            "run.dir": self.run,
            "run.log_every": 1,
            "run.checkpoint_every": 20,
            "run.eval_batches": 1,
        } | {f"data.{key}": value for key, value in self.cache.items()}
        config = HERE.parents[1] / "configs/codec-tiny.yaml"
        return ["shardwave", "train", config, *(f"{key}={value}" for key, value in settings.items())]

    def saved(self):
        last = max(self.run.glob("checkpoints/step-*"))
        weights = {file.name: file.read_bytes() for file in last.glob("*.safetensors")}
        return int(last.name.removeprefix("step-")), weights

    def lines_of(self, name):
        # The last line may have been cut by the final kill.
        return map(json.loads, (self.run / name).read_text().split("\n")[:-1])

    def steps_before(self, end):
        lines = self.lines_of("metrics.jsonl")
        return [(line["step"], line["loss"]) for line in lines if "loss" in line and line["step"] <= end]

    def substitutions(self, end):
        return len(
            {(line["step"], line["slot"]) for line in self.lines_of("bad-rows.jsonl") if line["step"] < end}
        )
