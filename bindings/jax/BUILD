cc_library(
    name = "jax",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//release:__pkg__"],
    deps = [
        "//bindings/include:headers",
        "@parts//:xla_headers",
    ],
    alwayslink = True,
)
