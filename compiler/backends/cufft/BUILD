cc_library(
    name = "cufft",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//compiler/backends:__pkg__"],
    deps = [
        "//compiler/backends:backend",
        "//compiler/backends:library_plan",
        "//compiler/passes:pass",
        "//ir/serialization:shape_proto",
        "//runtime/libraries/cufft:config",
        "//support",
    ],
)
