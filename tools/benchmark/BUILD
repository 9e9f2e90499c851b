cc_binary(
    name = "libbridge.so",
    srcs = ["bridge.cc"],
    dynamic_deps = ["//tools:fusor_internal"],
    linkshared = True,
    deps = [
        "//tools:commands",
        "@toolchain//:client_libraries",
    ],
)
