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

# The stand-ins keep Bazel itself offline. A user with a network needs none.
cp -r "$checkout"/{.bazelignore,WORKSPACE,examples/hello.c,examples/hello.cc} .
install -d third_party
cp -r "$checkout/third_party/stubs" third_party
sed -i 's/workspace(name = "holdfast")/workspace(name = "user")/' WORKSPACE
cat >>WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "holdfast", remote = "file://$checkout", commit = "$(git -C "$checkout" rev-parse HEAD)")
END
cat >BUILD <<'END'
cc_test(name = "hello", srcs = ["hello.cc"], deps = ["@holdfast//holdfast"])
cc_test(name = "hello_c", srcs = ["hello.c"], deps = ["@holdfast//holdfast:c"])
END
flags=()
[[ $("${1:-bazel}" --version) == 'bazel '[45].* ]] || flags=(--noenable_bzlmod)
"${bazel[@]}" test --cxxopt=-std=c++20 --test_output=errors "${flags[@]}" //:all
