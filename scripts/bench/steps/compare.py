"""Runs `shardwave train` and PyTorch in turn, and checks that they compute the same."""

import json
import math
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from common import CPUS, SHARDWAVE, shardwave
from suite.results import Figures, Options, Result, Target

from steps.turn import CHECKED_STEPS, Turn

FIRST_TOLERANCE = 1e-3
LATER_TOLERANCE = 1e-2
"""After an update, rounding may have made a quantiser choose another code."""


def cpu_time_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def our_turn(config: Path, run: Path, steps: int) -> Turn:
    shutil.rmtree(run, ignore_errors=True)
    # One step more, so that the last timed one is not followed by a checkpoint or by the end of the process.
    command = [str(SHARDWAVE), "train", str(config), f"run.dir={run}", f"train.steps={steps + 1}"]
    said, cpu_s = [], {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():
            said.append(line)
            for step in (CHECKED_STEPS, steps):
                if line.split()[:3] == ["step", str(step), "train"]:
                    cpu_s[step] = cpu_time_of(process.pid)
    if process.returncode != 0:
        raise RuntimeError("".join(said[-10:]))
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    trained = [line for line in lines if "loss" in line]
    timed = trained[CHECKED_STEPS:steps]
    return Turn(
        checked=trained[:CHECKED_STEPS],
        step_s=[line["time/step_s"] for line in timed],
        cpu_s=(cpu_s[steps] - cpu_s[CHECKED_STEPS]) / len(timed),
        data_wait_s=sum(line["time/data_wait_s"] for line in timed),
    )


def largest_difference(ours: Turn, theirs: Turn) -> float:
    """Relative. The later steps also show that the optimisers and the clipping agree."""
    largest = 0.0
    for step, (found, expected) in enumerate(zip(ours.checked, theirs.checked, strict=True), 1):
        for name, value in expected.items():
            # A codec's L1 losses have kinks, so rounding in one update moves the next gradient much more.
            if step > 1 and name.endswith("grad_norm"):
                continue
            if not math.isclose(
                found[name], value, rel_tol=FIRST_TOLERANCE if step == 1 else LATER_TOLERANCE
            ):
                raise RuntimeError(f"in step {step}, {name} is {found[name]} here and {value} in PyTorch")
            largest = max(largest, abs(found[name] / value - 1))
    return largest


def in_peer(function: str, *arguments: object) -> Any:
    """Only the peer's process imports PyTorch, whose threads and patches stay there."""
    return getattr(import_module("steps.eager"), function)(*arguments)


def compare(recipe: str, target: float, options: Options) -> list[Result]:
    rounds, steps = (1, CHECKED_STEPS + 2) if options.quick else (3, CHECKED_STEPS + 5)
    folder = options.scratch / f"{recipe}-step"
    folder.mkdir()
    ours, theirs, waits = Figures("shardwave"), Figures("eager PyTorch"), Figures("shardwave")
    limit = Figures("its products at the rate of one large matrix product")
    difference = 0.0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as peer:

        def ask(*call: Any) -> Any:
            return peer.submit(in_peer, *call).result()

        size, theirs.settings = ask("prepare", recipe, folder, CPUS)
        for number in range(rounds):
            our = our_turn(folder / "config.json", folder / "run", steps)
            if number == 0:
                shardwave("explain", folder / "run", f"--steps=0:{steps}", "-o", folder / "batches")
                operations = ask("count_operations", recipe, folder / "batches")
            their = ask("train", recipe, folder / "batches", steps)
            difference = max(difference, largest_difference(our, their))
            for figures, turn in ((ours, our), (theirs, their)):
                figures.values.append(statistics.median(turn.step_s))
                figures.cpu_s.append(turn.cpu_s)
                print(
                    f"  {figures.name}: {figures.values[-1]:.3f} s, {turn.cpu_s:.3f} s of CPU",
                    file=sys.stderr,
                )
            waits.values.append(100 * our.data_wait_s / sum(our.step_s))
            limit.values.append(operations / ask("product_rate"))
    shutil.rmtree(folder)
    ours.settings = size
    limit.settings = f"{operations / 1e9:.0f} GFLOP at {operations / 1e9 / limit.median:.0f} GFLOP/s"
    check = f"the first gradient's norm and the first {CHECKED_STEPS} losses agree within {difference:.0e}"
    return [
        Result(
            f"{recipe}-step", f"a `{recipe}` step", "s", ours, [theirs], Target(ratio=target), limit, check
        ),
        Result(
            f"{recipe}-wait", f"waiting for data in a `{recipe}` step", "%", waits, target=Target(at_most=1)
        ),
    ]
