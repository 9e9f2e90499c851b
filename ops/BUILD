package(default_visibility = ["//:may_use_ops"])

cc_library(
    name = "batch_norm",
    srcs = ["batch_norm.cc"],
    hdrs = ["batch_norm.h"],
    deps = ["//ir"],
)
