package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_tuning",
])

cc_library(
    name = "tuning",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends:backend",
        "//compiler/backends:costs",
        "//runtime/libraries",
        "//runtime/timing:stopwatch",
        "//support",
    ],
)
