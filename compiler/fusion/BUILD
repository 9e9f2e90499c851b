package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "fusion",
    srcs = [
        "fusion.cc",
        "grouping.cc",
        "grouping.h",
        "kernel_roots.cc",
        "kernel_roots.h",
        "merge_graph.cc",
        "merge_graph.h",
    ],
    hdrs = ["fusion.h"],
    deps = ["//compiler/plan"],
)
