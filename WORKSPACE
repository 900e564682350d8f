workspace(name = "holdfast")

# For Bazel 4 to 7; later ones read MODULE.bazel. Bazel would download these even for plain C++,
# and local stand-ins keep the build offline.
[local_repository(
    name = name,
    path = "third_party/stubs/" + name,
) for name in [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
    "rules_shell",
]]
