# shellcheck shell=bash
# Usage: use_prefix.sh PREFIX. Prepares, trains on two ranks, samples, and builds a program on the libraries.
set -euo pipefail
prefix=$(realpath "$1") out=$1-job
PATH=$prefix/bin:$PATH

shardwave verify traces.h5 --deep
shardwave prepare songs "$out/data" --sample-rate 8000 --val-fraction 0.3
shardwave train "$prefix/share/shardwave/configs/codec-tiny.yaml" "data.source=$out/data" "data.cache_dir=$out/cache" \
  "run.dir=$out/run" train.steps=4 run.eval_batches=1 --nproc 2
shardwave sample "$out/run" --input songs/00.wav -o "$out/heard.wav"
shardwave verify "$out/heard.wav" --deep
if ldd "$prefix"/bin/*.so | grep 'not found'; then exit 1; fi

cmake -S "$prefix/share/doc/shardwave/examples/embed_loader" -B "$out/embed" "-DCMAKE_PREFIX_PATH=$prefix" >/dev/null
cmake --build "$out/embed" >/dev/null
"$out/embed/embed_loader" "$out/data" "$out/state.json" 2
"$out/embed/embed_loader" "$out/data" "$out/state.json" 1 | grep '^step 2:'
