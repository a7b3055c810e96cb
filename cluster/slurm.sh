#!/usr/bin/env bash
# Runs a sweep under SLURM, and requeues itself at the time limit until the sweep is done. See docs/clusters.md.
#
#   afaray data --spec SPEC                      # on a login node: compute nodes may be offline
#   sbatch [--nodes 4] cluster/slurm.sh SPEC [--out DIR] ...
#
#SBATCH --job-name=afaray
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
spec=${1:?Usage: sbatch cluster/slurm.sh SPEC [--out DIR]}
shift

# Missing data then fails at once, with what to fetch.
export AFARAY_OFFLINE=1
where=(--cpus "$SLURM_CPUS_PER_TASK")

if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
    # This script runs on the first node. The token keeps the machines' other users out of the cluster.
    address=$(hostname):$((20000 + SLURM_JOB_ID % 10000))
    RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
    export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/tmp/afaray-$SLURM_JOB_ID
    step=(srun --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")
    node=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --min-worker-port=0 --max-worker-port=0)
    # Ray would take the whole machine's memory for the job's. The object store gets Ray's usual share.
    bytes=$((${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_PER_TASK))} * 1024 * 1024))
    if [ "$bytes" -gt 0 ]; then
        node+=(--object-store-memory=$((bytes * 3 / 10)) --memory=$((bytes * 7 / 10)))
    fi
    "${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
        "${node[@]}" --head --port="${address#*:}" --include-dashboard=false &
    timeout 300 bash -c "until ray status --address=$address >/dev/null 2>&1; do sleep 5; done"
    # These may join after the sweep has begun.
    others=$((SLURM_JOB_NUM_NODES - 1))
    "${step[@]}" --nodes=$others --ntasks=$others --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 \
        "${node[@]}" --address="$address" &
    where=(--address "$address")
fi

afaray run "$spec" "${where[@]}" "$@" &
sweep=$!

requeue() {
    kill -TERM "$sweep"
    wait "$sweep" || true
    scontrol requeue "$SLURM_JOB_ID"
    exit
}
trap requeue USR1
# On scancel or preemption, let the sweep write its last cells. SLURM requeues a preempted job by itself.
trap 'kill -TERM "$sweep"; wait "$sweep"' TERM
wait "$sweep"
