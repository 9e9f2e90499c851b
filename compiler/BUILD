package(default_visibility = ["//:may_use_compiler"])

cc_library(
    name = "options",
    hdrs = [
        "listener.h",
        "options.h",
    ],
    deps = [
        "//ir",
        "//runtime:device_description",
    ],
)

cc_library(
    name = "optimize",
    srcs = ["optimize.cc"],
    hdrs = ["optimize.h"],
    deps = [
        ":options",
        "//compiler/fusion",
        "//compiler/passes:approximations",
        "//compiler/passes:arg_reductions",
        "//compiler/passes:batch_norm_expander",
        "//compiler/passes:bitcast_expander",
        "//compiler/passes:constant_folding",
        "//compiler/passes:convolution_expander",
        "//compiler/passes:counted_loops",
        "//compiler/passes:cse",
        "//compiler/passes:cublas_rewriter",
        "//compiler/passes:cudnn_batch_norm_rewriter",
        "//compiler/passes:cudnn_convolution_rewriter",
        "//compiler/passes:cudnn_pool_rewriter",
        "//compiler/passes:dce",
        "//compiler/passes:decompose",
        "//compiler/passes:depthwise_expander",
        "//compiler/passes:dot_expander",
        "//compiler/passes:epilogues",
        "//compiler/passes:inline_calls",
        "//compiler/passes:layout_assignment",
        "//compiler/passes:logarithm_bases",
        "//compiler/passes:long_windows",
        "//compiler/passes:map_expander",
        "//compiler/passes:mask_products",
        "//compiler/passes:narrow_convolutions",
        "//compiler/passes:one_pass_variance",
        "//compiler/passes:random_bits_expander",
        "//compiler/passes:repeated_results",
        "//compiler/passes:scan_expander",
        "//compiler/passes:scatter_expander",
        "//compiler/passes:simplify",
        "//compiler/passes:sort_expander",
        "//compiler/passes:triangular_expander",
        "//compiler/schedule:bundles",
        "//compiler/schedule:order",
        "//compiler/schedule:rematerialize",
        "//ops:named_ops",
    ],
)

cc_library(
    name = "buffer_assignment",
    srcs = ["buffer_assignment.cc"],
    hdrs = ["buffer_assignment.h"],
    deps = [
        "//compiler/schedule:dataflow",
        "//runtime:device",
    ],
)

cc_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "kernel_compiler.cc",
        "library_thunks.cc",
        "overwrites.cc",
        "overwrites.h",
        "thunk_emitter.cc",
        "thunk_printer.cc",
        "tuner.cc",
    ],
    hdrs = [
        "compiler.h",
        "kernel_compiler.h",
        "library_thunks.h",
        "thunk_emitter.h",
        "thunk_printer.h",
        "tuner.h",
    ],
    deps = [
        ":buffer_assignment",
        ":optimize",
        "//compiler/codegen:emitters",
        "//compiler/schedule:hazards",
        "//compiler/schedule:streams",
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

cc_library(
    name = "jit",
    srcs = [
        "jit.cc",
        "source.cc",
    ],
    hdrs = [
        "jit.h",
        "source.h",
    ],
    deps = [
        ":autotuner",
        "//compiler/cache:disk_cache",
        "//compiler/cache:stored_executable",
        "//ir:module_file",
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
