"""A step of a full-size recipe in `shardwave train`, in eager PyTorch and under torch.compile."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import SHARDWAVE

from gpu.processes import CheckError, Deadline, last_words, run, started
from gpu.schedule import STEPS, STEPS_IN_A_LINE, WARM_STEPS
from gpu.workloads import WORKLOADS, Keys

COMMON: Keys = {
    "train.steps": 1_000_000,
    "train.epochs": "",
    "train.micro_batch_size": "",
    # Neither side then skips an update in float16, and rounding in an update cannot show in the next phase.
    "train.loss_scale": 256,
    "optimizer.lr": 1e-7,
    "schedule.kind": "constant",
    "schedule.warmup": 0,
    "schedule.warmup_steps": 0,
    "run.eval_batches": 0,
    "run.samples": 0,
    "run.checkpoint_every": 0,
}
TOLERANCES = {"float32": 2e-3, "float16": 0.03, "bfloat16": 0.1}
"""Relative, for the first step's losses and gradient norms."""


class Comparison:
    def __init__(self, recipe: str, folder: Path, deadline: Deadline, is_simulated: bool) -> None:
        self.folder, self.deadline = folder, deadline
        workload = WORKLOADS[recipe]
        keys = (
            COMMON
            | workload.keys
            | {"data.source": workload.write_data(folder / "data", np.random.default_rng(0))}
        )
        keys |= {"optimizer.discriminator_lr": 1e-7} if recipe == "codec" else {}
        keys |= (
            workload.smaller | {"device": "cpu", "train.precision": "float32"}
            if is_simulated
            else {"device": "cuda"}
        )
        self.command = [SHARDWAVE, "train", recipe, *(f"{key}={value}" for key, value in keys.items())]
        run(
            [*self.command, f"run.dir={folder / 'planned'}", "--dry-run", "--json"],
            folder / "plan.log",
            deadline,
        )
        self.plan = json.loads((folder / "plan.log").read_text().splitlines()[-1])
        (folder / "config.json").write_text(json.dumps(self.plan["config"]))

    def our_lines(self, name: str, steps: int, *keys: str) -> list[dict[str, float]]:
        """It is killed after those steps, which saves the time of a checkpoint."""
        metrics, log = self.folder / name / "metrics.jsonl", self.folder / f"{name}.log"
        with started([*self.command, f"run.dir={metrics.parent}", *keys], log) as process:
            while process.poll() is None:
                self.deadline.check()
                text = metrics.read_text() if metrics.exists() else ""
                lines = [json.loads(line) for line in text.split("\n")[:-1]]
                if lines and lines[-1]["step"] >= steps:
                    return [line for line in lines if line["step"] <= steps]
                time.sleep(0.05)
        raise CheckError(last_words(log))

    def ours(self) -> dict[str, Any]:
        lines = self.our_lines("timed", STEPS, f"run.log_every={STEPS_IN_A_LINE}")
        timed = [line for line in lines if line["step"] > WARM_STEPS]
        explain = [
            SHARDWAVE,
            "explain",
            self.folder / "timed",
            f"--steps=0:{STEPS}",
            "-o",
            self.folder / "batches",
        ]
        run(explain, self.folder / "explain.log", self.deadline)
        return {
            "step_s": statistics.median(line["time/step_s"] for line in timed),
            "peak_bytes": max(line.get("memory/gpu_peak_bytes", 0) for line in timed) or None,
            "data_share": statistics.mean(line["time/data_share"] for line in timed),
        }

    def peer(self, mode: str) -> dict[str, Any]:
        run([sys.executable, "-m", "gpu.peer", self.folder, mode], self.folder / f"{mode}.log", self.deadline)
        return dict(json.loads((self.folder / f"{mode}.json").read_text()))

    def agreement(self) -> dict[str, Any]:
        """The first step of both, from the same weights with the same noise."""
        expected = json.loads((self.folder / "first.json").read_text())
        keys = ["run.log_every=1", f"train.init_from={self.folder / 'first.safetensors'}"]
        # The file has both of the codec's networks, and each passes over the other's tensors.
        keys += ["train.init_strict=false"] * ("discriminator" in self.plan["parameters"])
        # PyTorch would take minutes to draw our masks.
        keys += ["model.dropout=0"] * ("dropout" in self.plan["config"]["model"])
        (found,) = self.our_lines("checked", 1, *keys)
        tolerance = TOLERANCES[self.plan["config"]["train"]["precision"]]
        pairs: dict[str, Any] = {name: [found.get(name), value] for name, value in expected.items()}
        for name, (ours, theirs) in pairs.items():
            if ours is None or not math.isclose(ours, theirs, rel_tol=tolerance):
                raise CheckError(f"in the first step, {name} is {ours} here and {theirs} in PyTorch")
        return pairs


def compare(recipe: str, folder: Path, deadline: Deadline, is_simulated: bool) -> dict[str, Any]:
    try:
        comparison = Comparison(recipe, folder, deadline, is_simulated)
    except CheckError as fault:
        return {"passed": False, "error": str(fault)}
    train = comparison.plan["config"]["train"]
    result: dict[str, Any] = {
        "size": "a rehearsal" if is_simulated else WORKLOADS[recipe].size,
        "parameters": comparison.plan["parameters"],
        "precision": train["precision"],
        "tf32": train["tf32"],
        "target": WORKLOADS[recipe].target,
    }
    # Compiling comes last, since it is what may not end in time.
    tasks: dict[str, Callable[[], dict[str, Any]]] = {
        "shardwave": comparison.ours,
        "eager": lambda: comparison.peer("eager"),
        "agreement": comparison.agreement,
        "compiled": lambda: comparison.peer("compiled"),
    }
    for name, task in tasks.items():
        try:
            result[name] = task()
        except (CheckError, FileNotFoundError) as fault:
            result[name] = {"error": str(fault)}
        print(f"  {name}: {result[name]}", file=sys.stderr)
    return {"passed": not any("error" in result[name] for name in tasks)} | result
