package(default_visibility = ["//compiler:may_use_fusion"])

cc_library(
    name = "fusion",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler:options",
        "//compiler/backends",
        "//compiler/backends:costs",
        "//compiler/backends:fusion_view",
        "//compiler/backends/generated/plan",
        "//compiler/index",
        "//compiler/passes/products",
        "//ir:builder",
        "//ir:module",
        "//ir/text:printer",
        "//runtime:device_description",
        "//support",
    ],
)
