#!/usr/bin/env bash
# Runs an MPI program on the provider, over loopback.
#   mpi_test.sh PROVIDER SOURCE [PREFIX]    with the MPI library in PREFIX, or else Debian's Open MPI
set -uo pipefail

FI_PROVIDER_PATH=$(dirname "$(realpath "$1")")
source=$(realpath "$2")
# shellcheck source=tests/mpi/library.sh
. "$(dirname "$0")/library.sh" "${3:-}"
use_provider
enter_scratch
compile "$source" exercise

job() { timeout 120 "${launch[@]}" -n "$1" ./exercise "${@:2}" >said 2>&1; }
# Only holdfast prints these lines, so a job that used anything else fails.
expect_summaries() {
  [[ $(grep -Ec "^holdfast: .*: messages: $2" said) == "$1" ]] || fail "not $1 summaries with '$2'"
}

works_on_a_clean_link() {
  job 2 || fail "exit $?"
  expect_summaries 2 '[1-9].*faults injected: 0$'
  [[ $(grep -c '^holdfast:' said) == 2 ]] || fail "a healthy job complained"
}

works_through_faults() {
  FI_HOLDFAST_SHM=$1 FI_HOLDFAST_FAULTS='loss=5% corrupt=2% truncate=1% duplicate=2% reorder=5%' job 4 || fail "exit $?"
  expect_summaries 4 '[1-9].* [1-9][0-9]* rejected.*faults injected: [1-9]'
}

works_over_libfabric_datagrams() {
  FI_HOLDFAST_SHM=no FI_HOLDFAST_TRANSPORT=libfabric FI_HOLDFAST_FAULTS='loss=5%' job 2 collectives probes || fail "exit $?"
  expect_summaries 2 '[1-9].*faults injected: [1-9]'
}

delivers_the_last_message() {
  FI_HOLDFAST_FAULTS='loss=40%' job 2 last-word || fail "exit $?"
  expect_summaries 2 '.*faults injected: [1-9]'
}

delivers_a_freed_send_to_a_late_receiver() {
  FI_HOLDFAST_SHM=$1 job 2 freed-send || fail "exit $?"
  expect_summaries 2 ''
}

completes_a_send_to_oneself_once_received() {
  job 2 own-send || fail "exit $?"
  expect_summaries 2 '[1-9]'
}

survives_cancelling_a_send_to_oneself() {
  job 2 cancel-own-send || fail "exit $?"
  expect_summaries 2 ''
}

ends_when_an_injected_send_is_lost() {
  FI_HOLDFAST_FAULTS='loss=100%' FI_HOLDFAST_PEER_TIMEOUT=1s job 2 last-word
  case $? in 0 | 124) fail "it succeeded or hung" ;; esac
  expect_said '^holdfast: .+ at 127.0.0.1:[0-9]+: peer .+ at 127.0.0.1:[0-9]+ has not answered in 1s'
}

names_a_bad_setting() {
  FI_HOLDFAST_FAULTS='loss=5' job 2 last-word && fail "it succeeded"
  expect_said '^holdfast: FI_HOLDFAST_FAULTS: .*percentage'
}

works_on_a_clean_link
works_through_faults yes
works_through_faults no
works_over_libfabric_datagrams
delivers_the_last_message
delivers_a_freed_send_to_a_late_receiver yes
delivers_a_freed_send_to_a_late_receiver no
completes_a_send_to_oneself_once_received
survives_cancelling_a_send_to_oneself
ends_when_an_injected_send_is_lost
names_a_bad_setting
((failures == 0))
