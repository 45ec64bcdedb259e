"""Saved results, and the text that is made from them."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .results import Figures, Result

FORMAT = {"format": "shardwave-bench", "version": 1}
BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"


@dataclass
class Saved:
    hardware: str
    versions: dict[str, str] = field(default_factory=dict)
    rows: dict[str, list[Result]] = field(default_factory=dict)
    """By the row's name on the command line."""

    @classmethod
    def load(cls, path: Path) -> "Saved":
        saved = json.loads(path.read_text())
        if any(saved.get(name) != value for name, value in FORMAT.items()):
            raise ValueError(f"{path} holds no results of this version of the suite; delete it")
        rows = {name: [Result.from_json(each) for each in results] for name, results in saved["rows"].items()}
        return cls(saved["hardware"], saved["versions"], rows)

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(FORMAT | asdict(self), indent=1) + "\n")
        partial.replace(path)

    @property
    def results(self) -> list[Result]:
        return [result for results in self.rows.values() for result in results]


def number(value: float) -> str:
    """To three digits."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, decimals):,.{max(0, decimals)}f}"


def cpu_time(figures: Figures | None) -> str:
    seconds = figures.median_cpu_s if figures else None
    if seconds is None:
        return ""
    return f"{number(seconds * 1e6)} µs" if seconds < 0.01 else f"{number(seconds * 1e3)} ms"


def target_text(result: Result) -> str:
    target = result.target
    needed = [f"{target.ratio:g}x"] if target.ratio else []
    needed += [] if target.at_most is None else [f"at most {target.at_most:g} {result.unit}"]
    needed += [f"{target.at_least:,g} {result.unit}"] if target.at_least else []
    choices = [
        " and ".join(needed),
        f"{target.share_of_limit:.0%} of the limit" if target.share_of_limit else "",
    ]
    return ", or ".join(filter(None, choices)) + {None: "", True: ": met", False: ": **missed**"}[result.met]


def markdown_table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)) + "\n"


def summary_table(results: list[Result]) -> str:
    lines = []
    for result in results:
        rival, ratio, share = result.rival, result.ratio, result.share_of_limit
        lines.append(
            [
                f"{result.work} ({result.unit})",
                number(result.ours.median),
                f"{number(rival.median)} ({rival.name})" if rival else "",
                f"{number(ratio)}x" if ratio else "",
                target_text(result),
                ", ".join(filter(None, (cpu_time(result.ours), cpu_time(rival)))),
                f"{share:.0%} of {result.limit.name}" if result.limit and share else "",
            ]
        )
    header = [
        "Work",
        "shardwave",
        "Fastest peer",
        "Ratio",
        "Target",
        "CPU time a sample: ours, peer's",
        "Limit",
    ]
    return markdown_table(header, lines)


def details(result: Result) -> str:
    """Every contender of a row, for the terminal."""
    lines = [f"{result.work} ({result.unit})"]
    for figures in (result.ours, *result.ranked_peers, *([result.limit] if result.limit else [])):
        ratio = (
            ""
            if figures is result.ours or not result.ours.median
            else f"{number(result.advantage(result.ours.median, figures.median))}x"
        )
        name = f"limit: {figures.name}" if figures is result.limit else figures.name
        spread = (
            f"{number(min(figures.values))} to {number(max(figures.values))}"
            if figures.values[1:]
            else "once"
        )
        cells = (
            f"{number(figures.median):>9}{ratio:>9}{cpu_time(figures):>11}  {spread:<20}{figures.settings}"
        )
        lines.append(f"  {name:<44}{cells}".rstrip())
    lines += [f"  {name}: {why}" for name, why in result.absent.items()]
    lines += [f"  Check: {result.check}"] if result.check else []
    return "\n".join(lines) + "\n"


def peers_table(results: list[Result]) -> str:
    """Of the rows that have more peers than the summary shows. Rows of one race share a line."""
    keys: dict[str, str] = {}
    for result in results:
        if len(result.peers) > 1:
            peers = (
                f"{peer.name} {number(peer.median)}" + (f" ({peer.settings})" if peer.settings else "")
                for peer in result.ranked_peers
            )
            keys.setdefault(", ".join(peers), result.key)
    return markdown_table(["Row", "Peers, best first"], [[f"`{key}`", peers] for peers, key in keys.items()])


def absences(results: list[Result]) -> str:
    keys: dict[tuple[str, str], list[str]] = {}
    for result in results:
        for name, why in result.absent.items():
            own = keys.setdefault((name, why), [])
            if result.key.removesuffix("-cold") not in own:
                own.append(result.key)
    lines = [[name, why, ", ".join(f"`{key}`" for key in own)] for (name, why), own in sorted(keys.items())]
    return markdown_table(["Peer", "Why it has no figure", "Rows"], lines) if lines else ""


def page_section(saved: Saved, chart: str) -> str:
    warm = [result for result in saved.results if not result.key.endswith("-cold")]
    cold = [result for result in saved.results if result.key.endswith("-cold")]
    store = [result for result in warm if result.key.startswith("store-")]
    files = [result for result in warm if result.key.startswith("files-")]
    local = [result for result in warm if result not in store + files]
    versions = ", ".join(f"{name} {version}" for name, version in saved.versions.items())
    parts = [
        f"On {saved.hardware}.\n",
        f"![How many times better than the fastest peer]({chart})\n",
        summary_table(local),
    ]
    for heading, results in (
        ("From an object store", store),
        ("From a shared file system", files),
        ("With a cold page cache", cold),
    ):
        parts += [f"### {heading}\n", summary_table(results)] if results else []
    parts += ["### Every peer\n", peers_table(warm), absences(saved.results), f"Versions: {versions}.\n"]
    return "\n".join(filter(None, parts))


def with_section(page: str, section: str) -> str:
    """The page, with other text between its two marks."""
    text, count = re.subn(f"{BEGIN}.*{END}", lambda _: f"{BEGIN}\n{section}{END}", page, flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"the page lacks the lines {BEGIN} and {END}")
    return text
