#!/usr/bin/env bash
# Runs `holdfast check` as a user would, with hosts that are all this one, over loopback. Takes the path of the tool.
set -uo pipefail

holdfast=$(readlink -f "$1")
cd "$TEST_TMPDIR" || exit 1
export FI_HOLDFAST_IFACE=lo
unset SLURM_JOB_NODELIST
failures=0

# check STATUS PATTERN ARGUMENT...
check() {
  "$holdfast" check "${@:3}" >said 2>&1
  local status=$?
  ((status == $1)) && grep -aqE -- "$2" said && return
  echo "FAILED: check ${*:3} gave $status"
  cat said
  failures=$((failures + 1))
}

cat >shell <<'SHELL'
#!/bin/sh
printf "Welcome to $1"
# This one hears everything late.
[ "$1" != late ] || { (sleep 4 && cat) | sh -c "$2"; exit; }
[ "$1" != dead ] && exec sh -c "$2"
SHELL
chmod +x shell
printf '# For mpirun\r\nn1 slots=4\r\nn2 slots=4\r\n' >hosts

check 0 '^Checked 1 rail of 2 hosts, on 2 paths' --ssh ./shell --hosts @hosts
check 1 '"suspects":\[\].*"unchecked":\["dead did not start the check."\]' --ssh ./shell --hosts 'n[1-2],late,dead' --json
check 1 'nothing was checked. dead did not start' --ssh ./shell --hosts n1,dead
FI_HOLDFAST_IFACE=absent0 check 1 'n1: .*absent0' --ssh ./shell --hosts n1,n2
check 2 'name the hosts with --hosts'
SLURM_JOB_NODELIST=n1 check 0 '^One host has no links'
check 2 'has no host' --hosts ,
check 2 'has only one host' --ssh ./shell --hosts n1,n1
check 2 'not the name of a host' --ssh ./shell --hosts=n1,-oProxyCommand
((failures == 0))
