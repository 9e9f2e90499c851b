package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "support",
    srcs = [
        "dynamic_library.cc",
        "file.cc",
        "host_memory.cc",
    ],
    hdrs = [
        "arithmetic.h",
        "dynamic_library.h",
        "file.h",
        "host_memory.h",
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
