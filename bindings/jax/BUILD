load("//third_party:proto.bzl", "cc_proto")

cc_proto(
    name = "messages",
    deps = ["//proto:hlo"],
)

cc_library(
    name = "jax",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//release:__pkg__"],
    deps = [
        ":messages",
        "//bindings/include:headers",
        "//proto:hlo",
        "@parts//:xla_headers",
        "@toolchain//:protobuf",
    ],
    alwayslink = True,
)
