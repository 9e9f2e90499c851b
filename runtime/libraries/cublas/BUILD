load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "config",
    visibility = [
        "//compiler/backends/cublas:__pkg__",
        "//tests:__pkg__",
    ],
    deps = ["//proto:hlo"],
)

cc_library(
    name = "cublas",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//runtime/libraries:__pkg__"],
    deps = [
        ":config",
        "//runtime/libraries:library",
        "//support",
        "@toolchain//:cuda_headers",
    ],
    alwayslink = True,
)
