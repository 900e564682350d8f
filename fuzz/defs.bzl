"""How fuzzers are declared."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def fuzzer(name, runs, deps):
    """NAME_fuzzer. As a test it replays corpus/NAME, and then tries `runs` seeded mutations."""
    corpus = native.glob(["corpus/%s/*" % name])
    cc_test(
        name = name + "_fuzzer",
        srcs = [name + "_fuzzer.cc"],
        args = [
            "-seed=1",
            "-runs=%d" % runs,
            "-seed_inputs=" + ",".join(["fuzz/" + path for path in corpus]),
        ],
        copts = ["-fsanitize=fuzzer-no-link"],
        data = corpus,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["fuzzer"],
        deps = deps + ["//base"],
    )
