cc_binary(
    name = "stream_call",
    srcs = ["stream_call.cc"],
    dynamic_deps = ["//tools:fusor_internal"],
    deps = [
        "//bindings:op_stream",
        "//runtime/cuda:cuda_device",
        "//support",
        "@toolchain//:client_libraries",
    ],
)
