#!/usr/bin/env bash
# Usage: [RANKS_PER_NODE=N] sbatch [OPTION...] train.sbatch CONFIG [key=value...]
# Trains on whole nodes. Before its time is up it saves and goes back into the queue, from where it resumes on
# however many nodes it then gets. Options given to sbatch replace those below.
#SBATCH --job-name=train
# With --ntasks-per-node here, SLURM would give only the fewest nodes of the range.
#SBATCH --nodes=1-4
#SBATCH --exclusive
#SBATCH --time=04:00:00
# This has to leave time for a step, an evaluation and a checkpoint. It goes to the ranks, not to this script.
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

ranks_per_node=${RANKS_PER_NODE:-2}
# The list looks like "72(x2),36".
fewest_cpus=$(tr , '\n' <<<"$SLURM_JOB_CPUS_PER_NODE" | cut -d '(' -f 1 | sort -n | head -n 1)
# Rank 0 ends well after the others, and without --wait=0 a site's WaitTime would kill it.
srun --ntasks=$((SLURM_JOB_NUM_NODES * ranks_per_node)) --ntasks-per-node="$ranks_per_node" \
  --cpus-per-task=$((fewest_cpus / ranks_per_node)) --wait=0 --kill-on-bad-exit=1 shardwave train "$@"
status=$?

saved_and_stopped=$((128 + $(kill -l USR1)))
if ((status == saved_and_stopped)); then exec scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
