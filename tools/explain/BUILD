cc_library(
    name = "page",
    srcs = ["page.S"],
    additional_compiler_inputs = [
        "page.css",
        "page.html",
        "page.js",
    ],
)

cc_library(
    name = "report",
    srcs = [
        "folder.cc",
        "report.cc",
        "report.h",
    ],
    hdrs = ["folder.h"],
    visibility = [
        "//bindings/c:__pkg__",
        "//tools:__pkg__",
    ],
    deps = [
        ":page",
        "//compiler",
        "//compiler:options",
        "//compiler/cache:digest",
        "//compiler/thunks",
        "//ir:module",
        "//ir/serialization:module_proto",
        "//ir/text:printer",
        "//proto:executable",
        "//proto:hlo",
        "//support",
        "//tools:printable",
        "@toolchain//:llvm",
    ],
)
