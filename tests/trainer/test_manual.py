"""The manual has every key of the configs, and no other."""

import re

import pytest
from codec_runs import CONFIGS
from every_recipe import RECIPES

pytestmark = pytest.mark.trainer

DOCS = CONFIGS.parent / "docs"
COMMON_PAGES = ["training", "checkpoints", "monitoring"]


def keys_in_tables(manual):
    tables = re.findall(r"^\| Key \|.*\n((?:\|.*\n)+)", manual, re.MULTILINE)
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return {key for cell in cells for key in re.findall(r"`([a-z]+\.[a-z_0-9]+)`", cell)}


@pytest.mark.parametrize("name", RECIPES)
def test_the_keys_of_a_recipe_are_those_of_its_pages(shardwave, tmp_path, name):
    arguments = ["train", *RECIPES[name](tmp_path, shardwave), f"run.dir={tmp_path / 'run'}"]
    config = shardwave.json(*arguments, "--dry-run")["config"]
    pages = [*COMMON_PAGES, f"recipes/{config['recipe']}"]
    manual = "".join((DOCS / f"{page}.md").read_text() for page in pages)
    sections = {part: section for part, section in config.items() if isinstance(section, dict)}
    values = {f"{part}.{key}": value for part, section in sections.items() for key, value in section.items()}
    options = re.findall(
        r"^\| `(\w+)`", (DOCS / "options.md").read_text().split("## `prepare`")[0], re.MULTILINE
    )
    for key, value in values.items():
        assert (
            key.removeprefix("data.") in options
            or f"`{key}`" in manual
            or (isinstance(value, dict) and f"`{key}." in manual)
        ), key

    assert "train.steps" in keys_in_tables(manual)
    # Some keys exist only when another has a certain value. An unknown key is the first fault to be named.
    enabling = ["model.text=stored", "model.objective=meanflow"] if config["recipe"] == "flow" else []
    others = [*arguments, *enabling, *(f"{key}=" for key in keys_in_tables(manual) - values.keys())]
    assert "unknown key" not in shardwave(*others, "--dry-run", check=False).stderr
    assert "unknown key 'data.nothing'" in shardwave.error(*others, "data.nothing=", status=2)
