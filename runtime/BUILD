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
        "library_kernel.h",
        "thunk.h",
    ],
    deps = [
        ":device_description",
        "//proto:executable",
    ],
)

cc_library(
    name = "device_arrays",
    srcs = ["device_arrays.cc"],
    hdrs = ["device_arrays.h"],
    deps = [
        ":device",
        ":random_arrays",
    ],
)

cc_library(
    name = "libraries",
    srcs = [
        "libraries.cc",
        "library_race.cc",
    ],
    hdrs = [
        "libraries.h",
        "library_race.h",
    ],
    deps = [
        ":device_arrays",
        "//runtime/cuda:cublas",
        "//runtime/cuda:cuda_device",
        "//runtime/cuda:cudnn",
    ],
)

cc_library(
    name = "executable",
    srcs = [
        "control_flow.cc",
        "control_flow.h",
        "executable.cc",
        "replayer.cc",
        "thunk_loader.cc",
        "thunk_sequence.cc",
    ],
    hdrs = [
        "executable.h",
        "replayer.h",
        "thunk_loader.h",
        "thunk_sequence.h",
    ],
    deps = [
        ":libraries",
        "@toolchain//:cuda_headers",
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
    deps = [":executable"],
)

cc_test(
    name = "replayer_test",
    srcs = ["replayer_test.cc"],
    deps = [
        ":executable",
        "//support:testing",
    ],
)
