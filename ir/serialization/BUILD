package(default_visibility = ["//:may_use_ir"])

cc_library(
    name = "shape_proto",
    srcs = ["shape_proto.cc"],
    hdrs = ["shape_proto.h"],
    visibility = [
        "//:may_use_ir",
        "//:may_use_runtime",
    ],
    deps = [
        "//ir:shape",
        "//proto:hlo",
        "//support",
    ],
)

cc_library(
    name = "module_proto",
    srcs = [
        "attention_calls.cc",
        "attention_calls.h",
        "attributes_proto.cc",
        "dialects.cc",
        "limits.cc",
        "module_proto.cc",
        "sources.cc",
        "sources.h",
    ],
    hdrs = [
        "attributes_proto.h",
        "dialects.h",
        "limits.h",
        "module_proto.h",
    ],
    deps = [
        ":shape_proto",
        "//ir:builder",
        "//ir:module",
        "//proto:hlo",
        "//support",
    ],
)

cc_library(
    name = "module_file",
    srcs = ["module_file.cc"],
    hdrs = ["module_file.h"],
    deps = [
        ":module_proto",
        ":shape_proto",
        "//ir:module",
        "//ir/text:parser",
        "//support",
    ],
)
