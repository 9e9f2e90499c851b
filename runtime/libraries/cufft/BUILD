load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "config",
    visibility = ["//compiler/backends/cufft:__pkg__"],
    deps = ["//proto:hlo"],
)

cc_library(
    name = "cufft",
    srcs = glob([
        "*.cc",
    ]),
    visibility = ["//runtime/libraries:__pkg__"],
    deps = [
        ":config",
        "//runtime/libraries:library",
        "//support",
        "@math_headers",
        "@toolchain//:cuda_headers",
    ],
    alwayslink = True,
)
