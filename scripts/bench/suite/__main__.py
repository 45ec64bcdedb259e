"""Runs shardwave and its peers in turn on the same data and cores. docs/performance.md gives the method."""

import argparse
import importlib
import importlib.util
import os
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from common import DEPS, machine, scratch_folder

from . import report, store
from .chart import ratios_svg
from .feature_rows import FeatureRows
from .file_rows import FileRows
from .hub_rows import HubRows
from .results import Options, Result, Row
from .rows import DataRows
from .store_rows import StoreRows
from .trials import Hosts

ROOT = Path(__file__).resolve().parents[3]
PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/performance.svg"


def hardware() -> str:
    flags = Path("/proc/cpuinfo").read_text().split()
    vectors = "".join(
        [f" ({name})" for flag, name in [("avx512f", "AVX-512"), ("avx2", "AVX2")] if flag in flags][:1]
    )
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{machine()}{vectors} with {memory_gib:.0f} GiB of memory, under {system}"


def own_versions() -> dict[str, str]:
    commit = subprocess.run(
        ["git", "-C", ROOT, "rev-parse", "--short", "HEAD"], capture_output=True, text=True
    )
    return {"commit": commit.stdout.strip() or "unknown", "Python": platform.python_version()}


def parse_arguments(training: list[str]) -> argparse.Namespace:
    groups = {
        "data": [*DataRows.NAMES, *HubRows.NAMES, *FeatureRows.NAMES, *FileRows.NAMES, *StoreRows.NAMES],
        "training": training,
    }
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    names = [*groups["data"], *training]
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"{', '.join([*names, *groups])}; default: all"
    )
    parser.add_argument("--quick", action="store_true", help="little data and short turns, to try the suite")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--make-data", action="store_true", help="only make the rows' data and the peers' formats"
    )
    action.add_argument("--serve", action="store_true", help="only run the store, and say how to reach it")
    action.add_argument("--show", action="store_true", help="only print the saved results")
    action.add_argument(
        "--publish", action="store_true", help=f"only write the saved results into docs/{PAGE.name}"
    )
    parser.add_argument("--results", type=Path, metavar="FILE", help="the JSON into which each row is merged")
    arguments = parser.parse_args()
    wanted = [name for row in arguments.rows or groups for name in groups.get(row, [row])]
    if unknown := set(wanted) - set(names):
        parser.error(f"there is no row {min(unknown)}; see --help")
    if arguments.publish and arguments.quick:
        parser.error("the figures of --quick mean nothing, so they cannot be published")
    arguments.rows, arguments.order = [name for name in names if name in wanted], names
    return arguments


def measure(
    rows: dict[str, Callable[[], list[Result]]], keep: Callable[[str, list[Result]], None]
) -> list[str]:
    """Returns the rows that failed."""
    failed = []
    for name, row in rows.items():
        print(f"==> {name}", file=sys.stderr)
        started = time.monotonic()
        try:
            results = row()
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
            results = []
        print(f"  {time.monotonic() - started:.0f} s", file=sys.stderr)
        for result in results:
            print(report.details(result), flush=True)
        keep(name, results)
    return failed


def run(arguments: argparse.Namespace, training: dict[str, Row], data: Path, path: Path) -> None:
    saved = report.Saved.load(path) if path.exists() else report.Saved(hardware())
    if saved.hardware != hardware() and not arguments.make_data:
        sys.exit(f"{path} has results from {saved.hardware}; delete it, or name another file with --results")

    def keep(name: str, results: list[Result]) -> None:
        """A row that failed loses its earlier results too."""
        rows = saved.rows | {name: results}
        saved.rows = {name: rows[name] for name in arguments.order if name in rows}
        saved.versions |= own_versions() | hosts.versions
        saved.save(path)

    with scratch_folder() as scratch:
        options = Options(arguments.quick, data, scratch)
        with closing(Hosts(DEPS / "bench-venv/bin/python", options)) as hosts:
            store_rows = StoreRows(hosts, options)
            groups = (
                DataRows(hosts, options),
                HubRows(hosts, options),
                FeatureRows(hosts, options),
                FileRows(hosts, options),
                store_rows,
            )
            owners = {name: group for group in groups for name in group.NAMES}
            if arguments.make_data:
                with closing(store_rows):
                    for name in filter(owners.__contains__, arguments.rows):
                        owners[name].make_data(name)
                return

            def measure_data(name: str) -> list[Result]:
                with closing(store_rows):  # An idle server would still take time from the next row.
                    return owners[name].measure(name)

            rows: dict[str, Callable[[], list[Result]]] = {
                name: partial(training[name], options) if name in training else partial(measure_data, name)
                for name in arguments.rows
            }
            failed = measure(rows, keep)
    print(report.summary_table([result for name in arguments.rows for result in saved.rows[name]]))
    print(f"Saved in {path}. What the contenders printed is in {hosts.log}", file=sys.stderr)
    if failed:
        sys.exit(f"These rows failed: {', '.join(failed)}")


def main() -> None:
    training: dict[str, Row] = (
        importlib.import_module("steps").ROWS if importlib.util.find_spec("steps") else {}
    )
    arguments = parse_arguments(list(training))
    data = DEPS / "bench-data" / ("quick" if arguments.quick else "full")
    path = arguments.results or data / "results.json"
    if arguments.serve:
        with scratch_folder() as scratch:
            store.serve(Options(arguments.quick, data, scratch))
        return
    if not (arguments.show or arguments.publish):
        data.mkdir(parents=True, exist_ok=True)
        run(arguments, training, data, path)
        return
    if not path.exists():
        sys.exit(f"{path} does not exist; run the suite first")
    saved = report.Saved.load(path)
    if arguments.publish:
        PAGE.write_text(report.with_section(PAGE.read_text(), report.page_section(saved, CHART.name)))
        CHART.write_text(ratios_svg(saved.results))
    else:
        results = [result for name in arguments.rows for result in saved.rows.get(name, [])]
        print(*map(report.details, results), report.summary_table(results), sep="\n")


if __name__ == "__main__":
    main()
