package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_passes",
])

cc_library(
    name = "lower",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//ir:builder",
        "//ir:module",
        "//ir:shape",
        "//ops:formula",
        "//support",
    ],
)
