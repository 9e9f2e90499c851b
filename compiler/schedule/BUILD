package(default_visibility = ["//compiler:may_use_schedule"])

cc_library(
    name = "schedule",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends",
        "//compiler/backends:fusion_view",
        "//compiler/backends/generated/plan",
        "//compiler/fusion",
        "//ir:builder",
        "//ir:module",
        "//support",
    ],
)
