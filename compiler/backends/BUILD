package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_backends",
])

cc_library(
    name = "costs",
    srcs = ["costs.cc"],
    hdrs = [
        "costs.h",
        "fitted.h",
    ],
    deps = [
        "//compiler/index",
        "//ir:module",
        "//runtime:device_description",
        "//support",
    ],
)

cc_library(
    name = "fusion_view",
    srcs = ["fusion_view.cc"],
    hdrs = ["fusion_view.h"],
    deps = ["//ir:module"],
)

cc_library(
    name = "stage",
    hdrs = ["stage.h"],
)

cc_library(
    name = "library_thunks",
    srcs = ["library_thunks.cc"],
    hdrs = ["library_thunks.h"],
    deps = [
        "//ir:module",
        "//ir/serialization:shape_proto",
        "//proto:executable",
        "//support",
    ],
)
