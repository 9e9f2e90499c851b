package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "fusion",
    srcs = [
        "fusion.cc",
        "grouping.cc",
        "grouping.h",
        "kernel_roots.cc",
        "merge_graph.cc",
        "merge_graph.h",
    ],
    hdrs = [
        "fusion.h",
        "kernel_roots.h",
    ],
    deps = [
        "//compiler:options",
        "//compiler/plan",
        "//ir/text:printer",
    ],
)
