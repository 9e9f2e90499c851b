load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "config",
    visibility = ["//compiler/backends/cusolver:__pkg__"],
    deps = ["//proto:hlo"],
)

cc_library(
    name = "cusolver",
    srcs = glob([
        "*.cc",
        "*.h",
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
