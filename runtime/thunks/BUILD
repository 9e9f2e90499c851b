package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "thunk",
    hdrs = ["thunk.h"],
    deps = ["//runtime:device"],
)

cc_library(
    name = "nested_thunks",
    hdrs = ["nested_thunks.h"],
    deps = ["//proto:executable"],
)

cc_library(
    name = "callbacks",
    srcs = ["callbacks.cc"],
    hdrs = ["callbacks.h"],
    deps = [
        ":thunk",
        "//ir:shape",
        "//ir/serialization:shape_proto",
        "//support",
    ],
)

cc_library(
    name = "thunks",
    srcs = [
        "control_flow.cc",
        "control_flow.h",
        "parts.cc",
        "replayer.cc",
        "thunk_loader.cc",
        "thunk_sequence.cc",
    ],
    hdrs = [
        "parts.h",
        "replayer.h",
        "thunk_loader.h",
        "thunk_sequence.h",
    ],
    deps = [
        ":callbacks",
        ":thunk",
        "//proto:executable",
        "//runtime/libraries",
        "//support",
        "@toolchain//:cuda_headers",
    ],
)

cc_test(
    name = "replayer_test",
    srcs = ["replayer_test.cc"],
    deps = [
        ":thunks",
        "//support",
        "//support:testing",
    ],
)
