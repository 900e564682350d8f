#!/usr/bin/env bash
# Builds and runs programs of another workspace, which depends on the last commit by its git URL.
#   bazel_test.sh [BAZEL [STARTUP_FLAG...]]
set -euo pipefail

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
bazel=("${@:-bazel}" --output_base="$scratch/output")
trap '"${bazel[@]}" clean --expunge; rm -rf "$scratch"' EXIT
mkdir "$scratch/user"
cd "$scratch/user"

cp "$checkout"/examples/hello.{c,cc} .
cat >BUILD <<'END'
load("@rules_cc//cc:defs.bzl", "cc_binary")
cc_binary(name = "hello", srcs = ["hello.cc"], deps = ["@holdfast//holdfast"])
cc_binary(name = "hello_c", srcs = ["hello.c"], deps = ["@holdfast//holdfast:c"])
END
source="remote = \"file://$checkout\", commit = \"$(git -C "$checkout" rev-parse HEAD)\""
# Debian's, which is 4, does not know its own.
touch WORKSPACE
version=$("${bazel[@]}" info release | grep -oP '^release \K[0-9]+' || echo 4)
echo 'build --cxxopt=-std=c++20' >.bazelrc

if ((version >= 8)); then
  cat >MODULE.bazel <<END
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "holdfast")
git_override(module_name = "holdfast", $source)
END
else
  ((version < 6)) || echo 'common --noenable_bzlmod' >>.bazelrc
  # The stand-ins keep Bazel itself offline. A user with a network needs none.
  mkdir third_party
  cp -r "$checkout/third_party/stubs" third_party
  sed 's/"holdfast"/"user"/' "$checkout/WORKSPACE" - >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = 'holdfast', $source)
END
fi
"${bazel[@]}" run //:hello
"${bazel[@]}" run //:hello_c
