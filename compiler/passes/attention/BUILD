package(default_visibility = ["//compiler:may_use_passes"])

cc_library(
    name = "attention",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/passes:pass",
        "//compiler/passes/expand",
        "//ir:builder",
        "//ir:module",
        "//ir/evaluator",
        "//ops:named_ops",
        "//support",
    ],
)
