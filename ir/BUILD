package(default_visibility = ["//:may_use_ir"])

# This and shape_proto are all of this layer that the runtime may use.
cc_library(
    name = "shape",
    srcs = [
        "literal.cc",
        "packed_floats.cc",
        "shape.cc",
    ],
    hdrs = [
        "literal.h",
        "packed_floats.h",
        "shape.h",
    ],
    visibility = [
        "//:may_use_ir",
        "//:may_use_runtime",
    ],
    deps = ["//support"],
)

cc_library(
    name = "module",
    srcs = [
        "donations.cc",
        "module.cc",
        "op_options.cc",
        "opcode.cc",
    ],
    hdrs = [
        "attributes.h",
        "donations.h",
        "module.h",
        "op_options.h",
        "opcode.h",
    ],
    deps = [
        ":shape",
        "//proto:hlo",
        "//support",
    ],
)

cc_library(
    name = "builder",
    srcs = [
        "builder.cc",
        "verifier.cc",
    ],
    hdrs = [
        "builder.h",
        "verifier.h",
    ],
    deps = [
        ":module",
        "//ir/inference",
        "//support",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//ir/serialization:module_file",
        "//support:testing",
    ],
)

cc_test(
    name = "verifier_test",
    srcs = ["verifier_test.cc"],
    deps = [":testing"],
)
