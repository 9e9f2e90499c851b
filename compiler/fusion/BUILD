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
        "//compiler/backends:library_plan",
        "//compiler/backends/generated/plan",
        "//compiler/index",
        "//compiler/passes/products",
        "//compiler/passes/simplify",
        "//ir:builder",
        "//ir:module",
        "//ir/text:printer",
        "//runtime:device_description",
        "//support",
    ],
)
