package(default_visibility = ["//compiler:clients"])

cc_library(
    name = "digest",
    srcs = ["digest.cc"],
    hdrs = ["digest.h"],
    deps = ["@toolchain//:llvm"],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = [
        ":digest",
        "//support",
    ],
)

cc_library(
    name = "stored_executable",
    srcs = ["stored_executable.cc"],
    hdrs = ["stored_executable.h"],
    deps = [
        ":digest",
        "//compiler:options",
        "//proto:executable",
        "//proto:stored",
        "//runtime/libraries",
        "//runtime/thunks:nested_thunks",
        "//support",
    ],
)
