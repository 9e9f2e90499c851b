package(default_visibility = ["//:may_use_ops"])

cc_library(
    name = "batch_norm",
    srcs = ["batch_norm.cc"],
    hdrs = ["batch_norm.h"],
    deps = ["//ir:builder"],
)

cc_library(
    name = "formula",
    hdrs = ["formula.h"],
    deps = ["//ir:builder"],
)

# Each file of named/ registers its ops as the program starts.
cc_library(
    name = "named_ops",
    srcs = [
        "attention.cc",
        "householder.cc",
        "householder.h",
        "matrices.cc",
        "named_ops.cc",
        "op_call.cc",
        "random.h",
    ] + glob(["named/*.cc"]),
    hdrs = [
        "attention.h",
        "lrn.h",
        "matrices.h",
        "named_ops.h",
        "op_call.h",
    ],
    deps = [
        ":batch_norm",
        ":formula",
        ":max_pool",
        "//ir:builder",
        "//support",
    ],
    alwayslink = True,
)

cc_test(
    name = "named_ops_test",
    srcs = ["named_ops_test.cc"],
    deps = [
        ":named_ops",
        "//ir:builder",
        "//ir:testing",
        "//ir/evaluator",
        "//ir/serialization:module_file",
        "//ir/serialization:module_proto",
        "//ir/text:printer",
    ],
)

cc_library(
    name = "max_pool",
    srcs = ["max_pool.cc"],
    hdrs = ["max_pool.h"],
    deps = ["//ir:builder"],
)
