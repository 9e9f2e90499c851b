package(default_visibility = ["//:may_use_ir"])

cc_library(
    name = "parser",
    srcs = [
        "attribute_parser.cc",
        "attribute_parser.h",
        "known_attributes.cc",
        "known_attributes.h",
        "parser.cc",
        "scanner.cc",
        "scanner.h",
        "value_parser.cc",
        "value_parser.h",
    ],
    hdrs = ["parser.h"],
    deps = [
        "//ir:module",
        "//ir:shape",
        "//ir/serialization:module_proto",
        "//ir/serialization:shape_proto",
        "//proto:hlo",
        "//support",
    ],
)

cc_library(
    name = "printer",
    srcs = [
        "attribute_printer.cc",
        "attribute_printer.h",
        "printer.cc",
    ],
    hdrs = ["printer.h"],
    deps = ["//ir:module"],
)

cc_test(
    name = "text_test",
    srcs = ["text_test.cc"],
    deps = [
        ":printer",
        "//ir:testing",
        "//ir/serialization:module_proto",
    ],
)
