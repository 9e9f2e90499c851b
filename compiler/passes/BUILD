package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "batch_norm_expander",
    srcs = ["batch_norm_expander.cc"],
    hdrs = ["batch_norm_expander.h"],
    deps = [
        ":pass",
        "//ops:batch_norm",
    ],
)

cc_library(
    name = "constant_folding",
    srcs = ["constant_folding.cc"],
    hdrs = ["constant_folding.h"],
    deps = [
        ":pass",
        "//ir/evaluator",
    ],
)

cc_library(
    name = "cse",
    srcs = ["cse.cc"],
    hdrs = ["cse.h"],
    deps = ["//ir/text:printer"],
)

cc_library(
    name = "cudnn_batch_norm_rewriter",
    srcs = ["cudnn_batch_norm_rewriter.cc"],
    hdrs = ["cudnn_batch_norm_rewriter.h"],
    deps = [
        ":pass",
        "//ops:batch_norm",
    ],
)

cc_library(
    name = "dce",
    srcs = ["dce.cc"],
    hdrs = ["dce.h"],
    deps = ["//ir"],
)

cc_library(
    name = "decompose",
    srcs = ["decompose.cc"],
    hdrs = ["decompose.h"],
    deps = [":pass"],
)

cc_library(
    name = "inline_calls",
    srcs = ["inline_calls.cc"],
    hdrs = ["inline_calls.h"],
    deps = [":pass"],
)

cc_library(
    name = "one_pass_variance",
    srcs = ["one_pass_variance.cc"],
    hdrs = ["one_pass_variance.h"],
    deps = [
        ":pass",
        "//compiler/index",
    ],
)

cc_library(
    name = "pass",
    srcs = ["pass.cc"],
    hdrs = ["pass.h"],
    deps = ["//ir/text:printer"],
)

cc_library(
    name = "simplify",
    srcs = ["simplify.cc"],
    hdrs = ["simplify.h"],
    deps = [":pass"],
)
