package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_thunks",
])

cc_library(
    name = "thunks",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends:backend",
        "//compiler/buffers",
        "//ir:module",
        "//ir/serialization:shape_proto",
        "//proto:executable",
        "//runtime:device",
        "//support",
    ],
)
