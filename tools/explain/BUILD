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
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    visibility = ["//tools:__pkg__"],
    deps = [
        ":page",
        "//compiler:options",
        "//compiler/thunks",
        "//ir/text:printer",
        "//proto:executable",
        "//tools:printable",
        "@toolchain//:llvm",
    ],
)
