#!/usr/bin/env bash
# An MPI job on a few untidy sites, which together have most kinds of trouble.
#   sites_test.sh SITES PROVIDER
set -uo pipefail
FI_PROVIDER_PATH=$(dirname "$(realpath "$2")") "$1" --stacks holdfast --verbose --jobs 3 --seed 93 100 158 166 170 198
status=$?
((status != 77)) || echo "Skipped: no namespaces can be made here."
((status == 0 || status == 77))
