package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "cudnn",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//runtime:device",
        "//runtime/libraries:library",
        "//runtime/thunks:thunk",
        "//support",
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
