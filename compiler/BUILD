package(default_visibility = ["//:may_use_compiler"])

cc_library(
    name = "optimize",
    srcs = ["optimize.cc"],
    hdrs = [
        "optimize.h",
        "options.h",
    ],
    deps = [
        "//compiler/fusion",
        "//compiler/passes:batch_norm_expander",
        "//compiler/passes:constant_folding",
        "//compiler/passes:cse",
        "//compiler/passes:cudnn_batch_norm_rewriter",
        "//compiler/passes:dce",
        "//compiler/passes:decompose",
        "//compiler/passes:inline_calls",
        "//compiler/passes:one_pass_variance",
        "//compiler/passes:simplify",
    ],
)

cc_library(
    name = "buffer_assignment",
    srcs = ["buffer_assignment.cc"],
    hdrs = ["buffer_assignment.h"],
    deps = [
        "//ir",
        "//runtime:device",
    ],
)

cc_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "kernel_compiler.cc",
        "thunk_emitter.cc",
    ],
    hdrs = [
        "compiler.h",
        "kernel_compiler.h",
        "thunk_emitter.h",
    ],
    deps = [
        ":buffer_assignment",
        ":optimize",
        "//compiler/codegen:emitters",
        "//compiler/target",
    ],
)

cc_library(
    name = "autotuner",
    srcs = ["autotuner.cc"],
    hdrs = ["autotuner.h"],
    deps = [
        ":compiler",
        "//runtime:stopwatch",
    ],
)

cc_test(
    name = "optimize_test",
    srcs = ["optimize_test.cc"],
    deps = [
        ":buffer_assignment",
        ":optimize",
        "//ir:testing",
    ],
)
