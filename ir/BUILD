package(default_visibility = ["//:may_use_ir"])

# The one part of this layer that the runtime may use.
cc_library(
    name = "shape",
    srcs = [
        "literal.cc",
        "shape.cc",
        "shape_proto.cc",
    ],
    hdrs = [
        "literal.h",
        "shape.h",
        "shape_proto.h",
    ],
    visibility = [
        "//:may_use_ir",
        "//:may_use_runtime",
    ],
    deps = [
        "//proto:hlo",
        "//support",
    ],
)

cc_library(
    name = "ir",
    srcs = [
        "builder.cc",
        "control_flow_shapes.cc",
        "donations.cc",
        "indexing_shapes.cc",
        "linear_algebra_shapes.cc",
        "module.cc",
        "op_options.cc",
        "opcode.cc",
        "shape_inference.cc",
        "shape_rules.cc",
        "shape_rules.h",
        "verifier.cc",
    ],
    hdrs = [
        "attributes.h",
        "builder.h",
        "donations.h",
        "module.h",
        "op_options.h",
        "opcode.h",
        "shape_inference.h",
        "verifier.h",
    ],
    deps = [":shape"],
)

cc_library(
    name = "module_proto",
    srcs = [
        "attributes_proto.cc",
        "dialects.cc",
        "dialects.h",
        "limits.cc",
        "module_proto.cc",
    ],
    hdrs = [
        "attributes_proto.h",
        "limits.h",
        "module_proto.h",
    ],
    deps = [":ir"],
)

cc_library(
    name = "module_file",
    srcs = ["module_file.cc"],
    hdrs = ["module_file.h"],
    deps = [
        ":module_proto",
        "//ir/text:parser",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":module_file",
        "//support:testing",
    ],
)

cc_test(
    name = "verifier_test",
    srcs = ["verifier_test.cc"],
    deps = [":testing"],
)
