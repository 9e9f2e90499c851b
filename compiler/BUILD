package(default_visibility = ["//:may_use_compiler"])

# From the bottom up. A layer may be used by itself, by those after it, and by this package.
LAYERS = [
    "index",
    "passes",
    "backends",
    "fusion",
    "tuning",
    "schedule",
    "buffers",
    "thunks",
    "cache",
]

[
    package_group(
        name = "may_use_" + layer,
        packages = ["//compiler"] + ["//compiler/%s/..." % user for user in LAYERS[i:]],
    )
    for i, layer in enumerate(LAYERS)
]

# For what is above all the layers.
package_group(
    name = "clients",
    packages = [
        "//bindings/...",
        "//compiler",
        "//tests/...",
        "//tools/...",
    ],
)

cc_library(
    name = "options",
    hdrs = [
        "listener.h",
        "options.h",
    ],
    deps = [
        "//ir:module",
        "//runtime:device_description",
    ],
)

cc_library(
    name = "optimize",
    srcs = ["optimize.cc"],
    hdrs = ["optimize.h"],
    visibility = [":clients"],
    deps = [
        ":options",
        "//compiler/backends",
        "//compiler/fusion",
        "//compiler/passes:pass",
        "//compiler/passes/attention",
        "//compiler/passes/expand",
        "//compiler/passes/lower",
        "//compiler/passes/products",
        "//compiler/passes/simplify",
        "//compiler/schedule",
        "//ir:module",
        "//ops:named_ops",
        "//support",
    ],
)

cc_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "steps.cc",
        "steps.h",
        "work.cc",
        "work.h",
    ],
    hdrs = ["compiler.h"],
    visibility = [":clients"],
    deps = [
        ":optimize",
        ":options",
        "//compiler/backends",
        "//compiler/backends:costs",
        "//compiler/backends:fusion_view",
        "//compiler/passes/products",
        "//compiler/schedule",
        "//compiler/thunks",
        "//compiler/tuning",
        "//ir:module",
        "//ir/text:printer",
        "//proto:executable",
        "//support",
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
    visibility = [":clients"],
    deps = [
        ":compiler",
        ":options",
        "//compiler/cache:digest",
        "//compiler/cache:disk_cache",
        "//compiler/cache:step_cache",
        "//compiler/cache:stored_executable",
        "//compiler/tuning",
        "//ir:module",
        "//ir/serialization:module_file",
        "//ir/serialization:module_proto",
        "//proto:stored",
        "//runtime:device",
        "//support",
    ],
)

cc_test(
    name = "optimize_test",
    srcs = ["optimize_test.cc"],
    deps = [
        ":optimize",
        "//compiler/backends:fusion_view",
        "//compiler/buffers",
        "//ir:testing",
        "//ir/text:printer",
    ],
)

cc_test(
    name = "products_test",
    srcs = ["products_test.cc"],
    deps = [
        "//compiler/fusion",
        "//compiler/passes:pass",
        "//compiler/passes/expand",
        "//compiler/passes/products",
        "//compiler/passes/simplify",
        "//ir:builder",
        "//ir:testing",
        "//ir/evaluator",
        "//ir/serialization:module_file",
        "//ir/text:printer",
        "//runtime:device_arrays",
    ],
)
