#!/usr/bin/env bash
# Unpacks the .deb and the tarball that are in a folder, and uses each.
set -euo pipefail

packages=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

dpkg-deb --extract "$packages"/holdfast_*.deb deb
[[ $(dpkg-deb --field "$packages"/holdfast_*.deb Depends) == *libabsl* ]]
"$here/prefix_test.sh" deb/usr

tar -xzf "$packages"/holdfast-*.tar.gz
"$here/prefix_test.sh" holdfast-*

# The two are built with different versions of OpenSSL, and must agree on the wire.
at=127.0.0.1:$((20000 + RANDOM % 10000))
tools=(holdfast-*/bin/holdfast)
"${tools[0]}" recv "$at" --transport udp --encrypt --timeout 10 >received &
deb/usr/bin/holdfast send "$at" --timeout 10 <deb/usr/lib/libholdfast.so
wait $!
cmp deb/usr/lib/libholdfast.so received

binaries=(holdfast-*/{bin/holdfast,lib/libholdfast.so,lib/libfabric/*.so,lib/holdfast/*})
newest=$(objdump -T "${binaries[@]}" | grep -oE 'GLIBC_[0-9.]+' | cat - <(echo GLIBC_2.28) | sort -V | tail -n 1)
# Whatever is not the system's must be in the tarball.
others=$(objdump -p "${binaries[@]}" | awk '/NEEDED|RPATH|RUNPATH/ { print $2 }' |
  grep -vE '^(lib(c|m|dl|rt|pthread|gcc_s|fabric)\.so|ld-linux|.ORIGIN)' |
  grep -vxFf <(basename -a holdfast-*/lib/holdfast/*) || true)
[[ $newest == GLIBC_2.28 && -z $others ]] || {
  echo "FAILED: the tarball needs $newest $others"
  exit 1
}
