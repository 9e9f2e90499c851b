package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_tuning",
])

cc_library(
    name = "tuning",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends:costs",
        "//compiler/backends:library_thunks",
        "//compiler/backends/generated",
        "//runtime/libraries",
        "//runtime/timing:library_race",
        "//runtime/timing:stopwatch",
        "//support",
    ],
)
