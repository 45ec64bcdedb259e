"""The comparison with PyTorch that a GPU host runs, and the table that is made of its results."""

import json
import time

import pytest
from gpu import publish


def result(part, ours, eager, **changes):
    def figures(step_s):
        return {"step_s": step_s, "peak_bytes": 2e10 * step_s}

    host = {"gpus": ["Made-up GPU"], "cpus": "2 cores", "torch": "2.11.0"}
    head = {"format": "shardwave-gpu-check", "version": 1, "part": part, "simulated": False, "host": host}
    timed = {"shardwave": figures(ours), "eager": figures(eager), "agreement": {}, "compiled": figures(0.3)}
    return head | timed | {"passed": True, "size": "4 crops", "precision": "float16", "target": 1.3} | changes


def published(folder, *results):
    page = folder / "page.md"
    page.write_text(f"before\n{publish.BEGIN}old\n{publish.END}after\n")
    for own in results:
        (folder / f"{own['part']}.json").write_text(json.dumps(own))
    publish.publish(sorted(folder.glob("*.json")), page)
    return page.read_text().splitlines()


def test_results_become_a_table_in_place_of_the_old_one(tmp_path):
    late = result("flow", 0.1, 0.12, passed=False, compiled={"error": "the part's time ran out"})
    lines = published(tmp_path, result("codec", 0.1, 0.2), late)
    assert (lines[0], lines[-1], "old" in lines) == ("before", "after", False)
    assert [line.replace(" | 4 crops | float16", "") for line in lines[-4:-2]] == [
        "| `codec` | 100.0 ms, 2.0 GB | 200.0 ms, 4.0 GB | 300.0 ms, 6.0 GB | 2.00x | 1.3x, met |",
        "| `flow` | 100.0 ms, 2.0 GB | 120.0 ms, 2.4 GB | did not finish | 1.20x | 1.3x, missed |",
    ]
    assert publish.BEGIN in publish.PAGE.read_text()


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"simulated": True}, "rehearsal"),
        ({"passed": False, "agreement": {"error": ""}}, "failed"),
        ({"version": 2}, "version 2"),
    ],
)
def test_figures_that_mean_nothing_are_not_published(tmp_path, changes, finding):
    with pytest.raises(SystemExit, match=finding):
        published(tmp_path, result("codec", 0.1, 0.2, **changes))


@pytest.mark.trainer
@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["codec", "latent-diffusion", "flow", "nar", "waveform-diffusion"])
def test_each_peer_computes_what_the_trainer_does(tmp_path, monkeypatch, recipe):
    from gpu import compare

    monkeypatch.setenv("PYTHONPATH", str(publish.PAGE.parents[1] / "scripts" / "bench"))
    comparison = compare.Comparison(
        recipe, tmp_path, compare.Deadline(time.monotonic() + 600), is_simulated=True
    )
    comparison.ours()
    comparison.peer("eager")
    assert {"loss", "model/grad_norm"} <= comparison.agreement().keys()
