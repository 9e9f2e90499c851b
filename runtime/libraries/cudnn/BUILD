load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "config",
    visibility = [
        "//compiler/backends/cudnn:__pkg__",
        "//tests:__pkg__",
    ],
    deps = ["//proto:hlo"],
)

cc_library(
    name = "cudnn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/libraries:__pkg__"],
    deps = [
        ":config",
        "//runtime/cuda:cuda_device",
        "//runtime/libraries:library",
        "//support",
        "@cudnn_frontend",
        "@toolchain//:cuda_headers",
    ],
    alwayslink = True,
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
