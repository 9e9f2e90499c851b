package(default_visibility = ["//:may_use_ir"])

cc_library(
    name = "inference",
    srcs = [
        "control_flow_shapes.cc",
        "indexing_shapes.cc",
        "linear_algebra_shapes.cc",
        "shape_inference.cc",
        "shape_rules.cc",
        "shape_rules.h",
    ],
    hdrs = ["shape_inference.h"],
    deps = [
        "//ir:module",
        "//support",
    ],
)
