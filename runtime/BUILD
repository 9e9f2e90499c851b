package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "device_description",
    srcs = ["device_description.cc"],
    hdrs = ["device_description.h"],
    deps = ["//support"],
)

cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = [
        "device.h",
        "thunk.h",
    ],
    deps = [
        ":device_description",
        "//proto:executable",
    ],
)

cc_library(
    name = "executable",
    srcs = [
        "control_flow.cc",
        "control_flow.h",
        "executable.cc",
        "thunk_loader.cc",
        "thunk_loader.h",
        "thunk_sequence.cc",
    ],
    hdrs = [
        "executable.h",
        "thunk_sequence.h",
    ],
    deps = [
        ":device",
        "//ir:shape",
        "//runtime/cuda:cublas",
        "//runtime/cuda:cudnn",
    ],
)

cc_library(
    name = "random_arrays",
    srcs = ["random_arrays.cc"],
    hdrs = ["random_arrays.h"],
    deps = ["//ir:shape"],
)

cc_library(
    name = "stopwatch",
    srcs = ["stopwatch.cc"],
    hdrs = ["stopwatch.h"],
    deps = [
        ":executable",
        ":random_arrays",
    ],
)
