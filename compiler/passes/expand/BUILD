package(default_visibility = ["//compiler:may_use_passes"])

cc_library(
    name = "expand",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler:options",
        "//compiler/index",
        "//compiler/passes:pass",
        "//compiler/passes/products",
        "//ir:builder",
        "//ir:module",
        "//ops:batch_norm",
        "//runtime:device_description",
        "//support",
    ],
)
