#!/usr/bin/env bash
# Sourced by the scripts that take medians over rounds. It leaves the shell in the project's root.
cd "$(dirname "$0")/.." || exit 1
: "${FI_PROVIDER_PATH:?must name the folder of libholdfast-fi.so}"
scratch=$(mktemp -d)
trap 'bench/testbed down; rm -r "$scratch"' EXIT

build() { "${2:-mpicxx.openmpi}" -O2 -std=c++20 -DOMPI_SKIP_MPICXX "bench/$1.cc" -o "$scratch/$1${3:-}"; }

# Prints the value of a KEY=VALUE in its input, or 0 for a run that hung or died.
figure() { grep -aoP "\b$1=\K[0-9.]+" || echo 0; }

# Of lines that end in a number, prints the median for each beginning.
medians() {
  awk '{value = $NF; $NF = ""; print $0 "|" value}' | sort -t'|' -k1,1V -k2g |
    awk -F'|' '{values[count++] = $2}
      NR > 1 && $1 != key {print key values[int((count - 1) / 2)]; values[0] = $2; count = 1}
      {key = $1}
      END {print key values[int(count / 2)]}'
}
