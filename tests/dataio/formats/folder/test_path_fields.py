"""Fields from the parts of paths."""

import json
import random
import re

import pytest
from labelled_folders import fill, metas_of


@pytest.mark.parametrize(
    ("pattern", "fields"),
    [
        ("{speaker}/{video}/*", {"speaker": "007", "video": "v"}),
        ("{top}/**/{name}", {"top": "wav", "name": "a_b_c"}),
        ("{first}_{rest}.wav", {"first": "a", "rest": "b_c"}),
        ("*_{middle}_*", {"middle": "b"}),
        ("{folder}/*/*", {"folder": "007"}),
    ],
)
def test_a_pattern_takes_a_path_apart(shardwave, tmp_path, pattern, fields):
    fill(tmp_path, {"wav/007/v/a_b_c.wav": None})
    (metas,) = metas_of(shardwave, tmp_path, "--path-fields", pattern)
    assert metas == {"path": "wav/007/v/a_b_c.wav", "folder": "v"} | fields


@pytest.mark.parametrize("seed", range(3))
def test_the_paths_of_a_manifest_match_as_with_a_regular_expression(shardwave, tmp_path, seed):
    rng = random.Random(seed)
    paths = ["x/a-b_c"] + [
        "/".join("".join(rng.choices("ab-_", k=size)) for size in (3, 7)) for _ in range(60)
    ]
    fill(tmp_path, {"rows.jsonl": "".join(json.dumps({"path": path, "text": "a"}) + "\n" for path in paths)})
    matches = [re.fullmatch(r"(?P<x>.+)/(?P<y>.+?)-(?P<z>.+?)_.*", path) for path in paths]
    option = ("--path-fields", "{x}/{y}-{z}_*")
    result = shardwave("inspect", tmp_path / "rows.jsonl", *option)
    assert f"does not match {matches.count(None)} of 61 paths" in result.stderr
    for row in rng.sample([row for row, match in enumerate(matches) if match], 4):
        shown = shardwave.json("show", tmp_path / "rows.jsonl", "--row", row, *option, "--column=text")
        assert shown["metas"] == {"path": paths[row], "text": "a"} | matches[row].groupdict()


def test_files_may_be_named_after_such_a_field(shardwave, tmp_path):
    fill(tmp_path, {"ann/x/1.wav": None, "about/ann.txt": "Ann", "about/x.txt": "X"})
    for pattern, text in [("{who}/*/*", "Ann"), ("{who}/*", "X")]:
        options = ["--path-fields", pattern, "--files", "about=about/{who}.txt", "--column=about"]
        assert f'"{text}"' in shardwave("show", tmp_path, "--row=0", *options, "--json").stdout


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("*/*", "names no field"),
        ("{a}{b}", "nothing between"),
        ("{a/b}", "{ without a }"),
        ("{a}/{a}", "'a' twice"),
        ("{a}/{b}/{c}", "does not match 1 of 1 paths, such as 'x/a.wav'"),
    ],
)
def test_a_wrong_pattern_is_refused(shardwave, tmp_path, pattern, cause):
    fill(tmp_path, {"x/a.wav": None})
    assert cause in shardwave.error("inspect", tmp_path, "--path-fields", pattern, status=2)
