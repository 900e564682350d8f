#!/usr/bin/env bash
# Follows docs/fuzzing.md: the fuzzer finds the example's bug, and the minimised input replays.
#   example_test.sh FUZZER
set -uo pipefail
fuzzer=$(realpath "$1")
cd "$TEST_TMPDIR" || exit 1

fail() { echo "FAILED: $1" && cat said && exit 1; }
: >empty
"$fuzzer" empty 2>said || fail "it fails on a perfect network"
"$fuzzer" -seed=1 -runs=20000 -exact_artifact_path=crash 2>said && fail "the bug was not found"
"$fuzzer" -seed=1 -minimize_crash=1 -runs=500 -exact_artifact_path=least crash 2>said
[[ -e least ]] || cp crash least
(($(wc -c <least) <= 4)) || fail "the input has $(wc -c <least) bytes"
"$fuzzer" least 2>said && fail "it does not replay"
grep -q '^the balance is [0-9]* after 3 deposits$' said || fail "it fails in another way"
