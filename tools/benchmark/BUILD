cc_binary(
    name = "stream_call",
    srcs = ["stream_call.cc"],
    dynamic_deps = ["//tools:fusor_internal"],
    deps = [
        "//bindings:op_stream",
        "@toolchain//:client_libraries",
    ],
)
