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
    hdrs = ["device.h"],
    deps = [
        ":device_description",
        "//proto:executable",
        "//support",
    ],
)

cc_library(
    name = "device_arrays",
    srcs = [
        "device_arrays.cc",
        "random_arrays.cc",
    ],
    hdrs = [
        "device_arrays.h",
        "random_arrays.h",
    ],
    deps = [
        ":device",
        "//ir:shape",
        "//support",
    ],
)

cc_library(
    name = "executable",
    srcs = ["executable.cc"],
    hdrs = ["executable.h"],
    deps = [
        ":device_arrays",
        "//ir/serialization:shape_proto",
        "//runtime/thunks",
        "//support",
    ],
)
