"""Runs parts of the GPU check, each in under 8 minutes, and writes a JSON file for each."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from common import SHARDWAVE, machine, scratch_folder, shardwave

from gpu.compare import compare
from gpu.processes import Deadline
from gpu.test_parts import TEST_PARTS, run_tests
from gpu.workloads import WORKLOADS

PARTS = [*TEST_PARTS, *WORKLOADS]
PART_SECONDS = 460
FORMAT = {"format": "shardwave-gpu-check", "version": 1}
ASK_TORCH = """
import json, torch
names = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
print(json.dumps({"torch": torch.__version__, "cudnn": torch.backends.cudnn.version(), "gpus": names}))
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"default: all, which are {', '.join(PARTS)}"
    )
    parser.add_argument(
        "--simulated",
        action="store_true",
        help="rehearse on the simulated GPU, and with small models on the CPU, whose times mean nothing",
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-results"), help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    return arguments


def describe_host(is_simulated: bool) -> dict[str, Any]:
    """Stops if no part could run here."""
    asked = subprocess.run([sys.executable, "-c", ASK_TORCH], capture_output=True, text=True, check=False)
    if asked.returncode != 0:
        sys.exit(f"gpu-check: {sys.executable} cannot use torch: {asked.stderr.strip().splitlines()[-1]}")
    host: dict[str, Any] = json.loads(asked.stdout)
    trainer = subprocess.run([SHARDWAVE, "train", "--help"], stdout=subprocess.DEVNULL, check=False)
    if trainer.returncode != 0:
        sys.exit(trainer.returncode)
    if not host["gpus"] and not is_simulated:
        sys.exit("gpu-check: torch sees no GPU; without one, add --simulated")
    return host | {"cpus": machine(), "shardwave": shardwave("--version")["version"]}


def main() -> int:
    arguments = parse_arguments()
    started = time.monotonic()
    host = describe_host(arguments.simulated)
    arguments.output.mkdir(parents=True, exist_ok=True)
    failed = []
    for part in arguments.parts or PARTS:
        print(f"==> {part}", file=sys.stderr)
        deadline = Deadline(started + PART_SECONDS)
        with scratch_folder() as folder:
            run = run_tests if part in TEST_PARTS else compare
            result = run(part, folder, deadline, arguments.simulated)
        result = FORMAT | {"part": part, "simulated": arguments.simulated, "host": host} | result
        result["seconds"] = round(time.monotonic() - started)
        (arguments.output / f"{part}.json").write_text(json.dumps(result, indent=2) + "\n")
        print(json.dumps(result), flush=True)
        failed += [part] * (not result["passed"])
        started = time.monotonic()
    print(f"==> Failed: {', '.join(failed)}" if failed else "==> Passed", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
