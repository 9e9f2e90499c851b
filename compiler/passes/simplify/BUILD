package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_passes",
])

cc_library(
    name = "simplify",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/index",
        "//compiler/passes:pass",
        "//compiler/passes:refinement",
        "//ir:module",
        "//ir/evaluator",
        "//ir/text:printer",
        "//support",
    ],
)
