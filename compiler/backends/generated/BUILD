package(default_visibility = [
    "//compiler:clients",
    "//compiler:may_use_backends",
])

cc_library(
    name = "generated",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//compiler/backends:backend",
        "//compiler/backends:costs",
        "//compiler/backends/generated/codegen:emitters",
        "//compiler/backends/generated/codegen:product_emitter",
        "//compiler/backends/generated/plan",
        "//compiler/backends/generated/target",
        "//compiler/passes/products",
        "//ops:named_ops",
        "//support",
    ],
)
