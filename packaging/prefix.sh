#!/usr/bin/env bash
# Sourced in the root of the checkout. Lays out what was built last as a prefix that can be moved.

# shellcheck disable=SC2034  # It is for the script that sources this.
RELEASE_TARGETS=(//cli:holdfast //packaging:libholdfast.so //provider:libholdfast-fi.so)
VERSION=$(sed -n 's/^#define HOLDFAST_VERSION "\(.*\)"/\1/p' holdfast/version.h)

# Writes standard input to a file that all may read. A running job keeps the file that it has open.
put() { install -Dm 644 /dev/stdin "$1"; }

lay_out() {
  local prefix=$1 file
  install -Ds bazel-bin/cli/holdfast "$prefix/bin/holdfast"
  install -Ds bazel-bin/provider/libholdfast-fi.so "$prefix/lib/libfabric/libholdfast-fi.so"
  install -Ds bazel-bin/packaging/libholdfast.so "$prefix/lib/libholdfast.so.$VERSION"
  ln -sf "libholdfast.so.$VERSION" "$prefix/lib/libholdfast.so.1"
  ln -sf libholdfast.so.1 "$prefix/lib/libholdfast.so"
  install -Dm 644 -t "$prefix/include/holdfast" holdfast/*.h
  for file in pkgconfig/holdfast.pc cmake/holdfast/holdfast-config{,-version}.cmake; do
    sed "s/@VERSION@/$VERSION/" "packaging/${file##*/}" | put "$prefix/lib/$file"
  done
  packaging/manual bazel-bin/cli/holdfast | put "$prefix/share/man/man1/holdfast.1"
  put "$prefix/share/bash-completion/completions/holdfast" <packaging/completion.bash
  install -Dm 644 -t "$prefix/share/doc/holdfast" README.md CHANGELOG.md
  install -Dm 644 -t "$prefix/share/doc/holdfast/docs" docs/*
  install -Dm 644 -t "$prefix/share/doc/holdfast/examples" examples/*.{c,cc,f90}
}

# notice PREFIX NAME FILE...: the licence of something that is compiled in or carried along.
notice() { cat "${@:3}" | put "$1/share/doc/holdfast/licences/$2"; }

# For a build from Debian's libraries.
debian_notices() {
  notice "$1" abseil /usr/share/doc/libabsl-dev/copyright /usr/share/common-licenses/Apache-2.0
  notice "$1" libfabric /usr/share/doc/libfabric-dev/copyright
  notice "$1" nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright
  notice "$1" openssl /usr/share/doc/libssl-dev/copyright /usr/share/common-licenses/Apache-2.0
  notice "$1" xxhash /usr/share/doc/libxxhash-dev/copyright
}

# Debian's static Abseil cannot go into a shared object. Its shared one has a namespace of its own.
carry_abseil() {
  ldd bazel-bin/cli/holdfast bazel-bin/packaging/libholdfast.so bazel-bin/provider/libholdfast-fi.so |
    awk '$1 ~ /^libabsl/ { print $3 }' | sort -u | xargs install -Dm 644 -t "$1/lib/holdfast"
}
