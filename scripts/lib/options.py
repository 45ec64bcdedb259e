"""Usage: PYTHONPATH=build/python python scripts/lib/options.py [FOLDER]

Writes docs/options.md and the Python package's types of keywords from the tables of options, below FOLDER
or in this checkout.
"""

import json
import sys
from pathlib import Path
from typing import Any

from shardwave import _core

Table = dict[str, dict[str, Any]]

PAGE = """\
# Options

<!-- scripts/lib/options.py writes this page from the tables in the source. -->

An option has one name everywhere. `time_unit` is `--time-unit` on the command line, `time_unit=` in Python
and `data.time_unit` in a [trainer's config](training.md#data). On the command line, a list is written `A,B`,
and `--where`, `--files` and `--dtypes` are given once for each item.
"""
SECTIONS = {
    "open": "Opening a source\n\nEvery command that takes a [source](datasets.md) has these.",
    "loader": """The loader

[The loader](loader.md) and [order and resuming](order.md) explain them. Those marked with * cannot change on
a resume. The global batch cannot either, and the filters, classes and transforms can only
[deliberately](order.md#deliberate-changes). Those marked with † are for training: the trainer leaves them
out of validation, and `evaluate` refuses them without `augment_evaluation`.""",
    "prepare": "`prepare`\n\n[Preparing a dataset](prepare.md) explains them.",
    "stage": "`stage`\n\n[Staging](stage.md) explains them.",
}
TRANSFORMS = """
## Transforms

[Transforms](transforms.md) explains them. A state records all their settings. The defaults of `mel` are those
of its preset `kaldi`.
"""
MODULE = '''\
"""The keywords' types. scripts/lib/options.py writes this file from the tables of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._arguments import Names, Path
'''


def manual_row(name: str, row: dict[str, Any]) -> str:
    default = row["default"]
    shown = "" if default in (None, [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
    choices = ", ".join(f"`{choice}`" for choice in row["choices"]) if row["form"] == "one" else ""
    mark = " *†" if row["is_for_training"] else " *" if row["is_recorded"] else ""
    return f"| `{name}`{mark} | {shown} | {row['help']}{': ' if choices else ''}{choices} |\n"


def manual(tables: dict[str, Table]) -> str:
    text = PAGE
    for table, heading in SECTIONS.items():
        text += f"\n## {heading}\n\n| Option | Default | Meaning |\n|---|---|---|\n"
        text += "".join(manual_row(name, row) for name, row in tables[table].items())
    text += TRANSFORMS
    for transform, rows in _core.transform_options().items():
        text += f"\n### `{transform}`\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        plain = {"form": "one", "is_for_training": False, "is_recorded": False}
        text += "".join(manual_row(name, row | plain) for name, row in rows.items())
    return text


def annotation(row: dict[str, Any]) -> str:
    one = f"Literal{json.dumps(row['choices'])}" if row["choices"] else str(row["type"])
    if "lanes" in row["choices"]:
        one += " | bool"  # As a DataLoader takes it.
    forms = {
        "one": one,
        "list": "Names" if one == "str" else f"Sequence[{one}]",
        "pair": f"tuple[{one}, {one}]",
        # Types may also be numpy's or PyTorch's, and patterns may be paths.
        "map": f"Mapping[str, {'Any' if row['choices'] else 'Path'}]",
    }
    return f"{forms[row['form']]} | None"


def module(tables: dict[str, Table]) -> str:
    opening = {name: row for name, row in tables["open"].items() if name != "split"}
    classes = {"OpenOptions(TypedDict": opening}
    for table in ("loader", "prepare", "stage"):
        own = {name: row for name, row in tables[table].items() if name not in opening}
        classes[f"{table.title()}Options(OpenOptions"] = own
    text = MODULE
    for head, rows in classes.items():
        text += f"\n\nclass {head}, total=False):\n"
        text += "".join(f"    {name}: {annotation(row)}\n" for name, row in rows.items())
    return text


def main(root: Path) -> None:
    tables = _core.option_tables()
    for name, text in (("docs/options.md", manual(tables)), ("python/shardwave/_options.py", module(tables))):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2])
