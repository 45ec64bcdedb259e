"""Runs the tutorial's commands and its Python, in their order, with fewer steps."""

import json
import re
import subprocess
import sys

import pytest
import soundfile
from codec_runs import CONFIGS, noisy_tones, write_clips

pytestmark = pytest.mark.trainer

STEPS = 100
PRELUDE = f"""set -e
shardwave() {{
  if [ "$1" != train ]; then "$PROGRAM" "$@"; return; fi
  set -- "$@" train.steps={STEPS} run.checkpoint_every=5 run.log_every=1 run.eval_batches=1
  # In the background, $! has to be the program itself.
  if [ "$BASHPID" != $$ ]; then exec "$PROGRAM" "$@"; fi
  "$PROGRAM" "$@"
}}
"""


def test_the_tutorial_runs_from_a_folder_to_a_sound(shardwave, tmp_path):
    speech = write_clips(
        tmp_path / "speech", [noisy_tones(seed, 8000 + 100 * seed)[:, :1] for seed in range(60)]
    )
    (speech / "00.wav").rename(speech / "hello-world.wav")
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (CONFIGS.parent / "docs/tutorial.md").read_text(), re.DOTALL
    )
    steps = [
        code if kind == "sh" else f"{sys.executable} >rows.txt <<'END'\n{code}END\n" for kind, code in blocks
    ]
    script = f"PROGRAM={shardwave.path}\n{PRELUDE}{''.join(steps)}"
    result = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr

    alone, together = (re.findall(r"\d+", line) for line in (tmp_path / "rows.txt").read_text().splitlines())
    assert len(alone) == 4
    assert together == alone
    assert re.search(rf"resuming from step \d+ of {STEPS}, on 1 rank", result.stdout + result.stderr)
    lines = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert [line["step"] for line in lines if "loss" in line] == list(range(1, STEPS + 1))
    assert soundfile.info(tmp_path / "heard.wav").frames == 8000
    assert "<audio" in (tmp_path / "run.html").read_text()
    assert "step 120 (epoch" in result.stdout
