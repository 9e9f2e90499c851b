package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "cuda_device",
    srcs = [
        "conditional_node.cc",
        "conditional_node.h",
        "cuda_device.cc",
        "cuda_kernel.cc",
        "cuda_kernel.h",
        "cuda_stream.cc",
        "cuda_stream.h",
        "fill_kernels.cc",
        "fill_kernels.h",
        "graph_nodes.cc",
        "graph_nodes.h",
        "graph_pieces.cc",
        "graph_pieces.h",
        "graph_resources.cc",
        "graph_resources.h",
        "recording_streams.cc",
        "recording_streams.h",
    ],
    hdrs = ["cuda_device.h"],
    deps = [
        ":driver",
        "//runtime:device",
        "//support",
        "@toolchain//:cuda_headers",
    ],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    visibility = ["//tests/two_gpus:__pkg__"],
    deps = [
        "//support",
        "@toolchain//:cuda_headers",
    ],
)
