package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "cuda_device",
    srcs = [
        "cuda_device.cc",
        "driver.cc",
        "driver.h",
    ],
    hdrs = ["cuda_device.h"],
    deps = [
        "//runtime:device",
        "@toolchain//:cuda_headers",
    ],
)

cc_library(
    name = "cudnn",
    srcs = [
        "cudnn.cc",
        "cudnn_batch_norm.cc",
    ],
    hdrs = [
        "cudnn.h",
        "cudnn_batch_norm.h",
    ],
    deps = [
        "//runtime:device",
        "@toolchain//:cuda_headers",
    ],
)
