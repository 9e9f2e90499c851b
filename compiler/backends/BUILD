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
        ":fusion_view",
        "//compiler/index",
        "//compiler/passes/products",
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
    name = "backend",
    srcs = ["programs.cc"],
    hdrs = [
        "backend.h",
        "programs.h",
    ],
    deps = [
        ":fusion_view",
        ":stage",
        "//compiler:options",
        "//ir/serialization:shape_proto",
        "//proto:executable",
        "//runtime:device",
        "//runtime/thunks:nested_thunks",
        "//support",
    ],
)

cc_library(
    name = "library_plan",
    srcs = [
        "epilogue.cc",
        "library_plan.cc",
        "strided_view.cc",
    ],
    hdrs = [
        "epilogue.h",
        "library_plan.h",
        "strided_view.h",
    ],
    deps = [
        ":backend",
        ":costs",
        ":fusion_view",
        "//compiler/passes/products",
        "//ir:builder",
        "//support",
    ],
)

cc_library(
    name = "backends",
    srcs = [
        "backends.cc",
        "split_plan.cc",
    ],
    hdrs = [
        "backends.h",
        "split_plan.h",
    ],
    deps = [
        ":backend",
        ":library_plan",
        "//compiler/backends/cublas",
        "//compiler/backends/cudnn",
        "//compiler/backends/cufft",
        "//compiler/backends/cusolver",
        "//compiler/backends/generated",
        "//runtime:device",
        "//support",
    ],
)
