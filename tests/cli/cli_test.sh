#!/usr/bin/env bash
# Runs the tool as a user would, over loopback. Takes the path of the tool.
set -uo pipefail

holdfast=$(readlink -f "$1")
cd "$TEST_TMPDIR" || exit 1
head -c 5000000 <(seq 1000000) >big
: >empty
printf x >one
failures=0

fail() {
  echo "FAILED ${FUNCNAME[-2]}: $*"
  tail -n 5 ./*.err
  failures=$((failures + 1))
}
expect_exit() { [[ $1 == "$2" ]] || fail "exit status $2 instead of $1"; }
expect_said() { grep -qE -- "$2" "$1.err" || fail "$1 did not say: $2"; }
await() {
  local limit=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < limit)) || { fail "waited a minute for: $*"; return; }
    sleep 0.02
  done
}

# Each case has a loopback address to itself, so that runs side by side do not meet.
new_case() {
  at=127.$((RANDOM % 250 + 1)).$((RANDOM % 250 + 1)).$((RANDOM % 250 + 1)):7000
  rm -f out pipe ./*.err
  touch send.err recv.err
}
start_recv() {
  local output=$1
  shift
  "$holdfast" recv "$at" "$@" >"$output" 2>recv.err &
  recv=$!
}
expect_recv_exit() {
  wait "$recv"
  expect_exit "$1" $?
}

moves_files_through_faults() {
  local transport input flags
  for transport in udp libfabric; do
    for input in empty one big; do
      new_case
      flags=(--transport "$transport" --faults 'loss=20% corrupt=5% duplicate=5% reorder=5%')
      start_recv out "${flags[@]}" --seed 2
      "$holdfast" send "$at" "${flags[@]}" <"$input" 2>send.err
      expect_exit 0 $?
      expect_recv_exit 0
      cmp "$input" out || fail "$input changed over $transport"
    done
    expect_said send '5000000 bytes in .* MB/s.* [1-9][0-9]* resent'
    expect_said recv '[1-9][0-9]* rejected, [1-9][0-9]* duplicates'
  done
}

the_sender_may_start_first_and_says_what_it_waits_for() {
  new_case
  "$holdfast" send "$at" < <(cat big) 2>send.err &
  local send=$!
  await grep -q "waiting for the receiver at $at" send.err
  "$holdfast" recv "$at" 2>recv.err | cmp - big || fail "the stream changed"
  wait $send
  expect_exit 0 $?
}

each_side_times_out_alone() {
  new_case
  "$holdfast" send "$at" --timeout 0.3 <one 2>send.err
  expect_exit 1 $?
  expect_said send "$at has not answered in 300ms"
  start_recv out --timeout=300ms
  expect_recv_exit 1
  expect_said recv 'no sender called'
}

a_full_disk_fails_both_sides() {
  new_case
  start_recv /dev/full
  "$holdfast" send "$at" <big 2>send.err
  expect_exit 1 $?
  expect_recv_exit 1
  expect_said recv 'No space left on device'
  expect_said send 'receiver .* failed.*No space left on device'
}

unreadable_input_fails_both_sides() {
  new_case
  start_recv out
  "$holdfast" send "$at" </ 2>send.err
  expect_exit 1 $?
  expect_recv_exit 1
  expect_said recv 'incomplete.*Is a directory'
}

# Leaves a stream open, with one byte delivered and the sender waiting for more.
start_endless_stream() {
  mkfifo pipe
  start_recv out
  "$holdfast" send "$at" <pipe 2>send.err &
  send=$!
  exec 3>pipe
  printf x >&3
  await test -s out
}

a_killed_side_fails_the_other() {
  local victim survivor
  for victim in send recv; do
    new_case
    start_endless_stream
    [[ $victim == send ]] && survivor=recv || survivor=send
    kill -9 "${!victim}"
    wait "${!survivor}"
    expect_exit 1 $?
    expect_said $survivor 'incomplete.*is gone'
    exec 3>&-
  done
}

latecomers_are_turned_away() {
  new_case
  start_endless_stream
  "$holdfast" recv "$at" 2>second.err
  expect_exit 1 $?
  expect_said second 'Address already in use'
  "$holdfast" send "$at" <big 2>second.err
  expect_exit 1 $?
  expect_said second 'busy with another'
  exec 3>&-
  expect_recv_exit 0
  cmp one out || fail "the first stream changed"
}

misuse_is_explained() {
  local words said
  while IFS='|' read -r words said; do
    new_case
    # shellcheck disable=SC2086
    "$holdfast" $words </dev/null >out 2>send.err
    expect_exit 2 $?
    expect_said send "$said"
    [[ ! -s out ]] || fail "'$words' wrote to standard output"
  done <<'CASES'
|Usage
sned|unknown command 'sned'; did you mean send
send 127.0.0.1:1 --falts=x|unknown flag '--falts'; did you mean --faults
sim --run 5|unknown flag '--run'; did you mean --runs
sim --json=1|takes no value
send|missing HOST:PORT
send 127.0.0.1|expected HOST:PORT
send 127.0.0.1:0|cannot be 0
send 127.0.0.1:1 file|unexpected argument 'file'
send 127.0.0.1:1 --frob|unknown flag '--frob'
send 127.0.0.1:1 --timeout|needs a value
run --stats-dir -- true|'--stats-dir' needs a value
report stats --html --json|'--html' needs a value
send 127.0.0.1:1 --timeout soon|bad --timeout 'soon'
recv 127.0.0.1:1 --transport tcp|udp, libfabric or
recv 127.0.0.1:1 --faults loss=5|percentage
run|missing the command
run --faults @absent true|cannot read 'absent'
run --faults @/dev/zero true|longer than
sim --runs 0|from 1
sim --faults one|put an @
sim --faults drop,at=9h|over an hour
sim big|longer than
sim one|not a scenario
CASES
  [[ $("$holdfast" bench --help) == *--json* ]] || fail "no help"
}

bench_reports_three_figures() {
  new_case
  "$holdfast" bench --listen "$at" 2>recv.err &
  recv=$!
  "$holdfast" bench "$at" --seconds 0.05 --json >figures.err 2>send.err
  expect_exit 0 $?
  expect_recv_exit 0
  expect_said figures '^\{"latency_p50_us": [0-9.]+,.*"messages_per_s": [1-9].*"mb_per_s": [1-9].*\}$'
}

sim_replays_a_campaign_and_shrinks_a_failure() {
  new_case
  "$holdfast" sim --seed 3 --runs 10 --json >figures.err
  expect_exit 0 $?
  expect_said figures '"runs": 10, "failed": 0.*"delivered": [1-9].*"injected": [1-9].*"digest": "[0-9a-f]{16}"'
  "$holdfast" sim --seed 3 --runs 10 --json --jobs 1 | cmp - figures.err || fail "another digest"

  "$holdfast" sim --runs 3 --faults 'drop rank=99; delay=1us' >out 2>send.err
  [[ $(<send.err) == "holdfast sim: the rule 'drop rank=99' never fired" ]] || fail "not one idle rule"

  "$holdfast" sim --seed 3 --runs 10 --faults drop --save 'a b' >out 2>send.err
  expect_exit 1 $?
  expect_said send "^  holdfast sim 'a b'$"
  (($(wc -l <'a b') <= 6)) || fail "it was not shrunk"
  "$holdfast" sim 'a b' >out 2>send.err
  expect_exit 1 $?
  expect_said send FAILED
}

sim_overwrites_no_input_and_no_earlier_failure() {
  new_case
  local name
  printf '%s\n' 'holdfast-scenario 1' 'setup seed=17 hosts=2' 'fault partition' \
    'send at=4ms host=0 peer=1 size=100 level=acknowledged' 'receive at=2ms host=1 peer=0 size=100' |
    tee before >holdfast-17.scenario
  ln -s holdfast-17.scenario soft
  ln holdfast-17.scenario hard
  echo delay=1us >rules
  for name in holdfast-17.scenario "$PWD/./soft" hard rules; do
    "$holdfast" sim holdfast-17.scenario --faults @rules --save "$name" >out 2>send.err
    expect_exit 2 $?
    expect_said send 'would overwrite the input'
  done
  ln -s nowhere holdfast-17-2.scenario
  for name in holdfast-17-{3,4}.scenario; do
    "$holdfast" sim holdfast-17.scenario --runs 2 >out 2>send.err
    expect_exit 1 $?
    expect_said send "^  holdfast sim $name$"
    grep -q '^holdfast-scenario' "$name" || fail "nothing was saved"
  done
  cmp before holdfast-17.scenario || fail "the scenario changed"
  [[ $(<rules) == delay=1us && ! -e nowhere ]] || fail "another file changed"
}

run_leaves_a_folder_as_it_was() {
  new_case
  install -D /dev/null provider/libholdfast-fi.so
  mkdir kept
  echo mine >kept/holdfast-run.tmp
  FI_PROVIDER_PATH=$PWD/provider "$holdfast" run --stats-dir kept true 2>send.err
  expect_said send 'DID NOT USE'
  [[ $(ls -A kept) == holdfast-run.tmp && $(<kept/holdfast-run.tmp) == mine ]] || fail "it changed"
}

run_passes_on_signals_and_the_exit_status() {
  new_case
  touch libholdfast-fi.so
  local -x FI_PROVIDER_PATH=$PWD
  "$holdfast" run true 2>send.err
  expect_exit 1 $?
  expect_said send 'DID NOT USE HOLDFAST'
  FI_HOLDFAST_FAULT=loss=5% "$holdfast" run touch started 2>send.err
  expect_exit 2 $?
  expect_said send 'FI_HOLDFAST_FAULT: no such setting'
  FI_HOLDFAST_IFACE=only_on_nodes "$holdfast" run sh -c '! rm started && exit 7' 2>send.err
  expect_exit 7 $?
  "$holdfast" run sh -c 'exit 7' 2>send.err
  expect_exit 7 $?
  "$holdfast" run -- ./absent 2>send.err
  expect_exit 127 $?

  "$holdfast" run sh -c 'echo ready; exec sleep 600' >out 2>send.err &
  await grep -qs ready out
  kill -TERM $!
  wait $!
  expect_exit 143 $?
  expect_said send 'ended by a signal'
}

env_quotes_what_it_prints() {
  new_case
  local folder="$PWD/it's \$(odd)"
  mkdir "$folder"
  touch "$folder/libholdfast-fi.so"
  install -D "$holdfast" alone/bin/holdfast
  FI_PROVIDER_PATH=$folder alone/bin/holdfast env --faults 'loss=5%; drop rail=ib*' >out
  [[ $(sh -c '. ./out; echo "$FI_PROVIDER_PATH|$FI_HOLDFAST_FAULTS"') == "$folder|loss 5%; drop rail ib*" ]] || fail "$(cat out)"
  FI_PROVIDER_PATH=/other/providers:$folder alone/bin/holdfast env >out
  [[ $(sh -c '. ./out; echo "$FI_PROVIDER_PATH"') == "$folder:/other/providers" ]] || fail "$(cat out)"
}

info_says_what_to_change() {
  new_case
  install -D "$holdfast" informed/bin/holdfast
  install -D /dev/null informed/lib/libfabric/libholdfast-fi.so
  printf '#!/bin/sh\necho HYDRA\n' | install -D /dev/stdin mpi/mpirun
  printf '#!/bin/sh\necho ompi:version:full:4.1\n' | install /dev/stdin mpi/ompi_info
  mkdir linked
  ln -s ../mpi/mpirun linked
  printf '#!/bin/sh\necho "MPICH Version: 4.0\nMPICH Device: ch4:ucx"\n' | install /dev/stdin mpi/mpichversion
  PATH=$PWD/linked:$PATH FI_HOLDFAST_IFACE=lo FI_HOLDFAST_FAULTS=loss=1% informed/bin/holdfast info >info.err
  expect_exit 0 $?
  expect_said info '^  lo: 127.0.0.1, datagrams of up to'
  expect_said info "^  FI_HOLDFAST_FAULTS: 'loss=1%'$"
  expect_said info '^  FI_HOLDFAST_PEER_TIMEOUT: 15m \(default\)$'
  expect_said info 'Only loopback would be used'
  expect_said info 'Faults will be injected'
  expect_said info 'MPICH 4.0$'
  expect_said info 'This MPI cannot use holdfast: it was built without libfabric'
  FI_HOLDFAST_IFACE=lo informed/bin/holdfast info >info.err
  expect_said info 'The provider does not load: .*too short'
  FI_HOLDFAST_IFACE=lo FI_HOLDFAST_TRANSPORT=libfabric:nope FI_HOLDFAST_STATS_DIR=absent "$holdfast" info >info.err 2>&1
  expect_exit 1 $?
  expect_said info "'absent' is no folder"
}

a_secret_keeps_out_all_who_lack_it() {
  new_case
  (
    umask 077
    echo 'the secret of this test' >secret
    printf '\xef\xbb\xbfthe secret of this test\r\n' >from-notepad
    echo 'the secret of another test' >other
  )
  FI_HOLDFAST_NOT_HEEDED=1 FI_HOLDFAST_SECRET_FILE=secret start_recv out --transport udp --encrypt
  "$holdfast" send "$at" --secret-file other <one 2>send.err
  expect_exit 1 $?
  expect_said send 'has another secret'
  "$holdfast" send "$at" <one 2>send.err
  expect_exit 1 $?
  expect_said send 'asks for a secret'
  await grep -q 'refused a sender whose secret differs' recv.err
  "$holdfast" send "$at" --secret-file from-notepad --faults 'loss=10% corrupt=5% reorder=5%' <big 2>send.err
  expect_exit 0 $?
  expect_recv_exit 0
  cmp big out || fail "it changed"
  expect_said recv '[1-9][0-9]* rejected'
}

a_bad_secret_file_is_refused_and_no_secret_is_shown() {
  new_case
  echo 'the secret of this test' | tee shared >private
  echo 'too short' >short
  chmod 600 private short && chmod 640 shared
  local file
  for file in 'shared:other users may read' 'short:fewer than 16 bytes' '.:Is a directory' \
    'the secret of this test:No such file'; do
    "$holdfast" send "$at" --secret-file "${file%:*}" <one 2>>send.err
    expect_exit 2 $?
    expect_said send "${file#*:}"
  done
  FI_HOLDFAST_IFACE=lo FI_HOLDFAST_SECRET_FILE=private "$holdfast" info >info.err 2>&1
  expect_said info "SECRET_FILE: 'private'"
  ! grep 'secret of this' ./*.err || fail "it was shown"
}

every_command_has_help_with_an_example() {
  local command
  for command in $("$holdfast" --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p'); do
    [[ $("$holdfast" help "$command") == *$'\nExample:'*"holdfast $command"* ]] || fail "$command has none"
  done
  [[ $command == bench && $("$holdfast" --version) == 'holdfast '[1-9]* ]] || fail "no commands, or no version"
}

info_says_what_to_change
every_command_has_help_with_an_example
sim_replays_a_campaign_and_shrinks_a_failure
sim_overwrites_no_input_and_no_earlier_failure
run_leaves_a_folder_as_it_was
run_passes_on_signals_and_the_exit_status
env_quotes_what_it_prints
moves_files_through_faults
the_sender_may_start_first_and_says_what_it_waits_for
each_side_times_out_alone
a_full_disk_fails_both_sides
unreadable_input_fails_both_sides
a_killed_side_fails_the_other
latecomers_are_turned_away
a_secret_keeps_out_all_who_lack_it
a_bad_secret_file_is_refused_and_no_secret_is_shown
misuse_is_explained
bench_reports_three_figures
((failures == 0))
