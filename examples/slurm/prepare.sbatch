#!/usr/bin/env bash
# Usage: sbatch [OPTION...] prepare.sbatch SRC OUT [OPTION OF shardwave prepare...]
# Each task of the array writes its own shards, at any time, and the last to finish completes the dataset.
# If tasks fail, submit the same again: finished shards are kept.
#SBATCH --job-name=prepare
#SBATCH --array=0-63
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --time=02:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

exec shardwave prepare "$@"
