package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "support",
    srcs = [
        "dynamic_library.cc",
        "file.cc",
    ],
    hdrs = [
        "arithmetic.h",
        "dynamic_library.h",
        "file.h",
        "parallel.h",
        "status.h",
    ],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = ["@toolchain//:absl"],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":support",
        "@toolchain//:gtest",
    ],
)
