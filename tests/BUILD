filegroup(
    name = "cases",
    srcs = glob(["cases/*.hlo"]),
)

# The tests that run on both the host device and a GPU.
cc_test(
    name = "device_test",
    size = "large",
    srcs = [
        "elementwise_test.cc",
        "harness.cc",
        "harness.h",
        "kernel_test.cc",
    ],
    data = [":cases"],
    dynamic_deps = ["//tools:fusor_internal"],
    shard_count = 2,
    deps = [
        "//support:testing",
        "//tools:commands",
        "@toolchain//:client_libraries",
    ],
)
