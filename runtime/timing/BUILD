package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "stopwatch",
    srcs = ["stopwatch.cc"],
    hdrs = ["stopwatch.h"],
    deps = [
        "//runtime:executable",
        "//support",
    ],
)
