package(default_visibility = [
    "//compiler:may_use_backends",
    "//tests:__pkg__",
])

cc_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends:costs",
        "//compiler/backends:fusion_view",
        "//compiler/index",
        "//compiler/passes/products",
        "//runtime:device_description",
        "//support",
    ],
)
