#!/usr/bin/env bash
# Uses an installed prefix as someone with no checkout would. Takes the prefix.
set -uo pipefail

prefix=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
examples=$prefix/share/doc/holdfast/examples
# shellcheck source=tests/mpi/library.sh
. "$here/../mpi/library.sh" ''
enter_scratch
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig

run() { "$@" >said 2>&1 || fail "$* gave $?"; }
exports() { nm -DC --defined-only --extern-only --without-symbol-versions "$1" | cut -d' ' -f3-; }

only_the_api_is_exported() {
  exports "$prefix/lib/libfabric/libholdfast-fi.so" >said
  [[ $(<said) == fi_prov_ini ]] || fail "the provider exports more"
  exports "$prefix/lib/libholdfast.so" | sed 's/[[(].*//' | sort -u >names
  grep -vE '^(holdfast(_|::)|HOLDFAST_(1|CXX_2)$)' names >said && fail "the library exports what is not its own"
  # The last part of each name is in a header, and each C function is there.
  sed '/^HOLDFAST_/d; s/.*:://' names | while read -r name; do
    grep -rqF -- "$name(" "$prefix/include/holdfast" || echo "$name"
  done >said
  [[ ! -s said ]] || fail "the library exports what no header declares"
  grep -v '^ *//' "$prefix/include/holdfast/c.h" | sed 's|//.*||' | grep -oE 'holdfast_[a-z_]+\(' | tr -d '(' | grep -vxFf names >said
  [[ ! -s said ]] || fail "the library lacks C functions"
}

builds_with_pkg_config() {
  local flags example
  read -ra flags < <(pkg-config --cflags --libs holdfast)
  for example in hello epoll_loop manager_workers symmetric_heap; do
    run c++ -std=c++20 -Wall -Wextra -Werror "$examples/$example.cc" "${flags[@]}" -o "$example"
    run "./$example"
  done
  run c++ -std=c++20 "$examples/simulated_test.cc" "${flags[@]}" -lgtest_main -lgmock -lgtest -o simulated_test
  run ./simulated_test
  run cc -std=c99 -pedantic -Wall -Wextra -Werror "$examples/hello.c" "${flags[@]}" -o hello_c
  run ./hello_c
}

builds_with_cmake() {
  local program
  run cmake -S "$here/project" -B build -DCMAKE_PREFIX_PATH="$prefix" -DEXAMPLES="$examples"
  run cmake --build build --parallel 2
  for program in hello hello_c hello_fortran; do
    run "build/$program"
    expect_said '^Hello through the noise$'
  done
}

moves_a_file() {
  local at=127.$((RANDOM % 250 + 1)).$((RANDOM % 250 + 1)).1:7000
  head -c 5000000 /dev/urandom >sent
  holdfast recv "$at" >received 2>/dev/null &
  run holdfast send "$at" --transport udp --faults 'loss=5% corrupt=1%' <sent
  wait $! || fail "recv failed"
  run cmp sent received
}

runs_an_mpi_job_with_faults() {
  compile "$here/../mpi/windows.cc" windows
  run holdfast run --faults 'loss=5% corrupt=1%' -- "${launch[@]}" -n 2 ./windows
  expect_said 'injected: [0-9]+ dropped'
}

says_what_it_would_use() {
  run holdfast info
  expect_said "provider: '$prefix/lib/libfabric/"
  expect_said 'can load the provider: yes'
  FI_HOLDFAST_TRANSPORT=libfabric run holdfast info
  expect_said '^  lo: 127'
  expect_said 'can load the provider: yes'
}

has_a_manual_and_completion() {
  zcat -f "$prefix"/share/man/man1/holdfast.1* | groff -man -ww -Tascii -P-cbou >said 2>&1
  expect_said '^ +--prometheus '
  ! grep -q warning said || fail "the manual page is malformed"
  # shellcheck disable=SC2016  # The inner shell expands them.
  run bash -c '. "$0"; COMP_WORDS=(holdfast re) COMP_CWORD=1; _holdfast holdfast; echo "${COMPREPLY[*]}"
    COMP_WORDS=(holdfast run --fa) COMP_CWORD=2; _holdfast holdfast; echo "${COMPREPLY[*]}"' \
    "$prefix/share/bash-completion/completions/holdfast"
  expect_said '^report recv$'
  expect_said '^--faults$'
  run grep -q 'Yann Collet' "$prefix/share/doc/holdfast/licences/xxhash"
}

only_the_api_is_exported
builds_with_pkg_config
builds_with_cmake
moves_a_file
runs_an_mpi_job_with_faults
says_what_it_would_use
has_a_manual_and_completion
((failures == 0))
