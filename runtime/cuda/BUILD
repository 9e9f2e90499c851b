package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "cuda_device",
    srcs = [
        "cuda_device.cc",
        "cuda_stream.cc",
        "driver.cc",
        "driver.h",
        "graph_resources.cc",
        "graph_resources.h",
    ],
    hdrs = [
        "cuda_device.h",
        "cuda_stream.h",
    ],
    deps = [
        "//runtime:device",
        "@toolchain//:cuda_headers",
    ],
)

cc_library(
    name = "cudnn",
    srcs = [
        "blend_factor.h",
        "cudnn.cc",
        "cudnn_batch_norm.cc",
        "cudnn_convolution.cc",
        "cudnn_graph.cc",
        "cudnn_graph.h",
        "cudnn_windows.cc",
    ],
    hdrs = [
        "cudnn.h",
        "cudnn_batch_norm.h",
        "cudnn_convolution.h",
        "cudnn_windows.h",
    ],
    deps = [
        "//runtime:device",
        "@toolchain//:cuda_headers",
    ],
)

cc_library(
    name = "cublas",
    srcs = [
        "blend_factor.h",
        "cublas_matmul.cc",
    ],
    hdrs = ["cublas_matmul.h"],
    deps = [
        "//runtime:device",
        "@toolchain//:cuda_headers",
    ],
)

cc_test(
    name = "cudnn_test",
    srcs = ["cudnn_test.cc"],
    data = ["//tests:libold_nvidia.so"],
    deps = [
        ":cudnn",
        "//support:testing",
    ],
)
