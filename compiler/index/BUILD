package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "index",
    srcs = [
        "access.cc",
        "chunks.cc",
        "guard.cc",
        "index.cc",
        "index_expr.cc",
    ],
    hdrs = [
        "access.h",
        "chunks.h",
        "guard.h",
        "index.h",
        "index_expr.h",
    ],
    deps = ["//ir"],
)

cc_test(
    name = "index_test",
    srcs = ["index_test.cc"],
    deps = [
        ":index",
        "//support:testing",
    ],
)
