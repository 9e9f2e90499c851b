cc_library(
    name = "cublas",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/backends:__pkg__"],
    deps = [
        "//compiler:options",
        "//compiler/backends:backend",
        "//compiler/backends:library_plan",
        "//compiler/passes:pass",
        "//compiler/passes/products",
        "//ir:module",
        "//ir/serialization:shape_proto",
        "//runtime/libraries/cublas:config",
        "//support",
    ],
)
