cc_library(
    name = "cusolver",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/backends:__pkg__"],
    deps = [
        "//compiler/backends:backend",
        "//compiler/backends:library_plan",
        "//compiler/passes:pass",
        "//ir/serialization:shape_proto",
        "//ops:named_ops",
        "//runtime/libraries/cusolver:config",
        "//support",
    ],
)
