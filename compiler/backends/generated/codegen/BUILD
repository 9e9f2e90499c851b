package(default_visibility = ["//compiler/backends/generated:__subpackages__"])

cc_library(
    name = "kernel_builder",
    srcs = [
        "builder_arithmetic.cc",
        "builder_state.h",
        "kernel_builder.cc",
        "primitive.cc",
    ],
    hdrs = [
        "emitted_kernel.h",
        "kernel_builder.h",
        "primitive.h",
    ],
    deps = [
        "//ir:module",
        "//proto:executable",
        "@toolchain//:llvm",
        "@toolchain//:mlir",
    ],
)

cc_library(
    name = "elemental_emitter",
    srcs = [
        "combiner.cc",
        "elemental_emitter.cc",
        "elementwise.cc",
        "index_emitter.cc",
        "segment_emitter.cc",
        "segment_emitter.h",
        "window_emitter.cc",
        "window_emitter.h",
    ],
    hdrs = [
        "combiner.h",
        "elemental_emitter.h",
        "elementwise.h",
        "index_emitter.h",
    ],
    deps = [
        ":kernel_builder",
        "//compiler/backends:fusion_view",
        "//compiler/index",
        "//ir:module",
        "//support",
    ],
)

cc_library(
    name = "product_emitter",
    srcs = [
        "operand_pipeline.cc",
        "operand_pipeline.h",
        "product_emitter.cc",
        "product_epilogue.cc",
        "product_epilogue.h",
        "product_folds.cc",
        "product_folds.h",
        "product_kernel.cc",
        "product_kernel.h",
        "tensor_cores.cc",
        "tensor_cores.h",
    ],
    hdrs = ["product_emitter.h"],
    deps = [
        ":elemental_emitter",
        ":folds",
        ":kernel_builder",
        "//compiler/backends/generated/plan",
        "//runtime:device_description",
        "//support",
    ],
)

cc_library(
    name = "folds",
    srcs = [
        "accumulator.cc",
        "exchange.cc",
    ],
    hdrs = [
        "accumulator.h",
        "bump_allocator.h",
        "exchange.h",
    ],
    deps = [
        ":elemental_emitter",
        ":kernel_builder",
        "//compiler/backends/generated/plan",
        "//compiler/index",
        "//runtime:device_description",
        "//support",
    ],
)

cc_library(
    name = "emitters",
    srcs = [
        "bundle_emitter.cc",
        "column_folds.cc",
        "column_folds.h",
        "loop_emitter.cc",
        "reduction_emitter.cc",
        "scatter_emitter.cc",
        "sort_emitter.cc",
    ],
    hdrs = [
        "bundle_emitter.h",
        "loop_emitter.h",
        "reduction_emitter.h",
        "scatter_emitter.h",
        "sort_emitter.h",
    ],
    deps = [
        ":elemental_emitter",
        ":folds",
        ":kernel_builder",
        "//compiler/backends/generated/plan",
        "//compiler/index",
        "//runtime:device_description",
        "//support",
    ],
)
