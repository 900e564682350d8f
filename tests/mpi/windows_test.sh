#!/usr/bin/env bash
# Runs MPI's one-sided calls on the path that `holdfast run` chooses, over loopback.
#   windows_test.sh TOOL PROVIDER SOURCE [PREFIX]    with the MPI library in PREFIX, or else Debian's Open MPI
set -uo pipefail

tool=$(realpath "$1") provider=$(realpath "$2") source=$(realpath "$3")
# shellcheck source=tests/mpi/library.sh
. "$(dirname "$0")/library.sh" "${4:-}"
enter_scratch
install -D "$tool" bin/holdfast
install -D "$provider" lib/libfabric/libholdfast-fi.so
compile "$source" windows

faults='loss=5% corrupt=2% duplicate=5% reorder=5%'

# job FAULTS RANKS ARGUMENTS...
job() {
  timeout 200 bin/holdfast run ${1:+--faults "$1"} -- "${launch[@]}" -n "$2" ./windows "${@:3}" >said 2>&1 ||
    fail "exit $?"
}
expect_one_sided() { expect_said '^holdfast run: .* and [1-9][0-9]* one-sided operations'; }

# on_hosts SLOTS FAULTS ARGUMENTS...: SLOTS such as 2,1 gives the ranks on each host. A host is a
# daemon of mpirun's, with an empty environment as ssh would give.
on_hosts() {
  local slots hosts='' count=1 ranks=0
  for slots in ${1//,/ }; do hosts+=,127.0.0.$((++count)):$slots ranks=$((ranks + slots)); done
  # shellcheck disable=SC2016  # The script expands them.
  printf '#!/bin/sh\nown=$(mktemp -d %q/XXXXXX)\nshift\nexec env -i PATH=/usr/bin:/bin TMPDIR="$own" sh -c "$*"\n' \
    "$PWD" >remote
  chmod +x remote
  local launch=("${launch[@]}" --mca plm_rsh_agent "$PWD/remote" --host "${hosts#,}" -x HOME)
  FI_HOLDFAST_SHM=no job "$2" "$ranks" "${@:3}"
  expect_one_sided
}

work_within_a_host() {
  job '' 4
  expect_said '^2000 tickets, each once'
}

work_through_faults() {
  FI_HOLDFAST_SHM=$1 job "$faults" 3 --threads
  expect_said '^1998 tickets, each once'
  expect_said '^threads: done'
  expect_said '^holdfast run: injected: [1-9]'
  expect_one_sided
}

work_for_one_rank() {
  job '' 1
  job "$faults" 1 --threads
}

work_under_holdfast_env() {
  (
    eval "$(bin/holdfast env --faults "$faults")"
    FI_HOLDFAST_SUMMARY=yes timeout 200 "${launch[@]}" -n 2 ./windows fences operations blocked-target
  ) >said 2>&1 || fail "exit $?"
  expect_said '^holdfast: .*one-sided: [1-9]'
}

other_paths=(btl='self,tcp' osc=ucx osc_rdma_btls=tcp osc_rdma_priority=0 osc_rdma_network_max_amo=32 btl_ofi_mode=1)

ignore_inherited_paths() {
  local -x "${other_paths[@]/#/OMPI_MCA_}"
  job "$faults" 2 fences operations strides blocked-target
  expect_one_sided
}

ignore_paths_from_a_file() {
  mkdir -p home/.openmpi
  printf '%s\n' "${other_paths[@]}" >home/.openmpi/mca-params.conf
  HOME=$PWD/home on_hosts 1,1 '' operations strides blocked-target
}

work_between_hosts() {
  on_hosts 2,2 ''
  on_hosts 1,1 "$faults" --threads fences requests operations strides blocked-target threads
}

work_on_unequal_hosts() { on_hosts 2,1,1 '' fences locks flavours; }

work_within_a_host
work_through_faults yes
work_through_faults no
work_for_one_rank
work_under_holdfast_env
ignore_inherited_paths
if [[ -z ${4:-} ]]; then
  ignore_paths_from_a_file
  work_between_hosts
  work_on_unequal_hosts
fi
((failures == 0))
