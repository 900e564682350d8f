"""How tests are declared."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def unit_tests(names, deps, **attributes):
    """One GoogleTest program for each name, from the source file of that name."""
    for name in names:
        cc_test(
            name = name,
            srcs = [name + ".cc"],
            deps = deps + [
                "//tests/support",
                "//third_party:googletest",
            ],
            **attributes
        )
