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
        ":cudnn_limits",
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
    deps = [
        ":pass",
        ":scalar_functions",
    ],
)

cc_library(
    name = "epilogues",
    srcs = ["epilogues.cc"],
    hdrs = ["epilogues.h"],
    deps = [
        ":pass",
        "//compiler/plan",
    ],
)

cc_library(
    name = "inline_calls",
    srcs = ["inline_calls.cc"],
    hdrs = ["inline_calls.h"],
    visibility = ["//:may_use_compiler"],
    deps = [":pass"],
)

cc_library(
    name = "narrow_convolutions",
    srcs = ["narrow_convolutions.cc"],
    hdrs = ["narrow_convolutions.h"],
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
    deps = [
        "//compiler:options",
        "//ir/text:printer",
    ],
)

cc_library(
    name = "simplify",
    srcs = ["simplify.cc"],
    hdrs = ["simplify.h"],
    deps = [":pass"],
)

cc_library(
    name = "scalar_functions",
    srcs = ["scalar_functions.cc"],
    hdrs = ["scalar_functions.h"],
    deps = ["//ir"],
)

cc_library(
    name = "counted_loops",
    srcs = ["counted_loops.cc"],
    hdrs = ["counted_loops.h"],
    deps = [":pass"],
)

cc_library(
    name = "bitcast_expander",
    srcs = ["bitcast_expander.cc"],
    hdrs = ["bitcast_expander.h"],
    deps = [":pass"],
)

cc_library(
    name = "map_expander",
    srcs = ["map_expander.cc"],
    hdrs = ["map_expander.h"],
    deps = [
        ":counted_loops",
        ":pass",
        ":scalar_functions",
    ],
)

cc_library(
    name = "triangular_expander",
    srcs = ["triangular_expander.cc"],
    hdrs = ["triangular_expander.h"],
    deps = [
        ":counted_loops",
        ":pass",
    ],
)

cc_library(
    name = "random_bits_expander",
    srcs = ["random_bits_expander.cc"],
    hdrs = ["random_bits_expander.h"],
    deps = [":pass"],
)

cc_library(
    name = "scatter_expander",
    srcs = ["scatter_expander.cc"],
    hdrs = ["scatter_expander.h"],
    deps = [":pass"],
)

cc_library(
    name = "sort_expander",
    srcs = ["sort_expander.cc"],
    hdrs = ["sort_expander.h"],
    deps = [
        ":pass",
        ":scalar_functions",
        "//runtime:device_description",
    ],
)

cc_library(
    name = "layout_assignment",
    srcs = ["layout_assignment.cc"],
    hdrs = ["layout_assignment.h"],
    deps = [
        ":pass",
        "@toolchain//:llvm",
    ],
)

cc_library(
    name = "long_windows",
    srcs = ["long_windows.cc"],
    hdrs = ["long_windows.h"],
    deps = [
        ":pass",
        ":scalar_functions",
    ],
)

cc_library(
    name = "products",
    srcs = ["products.cc"],
    hdrs = ["products.h"],
    deps = [
        "//compiler:options",
        "//ir",
    ],
)

cc_library(
    name = "depthwise_expander",
    srcs = ["depthwise_expander.cc"],
    hdrs = ["depthwise_expander.h"],
    deps = [
        ":pass",
        ":products",
    ],
)

cc_library(
    name = "dot_expander",
    srcs = ["dot_expander.cc"],
    hdrs = ["dot_expander.h"],
    deps = [
        ":pass",
        ":products",
    ],
)

cc_library(
    name = "cublas_rewriter",
    srcs = ["cublas_rewriter.cc"],
    hdrs = ["cublas_rewriter.h"],
    deps = [
        ":pass",
        ":products",
    ],
)

cc_library(
    name = "convolution_expander",
    srcs = ["convolution_expander.cc"],
    hdrs = ["convolution_expander.h"],
    deps = [":pass"],
)

cc_library(
    name = "cudnn_convolution_rewriter",
    srcs = ["cudnn_convolution_rewriter.cc"],
    hdrs = ["cudnn_convolution_rewriter.h"],
    deps = [
        ":cudnn_limits",
        ":pass",
        ":products",
    ],
)

cc_test(
    name = "library_rewriters_test",
    srcs = ["library_rewriters_test.cc"],
    deps = [
        ":cse",
        ":cublas_rewriter",
        ":cudnn_convolution_rewriter",
        ":dce",
        ":depthwise_expander",
        ":epilogues",
        ":layout_assignment",
        ":narrow_convolutions",
        ":simplify",
        "//ir:testing",
        "//ir/evaluator",
        "//runtime:random_arrays",
    ],
)

cc_library(
    name = "repeated_results",
    srcs = ["repeated_results.cc"],
    hdrs = ["repeated_results.h"],
    deps = [":pass"],
)

cc_library(
    name = "scan_expander",
    srcs = ["scan_expander.cc"],
    hdrs = ["scan_expander.h"],
    deps = [
        ":counted_loops",
        ":pass",
    ],
)

cc_library(
    name = "cudnn_limits",
    hdrs = ["cudnn_limits.h"],
    deps = ["//ir"],
)

cc_library(
    name = "cudnn_pool_rewriter",
    srcs = ["cudnn_pool_rewriter.cc"],
    hdrs = ["cudnn_pool_rewriter.h"],
    deps = [
        ":cudnn_limits",
        ":pass",
        "//ops:max_pool",
    ],
)

cc_library(
    name = "mask_products",
    srcs = ["mask_products.cc"],
    hdrs = ["mask_products.h"],
    visibility = ["//:may_use_compiler"],
    deps = [
        ":pass",
    ],
)

cc_library(
    name = "logarithm_bases",
    srcs = ["logarithm_bases.cc"],
    hdrs = ["logarithm_bases.h"],
    deps = [
        ":pass",
    ],
)

cc_library(
    name = "arg_reductions",
    srcs = ["arg_reductions.cc"],
    hdrs = ["arg_reductions.h"],
    deps = [
        ":pass",
    ],
)

cc_library(
    name = "approximations",
    srcs = ["approximations.cc"],
    hdrs = ["approximations.h"],
    deps = [
        ":pass",
    ],
)
