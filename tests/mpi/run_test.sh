#!/usr/bin/env bash
# Runs MPI jobs under `holdfast run`, over loopback.
#   run_test.sh TOOL PROVIDER SOURCE [PREFIX]    with the MPI library in PREFIX, or else Debian's Open MPI
set -uo pipefail

source=$(realpath "$3")
# shellcheck source=tests/mpi/library.sh
. "$(dirname "$0")/library.sh" "${4:-}"
enter_prefix "$1" "$2"
compile "$source" race

# Open MPI has one for messages and one for windows.
endpoints_per_rank=2
[[ $("$mpirun" --version) != *HYDRA* ]] || endpoints_per_rank=1

job() { timeout 120 bin/holdfast run "$@" -- "${launch[@]}" -n 3 ./race >said 2>&1; }

a_race_stays_hidden_without_faults() {
  job || fail "exit $?"
  expect_said '^right'
  expect_said "^holdfast run: $((3 * endpoints_per_rank)) endpoints on 1 host sent"
  [[ $(grep -c '^holdfast' said) == 1 ]] || fail "a healthy job got more than one line"
  [[ -z $(find . -name '.holdfast-*') ]] || fail "its folder was left behind"
}

a_held_sender_reveals_it() {
  job --faults 'hold=2s rank=1 peer=0' && fail "it passed"
  expect_said '^WRONG'
}

says_what_was_injected_and_what_never_was() {
  printf '# Bad luck\r\ndrop kind=message packet=1\r\nkill rank=7 at=1ms\r\n' >faults
  job --faults @faults --seed 5 && fail "a rule that cannot fire passed"
  expect_said "^holdfast run: --faults 'drop kind=message packet=1; kill rank=7 at=1ms' --seed 5$"
  expect_said '^holdfast run: injected: [23] dropped$'
  expect_said '^holdfast run: repaired: [1-9][0-9]* resent'
  expect_said "^holdfast run: THE RULE 'kill rank=7 at=1ms' TESTED NOTHING"
}

a_paused_rank_goes_on() {
  job --faults 'pause=200ms rank=2 message=1' || fail "exit $?"
  expect_said '^holdfast run: injected: 1 paused$'
}

a_killed_rank_ends_the_job() {
  job --faults 'kill rank=2 message=1'
  case $? in
    0) fail "it succeeded" ;;
    # Open MPI 4.1's mpirun, with any transport, now and then hangs after it has ended every rank.
    124) expect_said 'noticed that process rank 2 .* exited on signal 9' ;;
  esac
  expect_said '^holdfast: rank 2 on .*: killing this process$'
  expect_said '^holdfast run: injected: 1 killed$'
}

# The other host is a shell with an empty environment, as ssh would give.
settings_reach_other_hosts() {
  printf '#!/bin/sh\nshift\nexec env -i PATH=/usr/bin:/bin sh -c "$*"\n' >remote
  chmod +x remote
  local launch=("${launch[@]}" --mca plm_rsh_agent "$PWD/remote" --host 127.0.0.2:3 -x HOME)
  FI_HOLDFAST_JOB_KEY=a=b job --faults 'drop kind=hello packet=1; pause=1ms rank=2 message=1' || fail "exit $?"
  expect_said '^holdfast run: injected: [23] dropped, 1 paused$'
}

an_encrypted_job_leaves_no_secret_behind() {
  echo 'the secret of this test' | install -m 600 /dev/stdin secret
  FI_HOLDFAST_SHM=no job --secret-file secret --encrypt --stats-dir left --trace-dir left \
    --faults 'drop kind=message packet=1' || fail "exit $?"
  expect_said '^holdfast run: injected: [23] dropped$'
  expect_said 'datagrams, with encryption, under a secret$'
  grep -q '"message .* encrypted;' left/*.trace || fail "no trace has an encrypted message"
  bin/holdfast env --secret-file secret --encrypt --module >left/module
  grep -q "^setenv FI_HOLDFAST_SECRET_FILE $PWD/secret$" left/module || fail "the module lacks the file"
  ! grep -r -e 'secret of this' -e 'connection=' left said || fail "it was shown"

  bin/holdfast run --encrypt -- "${launch[@]}" -n 3 env -u FI_HOLDFAST_ENCRYPT ./race >said 2>&1 && fail "it succeeded"
  expect_said 'TO ENCRYPT DID NOT REACH'
}

files_of_an_earlier_run_do_not_count() {
  local -x FI_HOLDFAST_JOB_KEY=same OMPI_MCA_mca_base_env_list=HOME
  job --stats-dir kept || fail "exit $?"
  bin/holdfast run --stats-dir kept true >said 2>&1 && fail "it succeeded"
  expect_said 'DID NOT USE'
}

a_job_may_have_nothing_to_send() {
  printf '#include <mpi.h>\nint main() { MPI_Init(nullptr, nullptr); MPI_Finalize(); }\n' >silent.cc
  compile silent.cc silent
  local ranks
  for ranks in 1 2; do
    timeout 120 bin/holdfast run --faults loss=1% -- "${launch[@]}" -n $ranks ./silent >said 2>&1 || fail "exit $?"
  done
}

what_goes_round_is_refused_before_it_starts() {
  local flag
  for flag in 'pml ob1' 'pml ^ob1' 'mtl ^ofi' 'btl self,tcp' 'osc ucx' 'osc ^rdma' 'coll_hcoll_enable 1' 'mtl_ofi_provider_include tcp'; do
    # shellcheck disable=SC2086  # It is two words.
    bin/holdfast run -- "${launch[@]}" --mca $flag -n 1 touch started >said 2>&1 && fail "$flag was let through"
    expect_said "'--mca ${flag//^/.}' would take the job's [a-z]+ round holdfast"
  done
  bin/holdfast run -- "${launch[@]}" -x FI_PROVIDER=tcp -n 1 touch started >said 2>&1 && fail "-x was let through"
  expect_said "'-x FI_PROVIDER=tcp' would take"
  bin/holdfast run -- oshrun -n 1 touch started >said 2>&1 && fail "oshrun was let through"
  expect_said 'only over UCX.* Sandia OpenSHMEM'
  bin/holdfast run -- sbatch script >said 2>&1 && fail "sbatch was let through"
  expect_said 'inside the batch script'
  [[ ! -e started ]] || fail "a job started"
}

a_script_that_goes_round_ends_in_mpi_init() {
  local flag
  for flag in 'pml ob1' 'osc ucx'; do
    printf '#!/bin/sh\nexec "$@" --mca %s -n 2 ./race\n' "$flag" | install /dev/stdin script
    timeout 120 bin/holdfast run -- ./script "${launch[@]}" >said 2>&1 && fail "it succeeded"
    expect_said "would not use holdfast: Open MPI's ${flag% *} is '${flag#* }'"
    ! grep -q '^right' said || fail "it ran"
  done
}

a_programs_own_arguments_are_left_alone() {
  printf '#!/bin/sh\necho "$*"\n' | install /dev/stdin srun
  bin/holdfast run -- ./srun -J test --export=NONE -l true --export a --mca pml ob1 sbatch : --export b absent --export c >said 2>&1
  expect_said '^-J test --export=FI_[^ ]* -l true --export a --mca pml ob1 sbatch : --export b,FI_[^ ]* absent --export c$'
}

inherited_exclusions_break_nothing() {
  FI_PROVIDER=^holdfast OMPI_MCA_mtl_ofi_provider_exclude=shm job || fail "exit $?"
}

a_script_may_find_another_mpi_than_we_would() {
  # shellcheck disable=SC2016  # The script expands it.
  printf '#!/bin/sh\necho "[$FI_PROVIDER]"\nexit\nmpiexec python\n' | install /dev/stdin script
  bin/holdfast run -- ./script >said 2>&1
  expect_said '^.holdfast.$'
}

other_providers_stay_visible() {
  local -x FI_TCP_IFACE=lo
  timeout 120 bin/holdfast run -- "${launch[@]}" -n 3 sh -c 'fi_info -p tcp && ./race' >said 2>&1 || fail "exit $?"
  expect_said '^provider: tcp'
}

# Each rank has a mount namespace in which the folder is empty.
hosts_need_share_no_folder() {
  unshare -Urm true 2>/dev/null || return 0
  mkdir private
  # shellcheck disable=SC2016  # The inner shell expands it.
  timeout 120 bin/holdfast run --stats-dir private/stats --faults 'drop kind=message packet=1' -- \
    "${launch[@]}" -n 3 unshare -m sh -c 'mount -t tmpfs none private && exec ./race' >said 2>&1 || fail "exit $?"
  expect_said "^holdfast run: $((3 * endpoints_per_rank)) endpoints on 1 host sent"
  expect_said '^holdfast run: injected: [23] dropped$'
  # shellcheck disable=SC2016  # The inner shell expands it.
  (cd private && timeout 120 ../bin/holdfast run --faults 'drop kind=message packet=1' -- "${launch[@]}" -n 3 \
    unshare -m sh -c 'cd .. && mount -t tmpfs none private && exec ./race') >said 2>&1 || fail "exit $?"
  ! grep -q '^holdfast: ' said || fail "a rank misses a folder that it has no use for"
}

spawned_ranks_belong_to_their_parents_job() {
  cat >spawn.cc <<'SOURCE'
#include <mpi.h>
int main(int, char** words) {
  MPI_Comm other;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL)
    MPI_Comm_spawn(words[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
  MPI_Barrier(other);
  MPI_Comm_disconnect(&other);
  MPI_Finalize();
}
SOURCE
  compile spawn.cc spawn
  timeout 120 bin/holdfast run --stats-dir family -- "${launch[@]}" -n 1 ./spawn >said 2>&1 || fail "exit $?"
  expect_said "^holdfast run: $((3 * endpoints_per_rank)) endpoints"
  bin/holdfast report family >said 2>&1
  expect_said "^Job .*: $((3 * endpoints_per_rank)) endpoints"
}

files_of_an_earlier_run_do_not_count
[[ -n ${4:-} ]] || a_job_may_have_nothing_to_send
[[ -n ${4:-} ]] || what_goes_round_is_refused_before_it_starts
[[ -n ${4:-} ]] || a_script_that_goes_round_ends_in_mpi_init
[[ -n ${4:-} ]] || other_providers_stay_visible
a_programs_own_arguments_are_left_alone
inherited_exclusions_break_nothing
a_script_may_find_another_mpi_than_we_would
hosts_need_share_no_folder
spawned_ranks_belong_to_their_parents_job
[[ -n ${4:-} ]] || settings_reach_other_hosts
a_race_stays_hidden_without_faults
a_held_sender_reveals_it
says_what_was_injected_and_what_never_was
an_encrypted_job_leaves_no_secret_behind
a_paused_rank_goes_on
a_killed_rank_ends_the_job
((failures == 0))
