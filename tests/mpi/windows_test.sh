#!/usr/bin/env bash
# Runs MPI's one-sided calls on the provider, over loopback and through faults.
#   windows_test.sh PROVIDER SOURCE [PREFIX]    with the MPI library in PREFIX, or else Debian's Open MPI
set -uo pipefail

FI_PROVIDER_PATH=$(dirname "$(realpath "$1")")
source=$(realpath "$2")
# shellcheck source=tests/mpi/library.sh
. "$(dirname "$0")/library.sh" "${3:-}"
use_provider
export FI_HOLDFAST_FAULTS='loss=5% corrupt=2% duplicate=5% reorder=5%'
enter_scratch
compile "$source" windows

windows_work() {
  timeout 200 "${launch[@]}" -n 3 ./windows >said 2>&1 || fail "exit $?"
  expect_said '^1998 tickets, each once'
  expect_said "^holdfast: .*$1"
}

[[ -n ${3:-} ]] || OMPI_MCA_osc=pt2pt windows_work 'messages: [1-9].*faults injected: [1-9]'
export OMPI_MCA_osc=rdma OMPI_MCA_btl=self,ofi OMPI_MCA_osc_rdma_btls=ofi
FI_HOLDFAST_SHM=yes windows_work 'one-sided: [1-9].*faults injected: [1-9]'
FI_HOLDFAST_SHM=no windows_work 'one-sided: [1-9].*faults injected: [1-9]'
((failures == 0))
