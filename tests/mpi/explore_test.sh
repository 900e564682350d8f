#!/usr/bin/env bash
# Finds, records and replays the bugs of MPI programs, and injects faults in their own terms.
#   explore_test.sh TOOL PROVIDER SOURCE [PREFIX]    with the MPI library in PREFIX, or else Debian's Open MPI
set -uo pipefail

source=$(realpath "$3")
# shellcheck source=tests/mpi/library.sh
. "$(dirname "$0")/library.sh" "${4:-}"
enter_prefix "$1" "$2"
compile "$source" races
export OMPI_MCA_odls_base_sigkill_timeout=0 # Or each failure takes two seconds more.

# job PROGRAM COMMAND FLAG...
job() { timeout 200 bin/holdfast "${@:2}" -- "${launch[@]}" -n 4 ./races "$1" >said 2>&1; }

a_race_is_found_shrunk_and_replayed() {
  job farewell explore --runs 50 --seed 1 --save found
  (($? == 1)) || fail "exit is not 1"
  expect_said '^The job exits with 1 '
  expect_said '^  . WRONG$'
  expect_said 'holdfast run --replay found -- '
  job farewell run --replay found && fail "the replay passed"
  expect_said '^WRONG'
  [[ -z $(find . -name '.holdfast-*') ]] || fail "a folder was left behind"
}

a_hang_is_a_failure() {
  timeout 60 bin/holdfast explore --runs 20 --timeout 3 --save hung -- "${launch[@]}" -n 4 ./races steal >said 2>&1
  expect_said '^The job hangs'
  grep -q '^receives tag=any from 2$' hung || fail "the match was not saved"
}

a_failure_that_does_not_replay_is_called_so() {
  # shellcheck disable=SC2016  # The script expands it.
  printf '#!/bin/sh\necho >>starts\n"$@" && [ "$(wc -l <starts)" != 2 ]\n' | install /dev/stdin flaky
  timeout 200 bin/holdfast explore --runs 2 --save once -- ./flaky "${launch[@]}" -n 4 ./races checksum >said 2>&1
  expect_said 'It passed when that was replayed'
}

a_correct_program_passes() {
  job sound explore --runs 4 --faults 'duplicate=5%' || fail "exit $?"
  expect_said '^4 runs passed, [1-3] of them'
}

a_record_fixes_the_order() {
  job scramble run --record order || fail "exit $?"
  expect_said "recorded 150 wildcards in 'order'"
  local recorded
  recorded=$(grep '^order' said)
  job scramble run --replay order --faults 'hold=0ms-5ms chance=20%' || fail "exit $?"
  expect_said "^$recorded$"
  ! grep -q departs said || fail "it departed"
}

a_changed_program_is_told_where_it_departs() {
  printf 'holdfast-order 1\nrank 0\nreceives tag=0 from 3 2 1\nfinalize\n' >short
  job sound run --replay short || fail "exit $?"
  expect_said 'rank 0 departs from the record: its fourth wildcard receive with tag 0 is not in'
}

bad_files_are_refused_before_the_job_starts() {
  echo 'holdfast-order 1; rnak 0' >typo
  job sound run --replay typo
  (($? == 2)) || fail "exit is not 2"
  expect_said "'typo': line 1, column 19: expected"
  job sound run --record absent/order
  expect_said "cannot write 'absent/order'"
  job sound run --record twice --json ./twice
  expect_said 'named twice'
  ! grep -q right said || fail "it ran"
}

a_job_that_is_killed_once_restarts_and_gives_the_same_answer() {
  printf '#!/bin/sh\ntimeout -s KILL 20 "$@" || "$@"\n' | install /dev/stdin restarting
  timeout 200 bin/holdfast run --faults 'kill tag=6 rank=random:1-3 once' --json verdict -- \
    ./restarting "${launch[@]}" -n 4 ./races checkpoints >said 2>&1 || fail "exit $?"
  expect_said '^from step 6$'
  expect_said '^total 270$'
  python3 -c 'import json; v = json.load(open("verdict")); assert v["rules"][0]["fired"] == 1 == v["injected"]["killed"]' ||
    fail "the verdict is wrong"
}

a_programs_own_checksum_catches_tampering() {
  job checksum run --faults 'tamper=100% size=1k- message=3-5' || fail "exit $?"
  expect_said '^3 damaged$'
  expect_said "flipped bit [0-7] of byte [0-9]+ of a message of 4000 bytes with tag 0 from rank 1"
}

a_rank_with_two_endpoints_pauses_once() {
  job sound run --faults 'pause=100ms rank=2 at=50ms' || fail "exit $?"
  expect_said '^holdfast run: injected: 1 paused$'
}

only_a_rule_that_cannot_fire_fails_the_run() {
  job sound run --faults 'loss=0.0001% rank=1; hold=1ms tag=0 chance=0.0001%' || fail "exit $?"
  # Rank 0 only acknowledges messages with that tag.
  job sound run --faults 'kill rank=0 tag=0' && fail "it passed"
  expect_said "THE RULE 'kill rank=0 tag=0' TESTED NOTHING"
}

a_race_is_found_shrunk_and_replayed
a_hang_is_a_failure
a_failure_that_does_not_replay_is_called_so
a_correct_program_passes
a_record_fixes_the_order
a_changed_program_is_told_where_it_departs
bad_files_are_refused_before_the_job_starts
a_job_that_is_killed_once_restarts_and_gives_the_same_answer
a_programs_own_checksum_catches_tampering
a_rank_with_two_endpoints_pauses_once
only_a_rule_that_cannot_fire_fails_the_run
((failures == 0))
