#!/usr/bin/env bash
# sweep.sbatch OPSWEEP NIGHT SHARDS [ARGUMENT OF `opsweep run`...]
# One task of the array that `submit` queues. Any `module load` goes here and in gate.sbatch.
#SBATCH --job-name=opsweep-sweep
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
opsweep=$1 night=$2 shards=$3
shift 3

echo "shard $SLURM_ARRAY_TASK_ID of $shards on $SLURMD_NODENAME, restart ${SLURM_RESTART_COUNT:-0}"
# With exec, Slurm waits for the sweep itself to save its place after SIGTERM, and not for a shell.
exec "$opsweep" run --shard "$SLURM_ARRAY_TASK_ID/$shards" --resume \
  --out "$night/shards/$SLURM_ARRAY_TASK_ID" "$@"
