package(default_visibility = ["//compiler:may_use_index"])

cc_library(
    name = "index",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//ir:module",
        "//ir:shape",
        "//support",
    ],
)

cc_test(
    name = "index_test",
    srcs = ["index_test.cc"],
    deps = [
        ":index",
        "//support",
        "//support:testing",
    ],
)
