package(default_visibility = [
    "//bindings:__subpackages__",
    "//examples:__pkg__",
    "//tests:__pkg__",
    "//tools:__subpackages__",
])

cc_library(
    name = "op_stream",
    srcs = ["op_stream.cc"],
    hdrs = ["op_stream.h"],
    deps = [
        "//compiler:jit",
        "//compiler/thunks",
        "//ir:module",
        "//ops:named_ops",
        "//runtime:executable",
        "//support",
    ],
)
