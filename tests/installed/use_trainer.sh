# shellcheck shell=bash
# Usage: use_trainer.sh WHEELS ENVIRONMENT. Prepares speech, trains a codec on two ranks and uses it, with the wheels
# that pip has put into the folder WHEELS.
set -euo pipefail
export PYTHONPATH=$PWD/$1 PATH=$PWD/$1/bin:$PWD/$2/bin:$PATH
out=trainer-job

shardwave prepare speech "$out/data" --sample-rate 8000 --channels 1 --val-fraction 0.05
# shellcheck disable=SC2016
shardwave train codec-tiny "data.source=$out/data" "run.dir=$out/run" train.steps=40 run.eval_batches=2 --nproc 2 \
  'run.on_finish=echo "[${LD_LIBRARY_PATH:-}]" >"$SHARDWAVE_RUN_DIR/search-path"'
grep -Fx '[]' "$out/run/search-path"
python - "$out/run/metrics.jsonl" <<'PYTHON'
import json, sys
first, *_, last = [line["val/mel_loss"] for line in map(json.loads, open(sys.argv[1])) if "val/mel_loss" in line]
assert last < first, (first, last)
PYTHON
shardwave sample "$out/run" --input speech/beep.wav -o "$out/heard.wav"
shardwave verify "$out/heard.wav" --deep
shardwave encode songs "$out/latents" --codec "$out/run"
# This reads HDF5, whose library only the other wheel has.
shardwave train waveform-diffusion data.source=traces.h5 "run.dir=$out/traces" model.length=100 model.depth=1 \
  data.global_batch_size=2 train.steps=1 run.eval_batches=0 run.samples=0
