filegroup(
    name = "examples",
    srcs = glob(["*"]),
    visibility = [
        "//release:__pkg__",
        "//tests:__subpackages__",
    ],
)

cc_binary(
    name = "stream_ops",
    srcs = ["stream_ops.cc"],
    dynamic_deps = ["//tools:fusor_internal"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//bindings:op_stream",
        "//runtime/cuda:cuda_device",
        "//runtime/host:host_device",
        "//support",
        "@toolchain//:client_libraries",
    ],
)
