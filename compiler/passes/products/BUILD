package(default_visibility = ["//compiler:may_use_passes"])

cc_library(
    name = "products",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler:options",
        "//compiler/passes:pass",
        "//compiler/passes:refinement",
        "//ir:builder",
        "//ir:module",
        "//support",
        "@toolchain//:llvm",
    ],
)
