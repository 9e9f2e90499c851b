cc_binary(
    name = "libcuda.so.1",
    srcs = glob(["*.cc"]),
    linkshared = True,
    visibility = ["//tests/embedding:__pkg__"],
    deps = [
        "//runtime/cuda:driver",
        "@toolchain//:cuda_headers",
    ],
)
