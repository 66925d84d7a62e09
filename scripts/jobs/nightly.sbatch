#!/usr/bin/env bash
# The nightly job under Slurm. Submit it from a checkout that every node can read:
#
#   sbatch [--nodes=4] scripts/jobs/nightly.sbatch 'cudnn=[wheel,latest]' results=/data/cudnn-sweep
#
#SBATCH --job-name=cudnn-sweep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=06:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"

if [ "$SLURM_JOB_NUM_NODES" -eq 1 ]; then
  exec scripts/nightly "$@"
fi

venv=$(scripts/setup)
ray=$venv/bin/ray
head=$SLURMD_NODENAME
port=$((20000 + SLURM_JOB_ID % 10000))

# The token travels in the environment, where other users cannot read it.
RAY_AUTH_TOKEN=$("$venv/bin/python" -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
# A head asks the cloud's metadata service about itself unless its home holds this file.
mkdir -p "$venv/ray-home"
echo '{}' >"$venv/ray-home/ray_bootstrap_config.yaml"

# Slurm ends these steps with the job. Workers take their home from SWEEP_HOME.
start=("$ray" start --block --min-worker-port=0 --max-worker-port=0)
srun --overlap --nodes=1 --ntasks=1 --nodelist="$head" env SWEEP_HOME="$HOME" HOME="$venv/ray-home" \
  "${start[@]}" --head --port="$port" --include-dashboard=false &
head_step=$!
until "$ray" health-check --address="$head:$port" >/dev/null 2>&1; do
  kill -0 "$head_step" 2>/dev/null || { echo "error: Ray's head did not start on $head" >&2; exit 4; }
  sleep 2
done
others=$((SLURM_JOB_NUM_NODES - 1))
srun --overlap --nodes="$others" --ntasks="$others" --exclude="$head" --kill-on-bad-exit=0 --no-kill --wait=0 \
  "${start[@]}" --address="$head:$port" &

exec scripts/nightly "ray.address=$head:$port" "$@"
