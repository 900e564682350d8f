#!/usr/bin/env bash
# Runs MPI jobs under `holdfast run` and real Slurm, on two testbed hosts. Needs root.
#   slurm_test.sh TOOL PROVIDER [MPICH_PREFIX]    PMI-2 is tried only with an MPICH
set -uo pipefail

# When it ends, the kernel removes the hosts and every daemon.
(($$ == 1)) || exec unshare --net --ipc --pid --fork --kill-child --mount-proc "$0" "$@"
mount -t tmpfs tmpfs /run || exit 1

tree=$(realpath "$(dirname "$0")/../..") tool=$(realpath "$1") provider=$(realpath "$2") mpich=${3:-}
# shellcheck source=tests/mpi/library.sh
. "$tree/tests/mpi/library.sh" ''
unset FI_HOLDFAST_IFACE
enter_scratch
chmod 755 .
install -D "$tool" bin/holdfast
install -D "$provider" lib/libfabric/libholdfast-fi.so
compile "$tree/tests/mpi/exercise.cc" exercise
"$tree/bench/testbed" up 2 1 offload && "$tree/bench/slurm" slurm 2 >/dev/null || exit 1

run=("$PWD/bin/holdfast" run --faults 'loss=2% corrupt=1%')
step=(--nodes 2 --ntasks 2 "$PWD/exercise" collectives)
on_login_node() { timeout 120 slurm/on "$@"; }
# Takes sbatch's flags, and reads the script's commands.
batch() {
  { echo '#!/bin/bash' && cat; } >script
  on_login_node sbatch --quiet --wait --nodes 2 --output said "$@" script
}
expect_protected() {
  expect_said "^holdfast run: $1 endpoints on 2 hosts sent [1-9]"
  expect_said '^holdfast run: injected: [1-9]'
}

srun_with_pmix() {
  on_login_node "${run[@]}" -- srun --mpi=pmix "${step[@]}" >said 2>&1 || fail "exit $?"
  expect_protected 4
}

srun_with_pmi2() {
  LD_RUN_PATH=$mpich/lib mpicxx=$mpich/bin/mpicxx compile "$tree/tests/mpi/exercise.cc" with_mpich
  on_login_node "${run[@]}" -- srun --mpi=pmi2 --nodes 2 --ntasks 2 ./with_mpich collectives >said 2>&1 || fail "exit $?"
  expect_protected 2
}

settings_outlast_export_none() {
  batch --export=NONE <<<"${run[*]@Q} -- srun ${step[*]@Q}" || fail "exit $?"
  expect_protected 4
  on_login_node "${run[@]}" -- srun --export=NONE "${step[@]}" >said 2>&1 || fail "exit $?"
  expect_protected 4
}

steps_may_follow_each_other_or_overlap() {
  echo "srun ${step[*]@Q} && { srun --overlap ${step[*]@Q} & srun --overlap ${step[*]@Q} && wait \$!; }" >steps
  batch <<<"${run[*]@Q} -- bash steps" || fail "exit $?"
  expect_protected 12
}

scancel_ends_the_job_and_leaves_its_statistics() {
  local limit=$((SECONDS + 60)) job
  batch --job-name doomed <<<"${run[0]@Q} run --stats-dir kept --faults 'pause=10m rank=1 message=1' -- srun ${step[*]@Q}" &
  job=$!
  until grep -qs pausing said || ((SECONDS > limit)); do sleep 0.1; done
  on_login_node scancel --name doomed
  wait $job
  case $? in 0 | 124) fail "it succeeded or hung" ;; esac
  ! { pgrep -x exercise || pgrep -x holdfast; } || fail "a process is left"
  bin/holdfast report kept >said 2>&1
  expect_said 'endpoints on 2 hosts'
}

srun_with_pmix
[[ -z $mpich ]] || srun_with_pmi2
settings_outlast_export_none
steps_may_follow_each_other_or_overlap
scancel_ends_the_job_and_leaves_its_statistics
((failures == 0))
