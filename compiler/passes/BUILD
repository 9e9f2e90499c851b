package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_passes",
])

cc_library(
    name = "pass",
    srcs = ["pass.cc"],
    hdrs = ["pass.h"],
    deps = [
        "//compiler:options",
        "//ir:builder",
        "//ir/text:printer",
        "//support",
    ],
)

cc_library(
    name = "refinement",
    srcs = ["refinement.cc"],
    hdrs = ["refinement.h"],
    deps = ["//ir:shape"],
)
