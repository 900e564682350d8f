workspace(name = "holdfast")

# Bazel 4 downloads these three even for plain C++. Local stand-ins keep the build offline.
local_repository(
    name = "rules_cc",
    path = "third_party/stubs/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "third_party/stubs/rules_java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/stubs/remote_coverage_tools",
)
