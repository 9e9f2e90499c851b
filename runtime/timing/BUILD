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

cc_library(
    name = "library_race",
    srcs = ["library_race.cc"],
    hdrs = ["library_race.h"],
    deps = [
        "//ir/serialization:shape_proto",
        "//runtime:device_arrays",
        "//runtime/libraries:library",
        "//support",
    ],
)
