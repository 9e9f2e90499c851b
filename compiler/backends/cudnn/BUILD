package(default_visibility = ["//compiler:may_use_backends"])

cc_library(
    name = "cudnn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/passes:pass",
        "//compiler/passes/products",
        "//ir:module",
        "//ops:batch_norm",
        "//ops:max_pool",
        "//support",
    ],
)
