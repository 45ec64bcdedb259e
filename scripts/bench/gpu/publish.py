"""Usage: python -m gpu.publish RESULT... Puts the recipes' figures into docs/performance.md."""

import json
import sys
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[3] / "docs" / "performance.md"
BEGIN, END = "<!-- gpu results: begin -->\n", "<!-- gpu results: end -->\n"
HEADER = """\
| Recipe | Step | Precision | shardwave | Eager PyTorch | `torch.compile` | Against eager | Target |
|---|---|---|---|---|---|---|---|
"""

Result = dict[str, Any]


def read_result(file: Path) -> Result:
    try:
        result: Result = json.loads(file.read_text(encoding="utf-8-sig"))
        kind = result["format"], result["version"]
    except (OSError, ValueError, KeyError, TypeError) as fault:
        sys.exit(f"{file}: is no result of gpu-check ({fault}); name the files in its output folder")
    if kind != ("shardwave-gpu-check", 1):
        sys.exit(f"{file}: is {kind[0]} version {kind[1]}; name results of this checkout's gpu-check")
    if result["simulated"]:
        sys.exit(f"{file}: is from a rehearsal, whose times mean nothing; run the part on a GPU")
    # That torch.compile did not finish says nothing against the other figures.
    if not result["passed"] and any(
        "error" in result.get(name, ["error"]) for name in ("shardwave", "eager", "agreement")
    ):
        sys.exit(f"{file}: its part failed; mend that, and run it again")
    return result


def cell(figures: Result) -> str:
    if "error" in figures:
        return "did not finish"
    return f"{1000 * figures['step_s']:.1f} ms, {figures['peak_bytes'] / 1e9:.1f} GB"


def row(result: Result) -> str:
    ratio = result["eager"]["step_s"] / result["shardwave"]["step_s"]
    cells = [f"`{result['part']}`", result["size"], result["precision"]]
    cells += [cell(result[name]) for name in ("shardwave", "eager", "compiled")]
    cells += [f"{ratio:.2f}x", f"{result['target']:g}x, {'met' if ratio >= result['target'] else 'missed'}"]
    return f"| {' | '.join(cells)} |\n"


def section(results: list[Result]) -> str:
    timed = [result for result in results if "target" in result]
    hosts = {
        f"one {r['host']['gpus'][0]} and {r['host']['cpus']}, with torch {r['host']['torch']}" for r in timed
    }
    if len(hosts) != 1:
        sys.exit("name the results of some recipes, all from one kind of host")
    table = HEADER + "".join(map(row, timed))
    return f"The time of a step and the peak of GPU memory, on {hosts.pop()}.\n\n{table}"


def publish(files: list[Path], page: Path) -> None:
    before, _, rest = page.read_text().partition(BEGIN)
    page.write_text(before + BEGIN + section(list(map(read_result, files))) + END + rest.partition(END)[2])


if __name__ == "__main__":
    publish(list(map(Path, sys.argv[1:])), PAGE)
