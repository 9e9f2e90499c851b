package(default_visibility = ["//compiler:may_use_buffers"])

cc_library(
    name = "buffers",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/schedule",
        "//proto:executable",
        "//runtime:device",
        "//support",
    ],
)
