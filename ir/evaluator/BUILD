package(default_visibility = ["//:may_use_ir"])

cc_library(
    name = "evaluator",
    srcs = [
        "array_ops.h",
        "batch_norm.cc",
        "complex_ops.cc",
        "complex_ops.h",
        "control_flow.cc",
        "evaluator.cc",
        "folds.cc",
        "fourier.cc",
        "indexing.cc",
        "linear_algebra.cc",
        "movement.cc",
        "random_bits.cc",
        "scalar_function.h",
        "scalar_ops.cc",
        "scalar_ops.h",
        "sort.cc",
    ],
    hdrs = ["evaluator.h"],
    deps = [
        "//ir:module",
        "//support",
    ],
)

cc_test(
    name = "evaluator_test",
    srcs = ["evaluator_test.cc"],
    deps = [
        ":evaluator",
        "//ir:testing",
        "//ir/text:printer",
    ],
)
