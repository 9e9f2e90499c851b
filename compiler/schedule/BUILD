package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "bundles",
    srcs = ["bundles.cc"],
    hdrs = ["bundles.h"],
    deps = [
        ":dataflow",
        "//compiler/fusion",
    ],
)

cc_library(
    name = "dataflow",
    srcs = ["dataflow.cc"],
    hdrs = ["dataflow.h"],
    deps = ["//ir"],
)

cc_library(
    name = "order",
    srcs = ["order.cc"],
    hdrs = ["order.h"],
    deps = [
        ":dataflow",
        "//compiler/fusion",
    ],
)

cc_library(
    name = "streams",
    srcs = ["streams.cc"],
    hdrs = ["streams.h"],
    deps = [":dataflow"],
)

cc_library(
    name = "hazards",
    srcs = ["hazards.cc"],
    hdrs = ["hazards.h"],
    deps = [
        "//proto:executable",
        "//runtime:device",
    ],
)

cc_library(
    name = "rematerialize",
    srcs = ["rematerialize.cc"],
    hdrs = ["rematerialize.h"],
    deps = [":dataflow"],
)
