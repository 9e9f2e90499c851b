package(default_visibility = ["//:may_use_runtime"])

cc_library(
    name = "library",
    srcs = ["library.cc"],
    hdrs = [
        "blend_factor.h",
        "lease.h",
        "library.h",
    ],
    deps = [
        "//runtime:device",
        "//support",
    ],
)

cc_library(
    name = "libraries",
    srcs = ["libraries.cc"],
    hdrs = ["libraries.h"],
    deps = [
        ":library",
        "//runtime/cuda:cuda_device",
        "//runtime/libraries/cublas",
        "//runtime/libraries/cudnn",
        "//runtime/libraries/cufft",
        "//runtime/libraries/cusolver",
        "//support",
    ],
)
