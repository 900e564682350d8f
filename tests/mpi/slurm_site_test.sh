#!/usr/bin/env bash
# Runs the scripts of docs/site.md under real Slurm, on three testbed hosts. Needs root.
#   slurm_site_test.sh TOOL PROVIDER
set -uo pipefail

# When it ends, the kernel removes the hosts and every daemon.
(($$ == 1)) || exec unshare --net --ipc --pid --fork --kill-child --mount-proc "$0" "$@"
mount -t tmpfs tmpfs /run || exit 1

tree=$(realpath "$(dirname "$0")/../..") tool=$(realpath "$1") provider=$(realpath "$2")
# shellcheck source=tests/mpi/library.sh
. "$tree/tests/mpi/library.sh" ''
unset FI_HOLDFAST_IFACE
enter_scratch
chmod 755 .
install -D "$tool" bin/holdfast
install -D "$provider" lib/libfabric/libholdfast-fi.so
compile "$tree/bench/traffic.cc" traffic
mkdir site shared exporter
for name in before task after metrics; do
  {
    echo "#!/bin/sh"
    echo "export SLURM_CONF=$PWD/slurm/slurm.conf FI_HOLDFAST_IFACE=rail0"
    sed -n "/^# $name\$/,/^\`\`\`/p" "$tree/docs/site.md" |
      sed "\$d; s|/opt/holdfast|$PWD|; s|/shared/holdfast|$PWD/shared|; s|/var/lib/node_exporter|$PWD/exporter|"
  } >"site/$name"
done
# shellcheck disable=SC2016  # The script expands them.
printf '#!/bin/sh\nexec %s "${3#host}" sh -c "$4"\n' "$PWD/slurm/node" >bin/ssh
chmod +x site/* bin/ssh
"$tree/bench/testbed" up 3 || exit 1
SLURM_EXTRA="PrologSlurmctld=$PWD/site/before
TaskProlog=$PWD/site/task
EpilogSlurmctld=$PWD/site/after" "$tree/bench/slurm" slurm 3 >/dev/null || exit 1

on_login_node() { timeout 120 slurm/on "$@"; }
submit() {
  printf '#!/bin/bash\n%s\n' "$1" >script
  FI_HOLDFAST_IFACE=rail0 on_login_node sbatch --parsable --nodes 3 --output said "${@:2}" script
}
lose_towards() {
  printf 'table netdev bad {\nchain out {\ntype filter hook egress device "rail0-h%s" priority 0\n%s\n}\n}\n' \
    "$1" 'meta l4proto udp numgen random mod 100 < 3 drop' | ip netns exec tb-switch nft -f -
}
await_drained() {
  local limit=$((SECONDS + 60))
  until on_login_node sinfo --noheader --list-reasons --format '%N %E' >said && grep -q . said || ((SECONDS > limit)); do sleep 0.2; done
  expect_said "$1"
}
module=$(bin/holdfast env)

a_job_checks_its_allocation_and_its_steps_are_reported_together() {
  local job
  job=$(submit "bin/holdfast check && eval ${module@Q} && srun ./traffic incast 0.1 && srun ./traffic incast 0.1 && site/metrics" --wait) || fail "exit $?"
  expect_said '^Checked 1 rail of 3 hosts'
  bin/holdfast report "shared/$job" >said 2>&1
  expect_said "^Job $job: 2 steps with 12 endpoints on 3 hosts"
  cp "exporter/holdfast-$job.prom" said
  expect_said "^holdfast_job_stuck.job_id=.$job.. 0"
}

a_link_that_fails_in_a_job_is_drained() {
  local job
  job=$(submit "$(declare -f lose_towards); lose_towards 1 && eval ${module@Q} && srun ./traffic all-to-all 1" --wait) || fail "exit $?"
  await_drained "^host1 holdfast: bad link in job $job\$"
}

a_bad_link_is_drained_before_a_job_begins() {
  on_login_node scontrol update NodeName=host1 State=RESUME
  submit 'touch ran' >/dev/null
  await_drained '^host1 holdfast check: bad link$'
  [[ ! -e ran ]] || fail "the job ran"
}

a_job_checks_its_allocation_and_its_steps_are_reported_together
a_link_that_fails_in_a_job_is_drained
a_bad_link_is_drained_before_a_job_begins
((failures == 0))
