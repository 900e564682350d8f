#!/usr/bin/env bash
# Sourced in the root of the checkout. Builds a release, and lays it out as a prefix that can be moved.

RELEASE_TARGETS=(//cli:holdfast //packaging:libholdfast.so //provider:libholdfast-fi.so)
VERSION=$(sed -n 's/^#define HOLDFAST_VERSION "\(.*\)"/\1/p' holdfast/version.h)

# build_profiled BAZEL_FLAG...: builds twice. The first build runs some traffic over loopback and
# shared memory, and the second is optimised for what it counted. The profile is kept under the
# first build's digest, so Bazel sees when it is new and can reuse its work when it is not.
build_profiled() {
  local counting=bazel-bin/provider/libholdfast-fi.so profile variable setting
  bazel build "$@" {--copt,--linkopt}=-fprofile-generate=/profile //provider:libholdfast-fi.so //packaging:train
  profile=${XDG_CACHE_HOME:-$HOME/.cache}/holdfast/profiles/$(cat $counting packaging/train.cc | sha256sum | cut -c1-16)
  [[ -d $profile ]] || (
    for variable in "${!FI_@}"; do unset "$variable"; done
    mkdir -p "${profile%/*}"
    counts=$(mktemp -d "$profile.XXXXXX")
    export GCOV_PREFIX=$counts GCOV_PREFIX_STRIP=1 FI_PROVIDER=holdfast FI_PROVIDER_PATH=${counting%/*} FI_HOLDFAST_IFACE=lo
    for setting in SHM=yes SHM=no FAULTS='blackhole=1472 rail=0; loss=0.5% rail=0'; do
      env FI_HOLDFAST_SHM=no "FI_HOLDFAST_$setting" bazel-bin/packaging/train 2>"$counts/log" || { cat "$counts/log" >&2 && exit 1; }
    done
    mv -T "$counts" "$profile"
  )
  bazel build "$@" --config=profiled {--copt,--linkopt}=-fprofile-use="$profile" "${RELEASE_TARGETS[@]}"
}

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
  notice "$1" libmnl /usr/share/doc/libmnl0/copyright /usr/share/common-licenses/LGPL-2.1
  notice "$1" nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright
  notice "$1" openssl /usr/share/doc/libssl-dev/copyright /usr/share/common-licenses/Apache-2.0
  notice "$1" xxhash /usr/share/doc/libxxhash-dev/copyright
}

# Debian's static Abseil cannot go into a shared object. Its shared one has a namespace of its own.
# A host may lack libmnl.
carry_libraries() {
  ldd bazel-bin/cli/holdfast bazel-bin/packaging/libholdfast.so bazel-bin/provider/libholdfast-fi.so |
    awk '$1 ~ /^lib(absl|mnl)/ { print $3 }' | sort -u | xargs install -Dm 644 -t "$1/lib/holdfast"
}
